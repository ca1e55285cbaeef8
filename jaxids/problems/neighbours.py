"""Exact k-nearest-neighbour verdicts on a subset of columns, from few of the distances.

Queries go in tiles of like ones. Each stops at the first of three steps that leaves no doubt:

1. A sweep visits groups of rows, a few at a time, until the box around every other group is too
   far away to matter. A visit is one matrix product, reduced to the nearest row of each block. The
   expected class wins if most of k rows of that class are nearer than any row of another.
2. The k nearest rows lie in the k nearest blocks of the k nearest groups, so those are searched,
   with one more to spare.
3. The product expands |q − r|², which in float32 cannot order near-duplicates, and flows have
   many. If its rounding could hide a nearer row of another class, both steps are done again with
   distances from differences.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxids.core import devices
from jaxids.problems.distances import (
    GROUP,
    Queries,
    Reference,
    Subset,
    box_distances,
    exact_distances,
    expanded_distances,
    in_use,
    keep_columns,
    row_distances,
    to_front,
)

VISITED = 8  # groups at a time
REVISITED = 16  # queries that take step 2 or 3 together; it divides a tile


class Verdicts(NamedTuple):
    """Each [queries]."""

    classes: Array
    is_unsure: Array


class Metric(NamedTuple):
    """How a sweep measures."""

    distances: Callable[[Array], Array]  # from some groups' numbers to [blocks, queries]
    error: Callable[[Array], Array]  # [queries]: the most by which rows so near may be mismeasured


class Sweep(NamedTuple):
    """What has been measured for some queries. The last axis of every array is theirs."""

    wanted: Array  # [groups]: above 0 if the next visit should take it, and higher if sooner
    is_visited: Array  # [groups]
    to_blocks: Array  # [groups, GROUP, queries], the distance to a block's nearest row if visited
    to_some: Array  # [k, queries], the distances to so many different rows
    to_expected: Array  # [k // 2 + 1, queries], the same for rows of the expected class
    to_other: Array  # [queries], the distance to the nearest row of another class
    is_won: Array  # [queries], by the expected class


def classify(reference: Reference, queries: Queries, mask: Array, k: int, most: int) -> Array:
    """The commonest class among each query's k nearest rows, the lowest if votes tie.

    Only the columns in `mask` count, of which there are at most `most`. Under `vmap` every width
    would run, so go through many masks with `lax.map`.
    """

    def on_tile(tile: tuple[Array, Array], subset: Subset) -> Array:
        rows, expected = to_front(tile[0], subset.kept), tile[1]
        error = partial(subset.rounding_error, (rows**2).sum(1))
        used = in_use(rows)
        metric = Metric(partial(expanded_distances, subset, rows, used), error)
        to_boxes = box_distances(subset, rows, used)
        sweep = _sweep(subset, k, metric, to_boxes, expected)
        search = partial(_search, subset, k, sweep, rows)
        verdicts = _revisit(search, Verdicts(expected, ~sweep.is_won))
        return _revisit(partial(_recompute, subset, k, rows, to_boxes, expected), verdicts).classes

    subset, tiles = keep_columns(reference, mask, most), (queries.rows, queries.expected)
    classes = devices.side_by_side(on_tile, tiles, len(queries.rows), devices.all_devices(), subset)
    return classes.ravel()[queries.places]


def _sweep(subset: Subset, k: int, metric: Metric, to_boxes: Array, expected: Array) -> Sweep:
    """Step 1. A query that is not won has seen every group that holds one of its k nearest."""
    is_expected = subset.classes[:, None] == expected
    # A query's nearest boxes come first, as they tell it how little else it needs.
    urgency = jnp.where(to_boxes == _least(to_boxes), 8.0, 1.0)

    def visit(sweep: Sweep) -> Sweep:
        groups = lax.top_k(sweep.wanted, min(VISITED, len(to_boxes)))[1]
        found = metric.distances(groups).reshape(len(groups), GROUP, -1)
        new = jnp.where(sweep.is_visited[groups, None, None], jnp.inf, found)
        is_own = is_expected[groups, None]
        to_some = _nearer(sweep.to_some, new)
        to_expected = _nearer(sweep.to_expected, jnp.where(is_own, new, jnp.inf))
        to_other = jnp.minimum(sweep.to_other, _least(jnp.where(is_own, jnp.inf, new)).min(0))

        to_majority, to_last_voter = to_expected.max(0), to_some.max(0)
        is_won = to_majority + 2 * metric.error(to_majority) < to_other
        radius = jnp.where(is_won, to_majority, to_last_voter)
        is_visited = sweep.is_visited.at[groups].set(True)
        is_needed = (to_boxes <= radius + metric.error(radius)) & ~(is_won & is_expected)
        wanted = jnp.where(is_visited, -1, (is_needed * urgency).sum(1))
        to_blocks = sweep.to_blocks.at[groups].set(found, unique_indices=True)
        return Sweep(wanted, is_visited, to_blocks, to_some, to_expected, to_other, is_won)

    def far(*shape: int) -> Array:
        return jnp.full((*shape, len(expected)), jnp.inf, to_boxes.dtype)

    start = Sweep(
        wanted=(urgency * (1 + is_expected)).sum(1),
        is_visited=jnp.zeros(len(to_boxes), bool),
        to_blocks=far(len(to_boxes), GROUP),
        to_some=far(k),
        to_expected=far(k // 2 + 1),
        to_other=far(),
        is_won=jnp.zeros(len(expected), bool),
    )
    return lax.while_loop(lambda sweep: sweep.wanted.max() > 0, visit, start)


def _nearer(to_rows: Array, to_blocks: Array) -> Array:
    """`to_rows` [n, queries] once the blocks [..., queries] are dealt out among the n."""
    count, queries = to_rows.shape
    to_blocks = to_blocks.reshape(-1, queries)
    dealt = jnp.pad(to_blocks, ((0, -len(to_blocks) % count), (0, 0)), constant_values=jnp.inf)
    return jnp.minimum(to_rows, _least(dealt.reshape(-1, count, queries)))


def _search(subset: Subset, k: int, sweep: Sweep, queries: Array, which: Array) -> Verdicts:
    """Step 2, for the queries numbered `which`."""
    queries = queries[which]
    to_all_blocks = jnp.take(sweep.to_blocks, which, axis=2, mode="clip")
    to_groups = to_all_blocks.min(1).T
    near_groups = lax.top_k(-to_groups, min(k + 1, to_groups.shape[1]))[1]
    each = jnp.arange(len(which))[:, None]
    to_blocks = to_all_blocks[near_groups, :, each]
    ranks, blocks, _ = _nearest(to_blocks, k + 1)
    groups = jnp.take_along_axis(near_groups, ranks, axis=1)
    to_rows = row_distances(subset, queries, groups * GROUP + blocks)
    winners, to_last_voter = _vote(to_rows, subset.classes[groups], k)

    # Could a block that was not searched hold a voter? One of the winning class changes nothing.
    to_unsearched_blocks = to_blocks.at[each, ranks, blocks].set(jnp.inf)
    to_unsearched = to_groups.at[each, near_groups].set(to_unsearched_blocks.min(2))
    to_other_class = jnp.where(subset.classes == winners[:, None], jnp.inf, to_unsearched).min(1)
    error = subset.rounding_error((queries**2).sum(1), to_last_voter)
    return Verdicts(winners, jnp.maximum(to_other_class - error, 0) < to_last_voter)


def _recompute(
    subset: Subset, k: int, queries: Array, to_boxes: Array, expected: Array, which: Array
) -> Verdicts:
    """Step 3, for the queries numbered `which`. It leaves no doubt."""
    queries, expected = queries[which], expected[which]
    metric = Metric(partial(exact_distances, subset, queries, in_use(queries)), jnp.zeros_like)
    sweep = _sweep(subset, k, metric, to_boxes[:, which], expected)
    winners = _search(subset, k, sweep, queries, jnp.arange(len(which))).classes
    return Verdicts(jnp.where(sweep.is_won, expected, winners), jnp.zeros(len(which), bool))


def _revisit(step: Callable[[Array], Verdicts], verdicts: Verdicts) -> Verdicts:
    """The verdicts once the unsure queries have been put through `step`, a few at a time."""
    count = len(verdicts.is_unsure)
    # The last turn is filled up with a number past the end, whose verdicts are dropped.
    (waiting,) = jnp.nonzero(verdicts.is_unsure, size=count, fill_value=count)

    def take_turn(turn: Array, verdicts: Verdicts) -> Verdicts:
        which = waiting.reshape(-1, REVISITED)[turn]
        return jax.tree.map(
            lambda old, new: old.at[which].set(new, mode="drop"), verdicts, step(which)
        )

    turns = -(-verdicts.is_unsure.sum() // REVISITED)
    return lax.fori_loop(0, turns, take_turn, verdicts)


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
