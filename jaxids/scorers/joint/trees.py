"""Gradient-boosted oblivious trees for two classes.

An oblivious tree makes the same split for every row at each level, as in CatBoost (Prokhorenkova
et al., 2018), so a row's leaf is a few comparisons with no branching. With g and h the gradient
and the hessian of the logistic loss, summed over a node's rows, and λ the ridge:

    a leaf's value   −rate · g / (h + λ), which is a Newton step
    a split's gain   g² / (h + λ) on the left, plus that on the right, less that before the split

Splits are chosen on a sample of rows, drawn in proportion to their gradients and weighted back,
which makes a tree's cost almost independent of the number of rows. Of a wide table a tree sees few
columns, and those that gain most in a first split are the likeliest.
"""

import threading
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxids.core.devices import is_cpu
from jaxids.scorers.stages import Stages

DEPTH = 8
LEAVES = 2**DEPTH
BINS = 64
SAMPLE = 4096  # rows on which a tree's splits are chosen
COLUMN_SHARE, MOST_COLUMNS = 0.5, 64  # of the inputs, drawn for each tree
RIDGE = 1.0
LONGEST_STEP = 4.0
_COMPILING = threading.Lock()


class Forest(NamedTuple):
    column: Array  # [trees, DEPTH]
    cut: Array  # [trees, DEPTH]; a row above it goes right
    # [trees, 2 × LEAVES], in log-odds. Node n has the children 2n and 2n + 1, and node 1 is the
    # root. An inner node holds the mean of its leaves over the rows of class 0.
    value: Array


class Binned(NamedTuple):
    bins: Array  # [rows, inputs]: how many of the input's cuts lie below the value
    cuts: Array  # [inputs, BINS], padded with infinity


def binned(x: np.ndarray) -> Binned:
    """[rows, inputs] as bin numbers, with the rows padded so that few sizes are ever compiled."""
    cuts = np.full((x.shape[1], BINS), np.inf, np.float32)
    bins = np.zeros((x.shape[1], 1 << (len(x) - 1).bit_length()), np.uint8)
    for place, column in enumerate(x.T):
        own = _cuts(column)
        cuts[place, : len(own)] = own
        bins[place, : len(x)] = np.searchsorted(own, column)
    return Binned(*jax.device_put((np.ascontiguousarray(bins.T), cuts)))


def boost(
    title: str,
    key: Array,
    data: Binned,
    y: np.ndarray,
    weights: np.ndarray,
    trees: int,
    rate: float,
    stages: Stages,
) -> Forest:
    """Fit the log-odds that `y` is true."""
    padding = (0, len(data.bins) - len(y))
    padded_y, padded_weights = jax.device_put(
        [np.pad(part.astype(np.float32), padding) for part in (y, weights)]
    )
    even_odds = jax.device_put(np.zeros(len(data.bins), np.float32))
    inputs = data.bins.shape[1]
    is_wide = COLUMN_SHARE * inputs > MOST_COLUMNS
    alike = jax.device_put(np.ones(inputs, np.float32))
    priority = _priority(data.bins, padded_y, padded_weights) if is_wide else alike
    step = partial(grow, key, data, padded_y, padded_weights, priority, rate)
    return stages.scan(title, step, even_odds, trees)


def grow(
    key: Array,
    data: Binned,
    y: Array,
    weights: Array,
    priority: Array,
    rate: float,
    odds: Array,
    number: int,
) -> tuple[Array, Forest]:
    """The tree of this `number`, and each row's log-odds once it is added to `odds`."""
    derivatives, candidates, sample = _sample(key, data.bins, y, weights, priority, odds, number)
    with _COMPILING:  # this is the largest program, and all forests on these inputs share it
        splits = _best_splits(*sample)
    return _with_leaves(data, y, weights, rate, odds, derivatives, candidates, *splits)


