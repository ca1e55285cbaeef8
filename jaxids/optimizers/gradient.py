"""Projected gradient descent with any optax rule."""

from typing import Literal

import jax.numpy as jnp
from jax import Array

from jaxids.core import Optimizer, Problem, State, begin, evaluate_gradient
from jaxids.core.evaluation import GRADIENT_COST
from jaxids.core.settings import Count, Positive
from jaxids.errors import choose

RULES = ("sgd", "adam", "adamw", "adagrad", "adabelief", "lion", "nadam", "radam", "rmsprop")


def gradient(
    rule: str = "adam",
    rate: Positive = 0.01,
    schedule: Literal["constant", "cosine"] = "constant",
    refresh: Count = 1,
) -> Optimizer:
    """`rule` is one of `RULES`, taken at `rate`, or else any optax transformation.

    The cosine schedule shrinks the steps to nothing over the run.
    """
    import optax

    if isinstance(rule, str):
        transformation = choose("rule", rule, {name: getattr(optax, name) for name in RULES})(rate)
    else:
        transformation = rule

    def init(key: Array, problem: Problem, steps: int, start: Array | None = None) -> State:
        state = begin(key, problem, 1, steps, start)
        return state._replace(extra=transformation.init(state.population[0]))

    def step(state: State, problem: Problem) -> State:
        # The evaluator's clipping is the projection onto the bounds.
        points, fitness, slopes, record = evaluate_gradient(problem, state.record, state.population)
        update, extra = transformation.update(slopes[0], state.extra, points[0])
        if schedule == "cosine":
            update *= (1 + jnp.cos(jnp.pi * state.elapsed)) / 2
        return state._replace(
            step=state.step + 1,
            population=points + update,
            fitness=fitness,
            record=record,
            extra=extra,
        )

    return Optimizer(init, step, GRADIENT_COST, 1, refresh, compares=False)
