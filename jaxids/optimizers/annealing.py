"""Simulated annealing, alone or as a refinement of another optimizer.

A chain proposes a neighbour and accepts it with probability min(1, exp(−ΔE/T)). T is the typical
size of ΔE, measured on the way, times a factor that cools geometrically over the run, so the
units of the fitness do not matter. Moves are symmetric: the problem's own if it has any (flips,
for a mask), else Gaussian steps in a few coordinates. The evaluator keeps the best point seen.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxids.core import Optimizer, Problem, Record, State, begin, evaluate
from jaxids.core.settings import Count, Positive, Share, Whole, checked
from jaxids.optimizers.coordinates import count_moved, count_slots
from jaxids.optimizers.whale import whale

FORGETTING = 0.05  # the weight of the latest move in the typical ΔE
SHORTEST = 0.01  # step sizes are log-uniform from this share of the longest, so none needs tuning


@runtime_checkable
class HasMoves(Protocol):
    """A problem on which small steps would change nothing."""

    def neighbour(self, key: Array, position: Array) -> Array: ...


class Chain(NamedTuple):
    position: Array  # [D]
    fitness: Array
    typical: Array  # a running geometric mean of |ΔE|; 0 until a move has changed the fitness


@checked
def annealing(
    refine: Optimizer | None = None,
    moves: Count = 10,
    temperature: Positive = 0.3,
    cooling: Positive = 0.03,
    modification: Share = 0.02,
    rate: Positive = 0.3,
    refresh: Count = 20,
) -> Optimizer:
    """Simulated annealing.

    Args:
        refine: Another optimizer. After each of its steps, the moves start from its best point.
        moves: Proposals in a step.
        temperature: The first T, as a multiple of the typical ΔE.
        cooling: That multiple ends this many times as large.
        modification: The share of the coordinates that a Gaussian move changes; at least one.
        rate: The largest deviation of such a move, as a share of the width of the box.
        refresh: Steps between minibatches, unless `refine` decides that.

    Returns:
        The optimizer, which spends `moves` evaluations a step, and those of `refine`.

    Example:
        >>> annealing(refine=whale(20), moves=5).evaluations
        25
    """

    def anneal(state: State, problem: Problem, chain: Chain) -> tuple[State, Chain]:
        def propose(key: Array, position: Array) -> Array:
            if isinstance(problem, HasMoves):
                return problem.neighbour(key, position)
            return gaussian_move(key, position, rate * problem_widths(problem), modification)

        key, walk_key, luck_key = jax.random.split(state.key, 3)
        draws = jax.random.split(walk_key, moves), jax.random.uniform(luck_key, (moves,))
        heat = temperature * cooling**state.elapsed
        chain, record = walk(problem, state.record, chain, propose, draws, heat)
        return state._replace(key=key, record=record), chain

    if refine is not None:
        return _refinement(refine, anneal, moves)

    def init(key: Array, problem: Problem, steps: int, start: Array | None = None) -> State:
        state = begin(key, problem, 1, steps, start)
        return state._replace(extra=jnp.zeros_like(state.record.fitness))

    def step(state: State, problem: Problem) -> State:
        chain = Chain(state.population[0], state.fitness[0], state.extra)
        state, chain = anneal(state, problem, chain)
        return state._replace(
            step=state.step + 1,
            population=chain.position[None],
            fitness=chain.fitness[None],
            extra=chain.typical,
        )

    return Optimizer(init, step, moves, 1, refresh)


@checked
def woa_sa(whales: Count = 10, moves: Whole = 10, temperature: Positive = 0.3) -> Optimizer:
    """Whales whose leader is annealed after each iteration.

    Args:
        whales: The size of the pod.
        moves: Annealing proposals in an iteration. With none, the whales search alone.
        temperature: As in `annealing`.

    Returns:
        The optimizer, which spends `whales` + `moves` evaluations a step.

    Example:
        >>> woa_sa(whales=10, moves=5).evaluations
        15
    """
    return annealing(whale(whales), moves, temperature) if moves else whale(whales)


def _refinement(
    inner: Optimizer, anneal: Callable[[State, Problem, Chain], tuple[State, Chain]], moves: int
) -> Optimizer:
    def init(key: Array, problem: Problem, steps: int, start: Array | None = None) -> State:
        state = inner.init(key, problem, steps, start)
        return state._replace(extra=(state.extra, jnp.zeros_like(state.record.fitness)))

    def step(state: State, problem: Problem) -> State:
        extra, typical = state.extra
        state = inner.step(state._replace(extra=extra), problem)
        leader = state.record
        state, chain = anneal(state, problem, Chain(leader.position, leader.fitness, typical))
        state = state._replace(extra=(state.extra, chain.typical))
        refined = state.record
        if not inner.compares:  # its members have moved on unscored; keep that move and add ours
            return state._replace(population=state.population + refined.position - leader.position)
        members = jnp.arange(inner.population)
        is_heir = (members == state.fitness.argmin()) & (refined.fitness < leader.fitness)
        return state._replace(
            population=jnp.where(is_heir[:, None], refined.position, state.population),
            fitness=jnp.where(is_heir, refined.fitness, state.fitness),
        )

    return inner._replace(init=init, step=step, evaluations=inner.evaluations + moves)


def walk(
    problem: Problem,
    record: Record,
    chain: Chain,
    propose: Callable[[Array, Array], Array],
    draws: tuple[Array, Array],
    heat: Array,
) -> tuple[Chain, Record]:
    """One move for each of `draws`: what `propose` takes, and a number in [0, 1) to accept by."""

    def move(carry: tuple[Chain, Record], draw: tuple[Array, Array]) -> tuple[tuple, None]:
        (chain, record), (seed, luck) = carry, draw
        point = propose(seed, chain.position)
        (point,), (fitness,), record = evaluate(problem, record, point[None])
        change = lax.stop_gradient(fitness - chain.fitness)
        typical = _running_mean(chain.typical, jnp.abs(change))
        is_accepted = (fitness <= chain.fitness) | (luck < jnp.exp(-change / (heat * typical)))
        position = jnp.where(is_accepted, point, chain.position)
        fitness = jnp.where(is_accepted, fitness, chain.fitness)
        return (Chain(position, fitness, typical), record), None

    return lax.scan(move, (chain, record), draws)[0]


def _running_mean(typical: Array, size: Array) -> Array:
    """The typical |ΔE| after one more of `size`. A move that shows nothing leaves it alone."""
    earlier = jnp.where(typical > 0, typical, size)
    mean = earlier ** (1 - FORGETTING) * size**FORGETTING
    return jnp.where(jnp.isfinite(size) & (size > 0), mean, typical)


def gaussian_move(key: Array, position: Array, deviations: Array, modification: float) -> Array:
    """[D]: `position` after normal steps in the share `modification` of its coordinates."""
    place_key, step_key = jax.random.split(key)
    size = len(position)
    moved = count_moved(modification, size)
    slots = count_slots(moved, size)
    uniform = jax.random.uniform(place_key, (slots + 1,))
    coordinates = jnp.where(jnp.arange(slots) < moved, (uniform[1:] * size).astype(jnp.int32), size)
    steps = SHORTEST ** uniform[0] * jax.random.normal(step_key, (slots,))
    return position.at[coordinates].add(steps * deviations[coordinates])


def problem_widths(problem: Problem) -> Array:
    """[D]: the scale of each coordinate, which is the width of the box, or 1 where it is open."""
    widths = problem.upper - problem.lower
    return jnp.where(jnp.isfinite(widths) & (widths > 0), widths, 1)
