"""What every selector takes and returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import jax
import numpy as np

from jaxids.core import Callback
from jaxids.data import Flows
from jaxids.errors import InputError


@dataclass(frozen=True)
class Subset:
    """A point of a front: some columns, and how nearest neighbours do on the validation rows.

    Attributes:
        features: Their names.
        error: The share of the rows that get a wrong class.
        misses: The share of the attacks that are called normal.
        false_alarms: The share of the normal rows that are not.

    Example:
        >>> Subset(["duration", "service"], error=0.03, misses=0.05, false_alarms=0.02).columns
        2
    """

    features: list[str]
    error: float
    misses: float
    false_alarms: float

    @property
    def columns(self) -> int:
        """How many it has."""
        return len(self.features)


@dataclass(frozen=True)
class Selection:
    """The columns that a selector kept.

    Attributes:
        features: Their names, the most useful first.
        scores: Of each, higher being more useful.
        fitness: Of the subset, if a search found it.
        evaluations: What the search spent.
        history: Its curve, as pairs of evaluations and the best fitness.
        notes: For the user, such as that rows were sampled.
        front: The subsets that `features` was picked from, the smallest first.
        objectives: The attributes of a `Subset` in which none of those beats another outright.

    Example:
        >>> Selection(["service"], scores={"service": 0.4}).features
        ['service']
    """

    features: list[str]
    scores: dict[str, float]
    fitness: float | None = None
    evaluations: int = 0
    history: list[tuple[int, float]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    front: list[Subset] = field(default_factory=list)
    objectives: list[str] = field(default_factory=list)

    @property
    def pick(self) -> Subset:
        """The point of the front that has `features`."""
        if not self.front:
            raise InputError("this selection has no front to pick from; nsga2 gives one")
        return next(point for point in self.front if set(point.features) == set(self.features))


class Selector(Protocol):
    """A function that chooses columns.

    Example:
        >>> def first_three(flows, targets, key, *callbacks, resume=None):
        ...     names = list(flows.features)[:3]
        ...     return Selection(names, dict.fromkeys(names, 0.0))
    """

    def __call__(
        self,
        flows: Flows,
        targets: np.ndarray,
        key: jax.Array,
        *callbacks: Callback,
        resume: Sequence[np.ndarray] | None = None,
    ) -> Selection:
        """Choose among the columns of training rows.

        Args:
            flows: The rows.
            targets: [rows], their classes, numbered from 0, which is normal traffic.
            key: Decides every random draw.
            callbacks: A search reports to them as `minimize` does, and on Ctrl-C raises
                KeyboardInterrupt once they have seen its last step.
            resume: What a search is to go on from, as in `minimize`.
        """


def check_classes(targets: np.ndarray) -> None:
    """Refuse rows of one class, among which every column is as useless as any other."""
    if len(np.unique(targets)) < 2:
        raise InputError("selecting features needs rows of at least two classes")
