import jax
import numpy as np
import pytest

from jaxids.core import State
from jaxids.optimizers.differential_evolution import Centres, adapt, cross, draw_trials
from jaxids.problems import function
from tests.compiling import quick_jit

CENTRES = Centres(0.7, 0.3)


@pytest.fixture(scope="module")
def trials():
    draw = quick_jit(lambda key: draw_trials(key, CENTRES, 40, 4))
    return jax.device_get(draw(jax.random.key(0)))


def test_a_trial_has_two_other_members_an_elite_and_a_changed_coordinate(trials):
    assert all(len({member, a, b}) == 3 for member, (a, b) in enumerate(trials.pair.T))
    assert set(trials.elite) <= set(range(8)) and trials.is_crossed.any(axis=1).all()


def test_the_trials_equal_a_plain_loop(trials):
    random = np.random.default_rng(0)
    members, fitness = random.uniform(-5, 5, (40, 4)), random.normal(size=40)
    expected, walls = members.copy(), 0
    for (i, d), x in np.ndenumerate(members):
        elite, (a, b) = np.argsort(fitness)[trials.elite[i]], trials.pair[:, i]
        F = trials.weight[i]
        mutant = x + F * (members[elite, d] - x) + F * (members[a, d] - members[b, d])
        if trials.is_crossed[i, d]:
            walls += abs(mutant) > 5
            expected[i, d] = mutant if abs(mutant) <= 5 else (x + 5 * np.sign(mutant)) / 2
    state, problem = State(None, 0, 1, members, fitness, None), function(np.sum, np.full(4, -5), 5)
    np.testing.assert_allclose(quick_jit(cross)(state, problem, trials), expected, atol=1e-5)
    assert walls


def test_the_centres_follow_the_better_trials_and_stay_without_any(trials):
    is_better, moved = np.arange(40) % 3 == 0, quick_jit(adapt)
    F, CR = trials.weight[is_better], trials.crossover[is_better]
    expected = 0.9 * 0.7 + 0.1 * sum(F**2) / sum(F), 0.9 * 0.3 + 0.1 * CR.mean()
    np.testing.assert_allclose(moved(CENTRES, trials, is_better, 0.1), expected, 1e-5)
    np.testing.assert_allclose(moved(CENTRES, trials, np.zeros(40, bool), 0.1), CENTRES, 1e-6)
