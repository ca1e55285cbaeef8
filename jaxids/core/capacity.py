"""Refusing work that could never fit this machine, from shapes alone and before any of it starts.

Both estimates err on the side of letting a program run: memory is that of its largest array, and
time assumes every core at a speed that none reaches.
"""

import math
import os
from typing import Any, NamedTuple

import jax
import psutil
from jax.extend.core import Jaxpr, JaxprEqn, jaxprs_in_params

from jaxids.errors import InputError

CORE_SPEED, ACCELERATOR_SPEED = 1e11, 1e15  # operations a second
MOST_DAYS = 30


class Demand(NamedTuple):
    largest: int  # bytes of one array
    operations: int


def check_program(what: str, program: jax.stages.Traced, repeats: int = 1) -> None:
    """Refuse `jitted.trace(*arguments)`, to be run `repeats` times, if it is far too large.

    The call that follows reuses the trace. `what` names the work in the message.
    """
    demand = _demand(program.jaxpr.jaxpr)
    check_memory(what, demand.largest)
    days = repeats * demand.operations / _speed() / 86_400
    if days > MOST_DAYS:
        raise InputError(
            f"{what} would take at least {days:,.0f} days on this machine; "
            "lower the sizes or the budget"
        )


def check_memory(what: str, needed: int) -> None:
    """Refuse work that needs more bytes than the devices have between them."""
    if needed > (memory := _memory()):
        raise InputError(
            f"{what} would need at least {needed / 2**30:,.0f} GiB of memory, and this machine has "
            f"{memory / 2**30:,.0f}; lower the sizes"
        )


def _demand(jaxpr: Jaxpr) -> Demand:
    largest = operations = 0
    for equation in jaxpr.eqns:
        results: list[Any] = [out.aval for out in equation.outvars if hasattr(out.aval, "dtype")]
        inner = [_demand(part) for part in jaxprs_in_params(equation.params)]
        sizes = [result.size * result.dtype.itemsize for result in results]
        largest = max([largest, *sizes, *(part.largest for part in inner)])
        if not inner:
            operations += sum(result.size for result in results) * _terms(equation)
        elif equation.primitive.name == "cond":
            operations += min(part.operations for part in inner)
        else:  # a loop of unknown length counts once
            turns = equation.params.get("length", 1)
            operations += turns * sum(part.operations for part in inner)
    return Demand(largest, operations)


def _terms(equation: JaxprEqn) -> int:
    """How many products are summed for each number of the result."""
    if equation.primitive.name != "dot_general":
        return 1
    (summed_axes, _), _ = equation.params["dimension_numbers"]
    left: Any = equation.invars[0].aval
    return math.prod(left.shape[axis] for axis in summed_axes)


def _memory() -> int:
    if limit := (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit"):
        return limit * jax.device_count()
    return psutil.virtual_memory().total * jax.process_count()


def _speed() -> float:
    if jax.default_backend() == "cpu":
        return CORE_SPEED * (os.cpu_count() or 1) * jax.process_count()
    return ACCELERATOR_SPEED * jax.device_count()
