"""What a restarted watch has written before.

It is given the current log from its first line again, and so finds again what it found before it
stopped. Its outputs are the only memory of that, and it reads their ends when it starts.
"""

import csv
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxids.alerts.following import News
from jaxids.alerts.incidents import Incident
from jaxids.alerts.incidents.grouping import SCANS, key_in

MOST_BYTES = 128 << 20  # of text are read back, which is about 250,000 alerts
MOST_ROWS = 250_000  # likewise of Parquet
# The row is no part of this, since a watch counts rows from wherever it began.
_FLOW = ("timestamp", "src_ip", "src_port", "dest_ip", "dest_port", "proto", "uid", "flow_id")
_Record = Mapping[str, Any]


def json_records(path: Path) -> Iterator[_Record]:
    for line in _last_lines(path):
        with suppress(ValueError, RecursionError):  # half a line, from a run that was killed
            if isinstance(record := json.loads(line), dict):
                yield record


def csv_records(path: Path) -> Iterator[_Record]:
    with path.open(encoding="utf-8", errors="replace") as file:
        names = file.readline().strip().split(",")
    for line in _last_lines(path):
        with suppress(csv.Error, ValueError):
            record = dict(zip(names, next(csv.reader([line])), strict=True))
            yield record | {"alert": record.get("alert") == "true"}


def parquet_records(path: Path) -> Iterator[_Record]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        left = file.metadata.num_rows
        for part in file.iter_batches(columns=[*_FLOW, "alert"]):
            left -= len(part)
            if left < MOST_ROWS:
                yield from part.to_pylist()


def _last_lines(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - MOST_BYTES))
        yield from (line.decode(errors="replace") for line in file)


class EarlierAlerts:
    """Called with a table of alerts, gives those that are not among the `records`."""

    def __init__(self, records: Iterable[_Record]) -> None:
        # Counted, since different flows may look alike: each record stands for only one of them.
        self._counts: Counter[int] = Counter()
        self._latest = ""
        for record in records:
            # Without a source, one flow cannot be told from the next. One without a time is
            # stamped with the present, and so matches nothing.
            if record.get("src_ip") and record.get("timestamp"):
                self._counts[_identity(record)] += 1
                self._latest = max(self._latest, str(record["timestamp"]))

    def __call__(self, alerts: pa.Table) -> pa.Table:
        is_old = pc.less_equal(alerts["timestamp"], self._latest).fill_null(False)
        is_new = np.ones(len(alerts), bool)
        records = alerts.select([*_FLOW, "alert"]).filter(is_old).to_pylist()
        for row, record in zip(np.flatnonzero(is_old), records, strict=True):
            if self._counts[identity := _identity(record)]:
                self._counts[identity] -= 1
                is_new[row] = False
        return alerts.filter(is_new)


def _identity(record: _Record) -> int:
    """The same for a flow in every format. With `--all`, its score does not hide a later alert."""
    cells = map(record.get, _FLOW)
    return hash((bool(record.get("alert")), *("" if cell is None else str(cell) for cell in cells)))


class _Extent(NamedTuple):
    """How far an incident goes. Times are in whole microseconds, as they are written."""

    first: datetime
    last: datetime
    severity: float

    @classmethod
    def of(cls, details: _Record) -> _Extent:
        first, last = (datetime.fromisoformat(details[end]) for end in ("first", "last"))
        return cls(first.astimezone(UTC), last.astimezone(UTC), float(details["severity"]))

    @classmethod
    def around(cls, extents: Iterable[_Extent]) -> _Extent:
        firsts, lasts, severities = zip(*extents, strict=True)
        return cls(min(firsts), max(lasts), max(severities))


class EarlierIncidents:
    """Called with news, gives what it adds to the incidents of the `records`.

    An incident that an earlier one covers is left out. One that goes further replaces it, and
    keeps its times and its severity, which may have come from flows that this run has not seen.
    """

    def __init__(self, records: Iterable[_Record]) -> None:
        latest: dict[str, _Record] = {}
        for record in records:
            with suppress(KeyError, TypeError):
                details = record["incident"]
                latest[str(details["id"])] = details
                for name in details.get("replaces", ()):
                    latest.pop(name, None)
        self._earlier = {name for name in latest if not latest[name].get("withdrawn")}
        self._written: set[str] = set()  # by this run. Both have only ids that still stand
        self._extents: dict[tuple[str, str], dict[str, _Extent]] = defaultdict(dict)
        for name in sorted(self._earlier):
            with suppress(KeyError, TypeError, ValueError):  # as for one without times
                self._extents[_subject(name, latest[name]["kind"])][name] = _Extent.of(latest[name])

    def __call__(self, news: list[News]) -> list[News]:
        added = []
        for change, incident in news:
            same = self._same_as(incident)
            is_written = not self._written.isdisjoint([incident.id, *incident.replaces])
            if same:
                whole = _Extent.around([_Extent.of(incident.as_dict()), *same.values()])
                # What an earlier run stood by is not withdrawn on a part of its flows.
                if change == "withdrawn" or (whole in same.values() and not is_written):
                    continue
                start, end = whole.first.timestamp(), whole.last.timestamp()
                incident = replace(incident, start=start, end=end, severity=whole.severity)
            gone = self._written.intersection(incident.replaces) | self._earlier.intersection(same)
            self._earlier -= gone
            self._written -= gone
            self._written.add(incident.id)
            replaces = tuple(sorted(gone - {incident.id}))
            added.append(News(change, replace(incident, replaces=replaces)))
        return added

    def _same_as(self, incident: Incident) -> dict[str, _Extent]:
        """The earlier incidents of the same behaviour by the same hosts that it overlaps, by id."""
        if incident.start is None:
            return {}
        ours = _Extent.of(incident.as_dict())
        return {
            name: theirs
            for subject in {_subject(part, incident.kind) for part in incident.parts}
            for name, theirs in self._extents.get(subject, {}).items()
            if theirs.first <= ours.last and ours.first <= theirs.last
        }


def _subject(name: str, kind: str) -> tuple[str, str]:
    """What an incident's id and kind keep in another run. A scan that widens changes its kind."""
    return key_in(name), "scan" if kind in SCANS else kind
