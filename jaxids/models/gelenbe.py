"""Gelenbe's random neural network, as used by Qureshi et al. (2019).

Neuron i is excited with probability q_i = min(1, λ⁺_i / (r_i + λ⁻_i)), where λ± = Σ_j q_j W±_ji
and the rate r_i is the sum of its outgoing weights. An input neuron receives its feature as λ⁺
and has a rate of at least 1, so it never saturates. An output neuron has a constant rate.

Activations are [neurons, rows]: with the rows last, every elementwise loop is a long one.
"""

from functools import partial
from itertools import pairwise
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import Model, Params
from jaxids.core.settings import Positive, Width, checked
from jaxids.errors import InputError
from jaxids.models.fixed_point import fixed_point

LOG_RANGE = 12.0  # log-weights run from exp(-12) to 1
TINY = 1e-12  # a neuron with no weights at all is silent, not 0/0


@checked
def gelenbe(
    hidden: Width | tuple[Width, ...] = 41,
    recurrent: bool = False,
    weights: Literal["log", "linear"] = "log",
    start: Literal["calm", "uniform"] = "calm",
    output_rate: Positive = 0.1,
) -> Model:
    """A random neural network. It clips its inputs to [0, 1].

    Args:
        hidden: The size of the hidden layer, or of each of several.
        recurrent: Whether the neurons within each hidden layer are connected.
        weights: Whether the parameters are the weights' rescaled logarithms or the weights.
        start: With "calm" no output starts saturated; "uniform" draws every weight freely.
        output_rate: The rate r of an output neuron.

    Returns:
        The model. Its parameters lie in [0, 1]: "layers", each [2, sources, targets] with W⁺ before
        W⁻, and "loops", each [2, size, size].

    Example:
        >>> import jaxids
        >>> model = gelenbe(hidden=(6, 4), recurrent=True)
        >>> problem = jaxids.problems.training(model, [[0.2, 0.7], [0.9, 0.1]], [0, 1])
    """
    sizes = (hidden,) if isinstance(hidden, int) else tuple(hidden)
    if recurrent and not sizes:
        raise InputError("a recurrent Gelenbe network needs a hidden layer")

    def init(key: Array, inputs: int, outputs: int) -> Params:
        shapes = [*pairwise((inputs, *sizes, outputs)), *((n, n) for n in sizes if recurrent)]
        keys = jax.random.split(key, len(shapes))
        drawn = [jax.random.uniform(k, (2, *shape)) for k, shape in zip(keys, shapes, strict=True)]
        layers, loops = drawn[: len(sizes) + 1], drawn[len(sizes) + 1 :]
        if start == "calm":
            # With W⁺ = W⁻ on every link into it, a neuron stays below 1 for any input.
            layers[-1] = layers[-1].at[0].set(layers[-1][1])
        return {"layers": layers, "loops": loops}

    def before_cap(params: Params, x: Array) -> Array:
        if weights == "log":
            params = jax.tree.map(lambda p: jnp.exp(LOG_RANGE * (p - 1)), params)
        first, *later = params["layers"]
        # Dividing the weights by the input rates is far less work than dividing the rows.
        incoming = first * (1 / jnp.maximum(1, _outgoing(first)))[:, None]
        q = jnp.where(x < 0, 0, jnp.where(x > 1, 1, x)).T
        for depth, outgoing in enumerate(later):
            signals, rate = _signals(incoming, q), _outgoing(outgoing)[:, None] + TINY
            if recurrent:
                loop = params["loops"][depth]
                update = partial(_with_feedback, signals, rate + _outgoing(loop)[:, None], loop)
                q = fixed_point(update, jnp.zeros_like(signals[0]))
            else:
                q = _excitation(signals, rate)
            incoming = outgoing
        return _ratio(_signals(incoming, q), output_rate).T

    def apply(params: Params, x: Array) -> Array:
        return jnp.minimum(1, before_cap(params, x))

    def narrow(params: Params, columns: Array) -> Params:
        first, *later = params["layers"]
        return params | {"layers": [first[:, columns], *later]}

    return Model(init, apply, 0.0, 1.0, logits=False, narrow=narrow, before_cap=before_cap)


def _outgoing(weights: Array) -> Array:
    return weights.sum(axis=(0, 2))


def _signals(weights: Array, q: Array) -> Array:
    """λ⁺ and λ⁻ [2, targets, rows], in one product."""
    _, sources, targets = weights.shape
    return (weights.swapaxes(1, 2).reshape(2 * targets, sources) @ q).reshape(2, targets, -1)


def _ratio(signals: Array, rate: Array | float) -> Array:
    return signals[0] / (rate + signals[1])


def _excitation(signals: Array, rate: Array | float) -> Array:
    return jnp.minimum(1, _ratio(signals, rate))


def _with_feedback(signals: Array, rate: Array, loop: Array, q: Array) -> Array:
    return _excitation(signals + _signals(loop, q), rate)
