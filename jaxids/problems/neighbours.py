"""Exact k-nearest-neighbour verdicts on a subset of columns, without the distance matrix.

The reference rows lie in blocks, and the blocks in groups of one class each. Each query stops at
the first of three steps that leaves no doubt about its verdict:

1. One matrix product, reduced as it is made, gives the distance to the nearest row of each block
   and group. Most of the k votes are known if that many groups of one class beat all others.
2. The k nearest rows lie in the k nearest blocks of the k nearest groups, so those are searched,
   with one more to spare.
3. The product expands |q − r|², which in float32 cannot order near-duplicates, and flows have
   many. If its rounding could hide a nearer row of another class, all distances are computed
   again from differences.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

BLOCK = 15  # rows
GROUP = 20  # blocks
TILE, SEARCHED, RECOMPUTED = 640, 256, 16  # queries that take each step together
WIDTHS = (8, 16, 24, 32, 42, 52, 64, 128, 256)  # compiled; kept columns are padded to the next
LARGEST = 1e12  # of any value, so that no squared distance overflows or reaches the padding
PADDING = 1e15  # every value of a row that only fills a group


class Reference(NamedTuple):
    """The rows that vote."""

    rows: Array  # [blocks, BLOCK, columns]
    classes: Array  # [groups]


def arrange(x: np.ndarray, y: np.ndarray) -> Reference:
    """Lay rows `x` [rows, columns] of classes `y` out in groups."""
    size = GROUP * BLOCK
    members = [np.flatnonzero(y == label) for label in np.unique(y)]
    members = [np.pad(rows, (0, -len(rows) % size), constant_values=-1) for rows in members]
    # Equal distances go to the earlier group. Interleaving keeps that from favouring a class.
    places = [(np.arange(len(rows) // size) + 0.5) / len(rows) for rows in members]
    groups = np.concatenate(members).reshape(-1, size)
    groups = groups[np.argsort(np.concatenate(places), kind="stable")]
    blocks = groups.reshape(-1, BLOCK)
    rows = np.where(blocks[..., None] < 0, PADDING, x[blocks]).astype(np.float32)
    return Reference(*jax.device_put((rows, y[groups[:, 0]])))


class Subset(NamedTuple):
    """The reference with its kept columns at the front, behind one of squared norms."""

    rows: Array  # [blocks, BLOCK, 1 + most], zero after the kept columns
    classes: Array  # [groups]
    kept: Array  # how many columns

    def narrowed(self, function: Callable[..., Array], *arguments: Array) -> Array:
        """`function(width, rows, *arguments)` at the least width that holds the kept columns."""
        full = self.rows.shape[-1]
        widths = [*(width for width in WIDTHS if width < full), full]
        branches = [partial(function, width, self.rows) for width in widths]
        return lax.switch((self.kept >= np.array(widths)).sum(), branches, *arguments)

    def rounding(self, norms: Array, reach: Array) -> Array:
        """A bound on the product's error, for rows within the squared distance `reach`."""
        query = jnp.sqrt(norms)
        row = query + jnp.sqrt(jnp.maximum(reach, 0))
        return (self.kept + 2) * 2.0**-24 * ((query + row) ** 2 + row**2)


def classify(reference: Reference, queries: Array, mask: Array, k: int, most: int) -> Array:
    """The commonest class among each query's k nearest rows, the lowest if votes tie.

    Only the columns in `mask` count, of which there are at most `most`. Under `vmap` every width
    would run, so go through many masks with `lax.map`.
    """
    places = jnp.arange(most + 1)
    kept = partial(jnp.take, indices=jnp.argsort(~mask)[places - 1], axis=-1, mode="clip")
    is_kept = (places > 0) & (places <= mask.sum())
    norms = lax.optimization_barrier((reference.rows**2 * mask).sum(-1))
    rows = jnp.where(is_kept, kept(reference.rows), (places == 0) * norms[..., None])
    subset = Subset(rows, reference.classes, mask.sum())

    count, tiles = len(queries), _parts(len(queries), TILE)
    tile = _parts(count, tiles * 32) * 32
    queries = jnp.where(is_kept, kept(queries), 0)
    queries = jnp.pad(queries, ((0, tiles * tile - count), (0, 0)), mode="edge")
    verdicts, unsure = lax.map(partial(_screen, subset, k), queries.reshape(tiles, tile, -1))
    recompute = partial(_recompute, subset, k, queries)
    return _settle(recompute, RECOMPUTED, verdicts.ravel(), unsure.ravel())[0][:count]


