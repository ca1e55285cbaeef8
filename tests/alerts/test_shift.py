import numpy as np
import pandas as pd
import pytest

import jaxids
from jaxids.alerts.shift import Shift
from jaxids.detector.profile import Profile

RANDOM = np.random.default_rng(0)


def flows(rows, *common, high=0.0):
    """To the `common` ports, but for a share to high ones, as the replies in one-way records."""
    is_high = RANDOM.random(rows) < high
    ports = np.where(is_high, RANDOM.integers(32_768, 61_000, rows), RANDOM.choice(common, rows))
    return jaxids.read(pd.DataFrame({"dest_port": ports, "ttl": 64}))


def shifted(before, now):
    shift = Shift(Profile.of(before))
    shift.add(now)
    return [(column.now, column.usual) for column in shift.columns()]


@pytest.mark.parametrize("rows", [30, 3000])
def test_other_rare_ports_are_no_shift(rows):
    assert not shifted(flows(5000, 53, 443, high=0.7), flows(rows, 53, 443, high=0.7))


def test_a_port_inside_the_range_of_the_usual_ones_is_a_shift():
    before = flows(5000, 22, 443, 443)
    assert shifted(before, flows(500, 80)) == [("often 80", "443, 22")]
    assert shifted(before, flows(500, 443, high=0.9)) == [("often a rare value", "443, 22")]
