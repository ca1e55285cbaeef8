import numpy as np
import pandas as pd

import jaxids
from jaxids.detector.profile import Profile


def test_usual_ranges_in_words():
    frame = pd.DataFrame(
        {
            "size": np.r_[np.arange(101.0)[::-1] * 1e5, np.nan, np.inf],
            "flag": 0,
            "lost": np.nan,
            "proto": ["udp"] * 30 + ["tcp"] * 72 + ["gre"],
            "service": [f"s{n % 8}" for n in range(103)],
        }
    )
    profile = Profile.of(jaxids.read(frame, keep=["lost"]))
    assert {name: profile.usual(name) for name in frame} == {
        "size": "100000 to 9900000",
        "flag": "0",
        "lost": "unset",
        "proto": "tcp, udp",
        "service": "s0, s1, s2, s3, s4, ...",
    }
    assert profile.typical().loc[0, ["size", "proto"]].tolist() == [5e6, "tcp"]


def test_ports_are_categories_that_stay_numbers():
    ports = [443] * 60 + [np.nan] * 30 + [53] * 9 + [60_522]
    flows = jaxids.read(pd.DataFrame({"dest_port": ports, "size": 1}))
    profile = Profile.of(flows)
    assert profile.usual("dest_port") == "443, unset, 53"
    assert profile.typical().loc[0, "dest_port"] == 443
    wild = jaxids.read(profile.wild(200), schema=flows.schema).features["dest_port"]
    assert {53, 443, np.float32(1e30)} < set(wild) and np.isnan(wild).any()
