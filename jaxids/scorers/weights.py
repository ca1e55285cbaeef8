"""How much each training row counts, so that a rare class is not drowned by the common ones."""

from collections.abc import Iterable

import numpy as np

from jaxids.config.schema import ClassWeight
from jaxids.errors import choose

POWERS = {"balanced": 1.0, "square-root": 0.5}  # a class weighs 1 / its rows to this power


def row_weights(
    class_weight: ClassWeight | None,
    classes: tuple[str, ...],
    targets: np.ndarray,
    given: np.ndarray | None = None,
) -> np.ndarray | None:
    """[rows]: each one's `given` weight times its class's, with a mean of 1. None if all are alike.

    Some libraries set a penalty against the sum of the weights, which therefore stays the same.
    """
    weights = np.ones(len(targets)) if given is None else given
    if isinstance(class_weight, dict):
        check_names(class_weight, classes)
        weights = weights * np.array([class_weight.get(name, 1) for name in classes])[targets]
    elif class_weight:
        weights = by_rule(class_weight, targets, given)
    return None if (weights == weights[0]).all() else weights / weights.mean()


def by_rule(rule: str, targets: np.ndarray, given: np.ndarray | None) -> np.ndarray:
    """[rows]: each one's `given` weight, lowered by its class's size as the `rule` says."""
    weights = np.ones(len(targets)) if given is None else given
    return weights / np.bincount(targets, weights)[targets] ** POWERS[rule]


def check_names(class_weight: dict[str, float], classes: Iterable[str]) -> None:
    known = dict.fromkeys(classes)
    for name in class_weight:
        choose("class in training.class_weight", name, known)
