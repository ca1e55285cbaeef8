"""What a callback sees of a run, how that is saved and restored, and stopping early."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxids.core.protocols import State
from jaxids.core.settings import NonNegative, Positive, checked
from jaxids.errors import InputError


class Progress(NamedTuple):
    """A run of `minimize`, as its callbacks see it between steps.

    Attributes:
        state: The optimizer's.
        history: As in `Result`, so far.
        spent: As in `Result`, so far.
        steps: How many are planned.
        fitness_on_all_rows: Scores the point that the run would return from a state. It is None
            without minibatches, when `history` holds that already.
        checks: What `early_stopping` has measured with it, by step.
        interrupted: Whether Ctrl-C makes this the last report.

    Example:
        >>> def is_good_enough(progress):  # a callback
        ...     return progress.history[-1] < 0.01
    """

    state: State
    history: np.ndarray
    spent: np.ndarray
    steps: int
    fitness_on_all_rows: Callable[[State], float] | None
    checks: dict[int, float]
    interrupted: bool = False

    @property
    def step(self) -> int:
        """How many steps have been taken."""
        return len(self.history) - 1

    def arrays(self) -> list[np.ndarray]:
        """A checkpoint of the run.

        Returns:
            All that `minimize` needs to go on from here, as NumPy arrays.

        Example:
            >>> minimize(problem, optimizer, key, 900, resume=progress.arrays())  # doctest: +SKIP
        """
        checks = np.array(list(self.checks.items()), float).reshape(-1, 2)
        leaves = [*jax.tree.leaves(self.state), self.history, self.spent, checks]
        return [np.array(jax.random.key_data(leaf) if _is_key(leaf) else leaf) for leaf in leaves]


Callback = Callable[[Progress], bool | None]
"""A function that `minimize` shows its `Progress` to. It stops the run by returning True."""


def restore(fresh: Progress, arrays: Sequence[np.ndarray]) -> Progress:
    """The progress that gave `arrays`, in a run that starts as `fresh`."""
    expected = [(array.shape, array.dtype) for array in fresh.arrays()[:-3]]
    if [(array.shape, array.dtype) for array in arrays[:-3]] != expected:
        raise InputError("the checkpoint is from another problem or optimizer")
    *saved, history, spent, checks = arrays
    templates, structure = jax.tree.flatten(fresh.state)
    state = jax.tree.unflatten(structure, map(_like, templates, jax.device_put(saved), strict=True))
    if state.steps != fresh.steps:
        raise InputError("the checkpoint is from a run with another budget")
    by_step = {int(step): fitness for step, fitness in checks.tolist()}
    return fresh._replace(state=state, history=history, spent=spent, checks=by_step)


@checked
def early_stopping(patience: Positive, tolerance: NonNegative = 1e-6) -> Callback:
    """A callback for `minimize` that stops a run which no longer gains.

    Losses on different minibatches do not compare, so there it scores the run's point on all rows,
    once in `patience` evaluations. That steers nothing, and is not taken from the budget.

    Args:
        patience: How many evaluations to wait for a gain.
        tolerance: The fall in fitness that a gain must exceed.

    Returns:
        The callback. It keeps nothing itself, so it serves any number of runs.

    Example:
        >>> import jaxids
        >>> flat = jaxids.problems.function(lambda x: 0 * x.sum(), [0], [1])
        >>> whales, key = jaxids.optimizers.whale(), jax.random.key(0)
        >>> int(jaxids.minimize(flat, whales, key, 900, callbacks=[early_stopping(50)]).evaluations)
        60
    """

    def has_stalled(progress: Progress) -> bool:
        spent, history, checks = progress.spent, progress.history, progress.checks
        if progress.fitness_on_all_rows:
            if not checks or spent[-1] - spent[max(checks)] >= patience:
                checks[progress.step] = progress.fitness_on_all_rows(progress.state)
            spent, history = spent[list(checks)], np.array(list(checks.values()))
        is_old = spent <= spent[-1] - patience
        return bool(is_old.any() and history.min() >= history[is_old].min() - tolerance)

    return has_stalled


def _like(template: Any, array: jax.Array) -> jax.Array:
    if _is_key(template):
        return jax.random.wrap_key_data(array, impl=jax.random.key_impl(template))
    return array


def _is_key(array: Any) -> bool:
    return jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)
