"""Any strategy of evosax (CMA-ES, differential evolution, PSO, ...) as an optimizer.

A step is one ask, one call of the evaluator and one tell, so bounds, budgets and the best so far
are kept as for every other optimizer. The strategy sees coordinates in units of `spread` times
the width of the box, since its default step sizes are about 1. It is told its points as clipped to
the box, unless it weighs samples by their rank: `parts.walls` has the rule for those.

Whatever fitness a strategy holds is lent to it at each step from our state, where the loop keeps
it up to date as minibatches change.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import Optimizer, Problem, State, begin, evaluate, widths_of
from jaxids.core.capacity import check_memory
from jaxids.core.settings import Count, Positive, checked
from jaxids.errors import InputError, choose, unknown
from jaxids.optimizers.parts.walls import ranks_within_box

# Fields of a strategy's state, as pairs of points and their fitness. It has the members that
# newcomers compete with in the first pair of MEMBERS that it has, and its best in each of BESTS.
MEMBERS = (("population_best", "fitness_best"), ("population", "fitness"), ("mean", "fitness"))
BESTS = (("best_solution", "best_fitness"), ("best_solution_shaped", "best_fitness_shaped"))


@checked
def evosax(
    strategy: str | Callable = "Sep_CMA_ES",
    population: Count = 16,
    spread: Positive = 0.1,
    parameters: dict[str, Any] | None = None,
    refresh: Count = 20,
) -> Optimizer:
    """Any strategy of evosax.

    Args:
        strategy: evosax's name for one, or a callable that takes `population_size` and `solution`.
        population: Points in a generation.
        spread: The strategy's unit of length, as a share of the width of the box.
        parameters: Values that replace fields of the strategy's `default_params`.
        refresh: Steps between minibatches.

    Returns:
        The optimizer, which spends `population` evaluations a step.

    Example:
        >>> cma = evosax("CMA_ES", population=24, parameters={"std_init": 0.5})
    """
    from evosax import algorithms  # slow to import, and most runs do without it

    named = isinstance(strategy, str)
    factory: Any = choose("strategy", str(strategy), algorithms.algorithms) if named else strategy

    @cache
    def build(size: int, dtype: Any) -> tuple[Any, Any]:
        with jax.ensure_compile_time_eval():
            try:
                built = factory(population_size=population, solution=jnp.zeros(size, dtype))
            except (AssertionError, TypeError, ValueError) as error:
                raise InputError(f"evosax cannot build {strategy}: {error}") from error
            defaults = built.default_params
        for name in (parameters or {}).keys() - vars(defaults).keys():
            raise unknown(f"parameter of {strategy}", name, vars(defaults))
        return built, defaults.replace(**parameters or {})

    def init(key: Array, problem: Problem, steps: int, start: Array | None = None) -> State:
        key, own_key = jax.random.split(key)
        state = begin(key, problem, population, steps, start)
        check_memory("this population", state.population.size * state.population.dtype.itemsize)
        built, params = build(len(problem.lower), state.population.dtype)
        unit = spread * widths_of(problem)
        if hasattr(built, "num_populations"):  # the Stein variational ones have a mean for each
            extra = built.init(own_key, state.population[: built.num_populations] / unit, params)
        elif hasattr(built, "get_mean"):
            extra = built.init(own_key, state.record.position / unit, params)
        else:
            extra = built.init(own_key, state.population / unit, _finite(state.fitness), params)
        return _take_back(built, state, extra, problem, unit)

    def step(state: State, problem: Problem) -> State:
        built, params = build(len(problem.lower), state.population.dtype)
        key, ask_key, tell_key = jax.random.split(state.key, 3)
        unit = spread * widths_of(problem)
        asked, extra = built.ask(ask_key, _lend(built, state, unit), params)
        points, fitness, record = evaluate(problem, state.record, asked * unit)
        if _weighs_by_rank(built):
            told = asked, ranks_within_box(problem, asked * unit, fitness)
        else:
            # Among the members too, or a failed point could displace one that is merely bad.
            told = points / unit, _finite(jnp.concatenate([fitness, state.fitness]))[: len(fitness)]
        extra, _ = built.tell(tell_key, *told, extra, params)
        state = State(key, state.step + 1, state.steps, points, fitness, record)
        return _take_back(built, state, extra, problem, unit)

    return Optimizer(init, step, population, population, refresh)


def _lend(built: Any, state: State, unit: Array) -> Any:
    """The strategy's state, with the points that it keeps and their fitness taken from ours."""
    extra, fitness = state.extra, _finite(state.fitness)
    if not _holds_plain_fitness(built):
        return extra
    extra = _shift_bests(extra, state.record.fitness)
    for points, scores in _pairs_in(extra, BESTS):
        best_fitness = jnp.minimum(state.record.fitness, fitness.max())
        extra = _with(extra, {points: state.record.position / unit, scores: best_fitness})
    for points, scores in _pairs_in(extra, MEMBERS)[:1]:
        count = getattr(extra, scores).size
        extra = _with(extra, {points: state.population[:count] / unit, scores: fitness[:count]})
    return extra


