import dataclasses
import signal
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxids
from jaxids.core import begin, cost_of, driver, evaluate, loop, steps_within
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
        batch = loop.batch_at(minibatched, BEES, KEY, step)
        assert_allclose(state.fitness, batch.fitness(state.population), 1e-5)
        assert_allclose(state.record.fitness, batch.fitness(state.record.position[None])[0], 1e-5)


def test_chunks_change_nothing(minibatched, users_compilation):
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


@pytest.mark.parametrize("optimizer", [BEES, ADAM])
def test_early_stopping_compares_losses_on_all_rows_and_stays_stopped(minibatched, optimizer):
    reports, stop = [], jaxids.early_stopping(150, tolerance=0.01)
    first = jaxids.minimize(minibatched, optimizer, KEY, 5000, callbacks=[reports.append, stop])
    checks = reports[-1].checks
    *earlier, last = checks.values()
    assert first.evaluations < 4000
    assert last == first.fitness > min(earlier) - 0.01
    assert np.all(np.diff(earlier) < -0.01)
    assert np.all(np.diff(first.spent[list(checks)]) >= 150)

    for cut in (1, 7, len(reports)):
        saved = []
        watch = [lambda progress, saved=saved: saved.append(progress.arrays()), stop]
        jaxids.minimize(minibatched, optimizer, KEY, 5000, callbacks=watch)
        resume = saved[:cut][-1]
        again = jaxids.minimize(minibatched, optimizer, KEY, 5000, callbacks=[stop], resume=resume)
        jax.tree.map(assert_array_equal, again, first)


def test_any_kind_of_key_resumes():
    key, reports = jax.random.key(0, impl="rbg"), []
    whole = jaxids.minimize(bowl(0), ADAM, key, 50, callbacks=[reports.append])
    resumed = jaxids.minimize(bowl(0), ADAM, key, 50, resume=reports[3].arrays())
    assert_array_equal(resumed.position, whole.position)


@pytest.mark.parametrize("moment", ["start", "report", "end"])
def test_a_real_ctrl_c_at_any_moment_leaves_what_resumes(minibatched, monkeypatch, moment):
    def pressing(function):
        return lambda *arguments: (signal.raise_signal(signal.SIGINT), function(*arguments))[1]

    reports = []
    with monkeypatch.context() as patch:
        name = {"start": "_first_progress", "report": "_next_chunk", "end": "_conclude"}[moment]
        patch.setattr(driver, name, pressing(getattr(driver, name)))
        stopped = jaxids.minimize(minibatched, BEES, KEY, 300, callbacks=[reports.append])
    assert stopped.interrupted
    assert reports[-1].interrupted or reports[-1].step == reports[-1].steps
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    resumed = jaxids.minimize(minibatched, BEES, KEY, 300, resume=reports[-1].arrays())
    jax.tree.map(assert_array_equal, resumed, jaxids.minimize(minibatched, BEES, KEY, 300))


def test_descent_scores_its_last_step():
    problem = jaxids.problems.function(lambda x: x @ x, [-9], [9])
    result = jaxids.minimize(problem, jaxids.optimizers.gradient("sgd", 0.25), KEY, 5, start=[4])
    assert (result.position, result.fitness, result.evaluations) == (2, 4, 5)


@pytest.mark.parametrize(
    ("model", "loss", "batch"),
    [("mlp", "cross-entropy", None), ("mlp", "mse", 32), ("gelenbe", "mse", None)],
)
def test_training_that_blows_up_is_an_error_even_where_the_loss_saturates(model, loss, batch):
    x = np.random.default_rng(0).random((100, 4))
    model = jaxids.models.MODELS[model](3)
    problem = jaxids.problems.training(model, x, x[:, 0] > 0.9, loss, batch=batch)
    with pytest.raises(jaxids.DivergenceError, match=r"lower optimizer\.rate"):
        jaxids.minimize(problem, jaxids.optimizers.gradient("sgd", 1e6), KEY, 300)


def test_a_function_that_blows_up_or_is_nowhere_finite_is_an_error():
    problem = jaxids.problems.function(lambda x, level: x @ x + level, [-np.inf], np.inf, 0.0)
    too_fast = jaxids.optimizers.gradient("sgd", 5.0)
    assert jax.jit(lambda: jaxids.run(problem, too_fast, KEY, 30))().diverged
    with pytest.raises(jaxids.DivergenceError, match="loss went from"):
        jaxids.minimize(problem, too_fast, KEY, 30)
    with pytest.raises(jaxids.DivergenceError, match="not finite"):
        jaxids.minimize(dataclasses.replace(problem, arguments=(np.nan,)), too_fast, KEY, 30)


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
