"""Filters that score each column on its own and keep the best.

information gain    I(column; class)
gain ratio          I(column; class) / H(column), which stops favouring columns of many values
"""

from collections.abc import Callable

import jax
import numpy as np

from jaxids.data import Flows
from jaxids.selection.information import (
    BINS,
    candidates,
    cell_entropy,
    levels,
    mutual_information,
)
from jaxids.selection.selector import Selection, Selector, check_at_least, check_classes


def information_gain(keep: int = 20, bins: int = BINS) -> Selector:
    """The `keep` columns that say most about the class."""
    return _ranking(mutual_information, keep, bins)


def gain_ratio(keep: int = 20, bins: int = BINS) -> Selector:
    """The `keep` columns that say most about the class for their own entropy."""
    return _ranking(
        lambda cells, targets: mutual_information(cells, targets) / cell_entropy(cells), keep, bins
    )


def _ranking(score: Callable[[np.ndarray, np.ndarray], float], keep: int, bins: int) -> Selector:
    check_at_least(1, keep=keep)
    check_at_least(2, bins=bins)

    def select(flows: Flows, targets: np.ndarray, key: jax.Array) -> Selection:
        check_classes(targets)
        columns = {name: levels(values) for name, values in flows.features.items()}
        scores = {name: score(cells, targets) for name, cells in candidates(columns, bins).items()}
        best = sorted(scores, key=lambda name: -scores[name])[:keep]
        return Selection(best, {name: scores[name] for name in best})

    return select
