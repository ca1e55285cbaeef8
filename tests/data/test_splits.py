import numpy as np
import pandas as pd
import pytest

from jaxids.data import read, simulate, splits

FRAME = pd.concat([simulate(3000), simulate(3000)[:1000]], ignore_index=True)
FLOWS = read(FRAME)


def contents(flows, rows):
    return flows.take(rows).frame()[[*FLOWS.features, "label"]]


def test_holdout_is_stratified_and_keeps_duplicates_together():
    kept, held = splits.holdout(FLOWS, 0.25, seed=1)
    assert sorted([*kept, *held]) == list(range(4000))
    assert contents(FLOWS, kept).merge(contents(FLOWS, held)).empty
    shares = FLOWS.labels[held].value_counts() / FLOWS.labels.value_counts()
    np.testing.assert_allclose(shares, 0.25, atol=0.02)
    assert set(held) != set(splits.holdout(FLOWS, 0.25, seed=2)[1])


@pytest.mark.parametrize(
    "split",
    [
        lambda flows: splits.holdout(flows, 0.3, 5)[1],
        lambda flows: splits.folds(flows, 3, 5)[1][0],
        lambda flows: splits.canonical(flows, 5),
        lambda flows: splits.by_time(flows, "time", 0.3)[0],
        splits.distinct,
    ],
)
def test_the_order_of_rows_and_columns_plays_no_part(split):
    shuffled = read(FRAME.sample(frac=1, random_state=0).iloc[:, ::-1])
    pd.testing.assert_frame_equal(
        contents(shuffled, split(shuffled)), contents(FLOWS, split(FLOWS))
    )


def test_distinct_agrees_with_pandas():
    assert len(splits.distinct(FLOWS)) == len(FRAME.drop_duplicates(list(FLOWS.features)))
    assert len(splits.distinct(read(pd.DataFrame({"a": [0.0, -0.0, np.nan, -np.nan]})))) == 2


def test_a_sample_keeps_the_shares_of_the_classes_and_needs_none():
    shares = FLOWS.labels[splits.sample(FLOWS, 400, seed=0)].value_counts()
    np.testing.assert_allclose(shares, FLOWS.labels.value_counts() / 10, atol=1)
    assert len(set(splits.sample(read(FRAME.drop(columns="label")), 400, seed=0))) == 400


def test_each_row_is_held_in_one_fold():
    held = [held for _, held in splits.folds(FLOWS, 4)]
    assert sorted(np.concatenate(held)) == list(range(4000))
    assert all(abs(len(rows) - 1000) < 15 for rows in held)


def test_by_time_holds_out_the_latest():
    early, late = splits.by_time(FLOWS, "timestamp", 0.2)
    assert FRAME["time"][early].max() < FRAME["time"][late].min()
    assert len(late) == 800


def test_a_family_left_out_is_only_tested():
    found = {name: (train, test) for name, train, test in splits.leave_family_out(FLOWS)}
    sizes = FRAME[:3000]["label"].value_counts().drop("normal")
    assert set(found) == set(sizes.index[sizes >= 100]) != set(sizes.index)
    train, test = found["scan"]
    assert "scan" not in set(FLOWS.families[train])
    assert set(FLOWS.families[test]) == {"scan", "normal"}
    assert (FLOWS.families[test] == "scan").sum() == sizes["scan"]
    assert contents(FLOWS, train).merge(contents(FLOWS, test)).empty
