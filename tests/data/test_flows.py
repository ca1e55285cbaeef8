"""What `Flows` knows about its features: ports, volumes and fingerprints."""

import numpy as np
import pandas as pd
import pytest

from jaxids.data import hashing, read


def table(names):
    random = np.random.default_rng(0)
    return read(pd.DataFrame({name: random.integers(0, 900, 60) for name in names.split(", ")}))


def test_zeek_has_volumes_with_and_without_headers():
    flows = table(
        "id.resp_p, duration, orig_bytes, resp_bytes, conn_state, missed_bytes, history, "
        "orig_pkts, orig_ip_bytes, resp_pkts, resp_ip_bytes"
    )
    assert (flows.layout.name, flows.port_features) == ("zeek", ["id.resp_p"])
    assert set(flows.volume_features) == {
        f"{side}_{what}" for side in ("orig", "resp") for what in ("bytes", "ip_bytes", "pkts")
    }
    assert flows.keep(["duration", "orig_bytes"]).port_features == []
    assert flows.keep(["duration", "orig_bytes"]).volume_features == ["orig_bytes"]


@pytest.mark.parametrize(
    ("ports", "volumes", "others"),
    [
        ("dport", "src_bytes, dst_bytes, packets", "duration, bytes_per_second, port_count"),
        (
            "dst_port",
            "tot_fwd_pkts, tot_bwd_pkts, totlen_fwd_pkts, totlen_bwd_pkts",
            "flow_duration, flow_byts_s, flow_pkts_s, fwd_pkts_s, fwd_pkt_len_max",
        ),
        (
            "L4_DST_PORT",
            "IN_BYTES, IN_PKTS, OUT_BYTES, OUT_PKTS",
            "MIN_TTL, RETRANSMITTED_IN_BYTES, SRC_TO_DST_SECOND_BYTES",
        ),
        (
            "conn.dst_port",
            "conn.src_bytes, OutboundBytes_d, Packets [count]",
            "fwd_pkts_s, bytes_s, Byte/s, Packets [1/s], mean.bytes, max.bytes, header.bytes",
        ),
    ],
)
def test_rates_and_sizes_of_packets_are_no_volumes(ports, volumes, others):
    flows = table(f"{ports}, {volumes}, {others}")
    assert flows.port_features == [ports]
    assert flows.volume_features == volumes.split(", ")


def test_a_rate_does_not_stand_in_for_a_total_in_alerts():
    flows = table("fwd_pkts_s, packets")
    np.testing.assert_array_equal(flows.fields.packets_sent, flows.features["packets"])


def test_fingerprints_stay_as_stored_detectors_have_them():
    frame = pd.DataFrame({"src_bytes": [1.5, np.nan], "proto": ["tcp", None]})
    assert read(frame).fingerprints.tolist() == [11071959788113166083, 8182762345549140240]


def test_fingerprints_follow_the_rows_and_the_features(monkeypatch):
    flows = table("bytes, ttl")
    whole, ttl = flows.fingerprints, flows.keep("ttl").fingerprints
    np.testing.assert_array_equal(pd.factorize(ttl)[0], pd.factorize(flows.features["ttl"])[0])
    np.testing.assert_array_equal(flows.take([5, 2]).fingerprints, whole[[5, 2]])
    monkeypatch.setattr(hashing, "BLOCK", 7)
    np.testing.assert_array_equal(table("bytes, ttl").fingerprints, whole)


def test_values_that_change_columns_change_the_fingerprint():
    flows = read(pd.DataFrame({"src_bytes": [1.5, 2.5], "dst_bytes": [2.5, 1.5]}))
    assert flows.fingerprints[0] != flows.fingerprints[1]


def test_columns_whose_names_differ_only_in_punctuation_cannot_swap_values_unnoticed():
    frame = pd.DataFrame({"f1_1": [1.5, 2.5], "f11": [2.5, 1.5]})
    flows = read(frame)
    assert list(flows.features) == ["f1_1", "f11"]
    assert flows.fingerprints[0] != flows.fingerprints[1]
    np.testing.assert_array_equal(read(frame[["f11", "f1_1"]]).fingerprints, flows.fingerprints)
