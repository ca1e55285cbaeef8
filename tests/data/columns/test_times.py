from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest

from jaxids.data.columns.times import Convention, certain_seconds, seconds
from jaxids.errors import InputError

MOMENT = datetime(2018, 2, 14, 13, 30, tzinfo=UTC)


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize(
    "written",
    [
        MOMENT,
        1518615000,
        1518615000000,
        "1518615000.000",
        "2018-02-14 13:30:00",
        "2018-02-14T15:30:00.000000+0200",
        "2018/02/14 13:30:00.000000",
        "14/02/2018 13:30:00",
        "2/14/2018 1:30 PM",
        "Feb 14, 2018 13:30:00.000000000 UTC",
        "2018-02-14 13:30:00 UTC",
        "14.02.2018 01:30:00 pm",
    ],
)
def test_one_moment_however_written(written, rows):
    found = seconds(pa.array([written] * rows + [None]), Convention())
    np.testing.assert_equal(found, [MOMENT.timestamp()] * rows + [np.nan])


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (["7/7/2017 9:30", "7/7/2017 3:30"], "no AM or PM"),
        (["01/02/2018 13:30:00"], "day or month first"),
        (["2018-02-14 13:30:00", "noon"], "holds 'noon'"),
    ],
)
def test_doubtful_times_are_refused(written, cause):
    with pytest.raises(InputError, match=cause):
        certain_seconds(pa.array(written), Convention(), "time")
