"""Models, one to a file. A config names one by its key in `MODELS`."""

from collections.abc import Callable

from jaxids.core import Model
from jaxids.models.cnn import cnn
from jaxids.models.dnn import dnn
from jaxids.models.elman import elman
from jaxids.models.gelenbe import gelenbe
from jaxids.models.lstm import lstm
from jaxids.models.mlp import mlp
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
