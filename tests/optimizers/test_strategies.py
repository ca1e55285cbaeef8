from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from evosax import algorithms

from jaxids.core import minimize
from jaxids.errors import InputError
from jaxids.optimizers import evosax, invariants
from jaxids.problems import function

KEY = jax.random.key(0)
CENTRE = np.array([-2, 0.5, 3, 7], "f4")  # the last lies outside the box


def sphere_with_a_hole(x):
    return jnp.where(x[0] > 3, jnp.nan, jnp.sum((x - CENTRE) ** 2))


PROBLEM = function(sphere_with_a_hole, np.full(4, -5.0), 5.0)
named = cache(evosax)


@cache
def begun(optimizer):
    return jax.jit(optimizer.init)(KEY, PROBLEM, 5)


def two_populations(population_size, solution):
    return algorithms.SV_CMA_ES(population_size // 2, 2, solution)


@pytest.mark.parametrize("strategy", ["DifferentialEvolution", "PSO", two_populations])
def test_a_strategy_finds_the_minimum_inside_the_box_despite_failed_points(strategy):
    result = minimize(PROBLEM, named(strategy), KEY, 3200)
    np.testing.assert_allclose(result.position, np.minimum(CENTRE, 5), atol=0.5)
    assert result.evaluations == 3200


@pytest.mark.parametrize("strategy", ["CMA_ES", "MA_ES"])
def test_a_strategy_that_weighs_by_rank_finds_a_minimum_on_several_walls(strategy):
    centre = np.array([9, 1, -9, 2, 9, 3], "f4")
    problem = function(lambda x: jnp.sum((x - centre) ** 2), np.full(6, -5), 5)
    for key in map(jax.random.key, range(3)):
        result = minimize(problem, named(strategy), key, 3000)
        np.testing.assert_allclose(result.position, np.clip(centre, -5, 5), atol=0.01)


@pytest.mark.parametrize("strategy", ["DifferentialEvolution", "PSO"])
def test_incumbents_compete_with_their_rescored_fitness(strategy):
    optimizer = named(strategy)
    state = begun(optimizer)
    after = jax.jit(optimizer.step)(state._replace(fitness=jnp.full(16, -1.0)), PROBLEM)
    np.testing.assert_array_equal(after.fitness, -1)


def test_a_failed_point_displaces_no_member():
    optimizer = named("DifferentialEvolution")
    state = begun(optimizer)._replace(fitness=jnp.full(16, 1e6))
    nowhere = function(sphere_with_a_hole, np.full(4, 4.0), 5.0)
    np.testing.assert_array_equal(jax.jit(optimizer.step)(state, nowhere).fitness, 1e6)


def test_parameters_reach_the_strategy():
    optimizer = evosax("Sep_CMA_ES", parameters={"std_init": 1e-4})
    state = jax.jit(optimizer.step)(begun(optimizer), PROBLEM)
    assert np.ptp(state.population, axis=0).max() < 1e-2


def test_mistakes_are_named():
    with pytest.raises(InputError, match=r"unknown strategy 'cma'.*CMA_ES"):
        evosax("cma")
    with pytest.raises(InputError, match=r"'sigma'.*std_init"):
        minimize(PROBLEM, evosax(parameters={"sigma": 1}), KEY, 100)
    with pytest.raises(InputError, match="population_size >= 4"):
        minimize(PROBLEM, evosax("DifferentialEvolution", population=2), KEY, 100)


@pytest.mark.parametrize("strategy", ["PSO", "HillClimbing", "SimulatedAnnealing"])
def test_a_strategy_keeps_no_stale_fitness(strategy):
    invariants.hides_no_fitness(named(strategy))
