"""The rows of a neighbour search, laid out so that like lies with like, and squared distances.

The rows that vote lie in groups, each of GROUP blocks of BLOCK rows. A group's rows have one class
and are near each other, and so they are in any subset of the columns. A query is q and a row is r.
The columns in use change from call to call while shapes cannot, so they are moved to the front,
and each distance is compiled for several widths.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

BLOCK = 15  # rows
GROUP = 8  # blocks
TILE = 128  # queries that are searched together
WIDTHS = (16, 28, 44, 64, 128, 256)  # compiled; columns are padded to the next
LARGEST = 1e12  # of any value, so that no squared distance overflows or reaches the padding
PADDING = 1e15  # every value of a row that only fills a group
ROUNDING = 2.0**-24  # of one float32 operation
AXIS_ROWS, AXIS_ROUNDS = 256, 3  # that it takes to find the direction in which rows differ most


class Reference(NamedTuple):
    """The rows that vote."""

    rows: Array  # [blocks, BLOCK, columns]
    classes: Array  # [groups]
    boxes: Array  # [2, groups, columns]: the least and the greatest value in each group


class Queries(NamedTuple):
    """The rows that are classified, in tiles of like ones."""

    rows: Array  # [tiles, TILE, columns]
    expected: Array  # [tiles, TILE]: their true classes, which make the search shorter
    places: Array  # [queries]: where each lies in the tiles


class Columns(NamedTuple):
    """Some of the columns: the first `number` in this `order`."""

    order: Array
    number: Array


class Subset(NamedTuple):
    """The reference on some columns. A row is |r|², then its kept columns, then zeros."""

    rows: Array  # [blocks, BLOCK, 1 + most columns]
    classes: Array  # [groups]
    boxes: Array  # [2, groups, 1 + most columns]
    kept: Columns  # with one before them, whose place |r|² takes

    def rounding_error(self, query_norms: Array, distance: Array) -> Array:
        """A bound on the error of `expanded_distances`, for rows within `distance` of the query."""
        query_length = jnp.sqrt(query_norms)
        row_length = query_length + jnp.sqrt(jnp.maximum(distance, 0))
        roundings = self.kept.number + 1
        return roundings * ROUNDING * ((query_length + row_length) ** 2 + row_length**2)


def arrange(x: np.ndarray, y: np.ndarray) -> Reference:
    """Lay rows `x` [rows, columns] of classes `y` out in groups."""
    size = GROUP * BLOCK
    members = [_like_with_like(x, np.flatnonzero(y == label), size) for label in np.unique(y)]
    members = [np.pad(rows, (0, -len(rows) % size), constant_values=-1) for rows in members]
    # Equal distances go to the earlier group. Interleaving keeps that from favouring a class.
    place_in_class = [(np.arange(len(rows) // size) + 0.5) / len(rows) for rows in members]
    groups = np.concatenate(members).reshape(-1, size)
    groups = groups[np.argsort(np.concatenate(place_in_class), kind="stable")]
    real = x[np.where(groups < 0, groups[:, :1], groups)].astype(np.float32)
    # Rows are dealt to the blocks in turn, so a query's nearest ones are seldom in one block.
    rows = np.where(groups[..., None] < 0, np.float32(PADDING), real)
    rows = rows.reshape(-1, BLOCK, GROUP, x.shape[1]).swapaxes(1, 2).reshape(-1, BLOCK, x.shape[1])
    boxes = np.stack([real.min(axis=1), real.max(axis=1)])
    return Reference(*jax.device_put((rows, y[groups[:, 0]], boxes)))


def arrange_queries(x: np.ndarray, y: np.ndarray) -> Queries:
    """Lay rows `x` [rows, columns] of classes `y` out in tiles."""
    members = [_like_with_like(x, np.flatnonzero(y == label), TILE) for label in np.unique(y)]
    order = np.concatenate(members)
    tiles = np.pad(order, (0, -len(order) % TILE), "edge").reshape(-1, TILE)
    return Queries(*jax.device_put((x[tiles].astype(np.float32), y[tiles], np.argsort(order))))


def _like_with_like(x: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
    """`rows` in an order in which each run of `size` is close together.

    They are cut in two across their principal axis, again and again. No product here is threaded,
    so the order is the same on any number of cores.
    """

    def ordered(rows: np.ndarray, points: np.ndarray) -> list[np.ndarray]:
        if len(rows) <= size:
            return [rows]
        sample = points[:: -(-len(rows) // AXIS_ROWS)]
        sample = sample - sample.mean(axis=0)
        axis = sample[np.abs(sample).sum(axis=1).argmax()]
        for _ in range(AXIS_ROUNDS):
            axis = np.einsum("ij,i->j", sample, np.einsum("ij,j->i", sample, axis))
            axis /= np.abs(axis).max() + 1e-30
        along = np.einsum("ij,j->i", points, axis)
        order = np.argsort(along, kind="stable")
        # The cut that leaves the least variance, among those that are not too lopsided.
        cuts = np.arange(size, len(rows), size)
        cuts = cuts[len(cuts) // 8 : len(cuts) - len(cuts) // 8]
        gains = np.cumsum(along[order] - along.mean())[cuts - 1] ** 2 / (cuts * (len(rows) - cuts))
        sides = np.split(order, [cuts[gains.argmax()]])
        return [run for side in sides for run in ordered(rows[side], points[side])]

    # Without the logarithm, a few huge values would decide every cut.
    return np.concatenate(ordered(rows, np.arcsinh(3 * x[rows])))


def keep_columns(reference: Reference, mask: Array, most: int) -> Subset:
    """The reference on the columns in `mask`, which are at most `most`."""
    slots = jnp.arange(most + 1)
    kept = Columns(jnp.argsort(~mask)[slots - 1], 1 + mask.sum())
    norms = lax.optimization_barrier((reference.rows**2 * mask).sum(-1))
    rows = jnp.where(slots == 0, norms[..., None], to_front(reference.rows, kept))
    return Subset(rows, reference.classes, to_front(reference.boxes, kept), kept)


def to_front(values: Array, kept: Columns) -> Array:
    """Rows [..., columns] as a 0, their kept columns, and then zeros."""
    slots = jnp.arange(len(kept.order))
    is_kept = (slots > 0) & (slots < kept.number)
    return jnp.where(is_kept, jnp.take(values, kept.order, axis=-1, mode="clip"), 0)


def in_use(queries: Array) -> Columns:
    """The first column, and those in which some query is not 0.

    Like queries have zeros in common, as of one-hot columns. Those add the same to the distance of
    every query, so they are taken once for all.
    """
    is_used = (queries != 0).any(axis=0).at[0].set(True)
    return Columns(jnp.argsort(~is_used), is_used.sum())


def box_distances(subset: Subset, queries: Array, used: Columns) -> Array:
    """[groups, queries]: |r − q|² is at least this for every row of the group."""
    return _to_boxes(subset.boxes[0], subset.boxes[1], queries, used)


def expanded_distances(subset: Subset, queries: Array, used: Columns, groups: Array) -> Array:
    """[blocks of `groups`, queries]: the least |r|² − 2 q·r + |q|² in each."""
    factors = jnp.where(jnp.arange(queries.shape[1]) == 0, 1, -2 * queries).T

    def on(width: int) -> Array:
        columns = used.order[:width]
        rows = jnp.take(_rows_of(subset, groups), columns, axis=-1, mode="clip")
        # As one product for each block, XLA takes the minimum while the product is still in cache.
        for_each = jnp.broadcast_to(factors[columns], (len(rows), width, len(queries)))
        return jnp.matmul(rows, for_each, precision="highest").min(1)

    return _at_least_width(on, used.number, queries.shape[1]) + (queries**2).sum(1)


def exact_distances(subset: Subset, queries: Array, used: Columns, groups: Array) -> Array:
    """[blocks of `groups`, queries]: the least |r − q|² in each."""
    rows = _rows_of(subset, groups).reshape(-1, queries.shape[1])
    return _to_boxes(rows, rows, queries, used).reshape(-1, BLOCK, len(queries)).min(1)


def row_distances(subset: Subset, queries: Array, blocks: Array) -> Array:
    """[queries, k, BLOCK]: |r − q|² for the rows of each query's own k `blocks`."""

    def on(width: int) -> Array:
        return ((subset.rows[blocks, :, 1:width] - queries[:, None, None, 1:width]) ** 2).sum(-1)

    return _at_least_width(on, subset.kept.number, queries.shape[1])


