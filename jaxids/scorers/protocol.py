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
from jaxids.scorers.attributions import integrated_gradients
from jaxids.scorers.inputs import Inputs
from jaxids.scorers.stages import Stages


class Rows(NamedTuple):
    """The rows that a scorer learns from. They are in random order, so a prefix is a sample.

    Attributes:
        x: [rows, inputs], encoded when indexed: `x[:]` is the whole matrix.
        targets: [rows]: each one's class, 0 being normal.
        classes: How many classes there are.
        flows: The same rows before encoding.
        weights: [rows]: how much each counts, or None if all count alike.

    Example:
        >>> def centre(rows):
        ...     return rows.x[rows.targets == 0].mean(axis=0)
    """

    x: Inputs
    targets: np.ndarray
    classes: int
    flows: Flows
    weights: np.ndarray | None = None

    def take(self, chosen: np.ndarray) -> Rows:
        """Some of the rows.

        Args:
            chosen: Their positions, or a mask.

        Returns:
            Those rows, still unencoded, with the same `classes`.
        """
        weights = None if self.weights is None else self.weights[chosen]
        x, flows = self.x.take(chosen), self.flows.take(chosen)
        return Rows(x, self.targets[chosen], self.classes, flows, weights)


class Fitted(NamedTuple):
    """What a scorer has learnt.

    Attributes:
        params: Any pytree. The scorer's other methods are given it.
        loss: Over the training rows, or a sample of them.
        loss_name: What that loss is called, such as "cross-entropy".
        config: The config, if fitting changed it, as a structure search does.
        rows: How many rows it learnt from, if only a sample.

    Example:
        >>> fitted = jaxids.scorers.Fitted({"centre": np.zeros(3)})
    """

    params: Params
    loss: float | None = None
    loss_name: str | None = None
    config: Config | None = None
    rows: int | None = None


class Scorer:
    """Subclass this, write `fit` and `score`, and name it as a config's `scorer`.

    The methods that take `params` and encoded rows `x` [rows, inputs] are pure functions, which
    JAX compiles. A row's result must not depend on the rows beside it.

    Attributes:
        needs_attacks: False if it can learn from normal rows alone.
        takes_weights: True if `fit` follows `rows.weights`.
        has_budget: True if an optimizer fits all of it, so that evaluations are its cost.
        has_probability: True if it defines `probability`.
        can_be_saved: False if what it learns is not arrays.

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

    needs_attacks = True
    takes_weights = False
    has_budget = False
    has_probability = False
    can_be_saved = True

    def check(self, config: Config) -> None:
        """Refuse a config that it cannot follow, before any data is read.

        Args:
            config: The config that names it.

        Raises:
            InputError: With the setting and what is wrong with it.
        """

    def fit(self, rows: Rows, config: Config, key: Array, stages: Stages) -> Fitted:
        """Learn from the training rows.

        Args:
            rows: They exclude the normal rows that will set the threshold.
            config: The config that names it.
            key: For every random draw.
            stages: Long work that goes through it is shown, and can be resumed.

        Returns:
            The parameters, and what else is known of the fit.
        """
        raise NotImplementedError

    def with_normal(
        self, params: Params, flows: Flows, encoder: Encoder, rows: np.ndarray
    ) -> Params:
        """Adapt the parameters to the normal rows that are about to set the threshold.

        Few scorers should, since whatever is learnt here weakens the threshold's guarantee.

        Args:
            params: What `fit` has learnt, or what an earlier call gave.
            flows: Flows with the detector's features.
            encoder: What turns them into inputs.
            rows: The positions of the normal rows among them.

        Returns:
            The parameters to keep; by default, `params`.
        """
        return params

    def score(self, params: Params, x: Array) -> Array:
        """How suspect each row is.

        Args:
            params: What `fit` has learnt.
            x: Encoded rows [rows, inputs].

        Returns:
            [rows]: any real number, higher being more suspect. Uncalibrated, above 0 is an alert.
        """
        raise NotImplementedError

    def probability(self, params: Params, x: Array) -> Array:
        """The probability of an attack, if the scorer `has_probability`.

        Args:
            params: What `fit` has learnt.
            x: Encoded rows [rows, inputs].

        Returns:
            [rows]: from 0 to 1.
        """
        raise InputError("this detector's scores are not probabilities")

    def families(self, params: Params, x: Array) -> Array:
        """Which kind of attack each row is like. The highest names an alert.

        Args:
            params: What `fit` has learnt.
            x: Encoded rows [rows, inputs].

        Returns:
            [rows, families] on a log scale, for the classes from 1. One more column, after those,
            stands for an unknown attack. By default every alert gets the first name.
        """
        return jnp.zeros((len(x), 1))

    def attributions(self, params: Params, typical: Array, x: Array) -> Array:
        """How much each input raised the score; by default, integrated gradients.

        Args:
            params: What `fit` has learnt.
            typical: A typical normal row [inputs], encoded, to compare with.
            x: Encoded rows [rows, inputs].

        Returns:
            [rows, inputs]. The columns with the largest sums are an alert's reasons.
        """
        return integrated_gradients(self.score, params, typical, x)

    def map_rows(self, method: Callable[[Any, Any], Any], params: Params, x: Any) -> Any:
        """Apply a method to any number of rows. Override it if JAX cannot compile the methods.

        Args:
            method: Such as `score`.
            params: Its first argument.
            x: Rows that are encoded when sliced, as `Rows.x` is.

        Returns:
            `method(params, x[:])`, as NumPy arrays.
        """
        return scoring.map_rows(method, params, x)

    def restore(self, arrays: dict[str, np.ndarray], inputs: int, classes: int) -> Params:
        """Rebuild the parameters of a saved detector. The default suits a flat dict of arrays.

        Args:
            arrays: Each leaf of the parameters under its path, such as "layers.0".
            inputs: How many an encoded row has.
            classes: How many it was trained on, normal traffic included.

        Returns:
            The parameters, as `fit` gave them.
        """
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
