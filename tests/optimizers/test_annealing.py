import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxids.core import begin, minimize, run
from jaxids.models import dnn
from jaxids.optimizers import bee_colony, gradient, whale, woa_sa
from jaxids.optimizers.annealing import FORGETTING, Chain, annealing, walk
from jaxids.optimizers.parts.mutation import gaussian_move
from jaxids.problems import function, training

KEY = jax.random.key(0)
CENTRE = np.linspace(-2, 3, 8, dtype="f4")


def sphere(x, scale):
    return scale * ((x - CENTRE) ** 2).sum()


PROBLEM = function(sphere, np.full(8, -5.0), 5.0, 1.0)


def test_a_walk_equals_a_plain_metropolis_loop():
    rng = np.random.default_rng(0)
    steps, lucks = rng.normal(size=(60, 8)).astype("f4"), rng.uniform(size=60).astype("f4")
    state = jax.jit(lambda: begin(KEY, PROBLEM, 1, 1))()
    x, energy = np.asarray(state.population[0]), float(state.fitness[0])
    first = Chain(x, state.fitness[0], jnp.float32(0))
    chain, record = walk(PROBLEM, state.record, first, jnp.add, (steps, lucks), 1.0)
    best, typical, climbs = energy, None, 0
    for step, luck in zip(steps, lucks, strict=True):
        proposal = np.clip(x + step, -5, 5)
        change = sphere(proposal, 1) - energy
        best = min(best, energy + change)
        typical = (typical or abs(change)) ** (1 - FORGETTING) * abs(change) ** FORGETTING
        if luck < min(1, math.exp(-change / typical)):
            x, energy, climbs = proposal, energy + change, climbs + (change > 0)
    assert climbs > 0 and best < energy
    np.testing.assert_allclose(chain.position, x, atol=1e-5)
    assert record.fitness == pytest.approx(best, rel=1e-4)


def test_gaussian_moves_are_sparse_and_unbiased():
    move = jax.vmap(lambda key: gaussian_move(key, jnp.zeros(100), jnp.ones(100), 0.03))
    steps = np.asarray(jax.jit(move)(jax.random.split(KEY, 3000)))
    assert np.count_nonzero(steps, axis=1).max() == 3
    assert steps.any(axis=0).all()
    assert np.mean(steps[steps != 0] > 0) == pytest.approx(0.5, abs=0.02)


def test_the_units_of_the_fitness_do_not_matter():
    optimizer = annealing()
    problems = (function(sphere, np.full(8, -5.0), 5.0, scale) for scale in (2.0**-20, 2.0**20))
    small, large = (minimize(problem, optimizer, KEY, 2000) for problem in problems)
    np.testing.assert_allclose(small.position, large.position)
    np.testing.assert_allclose(small.position, CENTRE, atol=0.05)


def test_annealing_the_leader_beats_whales_alone_at_equal_evaluations():
    def median(optimizer):
        runs = jax.vmap(lambda key: run(PROBLEM, optimizer, key, 2000).fitness)
        return np.median(jax.jit(runs)(jax.random.split(KEY, 5)))

    assert median(woa_sa()) < 0.01 * median(whale())


def test_a_refined_leader_joins_the_swarm_with_its_true_fitness():
    optimizer = annealing(bee_colony(), moves=30)
    state = jax.jit(optimizer.step)(jax.jit(optimizer.init)(KEY, PROBLEM, 10), PROBLEM)
    assert state.record.evaluations == 10 + 20 + 30
    assert state.fitness.min() == state.record.fitness
    np.testing.assert_allclose(state.fitness, PROBLEM.fitness(state.population), rtol=1e-6)


def test_refined_descent_keeps_its_gradient_steps():
    result = minimize(PROBLEM, annealing(gradient("sgd", 0.25), moves=2), KEY, 150)
    assert result.fitness < 1e-6


def test_annealing_fine_tunes_a_trained_network():
    x = np.random.default_rng(0).normal(size=(64, 2))
    problem = training(dnn(6), x, x[:, 0] * x[:, 1] > 0, "cross-entropy")
    trained = minimize(problem, gradient(rate=0.05), KEY, 90)
    tuned = minimize(problem, annealing(), KEY, 1000, start=trained.position)
    assert tuned.history[0] == pytest.approx(float(trained.fitness), rel=1e-5)
    assert tuned.fitness < 0.8 * trained.fitness
