"""Running a compiled function over any number of rows, with the same result for a row anywhere.

Every row goes through a tile of one shape, so it is rounded alike in any batch or position. Tiles
go to the device in blocks of one shape too, so one program serves one flow or a billion.
"""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxids.core.devices import is_cpu
from jaxids.core.precision import full_precision, in_this_precision

CPU_TILE, CPU_CELLS, MOST_TILES = 256, 200_000, 32  # a block stays in cache while it is encoded
LONGEST_TILE, ACCELERATOR_CELLS = 32_768, 2**22  # few launches, each of which fills the card
THREADS = min((os.cpu_count() or 1) + 1, 8)


def block_shape(row: tuple[int, ...]) -> tuple[int, ...]:
    """[tiles, *row, rows in a tile]. Rows go last, as encoders write and models read them."""
    cells = math.prod(row)
    if is_cpu():
        return min(CPU_CELLS // (CPU_TILE * cells) + 1, MOST_TILES), *row, CPU_TILE
    return 1, *row, min(CPU_TILE * (ACCELERATOR_CELLS // (CPU_TILE * cells) + 1), LONGEST_TILE)


@partial(jax.jit, static_argnums=0)
def _on_tiles(function: Callable[[Any, Array], Any], params: Any, block: Array, filled: int) -> Any:
    """The results [tiles, rows, ...], which are zero past the tiles that are `filled`."""

    @jax.jit
    def on_tile(number: Array) -> Any:
        with full_precision():
            return function(params, jnp.moveaxis(block[number], -1, 0))

    def add_tile(number: Array, results: Any) -> Any:
        return jax.tree.map(lambda old, new: old.at[number].set(new), results, on_tile(number))

    shapes = on_tile.eval_shape(jnp.int32(0))
    blank = jax.tree.map(lambda leaf: jnp.zeros((len(block), *leaf.shape), leaf.dtype), shapes)
    return lax.fori_loop(jnp.int32(0), jnp.int32(filled), add_tile, blank)


def map_rows(function: Callable[[Any, Array], Any], params: Any, x: Any) -> Any:
    """`function(params, x)`, whose results are arrays [rows, ...]. It must be hashable."""
    rows, shape = x.shape[0], block_shape(x.shape[1:])
    tile, size = shape[-1], shape[0] * shape[-1]

    def on_block(first: int) -> Any:
        own = np.moveaxis(x[first : first + size], 0, -1)
        count, block = own.shape[-1], np.zeros(shape, np.float32)
        for slot, start in zip(block, range(0, count, tile), strict=False):
            slot[..., : count - start] = own[..., start : start + tile]
        results = jax.device_get(_on_tiles(function, params, block, -(-count // tile)))
        return jax.tree.map(lambda leaf: leaf.reshape(size, *leaf.shape[2:])[:count], results)

    blocks = [on_block(0)]  # alone, so that it is compiled once
    if rows > size:
        # A tile is too small for XLA to share among cores, so whole blocks go side by side.
        with ThreadPoolExecutor(THREADS) as pool:
            blocks += pool.map(in_this_precision(on_block), range(size, rows, size))
    return jax.tree.map(lambda *parts: np.concatenate(parts), *blocks)
