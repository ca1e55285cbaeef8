import numpy as np
import pyarrow as pa
import pytest

from jaxids.data import Schema, sources, stream
from jaxids.data.columns.batch import Batch, Skipped
from jaxids.errors import InputError

SCHEMA = Schema("table", {"bytes": "number"})


def batch(cells, first=1, names=("bytes",)):
    rows = np.arange(first, first + len(cells))
    return Batch("pipe", names, [pa.array(cells)] * len(names), rows)


@pytest.fixture
def watch(monkeypatch):
    """Streams these batches as if a pipe gave them."""

    def parts(batches):
        monkeypatch.setattr(sources, "batches", lambda *_, **__: iter(batches))
        return stream("-", schema=SCHEMA)

    return parts


@pytest.mark.parametrize("size", [1, 3, 50])
def test_the_same_rows_are_skipped_however_they_are_batched(size, watch):
    cells = ["x"] * 9 + ["1", "2.1 M"] + ["y"] * 9
    parts = list(watch(batch(cells[at : at + size], at + 1) for at in range(0, 20, size)))
    assert np.concatenate([part.features["bytes"] for part in parts]).tolist() == [1, 2.1e6]
    assert sum(record.count for part in parts for record in part.skipped) == 18


def test_a_later_header_may_add_columns_and_one_that_lacks_some_ends_nothing(watch):
    headers = [("bytes",), ("new", "bytes"), ("other",), ("bytes",)]
    parts = list(watch(batch([n], n, names) for n, names in enumerate(headers, 1)))
    assert [part.rows.tolist() for part in parts] == [[1], [2], [], [4]]
    assert "lacks 1 of the 1 columns" in parts[2].skipped[0].reason


def test_what_was_skipped_is_said_before_any_more_is_read(watch):
    def batches():
        yield Skipped("pipe", "not text", 1, (1,))
        raise AssertionError("read on")

    assert next(watch(batches())).skipped[0].reason == "not text"


def test_a_file_of_which_much_cannot_be_read_is_no_success(saved):
    path = saved("bytes,ttl\n" + "5,1\n12 kB,1\n" * 10)
    with pytest.raises(InputError, match="line 3: column 'bytes' holds '12 kB'"):
        list(stream(path, schema=SCHEMA))
