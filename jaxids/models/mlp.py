"""The dense network: layers of rectified units, h = max(0, W·x + b), and a linear output.

Activations are [nodes, rows]: with the rows last, every elementwise loop is a long one.
"""

from itertools import pairwise
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import Model, Params
from jaxids.core.settings import Width, checked


@checked
def mlp(
    hidden: Width | tuple[Width, ...] = 64, start: Literal["fan-in", "glorot"] = "fan-in"
) -> Model:
    """A multilayer perceptron.

    Args:
        hidden: The size of the hidden layer, or of each of several.
        start: Weights start uniformly within ±1/√inputs of their layer, or by Glorot's rule
            within ±√(6/(inputs + outputs)).

    Returns:
        The model. Its parameters are "hidden", "hidden_1", ... and "output", each with `weights`
        [outputs, inputs] and a `bias` [outputs, 1].

    Example:
        >>> params = jax.eval_shape(lambda key: mlp((8, 4)).init(key, 5, 1), jax.random.key(0))
        >>> {name: layer["weights"].shape for name, layer in params.items()}
        {'hidden': (8, 5), 'hidden_1': (4, 8), 'output': (1, 4)}
    """
    sizes = (hidden,) if isinstance(hidden, int) else hidden
    names = [f"hidden_{depth}" if depth else "hidden" for depth in range(len(sizes))]

    def layer(key: Array, inputs: int, outputs: int) -> Params:
        fan = inputs if start == "fan-in" else (inputs + outputs) / 6
        weights = jax.random.uniform(key, (outputs, inputs), minval=-1, maxval=1)
        return {"weights": weights / fan**0.5, "bias": jnp.zeros((outputs, 1))}

    def init(key: Array, inputs: int, outputs: int) -> Params:
        keys, shapes = jax.random.split(key, len(sizes) + 1), pairwise((inputs, *sizes, outputs))
        layers = zip([*names, "output"], keys, shapes, strict=True)
        return {name: layer(layer_key, *shape) for name, layer_key, shape in layers}

    def apply(params: Params, x: Array) -> Array:
        activity = x.T
        for name in names:
            activity = jax.nn.relu(params[name]["weights"] @ activity + params[name]["bias"])
        return (params["output"]["weights"] @ activity + params["output"]["bias"]).T

    return Model(init, apply)


@checked
def dnn(hidden: Width | tuple[Width, ...] = (64, 32)) -> Model:
    """`mlp` with the settings of OptiNet's deep network.

    Args:
        hidden: The size of each hidden layer.

    Returns:
        `mlp(hidden, start="glorot")`.

    Example:
        >>> deeper = dnn(hidden=(128, 64, 32))
    """
    return mlp(hidden, start="glorot")
