"""Exact k-nearest-neighbour verdicts on a subset of columns, without the distance matrix.

The reference rows lie in blocks of one class each. For a tile of queries:

1. One matrix product, reduced as it is made, gives the distance to each block's nearest row.
2. The k nearest rows lie in the k nearest blocks, so only those are searched, by differences.
3. Step 1 expands |q − r|², which in float32 cannot order near-duplicates, and flows have many.
   A verdict stands if, allowing for that rounding, no other block of a rival class can hold a
   nearer row. The few queries that fail this test are searched again by differences alone.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

BLOCK = 32  # reference rows
TILE = 480  # queries
RETRY = 16  # queries searched again at once
WIDTHS = (8, 16, 32, 48, 64, 128, 256)  # compiled; kept columns are padded to the next one
LARGEST = 1e12  # of any value, so that no squared distance overflows or reaches the padding
PADDING = 1e15  # every value of a row that only fills a block


class Reference(NamedTuple):
    """The rows that vote."""

    rows: jax.Array  # [blocks, BLOCK, columns]
    classes: jax.Array  # [blocks]


def arrange(x: np.ndarray, y: np.ndarray) -> Reference:
    """Lay rows `x` [rows, columns] of classes `y` out in blocks."""
    groups = [np.flatnonzero(y == label) for label in np.unique(y)]
    groups = [np.pad(group, (0, -len(group) % BLOCK), constant_values=-1) for group in groups]
    # Equal distances go to the earlier block. Interleaving keeps that from favouring a class.
    places = [(np.arange(len(group) // BLOCK) + 0.5) / len(group) for group in groups]
    blocks = np.concatenate(groups).reshape(-1, BLOCK)
    blocks = blocks[np.argsort(np.concatenate(places), kind="stable")]
    rows = np.where(blocks[..., None] < 0, np.float32(PADDING), x[blocks])
    return Reference(*jax.device_put((rows.astype(np.float32), y[blocks[:, 0]])))


def classify(
    reference: Reference, queries: jax.Array, mask: jax.Array, k: int, most: int
) -> jax.Array:
    """The commonest class among each query's k nearest rows, the lowest if votes tie.

    Only the columns in `mask` count, of which there are at most `most`. Under `vmap` every width
    would run, so go through many masks with `lax.map`.
    """
    # Kept columns move to the front, behind a column that is left empty for the norms.
    kept = jnp.nonzero(mask, size=most, fill_value=len(mask))[0]
    compact = partial(jnp.take, indices=jnp.insert(kept, 0, len(mask)), axis=-1, fill_value=0)
    rows = compact(reference.rows)
    rows = rows.at[..., 0].set((rows**2).sum(-1))
    count, tiles = len(queries), _parts(len(queries), TILE)
    tile = _parts(count, tiles * RETRY) * RETRY
    queries = jnp.pad(compact(queries), ((0, tiles * tile - count), (0, 0)), mode="edge")

    def narrowed(function: Callable[..., jax.Array], *arguments: jax.Array) -> jax.Array:
        widths = [*(width for width in WIDTHS if width <= most), most + 1]
        branches = [partial(function, width, rows) for width in widths]
        return lax.switch((mask.sum() >= np.array(widths)).sum(), branches, *arguments)

    def search(queries: jax.Array) -> tuple[jax.Array, jax.Array]:
        nearest, chosen = _take_smallest(narrowed(_block_distances, queries), k)
        distances = narrowed(_row_distances, queries, chosen)
        verdicts, reach = _vote(distances, reference.classes[chosen], k)
        rivals = jnp.where(reference.classes[:, None] == verdicts, jnp.inf, nearest)
        norms = (queries**2).sum(1)
        # Only rows within `reach` matter, and their norm is at most |q| + √reach.
        rounding = (mask.sum() + 2) * 2.0**-24 * (2 * jnp.sqrt(norms) + jnp.sqrt(reach)) ** 2
        return verdicts, jnp.maximum(_smallest(rivals) + norms - rounding, 0) < reach

    verdicts, unsure = lax.map(search, queries.reshape(tiles, tile, -1))
    waiting = jnp.nonzero(unsure.ravel(), size=unsure.size, fill_value=unsure.size)[0]
    every_class = jnp.broadcast_to(reference.classes, (RETRY, len(rows)))

    def search_again(turn: jax.Array, verdicts: jax.Array) -> jax.Array:
        places = waiting.reshape(-1, RETRY)[turn]
        distances = narrowed(_row_distances, queries[places])
        return verdicts.at[places].set(_vote(distances, every_class, k)[0], mode="drop")

    return lax.fori_loop(0, _parts(unsure.sum(), RETRY), search_again, verdicts.ravel())[:count]


def _block_distances(width: int, rows: jax.Array, queries: jax.Array) -> jax.Array:
    """[blocks, queries]: the least |r|² − 2 q·r in each block."""
    factors = (-2 * queries[:, :width]).at[:, 0].set(1).T
    # As one product for each block, XLA takes the minimum while the product is still in cache.
    factors = jnp.broadcast_to(factors, (len(rows), *factors.shape))
    return jnp.matmul(rows[..., :width], factors, precision="highest").min(1)


def _row_distances(
    width: int, rows: jax.Array, queries: jax.Array, chosen: jax.Array | None = None
) -> jax.Array:
    """[queries, blocks, BLOCK]: squared distances by differences, to the chosen blocks or all."""
    rows = rows[..., 1:width] if chosen is None else rows[chosen, :, 1:width]
    return ((rows - queries[:, None, None, 1:width]) ** 2).sum(-1)


def _smallest(values: jax.Array) -> jax.Array:
    """The minimum down each column. Fused with what made `values`, it would not be vectorised."""
    return lax.optimization_barrier(values).min(0)


def _take_smallest(distances: jax.Array, k: int) -> tuple[jax.Array, jax.Array]:
    """The distances with each query's k nearest blocks struck out, and those [queries, k]."""
    blocks = jnp.arange(len(distances), dtype=jnp.float32)[:, None]

    def take(distances: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        first = _smallest(jnp.where(distances == distances.min(0), blocks, jnp.inf))
        return jnp.where(blocks == first, jnp.inf, distances), first

    distances, chosen = lax.scan(take, distances, length=min(k, len(distances)))
    return distances, chosen.T.astype(jnp.int32)


def _vote(distances: jax.Array, classes: jax.Array, k: int) -> tuple[jax.Array, jax.Array]:
    """Verdicts and k-th distances, from [queries, blocks, BLOCK] and classes [queries, blocks]."""
    # Blocks take turns, so that equally near rows come from several blocks.
    negated, places = lax.top_k(-distances.swapaxes(1, 2).reshape(len(distances), -1), k)
    votes = jnp.take_along_axis(classes, places % classes.shape[1], axis=1)
    support = (votes[:, :, None] == votes[:, None, :]).sum(2)
    winners = jnp.where(support == support.max(1, keepdims=True), votes, votes.max())
    return winners.min(1), -negated.min(1)


def _parts(count: Any, size: int) -> Any:
    """How many parts of `size` it takes to hold `count`."""
    return -(-count // size)