def _screen(subset: Subset, k: int, queries: Array) -> tuple[Array, Array]:
    """Step 1, and step 2 where it is needed: verdicts, and which of them are still in doubt."""
    norms, owners = (queries**2).sum(1), subset.classes[:, None].astype(jnp.float32)
    blocks = subset.narrowed(_expanded_distances, queries).reshape(-1, GROUP, len(queries))
    groups = blocks.min(1) + norms
    verdicts = _least(jnp.where(groups == _least(groups), owners, jnp.inf))
    rival = _least(jnp.where(owners == verdicts, jnp.inf, groups))
    ahead = (groups < rival - 2 * subset.rounding(norms, rival)).sum(0)

    def search(places: Array) -> tuple[Array, Array]:
        own = groups.T[places]
        best = lax.top_k(-own, min(k + 1, len(groups)))[1]
        inside = blocks[best, :, places[:, None]] + norms[places, None, None]
        near, within, _ = _nearest(inside, k + 1)
        group = jnp.take_along_axis(best, near, axis=1)
        distances = subset.narrowed(_row_distances, queries[places], group * GROUP + within)
        verdicts, reach = _vote(distances, subset.classes[group], k)
        # A missed row of the winning class would only add to its votes.
        each = jnp.arange(len(places))[:, None]
        unseen = own.at[each, best].set(inside.at[each, near, within].set(jnp.inf).min(2))
        rival = jnp.where(subset.classes == verdicts[:, None], jnp.inf, unseen).min(1)
        return verdicts, jnp.maximum(rival - subset.rounding(norms[places], reach), 0) < reach

    verdicts = verdicts.astype(subset.classes.dtype)
    return _settle(search, min(SEARCHED, len(queries)), verdicts, ahead <= k // 2)


def _recompute(subset: Subset, k: int, queries: Array, places: Array) -> tuple[Array, Array]:
    """Step 3, which leaves no doubt."""
    blocks = subset.narrowed(_exact_distances, queries[places])
    group, within, _ = _nearest(blocks.T.reshape(len(places), -1, GROUP), k)
    full = subset.rows.shape[-1]
    distances = _row_distances(full, subset.rows, queries[places], group * GROUP + within)
    return _vote(distances, subset.classes[group], k)[0], jnp.zeros(len(places), bool)


def _settle(
    step: Callable[[Array], tuple[Array, Array]], size: int, verdicts: Array, unsure: Array
) -> tuple[Array, Array]:
    """Put the unsure queries through `step`, `size` at a time, for new verdicts and doubts."""
    waiting = jnp.nonzero(unsure, size=_parts(len(unsure), size) * size, fill_value=len(unsure))[0]

    def take_turn(turn: Array, old: tuple[Array, Array]) -> tuple[Array, Array]:
        places = waiting.reshape(-1, size)[turn]
        return jax.tree.map(lambda a, b: a.at[places].set(b, mode="drop"), old, step(places))

    return lax.fori_loop(0, _parts(unsure.sum(), size), take_turn, (verdicts, unsure))


def _expanded_distances(width: int, rows: Array, queries: Array) -> Array:
    """[blocks, queries]: the least |r|² − 2 q·r in each block."""
    factors = jnp.where(jnp.arange(width) == 0, 1, -2 * queries[:, :width]).T
    # As one product for each block, XLA takes the minimum while the product is still in cache.
    factors = jnp.broadcast_to(factors, (len(rows), *factors.shape))
    return jnp.matmul(rows[..., :width], factors, precision="highest").min(1)


def _exact_distances(width: int, rows: Array, queries: Array) -> Array:
    """[blocks, queries]: the least |r − q|² in each block."""
    return ((rows[..., 1:width, None] - queries[:, 1:width].T) ** 2).sum(2).min(1)


def _row_distances(width: int, rows: Array, queries: Array, blocks: Array) -> Array:
    """[queries, k, BLOCK]: |r − q|² for the rows of each query's own k `blocks`."""
    return ((rows[blocks, :, 1:width] - queries[:, None, None, 1:width]) ** 2).sum(-1)


def _least(values: Array) -> Array:
    """The minimum down each column. Fused with what made `values`, it would not be vectorised."""
    return lax.optimization_barrier(values).min(0)


def _nearest(distances: Array, k: int) -> tuple[Array, Array, Array]:
    """The k least of [queries, sets, members]: the set, the member and the distance of each."""
    # Sets take turns, so that equally near members come from several of them.
    turns = distances.swapaxes(1, 2).reshape(len(distances), -1)
    negated, places = lax.top_k(-turns, min(k, turns.shape[1]))
    return places % distances.shape[1], places // distances.shape[1], -negated


def _vote(distances: Array, classes: Array, k: int) -> tuple[Array, Array]:
    """Verdicts and k-th distances, from [queries, blocks, BLOCK] and classes [queries, blocks]."""
    blocks, _, nearest = _nearest(distances, k)
    votes = jnp.take_along_axis(classes, blocks, axis=1)
    support = (votes[:, :, None] == votes[:, None, :]).sum(2)
    winners = jnp.where(support == support.max(1, keepdims=True), votes, votes.max())
    return winners.min(1), nearest.max(1)


def _parts(count: Any, size: int) -> Any:
    """How many parts of `size` it takes to hold `count`."""
    return -(-count // size)
