import string

import numpy as np
import pandas as pd
import pytest

from jaxids.data import read, simulate, stream
from jaxids.errors import InputError

FRAME = simulate(600, seed=1)
REAL = list(read(FRAME).features)
IS_ATTACK = (FRAME["label"] != "normal").to_numpy()
SEEDS = range(12)


def random_names(random, count):
    letters = list(string.ascii_lowercase)
    return ["".join(random.choice(letters, 9)) for _ in range(count)]


def planted(random, rows):
    """Columns that are no features, with the roles that they may be given."""
    waits = random.exponential(random.choice([0.01, 30]), rows)
    clock = waits.cumsum() + random.normal(0, 2 * waits.mean(), rows)  # so it often steps back
    counter = random.integers(1, random.choice([3, 40, 400]), rows).cumsum()
    sequence = random.integers(0, 2**32, rows) * (random.random(rows) < 0.8)
    codes = random.choice([[0, 1], [1, 0], [-1, 1]])
    return [
        (clock, {"time"}),
        (counter, {"index"}),
        (sequence, {"identifier"}),
        (codes[IS_ATTACK[:rows].astype(int)], {"copy"}),
        (random.integers(1, 6, rows) * IS_ATTACK[:rows], {"copy"}),
        (random.permutation(rows) + 1000, {"index"}),
        (random.integers(32_768, 61_000, rows), {"identifier"}),
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_planted_columns_are_found_under_any_names_and_no_real_feature_is_lost(seed, saved):
    random = np.random.default_rng(seed)
    rows = random.choice([150, 600])
    frame = FRAME[:rows].drop(columns=[] if seed % 2 else "time")
    plants = planted(random, rows)
    sparse, *names = random_names(random, 1 + len(plants) + len(REAL))
    disguises = dict(zip(REAL, names[len(plants) :], strict=True))
    frame = frame.assign(**{name: plant[0] for name, plant in zip(names, plants, strict=False)})
    frame[sparse] = np.where(np.arange(rows) >= rows - 2, "TLSv12", "-")
    frame = frame.rename(columns=disguises).sample(frac=1, axis=1, random_state=seed)
    flows = read(saved(frame.to_csv(index=False)))
    assert set(flows.features) == {*disguises.values(), sparse}
    assert flows.schema.columns[sparse] == "category"
    for name, (_, roles) in zip(names, plants, strict=False):
        assert flows.roles[name] in roles


@pytest.mark.parametrize("is_disguised", [False, True])
@pytest.mark.parametrize("by", ["label", "dest_port", "duration", "bytes_sent", "ttl"])
def test_a_file_sorted_by_a_feature_or_the_label_keeps_its_features(by, is_disguised):
    frame = FRAME.drop(columns="time").sort_values(by, ascending=is_disguised)
    names = random_names(np.random.default_rng(0), len(REAL)) if is_disguised else REAL
    assert list(read(frame.rename(columns=dict(zip(REAL, names, strict=True)))).features) == names


@pytest.mark.parametrize("seed", SEEDS)
def test_features_that_drift_or_part_the_classes_stay(seed):
    random = np.random.default_rng(seed)
    noise = random.normal(size=(3, len(FRAME)))
    extra = {
        "a": np.linspace(0, 8, len(FRAME)) + noise[0],
        "b": noise[1].cumsum(),
        "c": noise[2] + 50 * IS_ATTACK,
        "d": random.integers(0, 6, len(FRAME)) * IS_ATTACK,
        "login_failures": random.integers(1, 6, len(FRAME)) * IS_ATTACK,
        "f": random.integers(0, 2**16, len(FRAME)),
        "e": random.lognormal(16, 3, len(FRAME)).round(),
    }
    assert list(read(FRAME.assign(**extra)).features) == [*REAL, *extra]


def test_a_clock_is_found_in_shuffled_rows_and_in_files_that_each_start_it_again(saved):
    elapsed = (FRAME["time"] - FRAME["time"][0]).dt.total_seconds()
    frame = FRAME.assign(q=elapsed, total_bytes=FRAME["bytes_sent"].cumsum())
    assert list(read(frame.sample(frac=1, random_state=0)).features) == REAL
    jitter = np.random.default_rng(0).normal(0, 0.1, 200)
    part = FRAME[:200].drop(columns="time").assign(q=elapsed[:200] + jitter)
    assert list(read([saved(part.to_csv(index=False), f"{n}.csv") for n in "abc"]).features) == REAL


def late_starts(random):
    """Starts in a log that is in order of the ends, where one flow in three is long."""
    return np.arange(600) - random.exponential(40, 600) * (random.random(600) < 0.3)


def restarting(random):
    return np.concatenate([random.exponential(1, n).cumsum() for n in (400, 100, 60, 40)])


def in_few_rows(random):
    return random.exponential(900, 600).cumsum() * (random.random(600) < 0.2)


def one_for_each_host(random):
    return random.integers(0, 2**32, 5)[random.integers(0, 5, 600)] + 250 * np.arange(600)


def microseconds_cut_short(random):
    return (1.7e15 + 1e6 * random.permutation(600)) // random.choice([1, 10], 600, p=[0.9, 0.1])


@pytest.mark.parametrize(
    "clock", [late_starts, restarting, in_few_rows, one_for_each_host, microseconds_cut_short]
)
def test_untidy_clocks_are_found(clock):
    for seed in range(5):
        frame = FRAME.drop(columns="time").assign(q=clock(np.random.default_rng(seed)))
        assert list(read(frame).features) == REAL


def test_text_is_told_apart_by_what_it_holds():
    random, is_set = np.random.default_rng(0), np.arange(600) % 3 == 0
    extra = {
        "q": np.where(is_set, [random.bytes(4).hex() for _ in is_set], "00000000"),
        "r": np.where(is_set, "seen by the night shift, and found harmless", ""),
        "remarks": np.where(is_set, "checked", ""),
        "u": [f"3/5/2024, 1:{row // 60:02}:00.000 PM" for row in range(600)],
        "v": [f"{row}-1-8(1)" if row % 15 == 0 else "0" for row in range(600)],
    }
    roles = read(FRAME.assign(**extra)).roles
    assert [roles[name] for name in extra] == ["identifier", "note", "note", "time", "category"]


def test_a_name_alone_does_not_overrule_the_values():
    random = np.random.default_rng(0)
    counts = [
        "Conn_P_SrcIP",
        "unique_dst_ip",
        "protocol_id",
        "type",
        "level",
        "start",
        "n_src_port",
    ]
    frame = FRAME.assign(**{name: random.integers(0, 90, len(FRAME)) for name in counts})
    frame["fragment_offset"] = 1480 * (np.arange(600) % 100 == 7)
    others = {"nat_ip": random.integers(2**31, 2**31 + 9, 600), "job_id": np.arange(600) // 2 * 7}
    flows = read(frame.assign(**others).sample(frac=1, random_state=0))
    assert list(flows.features) == [*REAL, *counts, "fragment_offset"]


def test_a_small_file_keeps_features_that_happen_to_be_in_order():
    frame = pd.DataFrame({"a": [1.5, 2.5, 4, 9], "b": [0, 0, 1, 1], "label": [0, 0, 1, 1]})
    assert list(read(frame).features) == ["a", "b"]


def test_numbered_columns_are_all_kept_in_an_array_but_not_in_a_file(saved):
    frame = pd.DataFrame(np.c_[np.linspace(0, 9, 600), IS_ATTACK, FRAME["ttl"]])
    frame["label"] = FRAME["label"]
    assert list(read(frame).features) == ["0", "1", "2"]
    assert list(read(saved(frame.to_csv(index=False))).features) == ["2"]


def test_an_address_is_no_number_with_its_thousands_set_off():
    assert read(FRAME.assign(q="192.168.100.140")).roles["q"] == "address"


def test_text_that_comes_late_refuses_nothing(saved):
    frame = FRAME.assign(code=FRAME["ttl"] % 3, lag=FRAME["duration"]).astype(str)
    frame.loc[590:, ["code", "lag"]] = "timeout"
    flows = read([saved(frame[:300].to_csv(index=False), "a.csv"), saved(frame[300:].to_csv())])
    assert "timeout" in flows.features["code"].categories
    assert np.isnan(flows.features["lag"]).sum() == 10
    assert "column 'lag', which count as unset" in str(flows.skipped[0])


def test_one_word_in_a_measure_is_damage():
    frame = FRAME.astype({"duration": str})
    frame.loc[599, "duration"] = "oops"
    with pytest.raises(InputError, match="row 600: column 'duration' holds 'oops'"):
        read(frame)


def test_flows_that_fill_an_empty_column_or_bring_words_are_scored(saved):
    training = read(saved(FRAME.assign(method="-", status=FRAME["ttl"]).to_csv(index=False)))
    assert training.roles["method"] == "empty"
    later = saved(FRAME.assign(method="POST", status="none yet").to_csv(index=False), "later.csv")
    assert sum(map(len, stream(later, schema=training.schema))) == len(FRAME)


@pytest.mark.filterwarnings("error")
def test_a_column_of_zeros_and_infinities_is_a_number():
    flows = read(FRAME.assign(wobble=np.where(np.arange(len(FRAME)) % 3, 0, np.inf)))
    assert flows.roles["wobble"] == "number"
