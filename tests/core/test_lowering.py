from functools import partial

import jax
import numpy as np
import pytest

from jaxids.core import cost_of, run
from jaxids.models import MODELS, elman, gelenbe
from jaxids.optimizers import OPTIMIZERS, gradient, whale
from jaxids.problems import feature_subset, function, structure, training
from tests.lowering import assert_lowers

KEY = jax.random.key(0)
X, Y = np.random.default_rng(0).random((40, 3), "f4"), np.arange(40) % 2
RULES = OPTIMIZERS | {"lbfgs": partial(gradient, "lbfgs")}
NETWORKS = MODELS | {"recurrent gelenbe": partial(gelenbe, recurrent=True)}


def products_in_a_run(problem, optimizer):
    budget = cost_of(problem, optimizer, 2)
    return assert_lowers(lambda problem, key: run(problem, optimizer, key, budget), problem, KEY)


def test_a_rounded_product_is_noticed():
    with pytest.raises(AssertionError, match="cuda would round 1 products"):
        assert_lowers(lambda x: x.T @ x, X)


@pytest.mark.parametrize("name", NETWORKS)
def test_every_model(name):
    problem = training(NETWORKS[name](hidden=2), X, Y)
    position = np.zeros((1, len(problem.lower)), "f4")
    assert assert_lowers(jax.grad(lambda position: problem.fitness(position)[0]), position)
    assert assert_lowers(problem.model.probabilities, problem.params(position[0]), X)


@pytest.mark.parametrize("name", RULES)
def test_every_optimizer(name):
    assert products_in_a_run(function(lambda x: x @ x, [0, 0], 1), RULES[name]())


def test_the_searches_over_masks():
    rows = training(elman(2), X, Y, batch=8)
    assert products_in_a_run(structure(rows, rows, gradient(), KEY, 8, 0.1), whale(2))
    assert products_in_a_run(feature_subset(X, Y, X, Y, keep=2), whale(2))
