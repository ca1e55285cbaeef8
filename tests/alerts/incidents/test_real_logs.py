"""Zeek logs of real hosts, under $JAXIDS_DATA/timed."""

import pandas as pd
import pytest

from jaxids.alerts.incidents import Tracker
from jaxids.behaviour import learn
from jaxids.data import read


@pytest.fixture(scope="module")
def timed(real_data):
    if not (real_data / "timed").is_dir():
        pytest.skip("JAXIDS_DATA has no folder named timed")
    return real_data / "timed"


def incidents(flows, habits=None):
    tracker = Tracker(habits)
    tracker.add(flows)
    return tracker.ranked()


def test_the_attacks_on_the_office_lead_its_list(timed):
    truth = pd.read_csv(timed / "office/truth.csv", index_col="uid")["truth"]
    habits, later = learn(read(timed / "office/baseline.log")), read(timed / "office/later.log")

    def attacks(found):
        names = (truth[list(incident.examples)].mode()[0] for incident in found)
        return sorted(name for name in names if name != "benign")

    found = incidents(later, habits)
    assert attacks(found) == attacks(found[:8]) == sorted(set(truth) - {"benign"})
    assert len(set(attacks(incidents(later)[:10]))) >= 5
    benign = later.take((truth[later.column("uid")] == "benign").to_numpy())
    assert len(incidents(benign, habits)) <= 5


@pytest.mark.parametrize("day", [2, 3])
def test_a_server_on_the_internet_has_a_short_list(timed, day):
    flows = read(timed / f"server/day{day}.log")
    found = incidents(flows, learn(read(timed / "server/day1.log")))
    assert len(found) <= 20
    assert {incident.kind for incident in found[:3]} <= {"port-scan", "password-guessing"}
    assert ("beacon", "11.0.0.1") in [(i.kind, i.source) for i in incidents(flows)[:10]]