def _to_boxes(least: Array, greatest: Array, queries: Array, used: Columns) -> Array:
    """[boxes, queries]: squared distances, from differences. A row is a box of no size."""

    def add_column(place: Array, total: Array) -> Array:
        column = used.order[place]
        values = queries[:, column]
        nearest = jnp.clip(values, least[:, column, None], greatest[:, column, None])
        return total + (values - nearest) ** 2

    is_unused = (
        jnp.zeros(len(used.order), bool)
        .at[used.order]
        .set(jnp.arange(len(used.order)) >= used.number)
    )
    to_zeros = (jnp.where(is_unused, jnp.clip(0, least, greatest), 0) ** 2).sum(1, keepdims=True)
    return lax.fori_loop(1, used.number, add_column, jnp.tile(to_zeros, len(queries)))


def _rows_of(subset: Subset, groups: Array) -> Array:
    by_group = subset.rows.reshape(-1, GROUP, *subset.rows.shape[1:])
    return jnp.take(by_group, groups, axis=0, mode="clip").reshape(-1, *subset.rows.shape[1:])


def _at_least_width(on: Callable[[int], Array], needed: Array, full: int) -> Array:
    """`on(width)`, at the least of the WIDTHS that holds the `needed` columns."""
    widths = (*(width for width in WIDTHS if width < full), full)
    return lax.switch((needed > np.array(widths)).sum(), [partial(on, w) for w in widths])
