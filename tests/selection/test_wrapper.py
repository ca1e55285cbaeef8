import jax
import numpy as np
import pandas as pd
import pytest

from jaxids.data import read
from jaxids.errors import InputError
from jaxids.optimizers import whale
from jaxids.problems.subset_front import subset_front
from jaxids.selection import Neighbours, nsga2, random, whale_search, wrapper

KEY = jax.random.key(0)
ONE_COLUMN = wrapper(whale(), evaluations=100, keep=1)


@pytest.fixture(scope="module")
def flows():
    """The class depends on a number and a category together, and on neither alone."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(900, 7))).add_prefix("noise")
    frame = frame.assign(rate=rng.normal(size=900), service=rng.choice(list("abcd"), 900))
    return read(frame.assign(label=((frame.rate > 0) ^ (frame.service < "c")).astype(int)))


def test_woa_sa_returns_the_very_subset_it_scored_whatever_the_row_order(flows):
    neighbours = Neighbours(rows=600)
    select = whale_search(keep=3, iterations=15, neighbours=neighbours)
    targets = flows.attack.astype(int)
    found = select(flows, targets, KEY)
    assert set(found.features) == {"rate", "service"}
    assert min(found.scores.values()) > 0.2
    judge = neighbours.judge(flows, targets, KEY, keep=3)
    assert found.fitness == pytest.approx(judge.fitness(found.features), abs=1e-7)
    assert found.history[-1] == (found.evaluations, found.fitness)
    assert found.evaluations == 10 + 15 * 20
    assert found.notes == ["subsets are judged on a stratified sample of 600 of the 900 rows"]
    assert select(flows.take(slice(None, None, -1)), targets[::-1], KEY) == found


def test_any_swarm_can_search_and_the_cap_holds(flows):
    assert len(ONE_COLUMN(flows, flows.attack.astype(int), KEY).features) == 1


def test_an_interrupted_search_resumes_to_the_same_selection(flows):
    select, reports = ONE_COLUMN, []
    targets = flows.attack.astype(int)

    def press(progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        select(flows, targets, KEY, reports.append, press)
    assert select(flows, targets, KEY, resume=reports[-1].arrays()) == select(flows, targets, KEY)


def test_a_front_of_misses_and_false_alarms_holds_the_rates_of_its_subsets(flows):
    select = nsga2(60, keep=1, population=12, objectives=("misses", "false_alarms"))
    targets = flows.attack.astype(int)
    found, judge = select(flows, targets, KEY), Neighbours().judge(flows, targets, KEY, keep=1)
    attacks = np.mean(judge.problem.classes)
    for subset in found.front:
        assert subset.error == pytest.approx(
            attacks * subset.misses + (1 - attacks) * subset.false_alarms
        )
        assert judge.fitness(subset.features) == pytest.approx(0.99 * subset.error + 0.01 / 9)
    misses, false_alarms = np.transpose(sorted((s.misses, s.false_alarms) for s in found.front))
    assert (np.diff(misses) > 0).all() and (np.diff(false_alarms) < 0).all()
    assert found.pick.error == min(subset.error for subset in found.front)
    with pytest.raises(InputError, match="without normal rows"):
        select(flows, targets + 1, KEY)


def test_without_normal_rows_no_family_is_taken_for_normal(flows):
    judge = Neighbours().judge(flows, 1 + flows.attack.astype(int), KEY, keep=1)
    found = subset_front(judge.problem, ("misses", "false_alarms")).measures(judge.mask(["rate"]))
    assert found.error > 0 and (found.misses, found.false_alarms) == (0, 0)


def test_a_sample_keeps_the_shares_of_the_classes(flows):
    rare = flows.take(~flows.attack | (np.arange(900) % 10 == 0))
    judge = Neighbours(rows=250).judge(rare, rare.attack.astype(int), KEY)
    assert np.mean(judge.problem.classes) == pytest.approx(rare.attack.mean(), abs=0.02)


def test_random_subsets_follow_the_key(flows):
    first, again, other = (random(4)(flows, None, jax.random.key(n)).features for n in (0, 0, 1))
    assert first == again != other
    assert len(set(first)) == 4


def test_a_selection_without_a_front_has_no_pick(flows):
    with pytest.raises(InputError, match="no front"):
        _ = random(4)(flows, None, KEY).pick


def test_too_few_rows_are_refused(flows):
    with pytest.raises(InputError, match="too few"):
        whale_search()(flows.take(slice(4)), np.array([0, 1, 0, 1]), KEY)
