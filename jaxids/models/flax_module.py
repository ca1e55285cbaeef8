"""A Flax module as a model, so that it trains by descent or by any swarm."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import Model, Params


def from_flax(hidden_layers: Callable[[Array], Any]) -> Model:
    """`hidden_layers` calls `flax.linen` layers on [rows, inputs], as a compact method would.

    What it returns for a row is flattened and feeds a dense output layer of logits.
    """
    from flax import linen

    class Network(linen.Module):
        outputs: int

        @linen.compact
        def __call__(self, x: Array) -> Array:
            hidden = hidden_layers(x).reshape(len(x), -1)
            return linen.Dense(self.outputs, name="output", **start())(hidden)

    def init(key: Array, inputs: int, outputs: int) -> Params:
        return Network(outputs).init(key, jnp.zeros((1, inputs)))["params"]

    def apply(params: Params, x: Array) -> Any:
        return Network(len(params["output"]["bias"])).apply({"params": params}, x)

    return Model(init, apply)


def start(*names: str) -> dict[str, Any]:
    """Glorot's uniform start for a layer's kernels; it compiles faster than Flax's defaults."""
    return dict.fromkeys(names or ["kernel_init"], jax.nn.initializers.glorot_uniform())
