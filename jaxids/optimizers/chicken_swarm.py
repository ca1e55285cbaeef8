"""The chicken swarm (Meng et al. 2014) and its improved form with a falling weight w.

Every few steps the flock is ranked: the best are roosters, the worst chicks, the rest hens.

    rooster  x·(1 + N(0, σ²))           σ² = 1 if f ≤ f_s, else exp((f_s − f) / (|f| + ε))
    hen      a + w·(x − a) + S1·u·(x_r1 − x) + S2·u′·(x_r2 − x)
                                        S1 = exp((f − f_r1) / (|f| + ε)),  S2 = exp(f_r2 − f)
    chick    x + C·(x_mother − x)

s is another rooster, r1 the hen's rooster, r2 any other adult. The plain swarm has w = 1 and
C ~ U(0.5, 0.9). The improved one has w falling from 0.9 to 0.4, C = 0.1·u + 0.4·w, and as
published the anchor a is the origin. All birds move at once and keep a move only if it is better.
"""

from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from msgspec import Meta

from jaxids.core import Optimizer, Problem, State, begin, evaluate, keep_better
from jaxids.core.settings import Count, Share, checked

Birds = Annotated[int, Meta(ge=10)]
EPSILON = 1e-12
LARGEST_EXPONENT = 2.0  # or a hen far behind her rooster would leap to the edge of the box


class Flock(NamedTuple):
    """Who follows whom, as rows of the population: R roosters, then H hens, then C chicks."""

    rooster_of: Array  # [H]
    mother_of: Array  # [C]


class Draws(NamedTuple):
    rival: Array  # [R]
    noise: Array  # [R, D], standard normal where the rooster moves and zero elsewhere
    other: Array  # [H]
    u: Array  # [2, H, D]
    follow: Array  # [C], uniform in [0, 1]


@checked
def chicken_swarm(
    birds: Birds = 40, regroup: Count = 10, modification: Share = 1.0, refresh: Count = 20
) -> Optimizer:
    """The chicken swarm (CSO) as published.

    Args:
        birds: The size of the flock.
        regroup: Steps between rankings of the flock.
        modification: The share of its coordinates that a rooster changes.
        refresh: Steps between minibatches.

    Returns:
        The optimizer, which spends `birds` evaluations a step.

    Example:
        >>> chicken_swarm(birds=30).evaluations
        30
    """
    return _swarm(birds, regroup, modification, refresh, plain_moves)


@checked
def improved_chicken_swarm(
    birds: Birds = 20,
    regroup: Count = 10,
    modification: Share = 0.04,
    anchor: Literal["best", "origin"] = "best",
    refresh: Count = 20,
) -> Optimizer:
    """The improved chicken swarm (ICSO), in a form that can train a network.

    Args:
        birds: The size of the flock.
        regroup: Steps between rankings of the flock.
        modification: The share of its coordinates that a rooster changes.
        anchor: What the falling weight draws the hens towards: the best point, or the origin.
        refresh: Steps between minibatches.

    Returns:
        The optimizer, which spends `birds` evaluations a step.

    Example:
        >>> as_published = improved_chicken_swarm(modification=1, anchor="origin")
    """

    def moves(state: State, draws: Draws) -> Array:
        centre = state.record.position if anchor == "best" else 0.0
        return improved_moves(state, draws, centre)

    return _swarm(birds, regroup, modification, refresh, moves)


def plain_moves(state: State, draws: Draws) -> Array:
    return _moves(state, draws, 1.0, 0.0, 0.5 + 0.4 * draws.follow)


def improved_moves(state: State, draws: Draws, anchor: Array | float) -> Array:
    weight = 0.9 - 0.5 * state.elapsed
    return _moves(state, draws, weight, anchor, 0.1 * draws.follow + 0.4 * weight)


def ranks(birds: int) -> tuple[int, int, int]:
    """How many roosters, hens and chicks: 15%, 70% and the rest."""
    roosters, hens = max(2, round(0.15 * birds)), round(0.7 * birds)
    return roosters, hens, birds - roosters - hens


