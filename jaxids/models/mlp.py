"""A perceptron with one hidden layer of rectified units."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import Model, Params
from jaxids.core.settings import Count


def mlp(hidden: Count = 64) -> Model:
    def layer(key: Array, inputs: int, outputs: int) -> Params:
        weights = jax.random.uniform(key, (outputs, inputs), minval=-1, maxval=1)
        return {"weights": weights / inputs**0.5, "bias": jnp.zeros((outputs, 1))}

    def init(key: Array, inputs: int, outputs: int) -> Params:
        first, second = jax.random.split(key)
        return {"hidden": layer(first, inputs, hidden), "output": layer(second, hidden, outputs)}

    def apply(params: Params, x: Array) -> Array:
        first, second = params["hidden"], params["output"]
        activity = jax.nn.relu(first["weights"] @ x.T + first["bias"])
        return (second["weights"] @ activity + second["bias"]).T

    return Model(init, apply)
