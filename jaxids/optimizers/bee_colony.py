"""The artificial bee colony (Karaboga 2005), with two changes that let it train a network.

A bee at source a moves coordinate b to x_ab + θ·(x_ab − x_cb), with c another source and
θ ~ U(−1, 1), and the source keeps the move if it is better. Employed bees try each source once;
onlookers pick sources in proportion to their quality; a source that keeps failing is abandoned.

The changes: a bee moves several coordinates, and is also drawn by ψ·(best_b − x_ab), with
ψ ~ U(0, pull). `modification=0, pull=0` is the published rule.
"""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from msgspec import Meta

from jaxids.core import Optimizer, Problem, State, begin, evaluate, keep_better
from jaxids.core.loop import MAX_EVALUATIONS
from jaxids.core.settings import Count, NonNegative, Positive, Share, checked
from jaxids.optimizers.parts.coordinates import count_moved, draw_uniform, stratified


class Flights(NamedTuple):
    """The random draws of one phase, for S bees that each move K coordinates."""

    partner: Array  # [S], how many sources further on the partner is, from 1 to S − 1
    coordinates: Array  # [S, K], all different in a row
    theta: Array  # [S, K]
    psi: Array  # [S, K]


@checked
def bee_colony(
    sources: Annotated[int, Meta(ge=2)] = 10,
    modification: Share = 0.02,
    pull: NonNegative = 1.5,
    rate: Positive = 1.0,
    limit: Count | None = None,
    refresh: Count = 20,
) -> Optimizer:
    """An artificial bee colony.

    Args:
        sources: How many points it keeps. There are two bees for each.
        modification: The share of the coordinates that a bee moves; it moves at least one.
        pull: The largest ψ, which draws a bee to the best point.
        rate: Scales θ.
        limit: The failures that a source is allowed; by default sources × coordinates.
        refresh: Steps between minibatches.

    Returns:
        The optimizer, which spends 2·`sources` evaluations a step.

    Example:
        >>> as_published = bee_colony(sources=20, modification=0, pull=0)
        >>> as_published.evaluations
        40
    """

    def init(key: Array, problem: Problem, steps: int, start: Array | None = None) -> State:
        return begin(key, problem, sources, steps, start, extra=jnp.zeros(sources, jnp.int32))

    def step(state: State, problem: Problem) -> State:
        key, employed_key, scout_key, choice_key, onlooker_key = jax.random.split(state.key, 5)
        size = state.population.shape[1]
        moved = count_moved(modification, size)

        flights = draw_flights(employed_key, sources, size, moved, rate, pull)
        state = employ(
            state, problem, flights, scout_key, limit or min(sources * size, MAX_EVALUATIONS)
        )

        chosen = jax.random.choice(choice_key, sources, (sources,), p=appeal(state.fitness))
        flights = draw_flights(onlooker_key, sources, size, moved, rate, pull)
        return look_on(state, problem, flights, chosen)._replace(key=key, step=state.step + 1)

    return Optimizer(init, step, 2 * sources, sources, refresh)


def draw_flights(key: Array, bees: int, size: int, moved: int, rate: float, pull: float) -> Flights:
    partner_key, move_key = jax.random.split(key)
    place, theta, psi = draw_uniform(move_key, (3, bees), moved, size)
    coordinates = stratified(place, moved, size)
    partner = jax.random.randint(partner_key, (bees,), 1, bees)
    return Flights(partner, coordinates, rate * (2 * theta - 1), pull * psi)


def fly(state: State, origins: Array, flights: Flights) -> Array:
    """[S, D]: where each bee lands, having left from the source in `origins`."""
    bees = jnp.arange(len(origins))[:, None]
    partners = (origins + flights.partner) % len(origins)
    own = state.population[origins[:, None], flights.coordinates]
    other = state.population[partners[:, None], flights.coordinates]
    best = state.record.position[flights.coordinates]
    moved = own + flights.theta * (own - other) + flights.psi * (best - own)
    return state.population[origins].at[bees, flights.coordinates].set(moved, unique_indices=True)


def employ(state: State, problem: Problem, flights: Flights, scout_key: Array, limit: int) -> State:
    """Try each source once. The bee of the most exhausted one, if any, scouts a new source."""
    failures, sources = state.extra, jnp.arange(len(state.extra))
    is_abandoned = (sources == jnp.argmax(failures)) & (failures > limit)
    found = jax.lax.cond(
        is_abandoned.any(), lambda: problem.sample(scout_key, 1), lambda: state.population[:1]
    )
    points = jnp.where(is_abandoned[:, None], found, fly(state, sources, flights))
    points, fitness, record = evaluate(problem, state.record, points)
    is_taken = (fitness < state.fitness) | is_abandoned
    return state._replace(
        population=jnp.where(is_taken[:, None], points, state.population),
        fitness=jnp.where(is_taken, fitness, state.fitness),
        record=record,
        extra=jnp.where(is_taken, 0, failures + 1),
    )


def appeal(fitness: Array) -> Array:
    """The probability that an onlooker picks each source."""
    quality = jnp.where(fitness >= 0, 1 / (1 + jnp.abs(fitness)), 1 - fitness)
    quality = jnp.clip(quality, 1e-30, 1e30)  # defined even where the fitness is infinite
    return quality / quality.sum()


def look_on(state: State, problem: Problem, flights: Flights, chosen: Array) -> State:
    """All onlookers fly at once. Of several on one source, the best competes with it."""
    points, fitness, record = evaluate(problem, state.record, fly(state, chosen, flights))
    visits = chosen == jnp.arange(len(chosen))[:, None]  # [source, onlooker]
    offers = jnp.where(visits, fitness, jnp.inf)
    best_offer = offers.min(axis=1)
    failures = jnp.where(best_offer < state.fitness, 0, state.extra + visits.sum(1, jnp.int32))
    state = keep_better(state, points[offers.argmin(axis=1)], best_offer)
    return state._replace(record=record, extra=failures)
