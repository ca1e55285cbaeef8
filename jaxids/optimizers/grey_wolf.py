"""The grey wolf optimizer (Mirjalili, Mirjalili and Lewis 2014), freed from the origin.

The three best wolves lead. With a falling from 2 to 0, A = a·(2r − 1) and C = 2r′, a wolf at x goes
to the mean over the leaders L of

    L − A·|L − x + (C − 1)·s|

r and r′ are drawn for each leader and coordinate. A wolf keeps a move only if it is better.

As published s = L, so the pack's aim is exact at the origin and blurred everywhere else. Here
s = rate·width·(a/2)², wherever the leaders are. `anchor="origin"` is the published equation.
"""

from typing import Annotated, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from msgspec import Meta

from jaxids.core import Optimizer, Problem, State, begin, evaluate, keep_better, widths_of
from jaxids.core.settings import Count, Positive, checked

LEADERS = 3  # alpha, beta and delta


class Chase(NamedTuple):
    """The random draws of one step, each [leaders, wolves, D] in [0, 1)."""

    stride: Array  # r
    aim: Array  # r′


@checked
def grey_wolf(
    wolves: Annotated[int, Meta(ge=LEADERS)] = 20,
    rate: Positive = 0.5,
    anchor: Literal["box", "origin"] = "box",
    refresh: Count = 20,
) -> Optimizer:
    """The grey wolf optimizer (GWO).

    Args:
        wolves: The size of the pack.
        rate: How far a wolf's aim strays at first, as a share of the width of the box.
        anchor: What sets that distance: the box, or the leader's distance from the origin.
        refresh: Steps between minibatches.

    Returns:
        The optimizer, which spends `wolves` evaluations a step.

    Example:
        >>> as_published = grey_wolf(wolves=30, anchor="origin")
        >>> as_published.evaluations
        30
    """

    def init(key: Array, problem: Problem, steps: int, start: Array | None = None) -> State:
        return begin(key, problem, wolves, steps, start)

    def step(state: State, problem: Problem) -> State:
        key, chase_key = jax.random.split(state.key)
        chase = Chase(*jax.random.uniform(chase_key, (2, LEADERS, *state.population.shape)))
        blur = rate * widths_of(problem) * (1 - state.elapsed) ** 2
        points = hunt(state, chase, blur if anchor == "box" else None)
        points, fitness, record = evaluate(problem, state.record, points)
        state = keep_better(state, points, fitness)
        return state._replace(key=key, step=state.step + 1, record=record)

    return Optimizer(init, step, wolves, wolves, refresh)


def hunt(state: State, chase: Chase, blur: Array | None) -> Array:
    """[wolves, D]: where each wolf goes. `blur` [D] is s, or None for the published s = L."""
    leaders = state.population[jnp.argsort(state.fitness)[:LEADERS], None]
    coefficient = 2 * (1 - state.elapsed) * (2 * chase.stride - 1)  # A
    error = (2 * chase.aim - 1) * (leaders if blur is None else blur)
    return jnp.mean(leaders - coefficient * jnp.abs(leaders - state.population + error), axis=0)
