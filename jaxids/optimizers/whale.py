"""The whale optimization algorithm (Mirjalili and Lewis 2016).

With a falling from 2 to 0, A = 2a·r − a, C = 2r′, l ~ U(−1, 1), and x* the best so far:

    p < 0.5, |A| < 1    encircle   x ← x* − A·|C·x* − x|
    p < 0.5, |A| ≥ 1    explore    x ← x_rand − A·|C·x_rand − x|
    p ≥ 0.5             spiral     x ← |x* − x|·exp(b·l)·cos(2πl) + x*

r, r′, l and p are one number for each whale. All whales move at once, and always accept.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import Optimizer, Problem, State, begin, evaluate
from jaxids.core.settings import Count, NonNegative, checked


class Dives(NamedTuple):
    """The random draws of one step, each [whales]."""

    stride: Array  # r, in [0, 1)
    aim: Array  # r′, in [0, 1)
    turn: Array  # l, in [−1, 1)
    choice: Array  # p, in [0, 1)
    partner: Array  # which whale is x_rand


@checked
def whale(whales: Count = 10, spiral: NonNegative = 1.0, refresh: Count = 20) -> Optimizer:
    """The whale optimization algorithm.

    Args:
        whales: The size of the pod.
        spiral: b, how fast the spiral widens.
        refresh: Steps between minibatches.

    Returns:
        The optimizer, which spends `whales` evaluations a step.

    Example:
        >>> whale(whales=30).evaluations
        30
    """

    def init(key: Array, problem: Problem, steps: int, start: Array | None = None) -> State:
        return begin(key, problem, whales, steps, start)

    def step(state: State, problem: Problem) -> State:
        key, dive_key = jax.random.split(state.key)
        points = swim(state, draw_dives(dive_key, whales), spiral)
        points, fitness, record = evaluate(problem, state.record, points)
        return State(key, state.step + 1, state.steps, points, fitness, record)

    return Optimizer(init, step, whales, whales, refresh)


def draw_dives(key: Array, whales: int) -> Dives:
    stride, aim, turn, choice, partner = jax.random.uniform(key, (5, whales))
    return Dives(stride, aim, 2 * turn - 1, choice, (partner * whales).astype(jnp.int32))


def swim(state: State, dives: Dives, spiral: float) -> Array:
    """[whales, D]: where each whale goes."""
    stride, aim, turn, choice = (draw[:, None] for draw in dives[:4])
    own, leader = state.population, state.record.position
    coefficient = 2 * (1 - state.elapsed) * (2 * stride - 1)  # A
    prey = jnp.where(jnp.abs(coefficient) < 1, leader, own[dives.partner])
    encircling = prey - coefficient * jnp.abs(2 * aim * prey - own)
    winding = jnp.exp(spiral * turn) * jnp.cos(2 * jnp.pi * turn)
    return jnp.where(choice < 0.5, encircling, jnp.abs(leader - own) * winding + leader)
