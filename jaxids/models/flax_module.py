"""A Flax module as a model, so that it trains by descent or by any swarm.

A model is a function of its parameters and one row. So a module that draws random numbers or keeps
running statistics, as dropout and batch normalisation do in training, is refused.
"""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import Model, Params
from jaxids.core.precision import default_float
from jaxids.errors import InputError

JITTER = 0.1  # of an NNX module's starting weights, as a share of each array's deviation
NOT_PURE = "a model can have no dropout, batch statistics or other state beside its parameters"


def from_flax(module: Callable[[Array], Any], output_layer: bool = True) -> Model:
    """A model from Flax.

    Args:
        module: A linen or NNX module that takes [rows, inputs], or a function that calls linen
            layers as a compact method would. An NNX module has its weights already: a run starts
            from those, with a little noise so that seeds and candidates differ.
        output_layer: Whether what it gives for a row is flattened and feeds a dense layer of
            logits, sized for the classes. If not, it must give the logits itself.

    Returns:
        The model. The module is not changed by training it.

    Example:
        >>> from flax import linen, nnx
        >>> layers = from_flax(lambda x: linen.tanh(linen.Dense(8)(x)))
        >>> whole = from_flax(nnx.Linear(5, 1, rngs=nnx.Rngs(0)), output_layer=False)
    """
    from flax import errors, linen

    if inspect.isclass(module) or not callable(module):
        raise InputError(f"a model cannot be made of {module!r}: give an instance of a Flax module")
    if _hides_nnx_module(module):
        raise InputError("an NNX module inside a function would not train; give the module itself")

    class Network(linen.Module):
        body: Callable[[Array], Any]
        outputs: int

        @linen.compact
        def __call__(self, x: Array) -> Array:
            if _is_nnx(self.body):
                weights = self.param("body", partial(_jittered_weights, self.body))
                hidden = _call_nnx(self.body, weights, x)
            else:
                hidden = self.body(x)
            hidden = hidden.reshape(len(x), -1)
            if not output_layer:
                return hidden
            return linen.Dense(self.outputs, name="output", **layer_settings())(hidden)

    def init(key: Array, inputs: int, outputs: int) -> Params:
        row = jnp.zeros((1, inputs))
        try:
            variables = Network(module, outputs).init(key, row)
            params = variables.get("params", {})
            if state := variables.keys() - {"params"}:
                raise InputError(f"it keeps {', '.join(sorted(state))}, and {NOT_PURE}")
            width = jax.eval_shape(apply, params, row).shape[1]
        except errors.InvalidRngError:
            raise InputError(f"the Flax module draws random numbers, and {NOT_PURE}") from None
        except (errors.FlaxError, AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"the Flax module fails on rows of {inputs} inputs: {error}"
            ) from error
        if width != outputs:
            raise InputError(f"the Flax module gives {width} logits a row, and needs {outputs}")
        return params

    def apply(params: Params, x: Array) -> Any:
        outputs = len(params["output"]["bias"]) if output_layer else 0
        return Network(module, outputs).apply({"params": params}, x)

    return Model(init, apply)


def layer_settings(*kernels: str) -> dict[str, Any]:
    """For a linen layer: the default float, and Glorot's start, which is quick to compile."""
    starts = dict.fromkeys(kernels or ["kernel_init"], jax.nn.initializers.glorot_uniform())
    return starts | {"param_dtype": default_float()}


def _is_nnx(value: Any) -> bool:
    nnx = sys.modules.get("flax.nnx")  # slow to import, and imported by anyone who has a module
    return nnx is not None and isinstance(value, nnx.Module)


def _hides_nnx_module(function: Any) -> bool:
    if isinstance(function, partial):
        return any(map(_is_nnx, [function.func, *function.args, *function.keywords.values()]))
    if inspect.ismethod(function):
        return _is_nnx(function.__self__)
    if not inspect.isfunction(function):
        return False
    used = inspect.getclosurevars(function)
    return any(map(_is_nnx, [*used.nonlocals.values(), *used.globals.values()]))


def _jittered_weights(module: Any, key: Array) -> dict[str, Array]:
    """The module's parameters by their paths, such as "layers/0/kernel"."""
    from flax import nnx

    state = nnx.to_flat_state(nnx.state(module, nnx.Param))
    weights = {}
    for (path, variable), own_key in zip(state, jax.random.split(key, len(state)), strict=True):
        given = variable[...]
        noise = JITTER * given.std() * jax.random.normal(own_key, given.shape)
        weights["/".join(map(str, path))] = given + noise
    return weights


def _call_nnx(module: Any, weights: dict[str, Array], x: Array) -> Any:
    from flax import nnx

    graph, *states = nnx.split(module, nnx.Param, ...)
    copy = nnx.merge(graph, *states, copy=True)
    for path, variable in nnx.to_flat_state(nnx.state(copy, nnx.Param)):
        variable.set_value(weights["/".join(map(str, path))])
    before = jax.tree.leaves(nnx.state(copy))
    result = copy(x)
    after = jax.tree.leaves(nnx.state(copy))
    if list(map(id, before)) != list(map(id, after)):
        raise InputError(f"calling it changes it, and {NOT_PURE}; its eval() turns those off")
    return result
