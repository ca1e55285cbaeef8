"""The scorer: the part of a detector that learns from encoded rows and scores them.

Everything around it (holding rows out, selecting and encoding columns, setting the threshold,
measuring, saving) is the same for every kind of scorer.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxids.config.schema import Config
from jaxids.core import Params
from jaxids.data import Flows
from jaxids.data.encoder import Encoder
from jaxids.errors import InputError
from jaxids.scorers import scoring
from jaxids.scorers.inputs import Inputs
from jaxids.scorers.reasons import integrated_gradients
from jaxids.scorers.stages import Stages


class Rows(NamedTuple):
    """The rows that a scorer learns from. They are in random order, so a prefix is a sample."""

    x: Inputs  # [rows, inputs], encoded when indexed: `x[:]` is the whole matrix
    targets: np.ndarray  # [rows]: each one's class, 0 being normal
    classes: int
    flows: Flows  # the same rows before encoding
    weights: np.ndarray | None = None  # [rows]: how much each counts, unless all count alike

    def take(self, chosen: np.ndarray) -> "Rows":
        """Some of the rows, by position or by a mask."""
        weights = None if self.weights is None else self.weights[chosen]
        x, flows = self.x.take(chosen), self.flows.take(chosen)
        return Rows(x, self.targets[chosen], self.classes, flows, weights)


class Fitted(NamedTuple):
    """What a scorer has learnt."""

    params: Params  # any pytree
    loss: float | None = None  # over the training rows
    loss_name: str | None = None
    config: Config | None = None  # if fitting changed it, as a structure search does
    rows: int | None = None  # how many it learnt from, if only a sample


class Scorer:
    """Subclass this, write `fit` and `score`, and name it as a config's `scorer`.

    The methods that take `params` and encoded rows `x` [rows, inputs] are pure functions, which
    JAX compiles. A row's result must not depend on the rows beside it.

    Example:
        >>> class Distance(jaxids.Scorer):
        ...     needs_attacks = False
        ...
        ...     def fit(self, rows, config, key, stages):
        ...         return jaxids.scorers.Fitted({"centre": rows.x[rows.targets == 0].mean(0)})
        ...
        ...     def score(self, params, x):
        ...         return ((x - params["centre"]) ** 2).sum(axis=1)
        >>> config = {"scorer": Distance(), "far": 0.01}
        >>> detector = jaxids.train(jaxids.simulate(2000), config)
    """

    needs_attacks = True  # False if it can learn from normal rows alone
    takes_weights = False  # True if `fit` follows `rows.weights`
    has_budget = False  # True if an optimizer fits all of it, so that evaluations are its cost
    has_probability = False  # True if it defines `probability`
    can_be_saved = True  # False if what it learns is not arrays

    def check(self, config: Config) -> None:
        """Raise InputError for a config that it cannot follow, before any data is read."""

    def fit(self, rows: Rows, config: Config, key: Array, stages: Stages) -> Fitted:
        """Learn from `rows`. Long work that goes through `stages` is shown, and can be resumed."""
        raise NotImplementedError

    def with_normal(
        self, params: Params, flows: Flows, encoder: Encoder, rows: np.ndarray
    ) -> Params:
        """The parameters with which these normal `rows` of `flows` are to set the threshold.

        Leave them as they are, since whatever is learnt here weakens the threshold's guarantee.
        """
        return params

    def score(self, params: Params, x: Array) -> Array:
        """[rows]: any real number, higher being more suspect. Uncalibrated, above 0 is an alert."""
        raise NotImplementedError

    def probability(self, params: Params, x: Array) -> Array:
        """[rows]: the probability of an attack."""
        raise InputError("this detector's scores are not probabilities")

    def families(self, params: Params, x: Array) -> Array:
        """[rows, families] on a log scale, for the classes from 1. The highest names an alert.

        One more column, after those, stands for an unknown attack.
        """
        return jnp.zeros((len(x), 1))

    def attributions(self, params: Params, typical: Array, x: Array) -> Array:
        """[rows, inputs]: how much each input raised the score above a `typical` normal row's."""
        return integrated_gradients(self.score, params, typical, x)

    def map_rows(self, method: Callable[[Any, Any], Any], params: Params, x: Any) -> Any:
        """`method(params, x)` for any number of rows. Override it if JAX cannot compile them."""
        return scoring.map_rows(method, params, x)

    def restore(self, arrays: dict[str, np.ndarray], inputs: int, classes: int) -> Params:
        """The parameters from the `named_arrays` that were saved. This suits a flat dict."""
        return arrays


def check_anomaly_config(config: Config) -> None:
    """For a scorer that only measures how unusual a row is, on a scale of its own."""
    if config.far is None:
        raise InputError("an anomaly score has no threshold of its own; set far, as 0.01 for 1%")
    if config.training.class_weight:
        raise InputError("an anomaly score learns from one class, so it takes no class weights")
    if config.classes == "families" and config.data.train_on != "normal":
        raise InputError('an anomaly score cannot tell families apart; set classes = "binary"')


def named_arrays(params: Params) -> dict[str, Any]:
    """Each leaf of `params` under its path, such as "layers.0"."""
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(params)
    }


def filled(shapes: Params, arrays: dict[str, np.ndarray]) -> Params:
    """The pytree `shapes` with `arrays` for its leaves. A leaf that is `...` takes any shape."""
    wanted = named_arrays(shapes)
    if set(arrays) != set(wanted) or any(
        leaf is not ... and leaf.shape != arrays[name].shape for name, leaf in wanted.items()
    ):
        raise InputError("its arrays do not fit its model")
    return jax.tree.unflatten(jax.tree.structure(shapes), [arrays[name] for name in wanted])
