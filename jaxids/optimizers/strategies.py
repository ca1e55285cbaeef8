"""Any strategy of evosax (CMA-ES, differential evolution, PSO, ...) as an optimizer.

A step is one ask, one call of the evaluator and one tell, so bounds, budgets and the best so far
are kept as for every other optimizer. The strategy sees coordinates in units of `spread` times
the width of the box, since its default step sizes are about 1.
"""

from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import Optimizer, Problem, State, begin, evaluate
from jaxids.core.settings import Count, Positive
from jaxids.errors import InputError, choose, unknown
from jaxids.optimizers.annealing import problem_widths

# Where a strategy keeps the members that newcomers compete with; PSO has both pairs.
INCUMBENTS = (("population_best", "fitness_best"), ("population", "fitness"))


def evosax(
    strategy: str = "Sep_CMA_ES",
    population: Count = 16,
    spread: Positive = 0.1,
    parameters: dict[str, Any] | None = None,
    refresh: Count = 20,
) -> Optimizer:
    """`strategy` is evosax's name for one, or else a callable(population_size=, solution=).

    `parameters` replace fields of the strategy's `default_params`.
    """
    try:
        from evosax import algorithms
    except ModuleNotFoundError as error:
        raise InputError("this optimizer needs evosax: pip install evosax") from error
    named = isinstance(strategy, str)
    factory: Any = choose("strategy", strategy, algorithms.algorithms) if named else strategy

    @cache
    def build(size: int) -> tuple[Any, Any]:
        with jax.ensure_compile_time_eval():
            try:
                built = factory(population_size=population, solution=jnp.zeros(size))
            except (AssertionError, TypeError, ValueError) as error:
                raise InputError(f"evosax cannot build {strategy}: {error}") from error
            defaults = built.default_params
        for name in (parameters or {}).keys() - vars(defaults).keys():
            raise unknown(f"parameter of {strategy}", name, vars(defaults))
        return built, defaults.replace(**parameters or {})

    def init(key: Array, problem: Problem, steps: int, start: Array | None = None) -> State:
        built, params = build(len(problem.lower))
        key, own_key = jax.random.split(key)
        state = begin(key, problem, population, steps, start)
        unit = spread * problem_widths(problem)
        if hasattr(built, "num_populations"):  # the Stein variational ones have a mean for each
            extra = built.init(own_key, state.population[: built.num_populations] / unit, params)
        elif hasattr(built, "get_mean"):
            extra = built.init(own_key, state.record.position / unit, params)
        else:
            extra = built.init(own_key, state.population / unit, _finite(state.fitness), params)
        return state._replace(extra=jax.tree.map(_strongly_typed, extra))

    def step(state: State, problem: Problem) -> State:
        built, params = build(len(problem.lower))
        key, ask_key, tell_key = jax.random.split(state.key, 3)
        unit = spread * problem_widths(problem)
        extra = state.extra
        # Incumbents live in our state, where a new minibatch rescores them.
        fields = _incumbent_fields(built, extra)
        if fields:
            members = state.population / unit, _finite(state.fitness)
            extra = extra.replace(**dict(zip(fields, members, strict=True)))
        asked, extra = built.ask(ask_key, extra, params)
        points, fitness, record = evaluate(problem, state.record, asked * unit)
        extra, _ = built.tell(tell_key, points / unit, _finite(fitness), extra, params)
        if fields:
            points = jnp.clip(getattr(extra, fields[0]) * unit, problem.lower, problem.upper)
            fitness = getattr(extra, fields[1])
        extra = jax.tree.map(_strongly_typed, extra)
        return State(key, state.step + 1, state.steps, points, fitness, record, extra)

    return Optimizer(init, step, population, population, refresh)


def _incumbent_fields(built: Any, extra: Any) -> tuple[str, ...]:
    """Nothing for a strategy that keeps no members, or keeps their fitness only reshaped."""
    from evosax.core.fitness_shaping import identity_fitness_shaping_fn

    if hasattr(built, "get_mean") or built.fitness_shaping_fn is not identity_fitness_shaping_fn:
        return ()
    return next((pair for pair in INCUMBENTS if hasattr(extra, pair[1])), ())


def _finite(fitness: Array) -> Array:
    """Failed points rank last, without an infinity that would spoil a strategy's averages."""
    is_finite = jnp.isfinite(fitness)
    worst = jnp.where(is_finite, jnp.abs(fitness), 0).max()
    return jnp.where(is_finite, fitness, jnp.sign(fitness) * (2 * worst + 1))


def _strongly_typed(leaf: Array) -> Array:
    """Python numbers in a strategy's first state would make the loop compile a second time."""
    return leaf.astype(leaf.dtype) if getattr(leaf, "weak_type", False) else leaf
