import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

import jaxids
from jaxids.models import elman, gelenbe
from jaxids.problems import training

KEY = jax.random.key(0)


def dense(rows, classes=2):
    rng = np.random.default_rng(rows)
    return rng.random((rows, 5), "f4"), np.arange(rows) % classes


def sampled(problem, count):
    """Points inside the bounds of every model, with no random draw to compile."""
    return np.random.default_rng(0).random((count, len(problem.lower)), "f4")


def untiled(problem, x, y):
    def loss(position):
        return problem.loss(problem.model, problem.params(position), x, y).mean()

    return jax.jit(jax.vmap(jax.value_and_grad(loss)))


def assert_tiles_change_nothing(problem, x, y, candidates):
    population = sampled(problem, candidates)
    values, gradients = untiled(problem, x, y)(population)
    assert_allclose(problem.fitness(population), values, 1e-5)
    found = jax.jit(jax.grad(lambda points: problem.fitness(points).sum()))(population)
    assert_allclose(found, gradients, 1e-3, 1e-6)


@pytest.mark.parametrize(("rows", "candidates"), [(1, 1), (77, 3), (2049, 1), (5001, 23)])
def test_any_number_of_rows_and_candidates(rows, candidates):
    x, y = dense(rows)
    assert_tiles_change_nothing(training(gelenbe(3), x, y), x, y, candidates)


def test_skipping_zero_columns_changes_nothing():
    x, y = dense(20_000)
    kinds = np.minimum(np.random.default_rng(0).geometric(0.1, len(x)), 90) - 1
    x = np.c_[x, np.eye(90, dtype="f4")[kinds]]
    x[:3] = 0
    problem = training(gelenbe(3), x, y)
    assert problem.tiles.x.shape[-1] < 50
    assert problem.tiles.weight.sum() == len(x)
    assert_tiles_change_nothing(problem, x, y, 2)


@pytest.mark.parametrize("model", [gelenbe(3), elman(3)], ids=["gelenbe", "elman"])
@pytest.mark.parametrize("classes", [2, 4])
def test_losses_and_weights(model, classes):
    (x, y), weights = dense(60, classes), np.arange(60) + 1
    problem = training(model, x, y, "mse", weights=weights)
    position = sampled(problem, 1)
    predicted = np.asarray(jax.jit(model.probabilities)(problem.params(position[0]), x), float)
    errors = (predicted - (y[:, None] if classes == 2 else np.eye(classes)[y])) ** 2
    assert_allclose(problem.fitness(position), np.average(errors.mean(1), weights=weights), 1e-5)
    predicted = predicted if classes == 2 else predicted / predicted.sum(1, keepdims=True)
    found = training(model, x, y, "cross-entropy").fitness(position)
    assert_allclose(found, log_loss(y, predicted), 1e-3)


def test_a_minibatch_is_a_fair_draw_of_real_rows():
    x = np.arange(1, 4101, dtype="f4")[:, None]
    problem = training(elman(2), x, x[:, 0] % 2, batch=2500)
    tiles = jax.device_get(jax.jit(lambda problem: problem.resample(KEY).tiles)(problem))
    drawn = np.asarray(tiles.x[..., 0][tiles.weight > 0])
    assert len(drawn) == 2500
    assert np.array_equal(tiles.y[tiles.weight > 0], drawn % 2)
    assert abs(drawn.mean() - x.mean()) < 100


def test_working_memory_does_not_grow_with_rows_or_candidates():
    def scratch(rows, candidates):
        problem = training(gelenbe(41), *dense(rows))
        points = jax.ShapeDtypeStruct((candidates, len(problem.lower)), "f4")
        gradient = jax.jit(jax.grad(lambda points, problem: problem.fitness(points).sum()))
        return gradient.lower(points, problem).compile().memory_analysis().temp_size_in_bytes

    assert scratch(204_800, 200) < 1.5 * scratch(20_480, 20)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (np.ones((3, 2)), [0, 1], {}, "one class for each of 3 rows"),
        (np.ones((2, 2)), [-1, 1], {}, "whole numbers"),
        (np.ones((2, 2)), [0.5, 1], {}, "whole numbers"),
        (np.ones((2, 2)), ["a", "b"], {}, "whole numbers"),
        (np.ones((2, 2, 2)), [0, 1], {}, "rows, inputs"),
        (np.ones((0, 2)), [], {}, "not empty"),
        (np.ones((2, 2)), [0, 1], {"loss": "hinge"}, "mse, cross-entropy"),
    ],
)
def test_bad_arguments(x, y, options, message):
    with pytest.raises(jaxids.InputError, match=message):
        training(gelenbe(2), x, y, **options)
