"""Gradient-boosted oblivious trees for two classes.

An oblivious tree asks the same question of every row at each level, as in CatBoost (Prokhorenkova
et al., 2018), so a row's leaf is a few comparisons with no branching. Leaves are Newton steps on
the logistic loss. The questions are chosen on a sample of rows, drawn in proportion to their
gradients and weighted back, which makes a tree's cost almost independent of the number of rows.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

DEPTH = 8
LEAVES = 2**DEPTH
BINS = 64
SAMPLE = 4096  # rows on which a tree's questions are chosen
COLUMN_SHARE = 0.5  # of the inputs, drawn for each tree
RIDGE = 1.0
LONGEST_STEP = 4.0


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
    key: Array, data: Binned, y: np.ndarray, weights: np.ndarray, trees: int, rate: float
) -> Forest:
    """Fit the log-odds that `y` is true."""
    padding = (0, len(data.bins) - len(y))
    y, weights = jax.device_put([np.pad(part.astype(np.float32), padding) for part in (y, weights)])
    odds, grown = jax.device_put(np.zeros(len(y), np.float32)), []
    for number in range(trees):
        odds, tree = _grow(key, number, data, y, weights, odds, rate)
        grown.append(tree)
    return jax.tree.map(lambda *parts: np.stack(parts), *grown)


def log_odds(forest: Forest, x: Array) -> Array:
    """[inputs, rows] -> [rows]."""

    def add(total: Array, tree: Forest) -> tuple[Array, None]:
        return total + _value(tree, _leaf(tree, x)), None

    return lax.scan(add, jnp.zeros(x.shape[1]), forest)[0]


def contributions(forest: Forest, x: Array) -> Array:
    """[inputs, rows]: how far each input moves the log-odds from their mean over class 0.

    Each question is credited with the change in the expected value along the row's path.
    """

    def add(total: Array, tree: Forest) -> tuple[Array, None]:
        nodes = _leaf(tree, x) >> jnp.arange(DEPTH)[::-1, None]
        steps = tree._replace(value=tree.value - jnp.repeat(tree.value[:LEAVES], 2))
        return total.at[tree.column].add(_value(steps, nodes), mode="promise_in_bounds"), None

    return lax.scan(add, jnp.zeros(x.shape), forest)[0]


def _leaf(tree: Forest, x: Array) -> Array:
    node = jnp.ones(x.shape[1], jnp.int32)
    for level in range(DEPTH):
        node = 2 * node + (jnp.asarray(x)[tree.column[level]] > tree.cut[level])
    return node


def _value(tree: Forest, node: Array) -> Array:
    return tree.value.at[node].get(mode="promise_in_bounds", wrap_negative_indices=False)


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


@jax.jit
def _grow(
    key: Array, number: int, data: Binned, y: Array, weights: Array, odds: Array, rate: float
) -> tuple[Array, Forest]:
    rows, inputs = data.bins.shape
    draws = jax.random.uniform(jax.random.fold_in(key, number), (inputs + 1,))
    chance = jax.nn.sigmoid(odds)
    # Gradient and curvature as one complex number, so that one scatter adds up both.
    slopes = lax.complex(chance - y, chance * (1 - chance)) * weights

    priority = jnp.abs(slopes.real) + 1e-12 * weights
    reach = priority.cumsum()
    size = min(SAMPLE, 4 * rows)
    drawn = jnp.searchsorted(reach, (jnp.arange(size) + draws[0]) / size * reach[-1])
    scale = jnp.where(priority[drawn] > 0, reach[-1] / size / priority[drawn], 0)
    offered = jnp.argsort(draws[1:])[: max(round(COLUMN_SHARE * inputs), min(inputs, 8))]
    place, last_bin = _questions(
        data.bins[drawn][:, offered].astype(jnp.int32), slopes[drawn] * scale
    )

    column = offered[place]
    leaf = (data.bins[:, column] > last_bin) @ 2 ** jnp.arange(DEPTH)[::-1]
    total = partial(jax.ops.segment_sum, segment_ids=leaf, num_segments=LEAVES)
    sums = total(slopes)
    value = rate * jnp.clip(-sums.real / (sums.imag + RIDGE), -LONGEST_STEP, LONGEST_STEP)
    tree = Forest(column, data.cuts[column, last_bin], _nodes(value, total(weights * (1 - y))))
    return odds + value[leaf], tree


def _nodes(value: Array, cover: Array) -> Array:
    """The leaves' values after their ancestors', which are means weighted by `cover`."""
    ancestors = (LEAVES + np.arange(LEAVES)) >> np.arange(1, DEPTH + 1)[:, None]
    is_under = np.equal.outer(np.arange(LEAVES), ancestors).any(axis=1)  # [inner nodes, leaves]
    weights = is_under * (cover + 1e-3)
    return jnp.concatenate([weights @ value / jnp.maximum(weights.sum(axis=1), 1e-3), value])


def _questions(bins: Array, slopes: Array) -> tuple[Array, Array]:
    """For each level, the input and the last bin on the left that lower the loss most."""
    rows, inputs = bins.shape
    cells = bins + BINS * jnp.arange(inputs)
    up_to = jnp.triu(jnp.ones((BINS, BINS)))
    leaf, chosen = jnp.zeros(rows, jnp.int32), []
    for level in range(DEPTH):
        histogram = jnp.zeros(2**level * inputs * BINS, slopes.dtype)
        histogram = histogram.at[cells + inputs * BINS * leaf[:, None]].add(
            slopes[:, None], mode="promise_in_bounds"
        )
        left, curve = (part.reshape(-1, BINS) @ up_to for part in (histogram.real, histogram.imag))
        right, rest = left[:, -1:] - left, jnp.maximum(curve[:, -1:] - curve, 0)
        gain = left**2 / (curve + RIDGE) + right**2 / (rest + RIDGE)
        best = (gain - gain[:, -1:]).reshape(2**level, -1).sum(axis=0).argmax()
        leaf = 2 * leaf + (bins[:, best // BINS] > best % BINS)
        chosen.append(best)
    return jnp.divmod(jnp.stack(chosen), BINS)
