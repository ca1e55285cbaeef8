import numpy as np
import pytest
from safetensors.numpy import load, save

from jaxids.behaviour import Habits, habits, learn
from jaxids.behaviour.table import BEHAVIOURS
from jaxids.data import read
from jaxids.data.simulator import simulate_network


@pytest.fixture(scope="module")
def log():
    return simulate_network(hosts=4)


def assert_same(one, other):
    assert one.arrays.keys() == other.arrays.keys()
    for name, array in one.arrays.items():
        np.testing.assert_array_equal(array, other.arrays[name], name)


@pytest.mark.parametrize("missing", [["time"], ["src_ip", "dest_ip"]])
def test_nothing_is_learnt_without_addresses_and_times(log, missing):
    assert learn(read(log.drop(columns=missing))) is None


def test_labelled_attacks_and_the_order_of_rows_change_nothing(log):
    normal = learn(read(log[log["label"] == "normal"]))
    assert_same(learn(read(log.sample(frac=1, random_state=0))), normal)
    assert learn(read(log).take((log["label"] != "normal").to_numpy())) is None


def test_habits_survive_safetensors(log):
    learnt = learn(read(log))
    assert_same(Habits(load(save(learnt.arrays))), learnt)


def test_a_behaviour_that_saved_habits_lack_is_judged_by_its_floor(log):
    older = Habits({"seen": learn(read(log)).arrays["seen"]})
    assert all((older.usual(b).tails == [b.floor, b.tail]).all() for b in BEHAVIOURS)


def test_only_so_many_habits_are_kept(log, monkeypatch):
    monkeypatch.setattr(habits, "MOST_KEYS", 3)
    learnt = learn(read(log))
    assert max(len(learnt.usual(behaviour).own.keys) for behaviour in BEHAVIOURS) == 3


@pytest.mark.parametrize("rows", [1, 2, 50])
def test_a_tiny_baseline_gives_finite_levels(log, rows):
    learnt = learn(read(log.drop(columns="label")[:rows]))
    assert all(np.isfinite(learnt.usual(behaviour).tails).all() for behaviour in BEHAVIOURS)
