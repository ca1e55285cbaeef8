import dataclasses

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxids
from jaxids.core import cost_of
from jaxids.models import elman
from jaxids.optimizers import chicken_swarm, gradient
from jaxids.problems import structure, training

X = np.random.default_rng(0).normal(size=(600, 3)).astype("f4")
Y = (X**2).sum(axis=1) > 2.4  # a ball, which one node cannot enclose


@pytest.fixture(scope="module")
def problem():
    model = elman(8)
    train, valid = training(model, X[:400], Y[:400]), training(model, X[400:], Y[400:])
    return structure(train, valid, gradient(rate=0.1), jax.random.key(0), 400, beta=0.01)


def test_a_larger_beta_keeps_fewer_nodes(problem):
    swarm, kept = chicken_swarm(10), []
    budget = cost_of(problem, swarm, 3)
    for beta in (0.0, 5.0):
        search = dataclasses.replace(problem, beta=beta)
        result = jaxids.minimize(search, swarm, jax.random.key(1), budget)
        assert result.evaluations == 40 * 399
        kept.append(problem.mask(result.position).sum())
    assert kept[0] > kept[1] >= 1


@pytest.mark.parametrize(("position", "count"), [([0.9, 0, 0.6, 0, 0, 1, 0, 0], 3), ([0] * 8, 1)])
def test_the_pruned_network_is_the_one_that_was_scored(problem, position, count):
    position = np.array(position, "f4")
    params, nodes = problem.pruned(position)
    assert nodes == count
    loss = np.mean((np.ravel(jax.jit(elman(nodes).probabilities)(params, X[400:])) - Y[400:]) ** 2)
    assert_allclose(problem.fitness(position[None]), loss + 0.01 * nodes / 8, 1e-2)
