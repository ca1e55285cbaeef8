"""Compiling is nearly all of many tests' time, and unoptimised code is quick enough for them."""

from functools import cache, partial

import jax

OPTIONS = {"xla_backend_optimization_level": 0}

FLAGS = " ".join(
    f"--{name}={str(value).lower()}"
    for name, value in (OPTIONS | {"xla_cpu_parallel_codegen_split_count": 1}).items()
)

quick_jit = partial(jax.jit, compiler_options=OPTIONS)


@cache
def compiled_quickly(function):
    """In place of the `jit` in `minimize`, which asks for optimised code whatever the flags."""
    return quick_jit(function, static_argnames="optimizer")
