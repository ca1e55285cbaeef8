"""One suite over the table of optimizers: a new entry inherits all of it."""

import jax
import pytest

from jaxids.config.components import build
from jaxids.core import Optimizer, begin, evaluate
from jaxids.optimizers import OPTIMIZERS, invariants

PUBLISHED = [
    {"name": "bee_colony", "modification": 0, "pull": 0, "limit": 2},
    {"name": "improved_chicken_swarm", "modification": 1, "anchor": "origin"},
]


@pytest.mark.parametrize("invariant", invariants.INVARIANTS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_every_optimizer(name, invariant):
    invariant(build("optimizer", name))


@pytest.mark.parametrize("spec", PUBLISHED, ids=lambda spec: spec["name"])
def test_published_forms_keep_honest_books(spec):
    invariants.keeps_honest_books(build("optimizer", spec))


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
        (lambda problem, points, record: evaluate(problem, record, points)[2], "does not spend"),
    ],
)
def test_the_checks_catch_a_cheat(cheat, complaint):
    with pytest.raises(AssertionError, match=complaint):
        invariants.check(random_search(cheat))
