import signal
from contextlib import suppress

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

import jaxids
from jaxids import InputError, minimize
from jaxids.core import pytree
from jaxids.core.host import StandIn
from jaxids.optimizers import annealing, bee_colony, gradient
from jaxids.problems import black_box, real, whole
from jaxids.problems.function import Function

KEY = jax.random.key(0)
COLONY = bee_colony(sources=4)  # asks twice in a step
PLANE = {"x": real(0, 1), "y": real(0, 1)}


def distance(settings):
    return abs(np.float32(settings["x"]) - 0.25) + abs(np.float32(settings["y"]) - 0.75)


@pytree
class SampledAlike(Function):
    sample = StandIn.sample


def test_a_python_objective_takes_the_same_path_as_a_traced_one():
    optimizer = annealing(COLONY, moves=3)  # which also asks one point at a time, in a loop
    traced = SampledAlike(
        jnp.zeros(2), jnp.ones(2), (), lambda point: abs(point - np.array([0.25, 0.75])).sum()
    )
    expected = minimize(traced, optimizer, KEY, 60)
    problem = black_box(distance, PLANE)
    result = minimize(problem, optimizer, KEY, 60)
    np.testing.assert_allclose(result.history, expected.history, atol=1e-6)
    assert result.spent.tolist() == expected.spent.tolist() == [4, 15, 26, 37, 48, 59]
    assert result.fitness == distance(problem.settings(result.position))
    assert result.fitness == min(trial.value for trial in problem.trials)


def test_repeated_settings_count_in_the_budget_but_are_called_once():
    calls = []

    def objective(settings):
        calls.append(dict(settings))
        return float(jnp.abs(settings.pop("depth") - 2)) + len(settings["layers"])  # uses JAX

    problem = black_box(objective, {"depth": whole(1, 3), "layers": [[8, 8], [4]]})
    start = problem.position({"depth": 3, "layers": [8, 8]})
    result = minimize(problem, COLONY, KEY, 100, start=start)
    assert result.evaluations == 100 and len(calls) == len(set(map(str, calls))) <= 6
    assert calls[0] == {"depth": 3, "layers": [8, 8]}
    assert problem.settings(result.position) == {"depth": 2, "layers": [4]}
    assert [trial.settings for trial in problem.trials] == calls


def test_failures_count_as_the_worst_and_each_kind_is_logged_once(caplog):
    def objective(settings):
        if settings["x"] > 0.75:
            raise ValueError("too large")
        return np.nan if settings["x"] < 0.5 else settings["x"]

    problem = black_box(objective, PLANE)
    result = minimize(problem, COLONY, KEY, 60)
    assert 0.5 <= problem.settings(result.position)["x"] <= 0.75
    errors = {None, "ValueError('too large')", "the objective returned nan"}
    assert {trial.error for trial in problem.trials} == errors
    assert len(caplog.records) == 2


def test_an_objective_that_always_fails_is_an_error_with_its_cause():
    with pytest.raises(InputError, match=r"no finite value.*KeyError\('z'\)") as raised:
        minimize(black_box(lambda settings: settings["z"], PLANE), COLONY, KEY, 12)
    assert isinstance(raised.value.__cause__, KeyError)


@pytest.mark.parametrize("returned", [None, np.ones(3), "0.5"])
def test_an_objective_must_return_one_number(returned):
    with pytest.raises(InputError, match="must return one number"):
        minimize(black_box(lambda _: returned, PLANE), COLONY, KEY, 12)


def test_several_objectives_of_a_scikit_learn_model_give_a_front():
    def error_and_size(settings):
        tree = DecisionTreeClassifier(random_state=0, **settings)
        return 1 - cross_val_score(tree, *load_iris(return_X_y=True), cv=2).mean(), tree.max_depth

    problem = black_box(error_and_size, {"max_depth": whole(0, 2)}, objectives=2)  # 0 fails
    sampler = COLONY._replace(many_objectives=True)  # takes no step, so any will do
    front = minimize(problem, sampler, KEY, 4).front
    assert {problem.settings(point)["max_depth"] for point in front.positions} == {1, 2}


def test_descent_is_refused_before_any_call():
    problem = black_box(distance, PLANE)
    with pytest.raises(InputError, match="has no gradient"):
        minimize(problem, gradient(), KEY, 12)
    assert problem.trials == []


def interrupted_at(call):
    def objective(settings):
        if len(problem.trials) < call:
            return distance(settings)
        with suppress(KeyboardInterrupt):  # as a fit does that returns what it has
            signal.raise_signal(signal.SIGINT)
        return -1

    problem = black_box(objective, PLANE)
    return problem


@pytest.mark.parametrize("calls", [2, 18])
def test_ctrl_c_gives_the_best_of_the_finished_calls_and_a_checkpoint_resumes(calls, tmp_path):
    problem, saver = interrupted_at(calls), jaxids.Checkpoint(tmp_path / "search")
    result = minimize(problem, COLONY, KEY, 36, callbacks=[saver])
    assert result.interrupted and result.evaluations >= len(problem.trials) == calls
    assert result.fitness == min(trial.value for trial in problem.trials) >= 0

    unbroken, resumed = black_box(distance, PLANE), black_box(distance, PLANE)
    expected = minimize(unbroken, COLONY, KEY, 36)
    result = minimize(resumed, COLONY, KEY, 36, resume=saver.load())
    assert result.history.tolist() == expected.history.tolist()
    assert (len(resumed.trials) < len(unbroken.trials)) == (calls > COLONY.population)


def test_ctrl_c_before_any_result_is_raised():
    with pytest.raises(KeyboardInterrupt):
        minimize(interrupted_at(0), COLONY, KEY, 12)
