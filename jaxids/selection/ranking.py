"""Filters that score each column on its own and keep the best.

information gain    I(column; class)
gain ratio          I(column; class) / H(column), which stops favouring columns of many values
"""

from collections.abc import Callable

import jax
import numpy as np

from jaxids.core.settings import Count
from jaxids.data import Flows
from jaxids.selection.cells import DISCRETE, candidates, discretise
from jaxids.selection.information import cell_entropy, mutual_information
from jaxids.selection.selector import Selection, Selector, check_classes


def information_gain(keep: Count = 20, discrete: Count = DISCRETE) -> Selector:
    """The `keep` columns that say most about the class."""
    return _ranking(mutual_information, keep, discrete)


def gain_ratio(keep: Count = 20, discrete: Count = DISCRETE) -> Selector:
    """The `keep` columns that say most about the class for their own entropy."""

    def ratio(cells: np.ndarray, targets: np.ndarray) -> float:
        return mutual_information(cells, targets) / (cell_entropy(cells) or 1)

    return _ranking(ratio, keep, discrete)


def _ranking(
    score: Callable[[np.ndarray, np.ndarray], float], keep: int, discrete: int
) -> Selector:

    def select(flows: Flows, targets: np.ndarray, key: jax.Array, *_: object) -> Selection:
        check_classes(targets)
        scores = {
            name: score(discretise(column, targets, discrete), targets)
            for name, column in candidates(flows).items()
        }
        best = sorted(scores, key=lambda name: -scores[name])[:keep]
        return Selection(best, {name: scores[name] for name in best})

    return select