@jax.jit
def _sample(
    key: Array, bins: Array, y: Array, weights: Array, priority: Array, odds: Array, number: int
) -> tuple[Array, Array, tuple[Array, Array]]:
    """All rows' derivatives, the inputs that the tree may use, and a sample to choose splits on."""
    rows, inputs = bins.shape
    draws = jax.random.uniform(jax.random.fold_in(key, number), (inputs + 1,), odds.dtype)
    probability = jax.nn.sigmoid(odds)
    # The gradient and the hessian as one complex number, so that one scatter adds up both.
    derivatives = lax.complex(probability - y, probability * (1 - probability)) * weights

    importance = jnp.abs(derivatives.real) + 1e-12 * weights
    drawn, drawn_weights = _systematic_sample(importance, min(SAMPLE, 4 * rows), draws[0])
    count = min(max(round(COLUMN_SHARE * inputs), min(inputs, 8)), MOST_COLUMNS)
    # Of exponential waiting times at these rates, the shortest are a weighted draw.
    candidates = lax.top_k(jnp.log1p(-draws[1:]) / priority, count)[1]
    sample = bins[drawn[:, None], candidates].astype(jnp.int32), derivatives[drawn] * drawn_weights
    return derivatives, candidates, sample


@jax.jit
def _with_leaves(
    data: Binned,
    y: Array,
    weights: Array,
    rate: float,
    odds: Array,
    derivatives: Array,
    candidates: Array,
    winners: Array,
    last_left_bin: Array,
) -> tuple[Array, Forest]:
    column = candidates[winners]
    goes_right = data.bins[:, column] > last_left_bin
    leaf = jnp.matmul(goes_right, 2 ** jnp.arange(DEPTH)[::-1], precision="highest")
    sum_by_leaf = partial(jax.ops.segment_sum, segment_ids=leaf, num_segments=LEAVES)
    sums = sum_by_leaf(derivatives)
    value = rate * jnp.clip(-sums.real / (sums.imag + RIDGE), -LONGEST_STEP, LONGEST_STEP)
    nodes = _with_inner_nodes(value, sum_by_leaf(weights * (1 - y)))
    return odds + value[leaf], Forest(column, data.cuts[column, last_left_bin], nodes)


def log_odds(forest: Forest, x: Array) -> Array:
    """[inputs, rows] -> [rows], or [forests, rows] for several along a leading axis."""
    trees = jax.tree.map(lambda field: field.reshape(-1, field.shape[-1]), forest)
    values = _look_up(trees.value, _leaves(trees, x))
    return values.reshape(*forest.value.shape[:-1], -1).sum(axis=-2)


def attributions(forest: Forest, x: Array) -> Array:
    """[inputs, rows]: how far each input moves the log-odds from their mean over class 0.

    Each split is credited with the change in the expected value along the row's path.
    """
    paths = _leaves(forest, x)[:, None] >> jnp.arange(DEPTH)[::-1, None]
    change_from_parent = forest.value - jnp.repeat(forest.value[:, :LEAVES], 2, axis=1)
    changes = _look_up(change_from_parent, paths.reshape(len(paths), -1))
    return jax.ops.segment_sum(changes.reshape(-1, x.shape[1]), forest.column.ravel(), len(x))


def _leaves(forest: Forest, x: Array) -> Array:
    """[trees, rows]: the node at which each row ends."""

    def in_tree(splits: tuple[Array, Array]) -> Array:
        node = jnp.ones(x.shape[1], jnp.int32)
        for column, cut in zip(*splits, strict=True):
            node = 2 * node + (lax.dynamic_index_in_dim(x, column, keepdims=False) > cut)
        return node

    # A CPU vectorises one tree at a time, and an accelerator needs them all to be kept busy.
    splits = forest.column.astype(jnp.uint32), forest.cut
    return lax.map(in_tree, splits) if is_cpu() else jax.vmap(in_tree)(splits)


