"""Models, one to a file. A config names one by its key in `MODELS`."""

from collections.abc import Callable

from jaxids.core import Model
from jaxids.models.cnn import cnn
from jaxids.models.elman import elman
from jaxids.models.flax_module import from_flax
from jaxids.models.gelenbe import gelenbe
from jaxids.models.lstm import lstm
from jaxids.models.mlp import dnn, mlp
from jaxids.models.rnn import rnn

MODELS: dict[str, Callable[..., Model]] = {
    "gelenbe": gelenbe,
    "elman": elman,
    "mlp": mlp,
    "dnn": dnn,
    "cnn": cnn,
    "rnn": rnn,
    "lstm": lstm,
}
"""The function that makes each model, by the name that a config gives it."""

__all__ = ["MODELS", "cnn", "dnn", "elman", "from_flax", "gelenbe", "lstm", "mlp", "rnn"]