def draw_flock(key: Array, birds: int) -> Flock:
    roosters, hens, chicks = ranks(birds)
    u = jax.random.uniform(key, (3, hens))
    mothers = roosters + jnp.argsort(u[0])[: hens // 2].astype(jnp.int32)
    return Flock(_below(u[1], roosters), mothers[_below(u[2, :chicks], len(mothers))])


def draw_moves(key: Array, flock: Flock, birds: int, size: int, modification: float) -> Draws:
    roosters, hens, chicks = ranks(birds)
    bird_key, coordinate_key, noise_key = jax.random.split(key, 3)
    choice = jax.random.uniform(bird_key, (birds,))
    u = jax.random.uniform(coordinate_key, (roosters + 2 * hens, size))

    rival = (jnp.arange(roosters) + 1 + _below(choice[:roosters], roosters - 1)) % roosters
    is_moved = u[:roosters] <= jnp.maximum(modification, u[:roosters].min(1, keepdims=True))
    noise = jax.random.normal(noise_key, (roosters, size)) * is_moved
    # Any adult but her rooster and herself, who come in that order.
    other = _below(choice[roosters:-chicks], roosters + hens - 2)
    other += other >= flock.rooster_of
    other += other >= roosters + jnp.arange(hens)
    return Draws(rival, noise, other, u[roosters:].reshape(2, hens, size), choice[-chicks:])


def _swarm(
    birds: int,
    regroup: int,
    modification: float,
    refresh: int,
    moves: Callable[[State, Draws], Array],
) -> Optimizer:
    def init(key: Array, problem: Problem, steps: int, start: Array | None = None) -> State:
        _, hens, chicks = ranks(birds)
        unranked = Flock(jnp.zeros(hens, jnp.int32), jnp.zeros(chicks, jnp.int32))
        return begin(key, problem, birds, steps, start, extra=unranked)

    def rank(state: State, key: Array) -> State:
        order = jnp.argsort(state.fitness)
        return state._replace(
            population=state.population[order],
            fitness=state.fitness[order],
            extra=draw_flock(key, birds),
        )

    def step(state: State, problem: Problem) -> State:
        key, flock_key, move_key = jax.random.split(state.key, 3)
        state = jax.lax.cond(state.step % regroup == 0, rank, lambda s, _: s, state, flock_key)
        draws = draw_moves(move_key, state.extra, birds, state.population.shape[1], modification)
        points, fitness, record = evaluate(problem, state.record, moves(state, draws))
        state = keep_better(state, points, fitness)
        return state._replace(key=key, step=state.step + 1, record=record)

    return Optimizer(init, step, birds, birds, refresh)


def _moves(
    state: State, draws: Draws, weight: Array | float, anchor: Array | float, follow: Array
) -> Array:
    x, f, flock = state.population, state.fitness, state.extra
    ends = len(draws.rival), len(draws.rival) + len(draws.other)
    (roosters, hens, chicks), (f_roosters, f_hens, _) = jnp.split(x, ends), jnp.split(f, ends)

    lead = (f[draws.rival] - f_roosters) / (jnp.abs(f_roosters) + EPSILON)
    sigma = _exp(jnp.minimum(lead, 0) / 2)
    roosters = roosters * (1 + sigma[:, None] * draws.noise)

    s1 = _exp((f_hens - f[flock.rooster_of]) / (jnp.abs(f_hens) + EPSILON))
    s2 = _exp(f[draws.other] - f_hens)
    hens = (
        anchor
        + weight * (hens - anchor)
        + s1[:, None] * draws.u[0] * (x[flock.rooster_of] - hens)
        + s2[:, None] * draws.u[1] * (x[draws.other] - hens)
    )
    chicks = chicks + follow[:, None] * (x[flock.mother_of] - chicks)
    return jnp.concatenate([roosters, hens, chicks])


def _exp(exponent: Array) -> Array:
    """Finite even between two birds of infinite fitness."""
    return jnp.exp(jnp.minimum(jnp.nan_to_num(exponent), LARGEST_EXPONENT))


def _below(u: Array, count: int) -> Array:
    return (u * count).astype(jnp.int32)
