"""The rows that vote in a neighbour search, laid out in blocks, and squared distances to them.

Rows lie in blocks of BLOCK, and blocks in groups of GROUP. All rows of a group have one class.
A query is q and a row is r. The columns in use change from call to call while shapes cannot, so
they are moved to the front, and each distance is compiled for several widths.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

BLOCK = 15  # rows
GROUP = 20  # blocks
WIDTHS = (8, 16, 24, 32, 42, 52, 64, 128, 256)  # compiled; kept columns are padded to the next
LARGEST = 1e12  # of any value, so that no squared distance overflows or reaches the padding
PADDING = 1e15  # every value of a row that only fills a group
ROUNDING = 2.0**-24  # of one float32 operation


class Reference(NamedTuple):
    """The rows that vote."""

    rows: Array  # [blocks, BLOCK, columns]
    classes: Array  # [groups]


class Subset(NamedTuple):
    """The reference on some columns. A row is |r|², then its kept columns, then zeros."""

    rows: Array  # [blocks, BLOCK, 1 + most columns]
    classes: Array  # [groups]
    kept: Array  # how many columns

    def narrowed(self, distances: Callable[..., Array], *arguments: Array) -> Array:
        """`distances(width, rows, *arguments)` at the least width that holds the kept columns."""
        full = self.rows.shape[-1]
        widths = [*(width for width in WIDTHS if width < full), full]
        branches = [partial(distances, width, self.rows) for width in widths]
        too_narrow = (self.kept >= np.array(widths)).sum()
        return lax.switch(too_narrow, branches, *arguments)

    def rounding_error(self, query_norms: Array, distance: Array) -> Array:
        """A bound on the error of `expanded_distances`, for rows within `distance` of the query."""
        query_length = jnp.sqrt(query_norms)
        row_length = query_length + jnp.sqrt(jnp.maximum(distance, 0))
        return (self.kept + 2) * ROUNDING * ((query_length + row_length) ** 2 + row_length**2)


def arrange(x: np.ndarray, y: np.ndarray) -> Reference:
    """Lay rows `x` [rows, columns] of classes `y` out in groups."""
    size = GROUP * BLOCK
    members = [np.flatnonzero(y == label) for label in np.unique(y)]
    members = [np.pad(rows, (0, -len(rows) % size), constant_values=-1) for rows in members]
    # Equal distances go to the earlier group. Interleaving keeps that from favouring a class.
    place_in_class = [(np.arange(len(rows) // size) + 0.5) / len(rows) for rows in members]
    groups = np.concatenate(members).reshape(-1, size)
    groups = groups[np.argsort(np.concatenate(place_in_class), kind="stable")]
    blocks = groups.reshape(-1, BLOCK)
    rows = np.where(blocks[..., None] < 0, PADDING, x[blocks]).astype(np.float32)
    return Reference(*jax.device_put((rows, y[groups[:, 0]])))


def keep_columns(
    reference: Reference, queries: Array, mask: Array, most: int
) -> tuple[Subset, Array]:
    """Both on the columns in `mask`, which are at most `most`. Queries have 0 in place of |r|²."""
    slots = jnp.arange(most + 1)
    to_front = partial(jnp.take, indices=jnp.argsort(~mask)[slots - 1], axis=-1, mode="clip")
    is_kept = (slots > 0) & (slots <= mask.sum())
    norms = lax.optimization_barrier((reference.rows**2 * mask).sum(-1))
    rows = jnp.where(is_kept, to_front(reference.rows), (slots == 0) * norms[..., None])
    return Subset(rows, reference.classes, mask.sum()), jnp.where(is_kept, to_front(queries), 0)


def expanded_distances(width: int, rows: Array, queries: Array) -> Array:
    """[blocks, queries]: the least |r|² − 2 q·r in each block, which is |r − q|² less |q|²."""
    factors = jnp.where(jnp.arange(width) == 0, 1, -2 * queries[:, :width]).T
    # As one product for each block, XLA takes the minimum while the product is still in cache.
    factors = jnp.broadcast_to(factors, (len(rows), *factors.shape))
    return jnp.matmul(rows[..., :width], factors, precision="highest").min(1)


def exact_distances(width: int, rows: Array, queries: Array) -> Array:
    """[blocks, queries]: the least |r − q|² in each block."""
    return ((rows[..., 1:width, None] - queries[:, 1:width].T) ** 2).sum(2).min(1)


def row_distances(width: int, rows: Array, queries: Array, blocks: Array) -> Array:
    """[queries, k, BLOCK]: |r − q|² for the rows of each query's own k `blocks`."""
    return ((rows[blocks, :, 1:width] - queries[:, None, None, 1:width]) ** 2).sum(-1)
