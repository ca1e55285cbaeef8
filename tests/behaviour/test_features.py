import numpy as np
import pytest

from jaxids import InputError
from jaxids.behaviour import COUNTS, Counts, with_counts
from jaxids.data import read
from jaxids.data.simulator import simulate_network


@pytest.fixture(scope="module")
def flows():
    return read(simulate_network(hosts=3))


def test_each_attack_has_the_highest_count_of_its_behaviour(flows):
    counted = with_counts(flows)
    assert list(counted.schema.columns) == [*flows.features, *COUNTS]
    tops = {name: flows.labels[counted.features[name].argmax()] for name in COUNTS}
    assert tops["recent_ports_tried"] == "port-scan"
    assert tops["recent_hosts_tried"] == "host-scan"
    assert tops["recent_sources"] == "flood"
    assert tops["recent_logins"] == "password-guessing"
    assert tops["recent_retries"] == "retries"
    assert tops["recent_hours_connected"] == "long-connection"
    assert counted.features["recent_regularity"][flows.labels == "beacon"].max() > 300


def test_counts_come_from_the_past_only_and_a_stream_gives_the_same(flows):
    whole, counts = with_counts(flows), Counts()
    parts = [counts.add(flows.take(part)) for part in (slice(0), slice(4000), slice(4000, None))]
    for name in COUNTS:
        streamed = np.concatenate([part.features[name] for part in parts])
        np.testing.assert_array_equal(streamed, whole.features[name])


def test_flows_without_addresses_are_refused():
    with pytest.raises(InputError, match="no addresses or no times"):
        with_counts(read(simulate_network(hosts=1).drop(columns=["src_ip", "dest_ip"])))
