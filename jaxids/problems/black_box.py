"""Any Python function of named settings. It need not be traceable, and may be slow or fail."""

import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from jax.typing import ArrayLike

from jaxids.core.host import HostProblem
from jaxids.core.interrupts import stopping_at_ctrl_c
from jaxids.core.settings import Count, convert
from jaxids.errors import InputError, choose
from jaxids.problems.spaces import Choice, Settings, Space

_log = logging.getLogger("jaxids")


class Trial(NamedTuple):
    """One try of some settings.

    Attributes:
        settings: By name.
        value: What they scored, a list if there are several objectives, or None if they failed.
        error: Why it failed.
    """

    settings: Settings
    value: Any
    error: str | None = None


class BlackBox(HostProblem):
    def __init__(self, objective: Callable[[Settings], Any], space: Space, objectives: int) -> None:
        self.objective, self.space, self.objectives = objective, space, objectives
        self.lower, self.upper = space.lower, space.upper  # type: ignore[assignment]
        self._shape = (objectives,) if objectives > 1 else ()
        self._trials: dict[tuple, Trial] = {}

    @property
    def trials(self) -> list[Trial]:
        """Every call of the objective so far, in order."""
        return list(self._trials.values())

    def settings(self, position: ArrayLike) -> Settings:
        """The settings at a point.

        Args:
            position: [D], such as a result's `position`.

        Returns:
            Their values by name, as the objective gets them.

        Example:
            >>> black_box(len, {"rule": ["gini", "entropy"]}).settings([0.9])
            {'rule': 'entropy'}
        """
        return self.space.settings(position)

    def position(self, settings: Mapping[str, Any]) -> np.ndarray:
        """The inverse of `settings`.

        Args:
            settings: Values by name. Those left out take the middle of their range.

        Returns:
            [D], a point such as `start` takes.

        Example:
            >>> black_box(len, {"rule": ["gini", "entropy"]}).position({"rule": "gini"}).tolist()
            [0.25]
        """
        for name, value in settings.items():
            if choose("setting", name, self.space.dimensions).share(value) is None:
                raise InputError(f"{name} cannot be {value!r}, which is outside the space")
        return self.space.position(settings)

    def score(self, points: np.ndarray) -> Iterator[ArrayLike]:
        for settings in map(self.settings, points):
            # A listed value may be anything, so it counts by identity.
            key = tuple(
                id(settings[name]) if isinstance(dimension, Choice) else settings[name]
                for name, dimension in self.space.dimensions.items()
            )
            if key not in self._trials:
                self._trials[key] = self._try(settings)
            value = self._trials[key].value
            yield np.full(self._shape, np.nan) if value is None else np.array(value)

    def _try(self, settings: Settings) -> Trial:
        with stopping_at_ctrl_c():
            try:
                returned = self.objective(dict(settings))
            except Exception as error:  # whatever is wrong with these settings, others may do
                self.failure = self.failure or error
                return self._failed(settings, repr(error))
        value = np.asarray(returned)
        is_numeric = np.can_cast(value.dtype, float)
        if is_numeric and not np.isfinite(value).all():
            return self._failed(settings, f"the objective returned {value}")
        if not is_numeric or value.shape != self._shape:
            wanted = f"{self.objectives} numbers" if self._shape else "one number"
            raise InputError(f"the objective must return {wanted}; got {returned!r}")
        return Trial(settings, value.astype(float).tolist())

    def _failed(self, settings: Settings, cause: str) -> Trial:
        if all(trial.error != cause for trial in self._trials.values()):
            _log.warning("the settings %s failed, and count as the worst: %s", settings, cause)
        return Trial(settings, None, cause)


def black_box(
    objective: Callable[[Settings], Any], space: Mapping[str, Any], objectives: int = 1
) -> BlackBox:
    """The problem of finding the settings at which an ordinary Python function is lowest.

    The objective is never called twice for the same settings, in this run or a later one. If it
    raises an exception or returns NaN, that is logged and those settings count as the worst.

    Args:
        objective: Takes a dict of settings, and gives one number.
        space: For each name, a list of values or a range from `jaxids.problems`: `real`,
            `logarithmic`, `whole` or `whole_logarithmic`.
        objectives: How many numbers the objective gives instead, for `nsga2`.

    Returns:
        A problem for `minimize`, with any optimizer that needs no gradient. Its `settings` and
        `position` turn points into settings and back, and `trials` lists the calls so far.

    Example:
        >>> import jax, jaxids
        >>> space = {"depth": jaxids.problems.whole(1, 9), "rule": ["gini", "entropy"]}
        >>> problem = black_box(lambda given: abs(given["depth"] - 4) + len(given["rule"]), space)
        >>> result = jaxids.minimize(problem, jaxids.optimizers.whale(), jax.random.key(0), 99)
        >>> problem.settings(result.position)
        {'depth': 4, 'rule': 'gini'}
    """
    if not callable(objective):
        raise InputError(f"the objective must be a function of the settings; got {objective!r}")
    return BlackBox(objective, Space(space), convert(objectives, Count, "objectives"))
