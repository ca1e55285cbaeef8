"""The scorer of a detector that is one network. `Joint` has the same methods."""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from jaxids.core import Model, Params
from jaxids.problems.training import outputs_for, parameter_shapes
from jaxids.scorers.reasons import integrated_gradients


@dataclass(frozen=True)
class Network:
    """Pure functions of the parameters and encoded rows [rows, inputs]."""

    model: Model
    even_odds = 0.5  # the threshold when no false-alarm rate is asked for

    def shapes(self, inputs: int, classes: int) -> Params:
        return parameter_shapes(self.model, inputs, outputs_for(classes))

    def score(self, params: Params, x: Array) -> Array:
        """The probability of an attack."""
        chances = self.model.probabilities(params, x).T
        if len(chances) == 1:
            return chances[0]
        chances = jnp.maximum(chances, 0)  # a linear output can stray below
        return chances[1:].sum(axis=0) / jnp.maximum(chances.sum(axis=0), 1e-30)

    def families(self, params: Params, x: Array) -> Array:
        """[rows, families]: the logarithm of each one's probability."""
        chances = self.model.probabilities(params, x)
        return jnp.log(jnp.maximum(chances[:, 1:] if chances.shape[1] > 1 else chances, 1e-30))

    def blame(self, params: Params, typical: Array, x: Array) -> Array:
        """[rows, inputs]: how much each input raised the score above a typical normal row's."""
        return integrated_gradients(self._margin, params, typical, x)

    def _margin(self, params: Params, x: Array) -> Array:
        # Taken before the sigmoid or softmax, which is flat wherever the network is sure.
        scores = self.model.apply(params, x).T
        return scores[0] if len(scores) == 1 else scores[1:].max(axis=0) - scores[0]
