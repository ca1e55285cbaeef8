"""Which features are ports, and which are volumes."""

import numpy as np
import pandas as pd
import pytest

from jaxids.data import read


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
    ],
)
def test_rates_and_sizes_of_packets_are_no_volumes(ports, volumes, others):
    flows = table(f"{ports}, {volumes}, {others}")
    assert flows.port_features == [ports]
    assert flows.volume_features == volumes.split(", ")
