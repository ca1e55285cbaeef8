"""The scorer that learns to reconstruct normal rows, and suspects a row that it gets wrong.

Any model will do: it is given as many outputs as inputs, and its narrowest layer is the code. The
score is the logarithm of the mean squared error of the reconstruction.
"""

import functools
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxids.config.schema import Config
from jaxids.core import Model, Params
from jaxids.errors import InputError
from jaxids.problems.losses import Loss, reconstruction_error
from jaxids.problems.training import parameter_shapes
from jaxids.scorers.attributions import integrated_gradients
from jaxids.scorers.network import TINY, Trainable
from jaxids.scorers.protocol import Fitted, Rows, Scorer, check_anomaly_config, filled
from jaxids.scorers.stages import Stages


def autoencoder(model: Model) -> Scorer:
    """The config's model, trained by its optimizer to reconstruct the normal rows."""
    return Autoencoder(model)


@dataclass(frozen=True)
class Autoencoder(Trainable):
    needs_attacks = False

    def check(self, config: Config) -> None:
        super().check(config)
        check_anomaly_config(config)
        if config.sequence:
            raise InputError("an autoencoder takes no [sequence] table")
        if config.training.loss != "mse":
            raise InputError("an autoencoder's training.loss is mse, that of its reconstruction")

    def fit(self, rows: Rows, config: Config, key: Array, stages: Stages) -> Fitted:
        fitted = super().fit(rows.take(rows.targets == 0), config, key, stages)
        return fitted._replace(loss_name="reconstruction error")

    def objective(self, model: Model, config: Config) -> tuple[Model, Loss]:
        return _with_an_output_for_each_input(model), reconstruction_error

    def score(self, params: Params, x: Array) -> Array:
        return jnp.log(self._error(params, x) + TINY)

    def attributions(self, params: Params, typical: Array, x: Array) -> Array:
        # An input's own error would also name the inputs that are reconstructed from a wrong one.
        return integrated_gradients(self._error, params, typical, x)

    def restore(self, arrays: dict[str, np.ndarray], inputs: int, classes: int) -> Params:
        return filled(parameter_shapes(self.model, inputs, inputs), arrays)

    def _error(self, params: Params, x: Array) -> Array:
        return reconstruction_error(self.model, params, x)


@functools.cache
def _with_an_output_for_each_input(model: Model) -> Model:
    def init(key: Array, inputs: int, _outputs: int) -> Params:
        return model.init(key, inputs, inputs)

    return model._replace(init=init, narrow=None)  # a column of zeros must be reconstructed too
