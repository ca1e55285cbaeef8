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
