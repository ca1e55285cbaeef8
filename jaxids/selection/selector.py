"""What every selector takes and returns."""

from dataclasses import dataclass, field
from typing import Protocol

import jax
import numpy as np

from jaxids.core import Callback
from jaxids.data import Flows
from jaxids.errors import InputError


@dataclass(frozen=True)
class Selection:
    """The columns that a selector kept. Only a search fills in more than names and scores."""

    features: list[str]  # most useful first
    scores: dict[str, float]  # of the kept columns; higher is more useful
    fitness: float | None = None
    evaluations: int = 0
    history: list[tuple[int, float]] = field(default_factory=list)  # evaluations, best fitness
    notes: list[str] = field(default_factory=list)  # for the user, such as that rows were sampled


class Selector(Protocol):
    def __call__(
        self, flows: Flows, targets: np.ndarray, key: jax.Array, *callbacks: Callback
    ) -> Selection:
        """Choose on training rows and their classes. A search reports to `callbacks`."""


def check_classes(targets: np.ndarray) -> None:
    """Refuse rows of one class, among which every column is as useless as any other."""
    if len(np.unique(targets)) < 2:
        raise InputError("selecting features needs rows of at least two classes")
