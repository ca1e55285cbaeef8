"""One suite over the table of optimizers: a new entry inherits all of it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxids
from jaxids.config.components import build
from jaxids.core import Optimizer, Remembered, State, begin, evaluate, widths_of
from jaxids.optimizers import OPTIMIZERS, invariants, nsga2

PUBLISHED = [
    {"name": "bee_colony", "modification": 0, "pull": 0, "limit": 2},
    {"name": "improved_chicken_swarm", "modification": 1, "anchor": "origin"},
]


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_every_optimizer(name):
    invariants.check(build("optimizer", name))


@pytest.mark.parametrize("spec", PUBLISHED, ids=lambda spec: spec["name"])
def test_published_forms_keep_honest_books(spec):
    invariants.keeps_honest_books(build("optimizer", spec))


def test_nsga2_keeps_the_invariants_too():
    invariants.check(nsga2(8))


def random_search(cheat):
    def init(key, problem, steps, start=None):
        return begin(key, problem, 4, steps, start)

    def step(state, problem):
        key, draw = jax.random.split(state.key)
        points = problem.sample(draw, 4)
        record = cheat(problem, points, evaluate(problem, state.record, points)[2])
        return state._replace(key=key, step=state.step + 1, record=record)

    return Optimizer(init, step, 4, 4)


@pytest.mark.parametrize(
    ("cheat", "complaint"),
    [
        (lambda problem, points, record: (problem.fitness(points), record)[1], "without counting"),
        (lambda problem, points, record: (problem.fitness(points + 9), record)[1], "left the box"),
        (lambda problem, points, record: record._replace(position=points[0]), "not its fitness"),
        (lambda problem, points, record: record._replace(evaluations=4), "does not spend"),
    ],
)
def test_the_checks_catch_a_cheat(cheat, complaint):
    with pytest.raises(AssertionError, match=complaint):
        invariants.check(random_search(cheat))


def jittering(width=widths_of, last_word=lambda before, after: after, first_point=lambda x: x):
    """Four points that move at random. Each argument is a place for a common mistake."""

    def init(key, problem, steps, start=None):
        return begin(key, problem, 4, steps, first_point(start))

    def step(state, problem):
        key, draw = jax.random.split(state.key)
        moves = 0.1 * width(problem) * jax.random.normal(draw, state.population.shape)
        points, fitness, record = evaluate(problem, state.record, state.population + moves)
        return last_word(state, State(key, state.step + 1, state.steps, points, fitness, record))

    return Optimizer(init, step, 4, 4)


def forgetting(field):
    return jittering(last_word=lambda old, new: new._replace(**{field: getattr(old, field)}))


@pytest.mark.parametrize(
    ("field", "complaint"),
    [("key", "same random numbers"), ("step", "add one"), ("fitness", "is not that of")],
)
def test_a_part_of_the_state_that_is_left_behind_is_caught(field, complaint):
    with pytest.raises(AssertionError, match=complaint):
        invariants.check(forgetting(field))


def test_a_key_may_stay_if_the_step_is_folded_into_it():
    plain = forgetting("key")

    def step(state, problem):
        folded = state._replace(key=jax.random.fold_in(state.key, state.step))
        return plain.step(folded, problem)._replace(key=state.key)

    invariants.keeps_its_state_current(plain._replace(step=step))


def test_moves_that_need_bounds_and_an_ignored_start_are_caught():
    mistaken = jittering(lambda box: box.upper - box.lower, first_point=lambda start: None)
    with pytest.raises(AssertionError, match="widths_of"):
        invariants.needs_no_bounds(mistaken)
    with pytest.raises(AssertionError, match="ignores `start`"):
        invariants.keeps_honest_books(mistaken)


@pytest.mark.parametrize(
    ("optimizer", "complaint"),
    [
        (jittering(last_word=lambda old, new: None), "must return a State; got NoneType"),
        (forgetting("record"), "must keep the record"),
        (
            jittering(last_word=lambda old, new: new._replace(fitness=new.fitness[:2])),
            r"state.fitness from float32\[4\] into float32\[2\]",
        ),
        (
            jittering(last_word=lambda old, new: new._replace(extra={"speed": 1.0})),
            r"state.extra from \(\) into {'speed': 'float32\[\]'}",
        ),
        (jittering(lambda box: jnp.ones((2, 1, 1))), r"shape \[points, 6\].*got \[2, 4, 6\]"),
        (jittering()._replace(evaluations=1), "spent 8 evaluations where it declares 5"),
    ],
)
def test_minimize_names_the_mistake_in_a_step(optimizer, complaint):
    with pytest.raises(jaxids.InputError, match=complaint):
        jaxids.minimize(invariants.bowl(0), optimizer, jax.random.key(0), 100)


def test_a_python_objective_is_held_to_the_budget_too():
    problem = jaxids.problems.black_box(lambda s: s["x"], {"x": jaxids.problems.real(0, 1)})
    with pytest.raises(jaxids.InputError, match="spent 8 evaluations where it declares 5"):
        jaxids.minimize(problem, jittering()._replace(evaluations=1), jax.random.key(0), 10)


def following_leaders(keep, remembers):
    """Samples around the best three points so far, which it stores as `keep(points, fitness)`."""

    def with_leaders(state, points, fitness):
        best = jnp.argsort(fitness)[:3]
        return state._replace(extra={"leaders": keep(points[best], fitness[best])})

    def init(key, problem, steps, start=None):
        state = begin(key, problem, 4, steps, start)
        return with_leaders(state, state.population, state.fitness)

    def step(state, problem):
        (key, draw), leaders = jax.random.split(state.key), state.extra["leaders"]
        points = leaders[0].mean(0) + 0.1 * jax.random.normal(draw, state.population.shape)
        points, fitness, record = evaluate(problem, state.record, points)
        state = state._replace(key=key, step=state.step + 1, record=record)
        state = state._replace(population=points, fitness=fitness)
        return with_leaders(state, jnp.r_[leaders[0], points], jnp.r_[leaders[1], fitness])

    return Optimizer(init, step, 4, 4, refresh=2, remembers=remembers)


def test_what_a_rule_remembers_is_rescored_within_the_budget():
    x = np.random.default_rng(0).random((200, 3))
    problem = jaxids.problems.training(jaxids.models.mlp(2), x, x[:, 0] > 0.5, batch=8)
    optimizer, key, reports = following_leaders(Remembered, 3), jax.random.key(0), []
    invariants.hides_no_fitness(optimizer)
    result = jaxids.minimize(problem, optimizer, key, 54, callbacks=[reports.append])
    assert result.evaluations == 4 + 6 * 4 + 2 * (1 + 4 + 3) + 1
    for step, report in enumerate(reports):
        batch = jaxids.core.loop.batch_at(problem, optimizer, key, step)
        leaders = report.state.extra["leaders"]
        np.testing.assert_allclose(leaders.fitness, batch.fitness(leaders.points), 1e-5)


def test_hidden_or_undeclared_fitness_is_caught():
    with pytest.raises(AssertionError, match=r"state.extra\['leaders'\]\[1\] holds fitness"):
        invariants.check(following_leaders(lambda points, fitness: (points, fitness), 0))
    with pytest.raises(jaxids.InputError, match="remembers=3"):
        invariants.check(following_leaders(Remembered, 0))
