from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from jaxids.data import read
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
        "14 Feb 2018 13:30:00",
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


def test_a_time_is_read_the_same_whatever_stands_beside_it():
    cells = ["05/03/2024 10:15:00", "15/03/2024 10:15:00", "10:15:00.5", "2024-03-05 10:15:00.25"]
    cells += ["2024-03-05T10:15:00+02:00", "1709633700", "2024-13-45 10:00:00", "noon", None]
    convention = Convention("Europe/Prague")
    together = seconds(pa.array(cells * 5), convention)[: len(cells)]
    alone = [seconds(pa.array([cell]), convention)[0] for cell in cells]
    np.testing.assert_equal(together, alone)
    after = [np.nan, 10 * 86_400 - 3600, np.nan, -3599.75, -7200, 0, np.nan, np.nan, np.nan]
    np.testing.assert_equal(together - 1709633700, after)


def test_a_date_with_dots_has_the_day_first():
    cells = pa.array(["05.03.2024 10:15:00", "05.03.2024 14:15:00"])
    expected = [1709633700, 1709633700 + 4 * 3600]
    assert seconds(cells, Convention()).tolist() == expected
    assert certain_seconds(cells, Convention(), "time").tolist() == expected


def test_a_meter_that_writes_the_day_first_may_leave_out_am_and_pm():
    cells = pa.array(["05/03/2024 10:15:00 AM", "05/03/2024 10:15:00"])
    found = seconds(cells, Convention(first="day", twelve_hours=True))
    np.testing.assert_equal(found, [1709633700, np.nan])


def test_a_zone_is_checked_and_moves_only_local_times():
    frame = pd.DataFrame({"time": ["2024-10-27 01:30:00", "2024-10-27 02:30:00"], "ttl": 64})
    shift = read(frame, zone="Europe/Prague").fields.start - read(frame).fields.start
    np.testing.assert_equal(shift, [-7200, np.nan])  # the clocks showed 02:30 twice
    with pytest.raises(InputError, match="unknown time zone 'Mars'"):
        read(frame, zone="Mars")


def test_full_width_digits_are_digits():
    wide = "1709633700".translate({ord("0") + digit: 0xFF10 + digit for digit in range(10)})
    assert read(pd.DataFrame({"start": [wide], "ttl": 64})).fields.start.tolist() == [1709633700]
