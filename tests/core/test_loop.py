import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxids
from jaxids.core import begin, cost_of, evaluate, loop, steps_within
from jaxids.optimizers.invariants import bowl

KEY = jax.random.key(0)
BEES = jaxids.optimizers.bee_colony(sources=4, refresh=3)
ADAM = jaxids.optimizers.gradient()


@pytest.fixture(scope="module")
def minibatched():
    x = np.random.default_rng(0).random((300, 4))
    return jaxids.problems.training(jaxids.models.gelenbe(3), x, x[:, 0] > x[:, 1], batch=32)


def test_evaluate_clips_counts_and_takes_nan_as_worst():
    problem = jaxids.problems.function(lambda x: jnp.sqrt(x[0]), [-1], [4])
    record = begin(KEY, problem, 1, 0, start=np.array([2.0])).record
    points, fitness, record = evaluate(problem, record, np.array([[9.0], [-7.0], [1.0]]))
    assert points.tolist() == [[4], [-1], [1]]
    assert fitness.tolist() == [2, np.inf, 1]
    assert (record.position, record.fitness, record.evaluations) == (1, 1, 4)


@pytest.mark.parametrize("optimizer", [BEES, ADAM])
def test_a_budget_rounds_down_to_whole_steps(minibatched, optimizer):
    for budget in (5, 13, 50, 333):
        result = jaxids.minimize(minibatched, optimizer, KEY, budget)
        steps = steps_within(minibatched, optimizer, budget)
        assert result.evaluations == cost_of(minibatched, optimizer, steps) <= budget
        assert cost_of(minibatched, optimizer, steps + 1) > budget
        assert len(result.history) == len(result.spent) == steps + 1
        assert_allclose(result.fitness, minibatched.fitness(result.position[None])[0], 1e-6)


def test_too_small_a_budget_is_refused():
    with pytest.raises(jaxids.InputError, match="from 4"):
        jaxids.minimize(bowl(0), BEES, KEY, 3)


def test_incumbents_are_scored_on_the_new_minibatch(minibatched):
    states = []
    jaxids.minimize(minibatched, BEES, KEY, 100, callbacks=[lambda p: states.append(p.state)])
    for step, state in enumerate(states):
        batch = loop._batch(minibatched, BEES, KEY, step)
        assert_allclose(state.fitness, batch.fitness(state.population), 1e-5)
        assert_allclose(state.record.fitness, batch.fitness(state.record.position[None])[0], 1e-5)


def test_chunks_change_nothing(minibatched):
    whole = jax.jit(jaxids.run, static_argnums=(1, 3))(minibatched, BEES, KEY, 200)
    chunked = jaxids.minimize(minibatched, BEES, KEY, 200)
    assert_allclose(chunked.history, whole.history, 1e-5)
    assert_array_equal(chunked.spent, whole.spent)


def test_ctrl_c_keeps_the_best_and_a_checkpoint_resumes_exactly(minibatched, tmp_path):
    def press(progress):
        if progress.step >= 20:
            raise KeyboardInterrupt

    saver = jaxids.Checkpoint(tmp_path / "run", seconds=0)
    stopped = jaxids.minimize(minibatched, BEES, KEY, 2000, callbacks=[saver, press])
    assert stopped.interrupted
    assert len(stopped.history) < 25
    assert_allclose(stopped.fitness, minibatched.fitness(stopped.position[None])[0], 1e-6)

    whole = jaxids.minimize(minibatched, BEES, KEY, 2000)
    resumed = jaxids.minimize(minibatched, BEES, KEY, 2000, resume=saver.load())
    jax.tree.map(assert_array_equal, resumed, whole)
    with pytest.raises(jaxids.InputError, match="another budget"):
        jaxids.minimize(minibatched, BEES, KEY, 3000, resume=saver.load())
    with pytest.raises(jaxids.InputError, match="another problem"):
        jaxids.minimize(bowl(0), BEES, KEY, 2000, resume=saver.load())


def test_early_stopping_waits_out_its_patience():
    flat = jaxids.problems.function(lambda x: 0 * x.sum(), np.zeros(2), 1)
    result = jaxids.minimize(flat, BEES, KEY, 800, callbacks=[jaxids.early_stopping(80)])
    assert result.evaluations == 4 + 80


def test_importing_changes_nothing(tmp_path):
    script = """
import logging, jax
before = dict(jax.config.values)
import jaxids, jaxids.cli
jaxids.train, jaxids.load, jaxids.optimizers, jaxids.models, jaxids.selection
assert {name: jax.config.values[name] for name in before} == before
assert not logging.root.handlers and not jax._src.xla_bridge.backends_are_initialized()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())
