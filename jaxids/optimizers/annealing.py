"""Simulated annealing, alone or as a refinement of another optimizer.

A chain proposes a neighbour and accepts it with probability min(1, exp(−ΔE/T)). T is the typical
size of ΔE, measured on the way, times a factor that cools geometrically over the run, so the
units of the fitness do not matter. The moves are those of `parts/mutation.py`.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxids.core import Optimizer, Problem, Record, State, begin, evaluate
from jaxids.core.settings import Count, Positive, Share, Whole, checked
from jaxids.errors import InputError
from jaxids.optimizers.parts.mutation import mutate
from jaxids.optimizers.whale import whale

FORGETTING = 0.05  # the weight of the latest move in the typical ΔE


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
        propose = partial(mutate, problem, rate=rate, modification=modification)
        key, walk_key, luck_key = jax.random.split(state.key, 3)
        draws = jax.random.split(walk_key, moves), jax.random.uniform(luck_key, (moves,))
        heat = temperature * cooling**state.elapsed
        chain, record = walk(problem, state.record, chain, propose, draws, heat)
        return state._replace(key=key, record=record), chain

    if refine is not None:
        if refine.many_objectives:
            raise InputError("annealing weighs one objective, so it cannot refine this optimizer")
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
