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
from jax import Array, lax

from jaxids.problems.distances import (
    GROUP,
    Reference,
    Subset,
    exact_distances,
    expanded_distances,
    keep_columns,
    row_distances,
)

SCREENED, SEARCHED, RECOMPUTED = 640, 256, 16  # queries that take each step together
ALIGNMENT = 32  # a tile of queries is a multiple of this, for whole vector registers


class Verdicts(NamedTuple):
    """Each [queries]."""

    classes: Array
    is_unsure: Array


class Screening(NamedTuple):
    """What step 1 has measured for a tile of queries."""

    queries: Array
    norms: Array  # [queries], |q|²
    to_blocks: Array  # [groups, GROUP, queries], the distance to a block's nearest row, less |q|²
    to_groups: Array  # [groups, queries], the distance to a group's nearest row


def classify(reference: Reference, queries: Array, mask: Array, k: int, most: int) -> Array:
    """The commonest class among each query's k nearest rows, the lowest if votes tie.

    Only the columns in `mask` count, of which there are at most `most`. Under `vmap` every width
    would run, so go through many masks with `lax.map`.
    """
    subset, queries = keep_columns(reference, queries, mask, most)
    count = len(queries)
    tiles = _divide_up(count, SCREENED)
    tile_size = _divide_up(count, tiles * ALIGNMENT) * ALIGNMENT
    queries = jnp.pad(queries, ((0, tiles * tile_size - count), (0, 0)), mode="edge")

    def screen_and_search(tile: Array) -> Verdicts:
        screening, verdicts = _screen(subset, k, tile)
        return _revisit(partial(_search, subset, k, screening), min(SEARCHED, len(tile)), verdicts)

    by_tile = lax.map(screen_and_search, queries.reshape(tiles, tile_size, -1))
    verdicts = jax.tree.map(jnp.ravel, by_tile)
    return _revisit(partial(_recompute, subset, k, queries), RECOMPUTED, verdicts).classes[:count]


def _screen(subset: Subset, k: int, queries: Array) -> tuple[Screening, Verdicts]:
    """Step 1: the nearest group's class wins if most votes are sure to be of that class."""
    norms = (queries**2).sum(1)
    to_blocks = subset.narrowed(expanded_distances, queries).reshape(-1, GROUP, len(queries))
    to_groups = to_blocks.min(1) + norms

    classes = subset.classes[:, None].astype(jnp.float32)
    nearest_class = _least(jnp.where(to_groups == _least(to_groups), classes, jnp.inf))
    to_other_class = _least(jnp.where(classes == nearest_class, jnp.inf, to_groups))
    margin = 2 * subset.rounding_error(norms, to_other_class)
    sure_votes = (to_groups < to_other_class - margin).sum(0)

    verdicts = Verdicts(nearest_class.astype(subset.classes.dtype), sure_votes <= k // 2)
    return Screening(queries, norms, to_blocks, to_groups), verdicts


def _search(subset: Subset, k: int, screening: Screening, which: Array) -> Verdicts:
    """Step 2, for the queries numbered `which`."""
    norms, to_groups = screening.norms[which], screening.to_groups.T[which]
    near_groups = lax.top_k(-to_groups, min(k + 1, to_groups.shape[1]))[1]
    to_blocks = screening.to_blocks[near_groups, :, which[:, None]] + norms[:, None, None]
    ranks, blocks, _ = _nearest(to_blocks, k + 1)
    groups = jnp.take_along_axis(near_groups, ranks, axis=1)
    to_rows = subset.narrowed(row_distances, screening.queries[which], groups * GROUP + blocks)
    winners, to_last_voter = _vote(to_rows, subset.classes[groups], k)

    # Could a block that was not searched hold a voter? One of the winning class changes nothing.
    each = jnp.arange(len(which))[:, None]
    to_unsearched_blocks = to_blocks.at[each, ranks, blocks].set(jnp.inf)
    to_unsearched = to_groups.at[each, near_groups].set(to_unsearched_blocks.min(2))
    to_other_class = jnp.where(subset.classes == winners[:, None], jnp.inf, to_unsearched).min(1)
    at_least = jnp.maximum(to_other_class - subset.rounding_error(norms, to_last_voter), 0)
    return Verdicts(winners, at_least < to_last_voter)


def _recompute(subset: Subset, k: int, queries: Array, which: Array) -> Verdicts:
    """Step 3, for the queries numbered `which`. It leaves no doubt."""
    to_blocks = subset.narrowed(exact_distances, queries[which])
    groups, blocks, _ = _nearest(to_blocks.T.reshape(len(which), -1, GROUP), k)
    width = subset.rows.shape[-1]
    to_rows = row_distances(width, subset.rows, queries[which], groups * GROUP + blocks)
    winners, _ = _vote(to_rows, subset.classes[groups], k)
    return Verdicts(winners, jnp.zeros(len(which), bool))


def _revisit(step: Callable[[Array], Verdicts], size: int, verdicts: Verdicts) -> Verdicts:
    """The verdicts once the unsure queries have been put through `step`, `size` at a time."""
    count = len(verdicts.is_unsure)
    # The last turn is filled up with a number past the end, whose verdicts are dropped.
    (waiting,) = jnp.nonzero(
        verdicts.is_unsure, size=_divide_up(count, size) * size, fill_value=count
    )

    def take_turn(turn: Array, verdicts: Verdicts) -> Verdicts:
        which = waiting.reshape(-1, size)[turn]
        return jax.tree.map(
            lambda old, new: old.at[which].set(new, mode="drop"), verdicts, step(which)
        )

    return lax.fori_loop(0, _divide_up(verdicts.is_unsure.sum(), size), take_turn, verdicts)


def _nearest(distances: Array, k: int) -> tuple[Array, Array, Array]:
    """The k least of [queries, sets, members]: the set, the member and the distance of each."""
    # Sets take turns, so that equally near members come from several of them.
    sets = distances.shape[1]
    interleaved = distances.swapaxes(1, 2).reshape(len(distances), -1)
    negated, indices = lax.top_k(-interleaved, min(k, interleaved.shape[1]))
    return indices % sets, indices // sets, -negated


def _vote(distances: Array, classes: Array, k: int) -> tuple[Array, Array]:
    """Winners and k-th distances, from [queries, blocks, BLOCK] and classes [queries, blocks]."""
    blocks, _, to_voters = _nearest(distances, k)
    votes = jnp.take_along_axis(classes, blocks, axis=1)
    support = (votes[:, :, None] == votes[:, None, :]).sum(2)
    commonest = jnp.where(support == support.max(1, keepdims=True), votes, votes.max())
    return commonest.min(1), to_voters.max(1)


def _least(values: Array) -> Array:
    """The minimum down each column. Fused with what made `values`, it would not be vectorised."""
    return lax.optimization_barrier(values).min(0)


def _divide_up(count: Any, size: int) -> Any:
    """How many parts of `size` it takes to hold `count`."""
    return -(-count // size)
