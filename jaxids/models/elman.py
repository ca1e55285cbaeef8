"""The Elman network with self-feedback in its context.

    c(k) = α·c(k−1) + h(k−1)      h(k) = sigmoid(W_in·u(k) + W_ctx·c(k))      y(k) = W_out·h(k)

The parameters are the weights, α and the first context. The state starts afresh on each row, so
it never runs across rows in file order. Activations are [nodes, rows].
"""

from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxids.core import Model, Params
from jaxids.core.settings import Count, Positive, Width, checked

MOST_FEEDBACK = 0.95  # α stays below 1, or the context would grow without end
UNROLLED = 4  # time steps


@checked
def elman(
    hidden: Width = 10,
    steps: Count = 2,
    bound: Positive = 10.0,
    spread: Positive = 0.5,
    output: Literal["logit", "linear"] = "logit",
) -> Model:
    """An Elman network, which takes single records [inputs] or sequences [time, inputs].

    Args:
        hidden: How many hidden nodes it has, each with a context node.
        steps: How many times a single record is shown. A sequence is shown once.
        bound: Parameters stay within ± this, a range that "feedback" maps onto α.
        spread: They start within ± this.
        output: With "linear", y is the probability itself and not its logit.

    Returns:
        The model, whose nodes a structure search can prune.

    Example:
        >>> import jaxids
        >>> model = elman(hidden=6)
        >>> problem = jaxids.problems.training(model, [[0.2, 0.7], [0.9, 0.1]], [0, 1])
    """

    def init(key: Array, inputs: int, outputs: int) -> Params:
        shapes = {
            "input": (hidden, inputs),
            "context": (hidden, hidden),
            "output": (outputs, hidden),
            "first_context": (hidden,),
            "feedback": (),
        }
        limit = jnp.minimum(spread, bound)
        return {
            name: jax.random.uniform(part_key, shape, minval=-limit, maxval=limit)
            for part_key, (name, shape) in zip(
                jax.random.split(key, len(shapes)), shapes.items(), strict=True
            )
        }

    def apply(params: Params, x: Array) -> Array:
        alpha = MOST_FEEDBACK * (params["feedback"] + bound) / (2 * bound)
        is_sequence = x.ndim == 3

        def drive(u: Array) -> Array:
            return params["input"] @ u.T

        def respond(driven: Array, context: Array) -> Array:
            return jax.nn.sigmoid(driven + params["context"] @ context)

        def tick(carry: tuple[Array, Array], u: Array) -> tuple[tuple[Array, Array], None]:
            context = alpha * carry[0] + carry[1]
            return (context, respond(drive(u) if is_sequence else first, context)), None

        # The first context is the same for every row, which spares its product.
        context = params["first_context"][:, None]
        first = drive(x[:, 0] if is_sequence else x)
        carry = jnp.broadcast_to(context, first.shape), respond(first, context)
        later = x[:, 1:].swapaxes(0, 1) if is_sequence else jnp.zeros(steps - 1)
        (_, activity), _ = lax.scan(tick, carry, later, unroll=UNROLLED)
        return (params["output"] @ activity).T

    def prune(params: Params, nodes: Array, gains: Array) -> Params:
        return params | {
            "input": params["input"][nodes],
            "context": params["context"][nodes][:, nodes] * gains,
            "output": params["output"][:, nodes] * gains,
            "first_context": params["first_context"][nodes],
        }

    is_logit = output == "logit"
    return Model(init, apply, -bound, bound, is_logit, prune=prune, hidden=hidden, sequences=True)