def _look_up(values: Array, nodes: Array) -> Array:
    """[trees, n]: each tree's `values` at its own `nodes`."""
    places = nodes + values.shape[1] * jnp.arange(len(values))[:, None]
    return jnp.ravel(values).at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _cuts(column: np.ndarray) -> np.ndarray:
    """Cuts at even steps in the square roots of the counts, so a common value takes few bins."""
    values, counts = np.unique(column, return_counts=True)
    below = np.arange(len(values))
    if len(values) > BINS:
        mass = np.sqrt(counts).cumsum()
        below = np.unique(np.searchsorted(mass, np.linspace(0, mass[-1], BINS + 1)[1:-1]))
    below = below[below < len(values) - 1]
    cuts = values[below] / 2 + values[below + 1] / 2
    return np.where(cuts < values[below + 1], cuts, values[below])


def _systematic_sample(importance: Array, size: int, offset: Array) -> tuple[Array, Array]:
    """Rows at even steps along the cumulative importance, and the weights that undo that bias."""
    cumulative = importance.cumsum()
    step = cumulative[-1] / size
    rows = jnp.searchsorted(cumulative, (jnp.arange(size) + offset) * step)
    return rows, jnp.where(importance[rows] > 0, step / importance[rows], 0)


@jax.jit
def _priority(bins: Array, y: Array, weights: Array) -> Array:
    """[inputs]: high for those on which one split parts the classes well."""
    rows = slice(None, None, -(-len(y) // SAMPLE))
    gradient = jnp.average(y, weights=weights) - y
    derivatives = (lax.complex(gradient, jnp.ones_like(y) / 4) * weights)[rows]
    gains = _gains(bins[rows].astype(jnp.int32), derivatives, jnp.zeros(len(derivatives), int), 1)
    best = gains.reshape(-1, BINS).max(axis=1)
    return (best / (best.max() + 1e-30)) ** 2 + 1e-6


@jax.jit
def _best_splits(bins: Array, derivatives: Array) -> tuple[Array, Array]:
    """For each level, the input and the last bin on the left that have the highest gain."""
    node, chosen = jnp.zeros(len(bins), jnp.int32), []
    for level in range(DEPTH):
        best = _gains(bins, derivatives, node, 2**level).argmax()
        node = 2 * node + (bins[:, best // BINS] > best % BINS)
        chosen.append(best)
    return jnp.divmod(jnp.stack(chosen), BINS)


def _gains(bins: Array, derivatives: Array, node: Array, nodes: int) -> Array:
    """[inputs × BINS]: of each split, summed over the nodes that the rows are in."""
    inputs = bins.shape[1]
    cells = bins + BINS * (jnp.arange(inputs) + inputs * node[:, None])
    histogram = jnp.zeros(nodes * inputs * BINS, derivatives.dtype)
    histogram = histogram.at[cells].add(
        derivatives[:, None], mode="promise_in_bounds", wrap_negative_indices=False
    )
    left_gradient, left_hessian = map(_sum_over_bins, (histogram.real, histogram.imag))
    right_gradient = left_gradient[:, -1:] - left_gradient
    right_hessian = jnp.maximum(left_hessian[:, -1:] - left_hessian, 0)
    gain = left_gradient**2 / (left_hessian + RIDGE)
    gain += right_gradient**2 / (right_hessian + RIDGE)
    # A cut after the last bin leaves the node whole.
    return (gain - gain[:, -1:]).reshape(nodes, -1).sum(axis=0)


def _sum_over_bins(histogram: Array) -> Array:
    """[nodes × inputs, BINS]: cumulative sums, as a matrix product, which is faster."""
    triangle = jnp.triu(jnp.ones((BINS, BINS), histogram.dtype))
    return jnp.matmul(histogram.reshape(-1, BINS), triangle, precision="highest")


def _with_inner_nodes(value: Array, cover: Array) -> Array:
    """The leaves' values after their ancestors', which are means weighted by `cover`."""
    ancestors = (LEAVES + np.arange(LEAVES)) >> np.arange(1, DEPTH + 1)[:, None]
    is_under = np.equal.outer(np.arange(LEAVES), ancestors).any(axis=1)  # [inner nodes, leaves]
    weights = is_under * (cover + 1e-3)
    sums = jnp.matmul(weights, value, precision="highest")
    return jnp.concatenate([sums / jnp.maximum(weights.sum(axis=1), 1e-3), value])
