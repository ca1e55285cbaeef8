import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxids.core import Problem, cost_of, minimize, pytree, run, static
from jaxids.errors import InputError
from jaxids.optimizers import annealing, nsga2, whale
from jaxids.optimizers.nsga2 import crowded_order
from jaxids.problems import function
from tests.compiling import quick_jit

KEY, OPTIMIZER = jax.random.key(0), nsga2(20)


def zdt1_with_a_hole(x):
    g = 1 + 9 * x[1:].mean()
    return jnp.array([x[0], jnp.where(x[0] < 0.1, jnp.nan, g - jnp.sqrt(x[0] * g))])


ZDT1 = function(zdt1_with_a_hole, np.zeros(5), 1)


def plain_order(fitness):
    def beats(i, j):
        is_copy = (fitness[i] == fitness[j]).all()
        return i < j if is_copy else (fitness[i] <= fitness[j]).all()

    left, order = list(range(len(fitness))), []
    while left:
        front = [j for j in left if not any(beats(i, j) for i in left)]
        room = dict.fromkeys(front, 0.0)
        for values in fitness.T:
            line = sorted(front, key=values.item)
            for before, point, after in zip(line, line[1:], line[2:], strict=False):
                room[point] += (values[after] - values[before]) / np.ptp(values[line])
            room[line[0]] = room[line[-1]] = np.inf
        order += sorted(front, key=lambda point: -room[point])
        left = [point for point in left if point not in front]
    return order


def test_the_order_equals_the_published_procedure_in_a_plain_loop():
    fitness = np.random.default_rng(0).random((60, 3), "f4")
    fitness[50:55], fitness[55:] = fitness[:5], np.inf
    assert quick_jit(crowded_order)(fitness).tolist() == plain_order(fitness)


def test_the_front_of_zdt1_is_found_whole_and_has_no_failed_point():
    result = minimize(ZDT1, OPTIMIZER, KEY, 3010)
    first, second = np.transpose(result.front.fitness)
    assert result.evaluations == 3000 and result.fitness == first[0]
    assert 0.1 <= first[0] < 0.11 and first[-1] > 0.99 and len(first) == 20
    assert (np.diff(first) > 0).all() and np.diff(first).max() < 0.15
    assert np.mean(second - (1 - np.sqrt(first))) < 0.01
    np.testing.assert_allclose(result.front.fitness, ZDT1.fitness(result.front.positions), 1e-5)


@pytree
class Noisy(Problem):
    lower: jax.Array
    upper: jax.Array
    noise: jax.Array
    minibatched: bool = static(True)

    def resample(self, key):
        return Noisy(self.lower, self.upper, jax.random.normal(key), False)

    def fitness(self, population):
        return (population + self.noise - np.array([0, 1])) ** 2


def test_after_minibatches_the_front_is_of_all_rows_and_within_the_budget():
    problem = Noisy(np.full(1, -3.0), np.full(1, 3.0), 0.0)
    budget = cost_of(problem, OPTIMIZER, 25)
    result = quick_jit(lambda: run(problem, OPTIMIZER, KEY, budget))()
    assert result.evaluations == budget == 20 + 25 * 20 + 21 + 20
    positions, fitness = jax.device_get(result.front.distinct())
    np.testing.assert_allclose(fitness, (positions - [0, 1]) ** 2, 1e-5)
    assert len(result.front.fitness) == 20 and (np.diff(fitness[:, 1]) < 0).all()


def test_an_optimizer_of_one_objective_refuses_several():
    with pytest.raises(InputError, match="got 2; sum them, or use nsga2"):
        minimize(ZDT1, whale(), KEY, 100)
    with pytest.raises(InputError, match="cannot refine"):
        annealing(OPTIMIZER)
