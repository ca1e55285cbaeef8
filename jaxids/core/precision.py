"""How exactly the library computes."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def default_float() -> np.dtype:
    """float64 where `jax_enable_x64` is set, and float32 otherwise."""
    return jax.dtypes.canonicalize_dtype(float)


def full_precision() -> AbstractContextManager:
    """Matrix products traced inside keep every bit.

    Accelerators round them to fewer by default, which would move verdicts.
    """
    return jax.default_matmul_precision("highest")


def strongly_typed(tree: Any) -> Any:
    """Python numbers as arrays of a fixed type. In a state they would make a loop compile twice."""

    def fix(leaf: Any) -> Any:
        is_weak = isinstance(leaf, int | float) or getattr(leaf, "weak_type", False)
        return jnp.asarray(leaf, jnp.result_type(leaf)) if is_weak else leaf

    return jax.tree.map(fix, tree)


def in_this_precision(function: Callable) -> Callable:
    """`function` for another thread, which `jax.enable_x64` in this one would not reach."""
    is_float64 = default_float() == np.float64

    def call(*arguments: Any) -> Any:
        with jax.enable_x64(is_float64):
            return function(*arguments)

    return call
