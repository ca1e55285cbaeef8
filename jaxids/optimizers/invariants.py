"""What every optimizer must keep to. `check` tests one, whether it is yours or ours."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.testing import assert_allclose, assert_array_equal

from jaxids.core import Optimizer, Problem, Progress, State, cost_of, minimize, pytree, run, static
from jaxids.core.loop import checked_step, conclude, initialize, rescore
from jaxids.core.precision import full_precision

STEPS = 30
SIZE = 6
OLD_LEVEL = 2.0**16  # of a minibatch's fitness, far beyond any other number in a state
# What a watched bowl notes. With one such bowl for all checks, they share compiled programs.
_traces: list[None] = []
_scored: list[np.ndarray] = []


@pytree
class Bowl(Problem):
    """Lowest at `centre`, and NaN where the first coordinate is above `cliff`."""

    lower: Array
    upper: Array
    centre: Array
    cliff: Array
    level: Array  # the fitness at `centre`
    is_watched: bool = static(False)

    def fitness(self, population: Array) -> Array:
        if self.is_watched:
            _traces.append(None)
            jax.debug.callback(lambda points: _scored.append(np.array(points)), population)
        heights = self.level + jnp.sum((population - self.centre) ** 2, axis=1)
        return jnp.where(population[:, 0] > self.cliff, jnp.nan, heights)


def bowl(seed: int, has_cliff: bool = False) -> Bowl:
    """A box away from the origin, with the lowest point outside it on some coordinates."""
    lower, width, place = np.random.default_rng(seed).uniform(0.2, 1, (3, SIZE)).astype("f4")
    centre = lower + width * (2 * place - 0.7)
    cliff = np.float32(lower[0] + 0.7 * width[0] if has_cliff else np.inf)
    return Bowl(*jax.device_put((lower, lower + width, centre, cliff, np.float32(0))))


def watched(problem: Bowl) -> Bowl:
    return dataclasses.replace(problem, is_watched=True)


_initialize = jax.jit(initialize, static_argnums=1)


@partial(jax.jit, static_argnums=0)
def _step(optimizer: Optimizer, state: State, problem: Problem) -> State:
    with full_precision():
        return checked_step(optimizer, state, problem)


def scored_by(function: Callable, *arguments: Any, **options: Any) -> tuple[Any, np.ndarray]:
    """What a call gives, and the points [P, D] that it has a watched bowl score."""
    jax.effects_barrier()
    _scored.clear()
    outcome = function(*arguments, **options)
    jax.effects_barrier()
    return outcome, np.concatenate(_scored)


def keeps_honest_books(optimizer: Optimizer) -> None:
    """It stays in the box and the budget, and returns the best point that it evaluated."""
    for seed in range(6):
        problem = bowl(seed, has_cliff=seed % 2 == 1)
        planned = cost_of(problem, optimizer, STEPS + seed)
        budget = planned + seed % optimizer.evaluations
        arguments = watched(problem), optimizer, jax.random.key(seed), budget
        result, points = scored_by(minimize, *arguments, start=problem.lower)
        assert np.all((problem.lower <= points) & (points <= problem.upper)), "it left the box"
        assert np.all(points == np.asarray(problem.lower), axis=1).any(), "init ignores `start`"
        assert result.evaluations == planned, "a step does not spend `evaluations`"
        assert len(points) <= planned, "it scored points without counting them"
        heights = np.sum((points - np.asarray(problem.centre)) ** 2, axis=1)
        lowest = heights[points[:, 0] <= np.asarray(problem.cliff)].min()
        assert_allclose(result.fitness, lowest, 1e-5, 1e-7, err_msg="it lost its best point")
        again = problem.fitness(result.position[None])[0]
        assert_allclose(result.fitness, again, 1e-5, 1e-7, err_msg="that is not its fitness")
        assert np.all(np.diff(result.history) <= 0), "the best got worse"
        assert result.fitness < result.history[0], "it never improved"


def needs_no_bounds(optimizer: Optimizer) -> None:
    """Without bounds it proposes no NaN or infinity, which become 0 and the largest float."""

    def has_repairs(bound: float) -> bool:
        upper = jax.device_put(np.full(SIZE, bound, "f4"))
        problem = dataclasses.replace(watched(bowl(0)), lower=-upper, upper=upper)
        budget = cost_of(problem, optimizer, STEPS)
        _, points = scored_by(minimize, problem, optimizer, jax.random.key(0), budget)
        return bool(np.isin(np.abs(points), [0, np.finfo(points.dtype).max]).any())

    assert not has_repairs(np.inf) or has_repairs(2), (  # some rules choose zeros
        "it proposes NaN or infinity where there are no bounds, as in most networks; scale moves "
        "by jaxids.core.widths_of(problem), and draw new points with problem.sample"
    )


def keeps_its_state_current(optimizer: Optimizer) -> None:
    """A step advances the count and the key, and leaves each member with its own fitness."""
    problem = watched(bowl(0))
    # In so long a run, a schedule hardly moves in a step.
    first = _initialize(problem, optimizer, jax.random.key(0), 2**30, None)
    second, points = scored_by(_step, optimizer, first, problem)
    assert second.step == 1, "a step does not add one to `state.step`"

    def scores_the_same(**changes: Array) -> bool:
        _, others = scored_by(_step, optimizer, first._replace(**changes), problem)
        return np.allclose(others, points)

    is_random = not scores_the_same(key=jax.random.key(1))
    assert not (is_random and scores_the_same(key=second.key, step=second.step)), (
        "every step draws the same random numbers; split `state.key`, and return the new key"
    )
    if optimizer.compares:
        members = np.clip(second.population, problem.lower, problem.upper)
        heights = np.sum((members - np.asarray(problem.centre)) ** 2, axis=1)
        complaint = "`state.fitness` is not that of `state.population`"
        assert_allclose(second.fitness, heights, 1e-4, 1e-6, err_msg=complaint)


def repeats_and_compiles_once(optimizer: Optimizer) -> None:
    """A seed repeats bit for bit, also through a checkpoint; other runs reuse the code."""
    problem = watched(bowl(0))
    key, budget = jax.random.key(0), cost_of(problem, optimizer, STEPS)
    saved: list[list[np.ndarray]] = []

    def stop_halfway(progress: Progress) -> bool:
        saved.append(progress.arrays())
        return progress.step >= STEPS // 2

    minimize(problem, optimizer, key, budget, callbacks=[stop_halfway])
    _traces.clear()
    whole = minimize(problem, optimizer, key, budget)
    for resume in (None, saved[-1]):
        again = minimize(problem, optimizer, key, budget, resume=resume)
        assert_array_equal(again.position, whole.position, "a seed does not repeat")
        assert_array_equal(again.history, whole.history, "a seed does not repeat")
    other = minimize(problem, optimizer, jax.random.key(1), budget)
    assert not np.array_equal(other.history, whole.history), "two seeds give one run"
    minimize(dataclasses.replace(problem, centre=bowl(1).centre), optimizer, key, 2 * budget)
    assert not _traces, "it compiles again for another seed, budget or data"


def is_pure(optimizer: Optimizer) -> None:
    """Steps taken one by one, `minimize`, and `run` under `vmap` agree."""
    steps, problem, keys = 3, watched(bowl(0)), jax.random.split(jax.random.key(0), 2)
    budget = cost_of(problem, optimizer, steps)
    state = _initialize(problem, optimizer, keys[1], steps, None)
    for _ in range(steps):
        state = _step(optimizer, state, problem)
    alone = minimize(problem, optimizer, keys[1], budget)
    by_hand, _ = conclude(bowl(0), optimizer, state)
    batched = jax.jit(jax.vmap(lambda key: run(bowl(0), optimizer, key, budget)))(keys)
    for position in (alone.position, batched.position[1]):
        complaint = "the runs differ, as when a step uses NumPy's random numbers or outside state"
        assert_allclose(position, by_hand.position, 1e-4, 1e-5, err_msg=complaint)


def hides_no_fitness(optimizer: Optimizer) -> None:
    """Once a new minibatch has been scored, nothing in the state shows the last one's level."""

    @jax.jit
    def after_new_batch(level: Array) -> State:
        old_batch = dataclasses.replace(bowl(0), level=level)
        state = initialize(old_batch, optimizer, jax.random.key(0), STEPS, None)
        state = jax.lax.fori_loop(0, 5, lambda _, state: _step(optimizer, state, old_batch), state)
        return rescore(bowl(0), optimizer, state)

    usual, raised = (after_new_batch(np.float32(level)).extra for level in (0, OLD_LEVEL))
    leaves = zip(jax.tree.leaves_with_path(usual), jax.tree.leaves(raised), strict=True)
    for (path, low), high in leaves:
        if jnp.issubdtype(low.dtype, jnp.floating):
            gaps = np.abs(np.nan_to_num(high, posinf=0) - np.nan_to_num(low, posinf=0))
            assert np.all(gaps < OLD_LEVEL / 64), (
                f"state.extra{jax.tree_util.keystr(path)} holds fitness that goes stale on a new "
                "minibatch; keep it with its points in a jaxids.core.Remembered"
            )


INVARIANTS = (
    keeps_its_state_current,
    hides_no_fitness,
    keeps_honest_books,
    needs_no_bounds,
    repeats_and_compiles_once,
    is_pure,
)


def check(optimizer: Optimizer) -> None:
    """Test an optimizer against every invariant, on small problems. It takes some seconds.

    Args:
        optimizer: Yours, or one of jaxids'.

    Raises:
        AssertionError: With the reason, at the first invariant that it breaks.
        InputError: `minimize` would refuse it, as when a step changes the state's shape.

    Example:
        >>> from jaxids.optimizers import whale
        >>> check(whale())  # doctest: +SKIP
    """
    for invariant in INVARIANTS:
        invariant(optimizer)
