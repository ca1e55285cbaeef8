"""Projected gradient descent with any optax rule.

    x ← clip(x + s·u)        u is the rule's update for the gradient at x, and s the schedule

A rule with a line search, such as L-BFGS, would score points where the evaluator cannot clip or
count them. So it only proposes u, and the search is made here, one trial a step. A trial is
accepted if f(trial) < f(x) + c·∇f(x)·(trial − x), which is Armijo's condition; else u is halved.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol, get_args, runtime_checkable

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxids.core import Optimizer, Problem, Remembered, State, begin, evaluate_gradient
from jaxids.core.evaluation import GRADIENT_COST, note_distance
from jaxids.core.precision import default_float
from jaxids.core.settings import Count, Positive, checked
from jaxids.optimizers.parts.derivatives import (
    Replacements,
    call_replacing,
    flat_at_zero,
    held_constant,
)

RuleName = Literal[
    "sgd", "adam", "adamw", "adagrad", "adabelief", "lion", "nadam", "radam", "rmsprop", "lbfgs"
]
RULES = get_args(RuleName)
SUFFICIENT_DECREASE = 1e-4  # c
MOST_HALVINGS = 20  # after which the rule starts afresh


@runtime_checkable
class Rule(Protocol):
    """An optax `GradientTransformation`."""

    @property
    def init(self) -> Callable: ...

    @property
    def update(self) -> Callable: ...


class LineSearch(NamedTuple):
    """What descent carries for a rule with a line search."""

    rule_state: Any
    origin: Remembered  # x, the last point accepted
    gradient: Array  # ∇f(x)
    halvings: Array


@checked
def gradient(
    rule: RuleName | Rule = "adam",
    rate: Positive = 0.01,
    schedule: Literal["constant", "cosine"] = "constant",
    refresh: Count = 1,
) -> Optimizer:
    """Gradient descent, at three evaluations a step.

    Args:
        rule: The name of a rule of optax, or any optax transformation.
        rate: The learning rate of a named rule. "lbfgs" has none, since it searches for its steps.
        schedule: "cosine" shrinks the steps to nothing over the run.
        refresh: Steps between minibatches.

    Returns:
        The optimizer.

    Example:
        >>> import optax
        >>> adam = gradient("adam", rate=0.001, schedule="cosine")
        >>> clipped = gradient(optax.chain(optax.clip_by_global_norm(1), optax.sgd(0.1)))
    """
    import optax

    def scale(state: State) -> Array | float:
        return (1 + jnp.cos(jnp.pi * state.elapsed)) / 2 if schedule == "cosine" else 1.0

    if isinstance(rule, str) and rule != "lbfgs":
        return _descent(optax.with_extra_args_support(getattr(optax, rule)(rate)), scale, refresh)
    transformation = optax.with_extra_args_support(optax.lbfgs() if rule == "lbfgs" else rule)
    make = _searching_descent if _has_line_search(transformation) else _descent
    return make(transformation, scale, refresh)


def _descent(rule: Rule, scale: Callable[[State], Array | float], refresh: int) -> Optimizer:
    def init(key: Array, problem: Problem, steps: int, start: Array | None = None) -> State:
        state = begin(key, problem, 1, steps, start)
        return state._replace(extra=rule.init(state.population[0]))

    def propose(rule_state: Any, point: Array, fitness: Array, gradient: Array) -> tuple:
        return rule.update(gradient, rule_state, point, value=fitness, grad=gradient)

    def step(state: State, problem: Problem) -> State:
        # The evaluator's clipping is the projection onto the bounds.
        points, fitness, gradients, record = evaluate_gradient(
            problem, state.record, state.population
        )
        update, rule_state = call_replacing(
            {"sqrt": flat_at_zero}, propose, state.extra, points[0], fitness[0], gradients[0]
        )
        moved = points + scale(state) * update
        record = note_distance(record, moved)
        return State(state.key, state.step + 1, state.steps, moved, fitness, record, rule_state)

    return Optimizer(init, step, GRADIENT_COST, 1, refresh, compares=False)


def _searching_descent(
    rule: Rule, scale: Callable[[State], Array | float], refresh: int
) -> Optimizer:
    def init(key: Array, problem: Problem, steps: int, start: Array | None = None) -> State:
        state = begin(key, problem, 1, steps, start)
        point, origin = state.population[0], Remembered(state.population, state.fitness)
        # As if a search had just failed, so that the first step begins one.
        search = LineSearch(rule.init(point), origin, 0 * point, jnp.int32(MOST_HALVINGS))
        return state._replace(extra=search)

    def propose(rule_state: Any, point: Array, gradient: Array) -> tuple:
        def agreeable(trial: Array) -> Array:
            """Lower as predicted, and flat: any line search accepts its first trial on this."""
            return lax.stop_gradient(gradient @ (trial - point))

        extras = {"value": agreeable(point), "grad": gradient, "value_fn": agreeable}
        return rule.update(gradient, rule_state, point, **extras)

    def step(state: State, problem: Problem) -> State:
        search: LineSearch = state.extra
        points, fitness, gradients, record = evaluate_gradient(
            problem, state.record, state.population
        )
        predicted = search.gradient @ (points - search.origin.points)[0]
        is_accepted = fitness[0] < search.origin.fitness[0] + SUFFICIENT_DECREASE * predicted
        # Uphill, or nowhere as at a bound, no halving would help.
        has_failed = (search.halvings >= MOST_HALVINGS) | (predicted >= 0)

        def search_from(rule_state: Any, origin: Remembered, gradient: Array) -> tuple:
            replacements: Replacements = {"sqrt": flat_at_zero, "while": held_constant}
            at_origin = origin.points[0], gradient
            update, rule_state = call_replacing(replacements, propose, rule_state, *at_origin)
            trial = origin.points + scale(state) * update
            return trial, LineSearch(rule_state, origin, gradient, jnp.int32(0))

        def move_on() -> tuple[Array, LineSearch]:
            reached = Remembered(points, fitness), gradients[0]
            is_no_worse = fitness[0] <= search.origin.fitness[0]
            origin, gradient = _either(is_no_worse, reached, (search.origin, search.gradient))
            rule_state = _either(has_failed, rule.init(points[0]), search.rule_state)
            return search_from(rule_state, origin, gradient)

        def halve() -> tuple[Array, LineSearch]:
            trial = (search.origin.points + state.population) / 2
            return trial, search._replace(halvings=search.halvings + 1)

        trial, search = lax.cond(is_accepted | has_failed, move_on, halve)
        return State(state.key, state.step + 1, state.steps, trial, fitness, record, search)

    return Optimizer(init, step, GRADIENT_COST, 1, refresh, compares=False, remembers=1)


def _has_line_search(rule: Rule) -> bool:
    """Whether the rule's update calls the objective itself."""
    calls = []

    def objective(point: Array) -> Array:
        calls.append(point)
        return point.sum()

    def update(point: Array) -> Any:
        extras = {"value": point.sum(), "grad": point, "value_fn": objective}
        return rule.update(point, rule.init(point), point, **extras)

    jax.eval_shape(update, jax.ShapeDtypeStruct((2,), default_float()))
    return bool(calls)


def _either(condition: Array, chosen: Any, otherwise: Any) -> Any:
    return jax.tree.map(
        lambda first, second: jnp.where(condition, first, second), chosen, otherwise
    )