def _take_back(built: Any, state: State, extra: Any, problem: Problem, unit: Array) -> State:
    """Our state, with the strategy's members first in the population and no fitness in `extra`."""
    if not _holds_plain_fitness(built):
        return state._replace(extra=_without_fitness(extra, BESTS[:1]))
    for points, scores in _pairs_in(extra, MEMBERS)[:1]:
        members = jnp.clip(
            jnp.atleast_2d(getattr(extra, points)) * unit, problem.lower, problem.upper
        )
        fitness = jnp.atleast_1d(getattr(extra, scores))
        state = state._replace(
            population=state.population.at[: len(members)].set(members),
            fitness=state.fitness.at[: len(members)].set(fitness),
        )
    extra = _without_fitness(extra, (*BESTS, *MEMBERS))
    return state._replace(extra=_shift_bests(extra, -state.record.fitness))


def _shift_bests(extra: Any, level: Array) -> Any:
    """A best fitness that has no point cannot be scored again. It is kept relative to ours."""

    def shift(path: Any, leaf: Array) -> Array:
        is_fitness = "best_fitness" in jax.tree_util.keystr(path)
        return leaf + jnp.where(jnp.isfinite(level), level, 0) if is_fitness else leaf

    return jax.tree.map_with_path(shift, extra)


def _holds_plain_fitness(built: Any) -> bool:
    """False where the strategy sees only ranks or the like, which no minibatch makes stale."""
    from evosax.core.fitness_shaping import identity_fitness_shaping_fn

    return built.fitness_shaping_fn is identity_fitness_shaping_fn


def _weighs_by_rank(built: Any) -> bool:
    """True of CMA-ES and its kin, which fit a distribution to the best of their samples."""
    from evosax.core.fitness_shaping import weights_fitness_shaping_fn

    return built.fitness_shaping_fn is weights_fitness_shaping_fn


def _pairs_in(extra: Any, pairs: tuple[tuple[str, str], ...]) -> list[tuple[str, str]]:
    return [pair for pair in pairs if all(hasattr(extra, field) for field in pair)]


def _without_fitness(extra: Any, pairs: tuple[tuple[str, str], ...]) -> Any:
    fields = [scores for _, scores in _pairs_in(extra, pairs)]
    return extra.replace(**{name: jnp.full_like(getattr(extra, name), jnp.inf) for name in fields})


def _with(extra: Any, values: dict[str, Array]) -> Any:
    """`extra` with these fields replaced, each in the shape that it had."""
    shaped = {
        name: value.reshape(jnp.shape(getattr(extra, name))) for name, value in values.items()
    }
    return extra.replace(**shaped)


def _finite(fitness: Array) -> Array:
    """Failed points rank last, without an infinity that would spoil a strategy's averages."""
    is_finite = jnp.isfinite(fitness)
    worst = jnp.where(is_finite, jnp.abs(fitness), 0).max()
    return jnp.where(is_finite, fitness, jnp.sign(fitness) * (2 * worst + 1))
