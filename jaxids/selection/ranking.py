"""Filters that score each column on its own and keep the best.

information gain    I(column; class)
gain ratio          I(column; class) / H(column), which stops favouring columns of many values
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxids.core.settings import Count, checked
from jaxids.data import Flows
from jaxids.selection.cells import DISCRETE, candidates, discretise
from jaxids.selection.information import cell_entropy, mutual_information
from jaxids.selection.selector import Selection, Selector, check_classes


@checked
def information_gain(keep: Count = 20, discrete: Count = DISCRETE) -> Selector:
    """Keep the columns that say most about the class.

    Args:
        keep: How many.
        discrete: A numeric column with no more values than this is taken as categories.

    Returns:
        The selector. A score is the mutual information with the class, in nats.

    Example:
        >>> import jaxids
        >>> flows = jaxids.read(jaxids.simulate(500))
        >>> select = information_gain(keep=2)
        >>> len(select(flows, flows.attack.astype(int), jax.random.key(0)).features)
        2
    """
    return _ranking(mutual_information, keep, discrete)


@checked
def gain_ratio(keep: Count = 20, discrete: Count = DISCRETE) -> Selector:
    """Keep the columns that say most about the class for their own entropy.

    Args:
        keep: How many.
        discrete: A numeric column with no more values than this is taken as categories.

    Returns:
        The selector. A score is the information gain over its entropy.

    Example:
        >>> import jaxids
        >>> flows = jaxids.read(jaxids.simulate(500))
        >>> select = gain_ratio(keep=2)
        >>> len(select(flows, flows.attack.astype(int), jax.random.key(0)).features)
        2
    """

    def ratio(cells: np.ndarray, targets: np.ndarray) -> float:
        return mutual_information(cells, targets) / (cell_entropy(cells) or 1)

    return _ranking(ratio, keep, discrete)


def _ranking(
    score: Callable[[np.ndarray, np.ndarray], float], keep: int, discrete: int
) -> Selector:

    def select(flows: Flows, targets: np.ndarray, key: jax.Array, *_: Any, **__: Any) -> Selection:
        check_classes(targets)
        scores = {
            name: score(discretise(column, targets, discrete), targets)
            for name, column in candidates(flows).items()
        }
        best = sorted(scores, key=lambda name: -scores[name])[:keep]
        return Selection(best, {name: scores[name] for name in best})

    return select
