import numpy as np
import pytest

from jaxids.data import sources
from jaxids.data.columns.batch import Skipped
from jaxids.data.columns.names import key


@pytest.fixture(scope="session")
def assert_same():
    """Checks that two readings hold the same features and verdicts, however they are spelt."""

    def check(flows, expected):
        ours, theirs = (
            {key(name): np.asarray(column) for name, column in each.features.items()}
            for each in (flows, expected)
        )
        np.testing.assert_equal(ours, theirs)
        assert (flows.labels is None) == (expected.labels is None)
        if flows.labels is not None:
            assert [str(x).lower() for x in flows.labels] == [
                str(x).lower() for x in expected.labels
            ]

    return check


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def save(content, name="flows.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture(scope="session")
def cells():
    """Gives a source's rows as the readers have them, and the lines skipped for each reason."""

    def gather(source, **options):
        rows, skipped = [], {}
        for part in sources.batches(source, **options):
            if isinstance(part, Skipped):
                skipped[part.reason] = skipped.get(part.reason, ()) + part.lines
            else:
                columns = [column.to_pylist() for column in part.columns]
                rows += [
                    dict(zip(part.names, row, strict=True)) for row in zip(*columns, strict=True)
                ]
        return rows, skipped

    return gather
