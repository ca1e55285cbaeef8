"""Putting a shuffled stream into the order of time, in bounded memory."""

import mmap
import tempfile
import weakref
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from jaxids.behaviour.keys import BLOCK_ROWS
from jaxids.behaviour.rows import Rows, concatenate
from jaxids.behaviour.table import MINUTE

# The order of a stream is judged when it has so many flows. The first alone may mislead: a log that
# is sorted by size can open with one flood, which is in order.
CHECKED_AT = (2048, 8192, 32_768, 131_072)
# A stream that began in order is judged again after every STRETCH flows, by the last _SAMPLE.
STRETCH, _SAMPLE = 8192, 2048
_LATE = 10 * MINUTE  # longer than meters wait before they write an idle flow
_FEWEST_STEPS = 10
_STRIDE = 64  # one time in so many is kept in memory, to cut the stream into blocks by


def is_out_of_order(flows: Rows) -> bool:
    """Whether the flows of each source come in no order of time, or the newest first.

    Logs that are sorted by host or label first, or whose files overlap, need no sorting.
    """
    order = np.argsort(flows["source"], kind="stable")
    is_same_source = np.diff(flows["source"][order]) == 0
    start, end = (np.diff(flows[name][order])[is_same_source] for name in ("start", "end"))
    far_back = np.sum(np.maximum(start, end) < -_LATE)
    if far_back >= max(_FEWEST_STEPS, len(start) / 5):
        return True
    return any(
        np.sum(steps < 0) >= max(_FEWEST_STEPS, 10 * np.sum(steps > 0)) for steps in (start, end)
    )


class Sorter:
    """An external merge sort of flows by their ends. Sorted runs wait in a temporary file."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the sorter)
        weakref.finalize(self, self._file.close)
        self._writer: pa.RecordBatchStreamWriter | None = None
        self._is_text: dict[str, bool] = {}
        self._sampled_ends: list[np.ndarray] = []

    def add(self, flows: Rows) -> None:
        run = _by_end(flows)
        batch = pa.record_batch(run.columns)
        if self._writer is None:
            self._writer = pa.ipc.new_stream(self._file, batch.schema)
            self._is_text = {name: isinstance(run[name], pa.Array) for name in run.columns}
        self._writer.write_batch(batch)
        self._sampled_ends.append(run["end"][::_STRIDE].copy())

    def blocks(self) -> Iterator[Rows]:
        """All flows so far, about BLOCK_ROWS at a time."""
        step = BLOCK_ROWS // _STRIDE
        cuts = np.unique(np.sort(np.concatenate(self._sampled_ends))[step::step])
        self._file.flush()
        for earliest, latest in pairwise([-np.inf, *cuts, np.inf]):
            # Mapped anew for each block, so that the pages of earlier ones are let go.
            stored = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
            parts = []
            for run in pa.ipc.open_stream(pa.py_buffer(stored)):
                first, stop = run["end"].to_numpy().searchsorted([earliest, latest])
                parts.append(self._rows(run.slice(first, stop - first)))
            yield _by_end(concatenate(parts))

    def _rows(self, batch: pa.RecordBatch) -> Rows:
        return Rows(
            {
                name: batch[name] if is_text else batch[name].to_numpy(zero_copy_only=False)
                for name, is_text in self._is_text.items()
            }
        )


class Stretches:
    """Passes a stream on as it comes, but holds back and sorts each part that is out of order.

    Such a part begins at the first check that fails, and ends at the next that passes. So a watch
    that meets some disorder has news again soon after it.
    """

    def __init__(self) -> None:
        self._rows = 0
        self._latest: list[Rows] = []  # the sources and times of the last _SAMPLE flows
        self._is_holding = False
        self._held: Sorter | None = None

    def add(self, flows: Rows) -> Iterator[Rows]:
        """Take in some flows, and give those that are ready to be counted."""
        times = Rows({name: flows[name] for name in ("source", "start", "end")})
        times = concatenate([*self._latest, times])
        before, done = len(times) - len(flows), 0
        for stop in range(STRETCH - self._rows % STRETCH, len(flows) + 1, STRETCH):
            sample = times.take(slice(before + stop - _SAMPLE, before + stop))
            if is_out_of_order(sample) != self._is_holding:
                yield from self._hold_or_pass(flows.take(slice(done, stop)))
                yield from self.release()
                self._is_holding, done = not self._is_holding, stop
        yield from self._hold_or_pass(flows.take(slice(done, None)))
        self._rows += len(flows)
        self._latest = [times.take(slice(-_SAMPLE, None))]

    def release(self) -> Iterator[Rows]:
        """The flows that are held back, in order of time."""
        held, self._held = self._held, None
        if held is not None:
            yield from held.blocks()

    def _hold_or_pass(self, flows: Rows) -> Iterator[Rows]:
        if not len(flows):
            return
        if self._is_holding:
            self._held = self._held or Sorter()
            self._held.add(flows)
        else:
            yield flows


def _by_end(flows: Rows) -> Rows:
    return flows.take(np.argsort(flows["end"], kind="stable"))
