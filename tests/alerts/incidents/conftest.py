import numpy as np
import pyarrow as pa
import pytest

from jaxids.alerts.incidents import Tracker
from jaxids.behaviour import learn
from jaxids.data import read
from jaxids.data.simulator import simulate_network
from jaxids.data.simulator.connections import as_log


@pytest.fixture(scope="package")
def baseline():
    return simulate_network(hosts=4, attacks=False).drop(columns="uid")


@pytest.fixture(scope="package")
def habits(baseline):
    return learn(read(baseline))


@pytest.fixture(scope="package")
def quiet():
    """The next day of the same network."""
    return simulate_network(hosts=4, attacks=False, first_day=1).drop(columns="uid")


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="package")
def flagged():
    """The alerts of a detector that flags the rows in a mask."""

    def table(is_alert):
        position = np.flatnonzero(is_alert)
        family = pa.array(["odd"] * len(position), pa.string())
        return pa.table(
            {"position": position, "family": family, "score": np.full(len(position), 3.0)}
        )

    return table


@pytest.fixture
def find(habits, quiet, flagged):
    """The incidents that are made of some flows, once these are put into the quiet day."""

    def incidents(*added, habits=habits, export=lambda log: log, alerts=None, **settings):
        log = as_log([quiet, *added])
        theirs = set(log["uid"][log["label"] != "normal"])
        log = export(log)
        tracker = Tracker(habits, **settings)
        tracker.add(read(log.drop(columns="label")), alerts and flagged(alerts(log)))
        return [found for found in tracker.ranked() if theirs.intersection(found.examples)]

    return incidents
