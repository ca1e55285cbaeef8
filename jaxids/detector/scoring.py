"""Running a compiled function over any number of rows, with the same result for a row anywhere."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array, lax

# Every row goes through a tile of one shape, so it is rounded alike in any batch or position.
TILE = 256
BLOCK = 32 * TILE


@partial(jax.jit, static_argnums=0)
def _on_tiles(function: Callable[[Any, Array], Any], params: Any, tiles: Array) -> Any:
    with jax.default_matmul_precision("highest"):
        return lax.map(partial(function, params), tiles)


def map_rows(function: Callable[[Any, Array], Any], params: Any, x: Any) -> Any:
    """`function(params, x)`, whose results are arrays [rows, ...]. It must be hashable."""
    rows, *shape = x.shape
    size = TILE if rows <= 4 * TILE else BLOCK
    blocks = []
    for first in range(0, max(rows, 1), size):
        block = np.zeros((size, *shape), np.float32)
        block[: rows - first] = x[first : first + size]
        # The call returns at once, so the next block is encoded while this one is scored.
        blocks.append(_on_tiles(function, params, block.reshape(-1, TILE, *shape)))

    def join(*parts: Array) -> np.ndarray:
        whole = np.concatenate([np.asarray(part) for part in parts])
        return whole.reshape(-1, *whole.shape[2:])[:rows]

    return jax.tree.map(join, *blocks)
