"""The words of reasons, for columns that the tests name."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxids
from jaxids.detector import profile as profiles
from jaxids.detector.profile import Profile
from jaxids.detector.reasons import Sample, Wording, sample

ROWS = 4000
RANDOM = np.random.default_rng(0)
IS_DNS = np.arange(ROWS) % 4 == 0
NORMAL = pd.DataFrame(
    {
        "service": np.where(IS_DNS, "dns", "http"),
        "state": np.where(np.arange(ROWS) < 4, "odd {0} \\1", RANDOM.choice(["sf", "s0"], ROWS)),
        "dest_port": np.r_[8080, RANDOM.choice([22, 443], ROWS - 1, p=[0.3, 0.7])],
        "size": np.where(IS_DNS, 60, 0),
        "duration": np.r_[np.nan, np.nan, RANDOM.permutation(ROWS - 2) / 2],
        "ttl": RANDOM.choice([64, 128], ROWS),
        "rate": np.r_[np.inf, RANDOM.integers(0, 1000, ROWS - 1)],
        "jitter": np.where(np.arange(ROWS) < 5, 7, np.nan),
    }
)
USUAL = NORMAL.iloc[9].to_dict() | {"dest_port": 443, "duration": 1000}


class Speaker:
    def __init__(self, frame, attacks=0):
        flows = jaxids.read(frame)
        is_normal = np.arange(len(flows)) < len(flows) - attacks
        self.schema, self.profile = flows.schema, Profile.of(flows, is_normal)
        self.sample = Sample.of(flows, is_normal, self.profile)
        self.wording = Wording(self.profile, self.sample)

    def __call__(self, frame, *names):
        flows = jaxids.read(frame, schema=self.schema)
        positions = np.tile([*map(list(flows.features).index, names), -1], (len(flows), 1))
        return self.wording.reasons(flows, np.arange(len(flows)), positions).to_pylist()


@pytest.fixture(scope="module")
def speak():
    return Speaker(NORMAL)


def flow(**changes):
    return pd.DataFrame([USUAL | changes])


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("duration", 1998.5, "1998.5 (usually 20 to 1978.5)"),
        ("duration", 0, "0 (usually 20 to 1978.5)"),
        ("duration", 1978.5, "1978.5 (ordinary by itself: usually 20 to 1978.5)"),
        ("duration", 5e9, "5000000000 (usually 20 to 1978.5, and the largest seen was 1998.5)"),
        ("duration", -1, "-1 (usually 20 to 1978.5, and the smallest seen was 0)"),
        ("duration", np.nan, "unset (seen 2 times in 4,000)"),
        ("duration", -np.inf, "-inf (never seen in 4,000)"),
        ("rate", np.inf, "inf (seen once in 4,000)"),
        ("ttl", 100, "100 (under 1% lie between 64 and 128)"),
        ("ttl", 128, "128 (ordinary by itself: usually 64 to 128)"),
        ("jitter", 7, "7 (usually unset)"),
        ("jitter", np.nan, "unset (ordinary by itself: seen 3,995 times in 4,000)"),
        ("state", "odd {0} \\1", "odd {0} \\1 (seen 4 times in 4,000)"),
        ("state", "rej", "rej (never seen in 4,000)"),
        ("dest_port", 80, "80 (never seen in 4,000)"),
        ("dest_port", 8080, "8080 (seen once in 4,000)"),
        ("dest_port", np.nan, "unset (never seen in 4,000)"),
        ("size", 60, "60 (rare with service = http: 0 of 3,000 such flows had 60)"),
        ("service", "dns", "dns (rare with size = 0: 0 of 3,000 such flows had dns)"),
    ],
)
def test_a_reason_says_what_is_odd(speak, name, value, expected):
    assert speak(flow(**{name: value}), name) == [[f"{name} = {expected}"]]


def test_no_value_is_called_the_largest_where_infinity_was_seen(speak):
    assert "the largest finite value seen was 999)" in speak(flow(rate=1e6), "rate")[0][0]


def test_two_reasons_do_not_mirror_each_other(speak):
    assert speak(flow(size=60), "size", "service")[0][1] == (
        "service = http (ordinary by itself: seen 3,000 times in 4,000)"
    )


def test_no_pair_is_rare_among_flows_like_those_of_training(speak):
    assert "rare with" not in str(speak(NORMAL, *NORMAL))


def test_an_unset_value_can_be_the_partner():
    frame = NORMAL.assign(size=np.where(IS_DNS, 60, np.nan))
    assert Speaker(frame)(flow(service="dns", size=np.nan), "service") == [
        ["service = dns (rare with size = unset: 0 of 3,000 such flows had dns)"]
    ]


def test_a_value_that_attacks_had_says_so():
    speak = Speaker(pd.concat([NORMAL, NORMAL[:500].assign(dest_port=22)]), attacks=500)
    normal = f"{(NORMAL['dest_port'] == 22).mean():.0%} of normal flows"
    assert speak(flow(dest_port=22), "dest_port") == [
        [f"dest_port = 22 (about 100% of attacks in training had 22, and {normal})"]
    ]
    assert "ordinary by itself" in speak(flow(), "ttl")[0][0]


@pytest.mark.parametrize("most_rows", [1500, 3000])
def test_every_pair_that_is_told_of_is_true_of_the_rows(monkeypatch, most_rows):
    monkeypatch.setattr(sample, "MOST_ROWS", most_rows)
    flows = jaxids.read(jaxids.simulate(3000))
    frame = pd.DataFrame(flows.features).round(3)
    mixed = frame[:60].apply(
        lambda column: np.random.default_rng(len(column.name)).permutation(column)
    )
    told = re.compile(
        r"(\w+) = \S+ \(rare with (\w+) (?:=|of) (.+): ([\d,]+) of ([\d,]+) such (.+) had (.+)\)"
    )

    def has(rows, name, values):
        if rows[name].dtype.kind != "f":
            return rows[name] == values
        ends = np.array(values.split(" to "), np.float32)
        return rows[name].between(ends[0], ends[-1])

    rows, checked = frame[:most_rows], 0
    for row, reasons in enumerate(Speaker(frame)(mixed, *frame)):
        for match in filter(None, map(told.fullmatch, reasons)):
            name, partner, beside, count, total, noun, own = match.groups()
            such = has(rows, partner, beside)
            assert (f"{such.sum():,}", f"{has(rows, name, own)[such].sum():,}") == (total, count)
            assert has(mixed, name, own)[row] and has(mixed, partner, beside)[row]
            assert noun == ("flows" if most_rows == len(frame) else "flows sampled")
            checked += 1
    assert checked > 50


def test_every_port_is_counted_and_further_categories_get_a_bound(monkeypatch):
    ports = pd.DataFrame({"dest_port": np.r_[np.arange(2**16), np.nan, 65_535], "ttl": 1})
    assert Speaker(ports)(ports[-3:-1], "dest_port") == [
        ["dest_port = 65535 (seen 2 times in 65,538)"],
        ["dest_port = unset (seen once in 65,538)"],
    ]
    monkeypatch.setattr(profiles, "MOST_CATEGORIES", 3)
    names = pd.DataFrame({"service": [*"a" * 300, *"bbbccd"], "ttl": 1})
    assert Speaker(names)(names[-1:], "service") == [["service = d (seen at most 2 times in 306)"]]


def test_a_wide_table_keeps_fewer_rows_and_its_last_column_finds_a_partner(monkeypatch):
    monkeypatch.setattr(sample, "MOST_CELLS", 60_000)
    cells = np.random.default_rng(0).integers(0, 2, (400, 199))
    frame = pd.DataFrame(np.c_[cells, cells[:, 0]]).add_prefix("count_")
    speak = Speaker(frame)
    assert speak.sample.bins.shape == (200, 300)
    last, first = speak(frame[:1].assign(count_0=0, count_199=1), "count_199", "count_0")[0]
    assert "rare with count_0 = 0: 0 of" in last and "ordinary by itself" in first


def test_a_detector_of_format_1_speaks_of_each_value_by_itself():
    saved = Path(__file__).parent / "saved"
    detector = jaxids.load(saved / "format-1-default")
    odd = pd.read_csv(saved / "simulated.csv")[:2].assign(service=["new", "ssh"], duration=1e9)
    positions = np.array([[detector.features.index(name) for name in ("service", "duration")]] * 2)
    new, known = detector.wording.reasons(detector.read(odd), np.arange(2), positions).to_pylist()
    assert new[0] == "service = new (never seen)"
    assert known[0] == "service = ssh (ordinary by itself: seen in 5.06% of normal flows)"
    assert re.fullmatch(r"duration = 1000000000 \(usually .*, and the largest seen was .*", new[1])
    assert detector.explain(saved / "simulated.csv")["reason"].str.contains("usually").any()
