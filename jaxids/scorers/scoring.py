"""Running a compiled function over any number of rows, with the same result for a row anywhere."""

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

from jaxids.core.precision import default_float, full_precision

# Every row goes through a tile of one shape, so it is rounded alike in any batch or position.
TILE = 256
BLOCK_CELLS, MOST_TILES = 200_000, 32  # a block stays in cache while it is encoded
THREADS = min((os.cpu_count() or 1) + 1, 8)


@partial(jax.jit, static_argnums=0)
def _on_tiles(function: Callable[[Any, Array], Any], params: Any, block: Array) -> Any:
    tiles = jnp.moveaxis(block.reshape(*block.shape[:-1], -1, TILE), -2, 0)
    with full_precision():
        return lax.map(lambda tile: function(params, jnp.moveaxis(tile, -1, 0)), tiles)


def map_rows(function: Callable[[Any, Array], Any], params: Any, x: Any) -> Any:
    """`function(params, x)`, whose results are arrays [rows, ...]. It must be hashable."""
    rows, *shape = x.shape
    tiles = min(BLOCK_CELLS // (TILE * math.prod(shape)) + 1, MOST_TILES)
    size = TILE if rows <= 4 * TILE else tiles * TILE
    is_float64 = default_float() == np.float64  # which may hold for the calling thread alone

    def on_block(first: int) -> Any:
        # Rows go last, as the encoder writes them and the models read them.
        block = np.zeros((*shape, size), np.float32)
        block[..., : rows - first] = np.moveaxis(x[first : first + size], 0, -1)
        with jax.enable_x64(is_float64):
            return jax.device_get(_on_tiles(function, params, block))

    blocks = [on_block(0)]  # alone, so that it is compiled once
    if rows > size:
        # A tile is too small for XLA to share among cores, so whole blocks go side by side.
        with ThreadPoolExecutor(THREADS) as pool:
            blocks += pool.map(on_block, range(size, rows, size))

    def join(*parts: np.ndarray) -> np.ndarray:
        whole = np.concatenate(parts)
        return whole.reshape(-1, *whole.shape[2:])[:rows]

    return jax.tree.map(join, *blocks)
