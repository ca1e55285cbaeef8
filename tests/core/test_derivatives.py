"""Derivatives against finite differences, in float64, and `vmap` against a loop."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

from jaxids.core import cost_of, minimize, run
from jaxids.models import MODELS, gelenbe, mlp
from jaxids.optimizers import OPTIMIZERS, gradient
from jaxids.optimizers.gradient import RULES
from jaxids.problems import feature_subset, function, training
from tests.compiling import quick_jit

RANDOM = np.random.default_rng(0)
# The last input is always zero, so its weights have no gradient, and Adam takes the root of zero.
X, Y = np.c_[RANDOM.uniform(0.1, 0.9, (12, 2)), np.zeros(12)], np.arange(12) % 2
NETWORKS = MODELS | {"recurrent gelenbe": partial(gelenbe, recurrent=True)}
CONTINUOUS = {
    "gradient": {"rate": 0.1},
    "bee_colony": {"modification": 0.3, "pull": 1.0, "rate": 0.5},
    "chicken_swarm": {"modification": 0.3},
    "improved_chicken_swarm": {"modification": 0.3},
    "whale": {"spiral": 0.5},
    "annealing": {"temperature": 0.3, "cooling": 0.1, "modification": 0.3, "rate": 0.2},
    "woa_sa": {"temperature": 0.3},
    "grey_wolf": {"rate": 0.3},
    "particle_swarm": {"inertia": 0.4, "cognitive": 1.0, "social": 1.0}
    | {"rate": 0.2, "mutation": 0.3, "modification": 0.3},
    "differential_evolution": {"weight": 0.4, "crossover": 0.4, "adaptation": 0.1},
    "genetic": {"likeness": 2.0, "modification": 0.3, "rate": 0.2},
    "cma_es": {"spread": 0.1},
    "evosax": {"spread": 0.1},
}


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def assert_derivatives_agree(function, point, direction, step=1e-6):
    """Backward differentiation gives the finite difference along `direction`."""

    def along(distance):
        return function(jax.tree.map(lambda at, way: at + distance * way, point, direction))

    backward = quick_jit(jax.value_and_grad(along))
    measured = (backward(step)[0] - backward(-step)[0]) / (2 * step)
    assert measured.dtype == np.float64 and abs(measured) > 1e-6
    assert_allclose(backward(0.0)[1], measured, 1e-4)
    return along, measured


@pytest.mark.parametrize("name", NETWORKS)
def test_the_gradient_of_every_model_in_its_parameters_rows_and_weights(name):
    model = NETWORKS[name](hidden=3)

    def loss(arguments):
        position, x, weights = arguments
        return training(model, x, Y, "cross-entropy", weights=weights).fitness(position)[0]

    size = len(training(model, X, Y).lower)
    point = RANDOM.uniform(0.5, 0.9, (1, size)), X + 0.05, np.ones(12)
    assert_derivatives_agree(loss, point, tuple(RANDOM.normal(size=part.shape) for part in point))


def loss_after_training(model, optimizer, weights, x=X, y=Y):
    problem = training(model, x, y, "cross-entropy", weights=weights, batch=8)
    return run(problem, optimizer, jax.random.key(0), cost_of(problem, optimizer, 7)).fitness


@pytest.mark.parametrize("rule", RULES)
def test_the_gradient_through_a_run_of_every_rule(rule):
    def loss(arguments):
        return loss_after_training(mlp(2), gradient(rule, arguments[0]), arguments[1])

    assert_derivatives_agree(loss, (0.1, np.ones(12)), (0.1, RANDOM.normal(size=12)))


def test_both_modes_through_optax_adam_and_the_recurrent_gelenbe_network():
    def loss(weights):
        return loss_after_training(gelenbe(2, True), gradient(optax.adam(0.01)), weights)

    along, derivative = assert_derivatives_agree(loss, np.ones(12), RANDOM.normal(size=12))
    assert_allclose(quick_jit(jax.jacfwd(along))(0.0), derivative, 1e-4)


def test_vmap_over_datasets_equals_a_loop():
    model, adam = mlp(2), gradient()
    xs, ys = np.stack([X, X**2, X]), np.stack([Y, 1 - Y, 2 * Y])
    found = quick_jit(jax.vmap(partial(loss_after_training, model, adam, None)))(xs, ys)
    for index in range(2):
        problem = training(model, xs[index], ys[index], "cross-entropy", batch=8)
        alone = minimize(problem, adam, jax.random.key(0), cost_of(problem, adam, 7))
        assert_allclose(found[index], alone.fitness, 1e-9)
    assert found[2] == np.inf  # a third class that nobody declared


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_vmap_over_every_continuous_setting(name):
    factory, settings = OPTIMIZERS[name], CONTINUOUS[name]
    assert set(settings) == {
        k for k, kind in factory.__annotations__.items() if "float" in str(kind)
    }
    problem = function(lambda x: jnp.sum((x - 1) ** 2), np.full(7, -2), 3)

    def position(settings):
        return run(problem, factory(**settings), jax.random.key(0), 800).position

    grid = {setting: np.array([2 * value, value]) for setting, value in settings.items()}
    other, found = quick_jit(jax.vmap(position))(grid)
    assert found.dtype == np.float64 and not np.array_equal(found, other)
    assert_allclose(found, quick_jit(lambda: position(settings))(), 1e-7)


def test_a_search_over_columns_runs_in_float64():
    problem, optimizer = feature_subset(X, Y, X, Y, k=1), OPTIMIZERS["woa_sa"]()
    result = jax.eval_shape(lambda: run(problem, optimizer, jax.random.key(0), 50))
    assert result.fitness.dtype == np.float64
