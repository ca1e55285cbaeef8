"""Models, one to a file. A config names one by its key in `MODELS`."""

from collections.abc import Callable

from jaxids.core import Model
from jaxids.models.gelenbe import gelenbe

MODELS: dict[str, Callable[..., Model]] = {
    "gelenbe": gelenbe,
}
