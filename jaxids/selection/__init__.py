"""Choosing feature columns. A selector works on the user's columns, so a category stays whole."""

from collections.abc import Callable

from jaxids.selection.correlation import cfs
from jaxids.selection.front import nsga2
from jaxids.selection.fuzzy import ifmi
from jaxids.selection.ranking import gain_ratio, information_gain
from jaxids.selection.selector import Selection, Selector, Subset
from jaxids.selection.swarms import SWARMS
from jaxids.selection.wrapper import Neighbours, random, whale_search, wrapper

SELECTORS: dict[str, Callable[..., Selector]] = {
    "ifmi": ifmi,
    "information-gain": information_gain,
    "gain-ratio": gain_ratio,
    "cfs": cfs,
    "woa-sa": whale_search,
    **SWARMS,
    "nsga2": nsga2,
    "wrapper": wrapper,
    "random": random,
}
"""The function that makes each selector, by the name that a config gives it."""

__all__ = [
    "SELECTORS",
    "Neighbours",
    "Selection",
    "Selector",
    "Subset",
    "cfs",
    "gain_ratio",
    "ifmi",
    "information_gain",
    "nsga2",
    "random",
    "whale_search",
    "wrapper",
]
