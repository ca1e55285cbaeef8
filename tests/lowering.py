"""Checking that a program would compile for an accelerator, which needs no card."""

import re

import jax

PLATFORMS = ("cuda", "tpu")
PRODUCT = re.compile(r"stablehlo\.(?:dot_general|dot|convolution)\b.*")


def assert_lowers(function, *arguments):
    """`function` lowers for every platform, with each matrix product at the highest precision.

    Returns how many products it has.
    """
    traced = jax.jit(function).trace(*arguments)
    for platform in PLATFORMS:
        products = PRODUCT.findall(traced.lower(lowering_platforms=(platform,)).as_text())
        rounded = [product for product in products if product.count("HIGHEST") != 2]
        assert not rounded, f"{platform} would round {len(rounded)} products, such as {rounded[0]}"
    return len(products)
