"""Making any optax rule differentiable, without knowing how it is written.

Two operations in such rules defeat `grad`. A square root has no derivative at zero, which is where
Adam's second moment stays for a weight whose gradient is zero. A loop of unknown length, as in a
line search, cannot be run backwards. The rule is traced, and those operations are replaced.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import ClosedJaxpr, JaxprEqn, jaxpr_as_fun

# By the name of a JAX primitive. Each takes that operation as a function, and then its operands.
Replacements = Mapping[str, Callable[..., Any]]


def flat_at_zero(root: Callable[[Array], Array], x: Array) -> Array:
    """The root of a positive number, and otherwise zero with a derivative of zero."""
    return jnp.where(x <= 0, 0, root(jnp.where(x <= 0, 1, x)))


def held_constant(operation: Callable[..., Any], *operands: Array) -> Any:
    """The operation's result, with a derivative of zero."""
    return operation(*lax.stop_gradient(operands))


def call_replacing(replacements: Replacements, function: Callable, *arguments: Any) -> Any:
    """`function(*arguments)`, with the operations in `replacements` replaced throughout."""
    program, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
    results = jaxpr_as_fun(_rewrite(replacements, program))(*jax.tree.leaves(arguments))
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


def _rewrite(replacements: Replacements, part: Any) -> Any:
    """A program, or a tuple of them, after the replacements. Anything else stays as it is."""
    if type(part) is tuple:
        return tuple(_rewrite(replacements, item) for item in part)
    if not isinstance(part, ClosedJaxpr):
        return part
    equations = [_replace(replacements, equation) for equation in part.jaxpr.eqns]
    return part.replace(jaxpr=part.jaxpr.replace(eqns=equations))


def _replace(replacements: Replacements, equation: JaxprEqn) -> JaxprEqn:
    if equation.primitive.name not in replacements:
        inner = {name: _rewrite(replacements, value) for name, value in equation.params.items()}
        return equation.replace(params=inner)
    operation = partial(equation.primitive.bind, **equation.params)
    # Under `jit` the replacement is a single equation, which can take the old one's place.
    replacement = jax.jit(partial(replacements[equation.primitive.name], operation))
    (call,) = jax.make_jaxpr(replacement)(*(operand.aval for operand in equation.invars)).eqns
    return call.replace(invars=equation.invars, outvars=equation.outvars)
