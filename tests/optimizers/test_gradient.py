import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import jaxids
from jaxids.optimizers import gradient
from jaxids.optimizers.invariants import bowl


@pytest.mark.parametrize(
    ("optimizer", "is_adam", "is_cosine"),
    [
        (gradient("sgd", 0.1), False, False),
        (gradient(optax.sgd(0.1)), False, False),
        (gradient("adam", 0.1, "cosine"), True, True),
    ],
)
def test_projected_descent_equals_a_plain_loop(optimizer, is_adam, is_cosine):
    problem, steps = bowl(3), 12
    lower, upper, centre = map(np.asarray, (problem.lower, problem.upper, problem.centre))
    x, mean, square, heights = lower.astype(float), 0, 0, []
    for t in range(1, steps + 1):
        heights.append(np.sum((x - centre) ** 2))
        move = derivative = 2 * (x - centre)
        if is_adam:
            mean, square = 0.9 * mean + 0.1 * derivative, 0.999 * square + 0.001 * derivative**2
            move = mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
        rate = 0.1 * ((1 + np.cos(np.pi * (t - 1) / steps)) / 2 if is_cosine else 1)
        x = np.clip(x - rate * move, lower, upper)
    result = jaxids.minimize(problem, optimizer, jax.random.key(0), 2 + 3 * steps, start=lower)
    assert_allclose(result.history[1:], np.minimum.accumulate(heights), 1e-4)


def test_a_run_is_differentiable_in_its_rate():
    problem = jaxids.problems.function(lambda x: (x**2).sum(), [-np.inf], [np.inf])

    def final(rate):
        start = np.ones(1, "f4")
        return jaxids.run(problem, gradient("sgd", rate), jax.random.key(0), 8, start).fitness

    # The point after two steps is (1 − 2·rate)², and its fitness the square of that.
    assert_allclose(jax.jit(jax.grad(final))(0.1), -8 * 0.8**3, 1e-5)


def test_lbfgs_solves_rosenbrock_and_every_trial_is_counted():
    calls = []

    def rosenbrock(x):
        jax.debug.callback(calls.append, x)
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    problem = jaxids.problems.function(rosenbrock, np.full(4, -2), 2)
    result = jaxids.minimize(problem, gradient(optax.lbfgs()), jax.random.key(0), 300, start=0)
    assert_allclose(result.position, 1, 1e-3)
    assert result.evaluations == 1 + 3 * 99 + 2
    assert len(calls) == 1 + 99 + 2
    assert np.abs(calls).max() <= 2


def test_a_rule_that_needs_the_loss_gets_it():
    problem = jaxids.problems.function(lambda x: x @ x, [-9, -9], 9)
    assert (
        jaxids.minimize(problem, gradient(optax.polyak_sgd()), jax.random.key(0), 99).fitness < 1e-6
    )
