from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxids
from jaxids.behaviour import with_counts
from jaxids.config.loading import load_config
from jaxids.data.splits import content_hash, sample
from jaxids.errors import InputError
from jaxids.studies.protocols import Source, StudyData, settled


def dataset(source="simulated", **settings):
    return StudyData(settled(Source(str(source), **settings), Path()))


def dropping(*names):
    return load_config("rnn-gd", {"data.drop": names})


def test_each_seed_holds_out_other_rows():
    data = dataset(share=0.25)
    (first,), (again,), (other,) = map(data.splits, (0, 0, 1))
    assert len(first.test) == pytest.approx(2_500, abs=5)
    assert sorted([*first.train, *first.test]) == list(range(10_000))
    assert list(first.test) == list(again.test)
    assert set(first.test) != set(other.test)


def test_folds_test_each_row_once():
    folds = dataset(protocol="k-fold", folds=3).splits(0)
    assert [split.fold for split in folds] == ["1", "2", "3"]
    assert sorted(np.concatenate([split.test for split in folds])) == list(range(10_000))


def test_by_time_tests_on_later_rows_even_from_a_sample():
    data = dataset(time="time", rows=500)
    (split,), seconds = data.splits(0), data.flows.times("time")
    assert (len(split.train), len(split.test)) == (500, 2_000)
    assert seconds[split.train].max() < seconds[split.test].min()


def test_rolling_windows_each_train_on_the_one_before():
    data = dataset(protocol="rolling", time="time", folds=3)
    splits, seconds = data.splits(0), data.flows.times("time")
    assert [(s.fold, len(s.train), len(s.test)) for s in splits] == [
        (n, 2_500, 2_500) for n in "234"
    ]
    assert all(seconds[s.train].max() < seconds[s.test].min() for s in splits)
    assert set(splits[0].test) == set(splits[1].train)


def test_the_test_files_may_lack_columns_that_nothing_uses(home, tmp_path):
    jaxids.simulate(200, 1).drop(columns="ttl").to_csv(narrow := tmp_path / "b.csv", index=False)
    source = settled(Source(str(home / "train.csv"), test=str(narrow)), Path())
    assert (
        "ttl"
        not in StudyData(source, [dropping("TTL", "state"), dropping("ttl")]).test_flows.features
    )
    with pytest.raises(InputError, match="ttl"):
        StudyData(source, [dropping("ttl"), dropping()])
    for settings in ({"drop": ["ttl"]}, {"columns": "shared"}):
        data = dataset(home / "train.csv", test=str(narrow), **settings)
        assert list(data.flows.features) == list(data.test_flows.features)
        assert len(data.flows.features) == 14
    assert "left out the columns that b.csv lacks: ttl" in data.about().notes


def test_behaviour_is_counted_on_the_whole_log_and_never_split_at_random(home):
    plain, counting = dropping(), load_config("rnn-gd", {"data.behaviour": True})
    path = str(home / "train.csv")
    data = StudyData(settled(Source(path, time="time", rows=50, balance=100), Path()), [counting])
    (split,), whole = data.splits(0), with_counts(jaxids.read(path))
    for rows, plain_rows in zip(
        data.rows_for(counting, split), data.rows_for(plain, split), strict=True
    ):
        assert list(rows.rows) == list(plain_rows.rows)
        same = whole.take(np.searchsorted(whole.rows, rows.rows))
        pd.testing.assert_frame_equal(rows.frame(), same.frame())
    with pytest.raises(InputError, match="on both sides"):
        StudyData(settled(Source(path), Path()), [counting])


def test_a_family_left_out_is_only_tested():
    data = dataset(protocol="leave-family-out")
    assert data.folds == ["beacon", "brute-force", "exfiltration", "flood", "scan"]
    for split in data.splits(3):
        assert split.fold not in set(data.flows.families[split.train])
        assert set(data.flows.families[split.test]) == {"normal", split.fold}


def test_balanced_data_has_as_many_attacks_as_normal_rows():
    assert np.bincount(dataset(balance=400).flows.attack).tolist() == [400, 400]


def test_a_sample_and_the_hash_owe_nothing_to_the_order_of_rows():
    frame = jaxids.simulate(2_000, 0)
    flows, shuffled = jaxids.read(frame), jaxids.read(frame.sample(frac=1, random_state=0))
    drawn, again = (part.take(sample(part, 200, 4)).frame() for part in (flows, shuffled))
    pd.testing.assert_frame_equal(drawn, again)
    assert (drawn["label"].value_counts() - frame["label"].value_counts() / 10).abs().max() <= 1
    assert content_hash(flows) == content_hash(shuffled)
    frame.loc[0, "label"] = "other"
    assert content_hash(jaxids.read(frame)) != content_hash(flows)


def test_data_that_cannot_be_split_is_refused(home, tmp_path):
    with pytest.raises(InputError, match="too few distinct rows for the protocol leave-family-out"):
        dataset(home / "train.csv", protocol="leave-family-out")
    jaxids.simulate(50, 0).assign(label="normal").to_csv(tmp_path / "calm.csv", index=False)
    with pytest.raises(InputError, match="needs both normal rows and attacks"):
        dataset(tmp_path / "calm.csv")
