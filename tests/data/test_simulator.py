import pandas as pd
import pytest

from jaxids import InputError
from jaxids.data.simulator import simulate, simulate_network


def test_independent_flows_stay_as_stored_studies_have_them():
    assert simulate(100, seed=1)["bytes_sent"].sum() == 477314


def test_a_network_has_the_same_flows_on_a_day_however_its_log_is_cut():
    both = simulate_network(hosts=2, days=2)
    days = pd.concat([simulate_network(hosts=2, first_day=day) for day in (0, 1)])
    assert sorted(both["time"]) == sorted(days["time"])
    assert both["uid"].is_unique
    assert (both["time"] + pd.to_timedelta(both["duration"], "s")).is_monotonic_increasing


def test_attacks_are_added_to_the_same_normal_flows():
    log, quiet = (simulate_network(hosts=2, attacks=attacks) for attacks in (True, False))
    assert log["label"].nunique() == 9
    assert list(log["time"][log["label"] == "normal"]) == list(quiet["time"])


def test_impossible_sizes_are_refused():
    with pytest.raises(InputError, match="at least 1"):
        simulate_network(hosts=0)
    with pytest.raises(InputError, match="at least 0, not -1"):
        simulate(-1)
