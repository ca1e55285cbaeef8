"""The error of a k-nearest-neighbour classifier, as a function of which features it may use.

A position in [0, 1]^D keeps the features above 0.5, and under a cap only the highest of those.

    fitness = (1 − penalty)·validation error + penalty·share of features kept

The empty subset is worse than any other. A converging swarm repeats subsets, so a run remembers
the latest ones.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxids.core import Problem, pytree, static
from jaxids.errors import InputError
from jaxids.problems.distances import LARGEST, Queries, Reference, arrange, arrange_queries
from jaxids.problems.neighbours import classify

EMPTY = 2.0  # the fitness of the empty subset; every other is at most 1
REMEMBERED = 4096  # subsets


class Memory(NamedTuple):
    masks: Array  # [REMEMBERED, bytes], eight features to a byte
    fitness: Array  # [REMEMBERED]
    scored: Array  # how many subsets were not found here


@pytree
class FeatureSubset(Problem):
    lower: Array
    upper: Array
    reference: Reference
    queries: Queries
    classes: Array  # [rows], of the queries
    owners: Array  # [inputs], the feature that each belongs to
    penalty: Array
    k: int = static()
    keep: int = static()
    most_inputs: int = static()  # that `keep` features can own

    def mask(self, position: Array) -> Array:
        """The features that a point keeps.

        Args:
            position: [D], such as a result's `position`.

        Returns:
            [D], True above 0.5, and under a cap only for the highest of those.

        Example:
            >>> problem = feature_subset(np.eye(3), [0, 1, 1], np.eye(3), [0, 1, 1], k=1, keep=1)
            >>> problem.mask(jnp.array([0.6, 0.9, 0.2])).tolist()
            [False, True, False]
        """
        if self.keep == len(position):
            return position > 0.5
        highest = lax.top_k(position, self.keep)[1]
        return jnp.zeros(len(position), bool).at[highest].set(True) & (position > 0.5)

    def verdicts(self, mask: Array) -> Array:
        """[rows]: the class that the neighbours give each validation row."""
        return classify(self.reference, self.queries, mask[self.owners], self.k, self.most_inputs)

    @jax.jit
    def fitness(self, population: Array) -> Array:
        return lax.map(lambda position: self._score(self.mask(position)), population)

    def sample(self, key: Array, count: int) -> Array:
        """Uniform, but a point that would keep no feature has its highest turned on."""
        points = super().sample(key, count)
        is_highest = points == points.max(axis=1, keepdims=True)
        return jnp.where(is_highest & (points <= 0.5), 1, points)

    def blank_memory(self) -> Memory:
        # Unused slots hold the empty subset, with its true fitness.
        masks = jnp.packbits(jnp.zeros((REMEMBERED, len(self.lower)), bool), axis=1)
        return Memory(masks, jnp.full(REMEMBERED, EMPTY, jnp.float32), jnp.int32(0))

    def recall(self, population: Array, memory: Memory) -> tuple[Array, Memory]:
        def look_up(memory: Memory, position: Array) -> tuple[Memory, Array]:
            mask = self.mask(position)
            bits = jnp.packbits(mask)
            matches = (memory.masks == bits).all(axis=1)
            is_known = matches.any()
            slot = jnp.where(is_known, matches.argmax(), memory.scored % REMEMBERED)
            fitness = lax.cond(is_known, lambda: memory.fitness[slot], lambda: self._score(mask))
            masks, scores = memory.masks.at[slot].set(bits), memory.fitness.at[slot].set(fitness)
            return Memory(masks, scores, memory.scored + ~is_known), fitness

        memory, fitness = lax.scan(look_up, memory, population)
        return fitness, memory

    def neighbour(self, key: Array, position: Array) -> Array:
        """Flip one feature, or half of the time swap a kept one for another. Both are symmetric."""
        mask = self.mask(position)
        draws = jax.random.uniform(key, (3, len(mask)))
        flipped = mask ^ (jnp.arange(len(mask)) == draws[0].argmax())
        leaving, entering = (jnp.where(side, draws[1], -1).argmax() for side in (mask, ~mask))
        swapped = mask.at[leaving].set(False).at[entering].set(True)
        mask = jnp.where((draws[2, 0] < 0.5) | (flipped.sum() > self.keep), swapped, flipped)
        # Mirroring at 0.5 keeps how sure the swarm was of each feature.
        margin = jnp.maximum(jnp.abs(position - 0.5), 1e-3)
        return jnp.where(mask, 0.5 + margin, 0.5 - margin)

    @jax.jit
    def _score(self, mask: Array) -> Array:
        error = jnp.mean(self.verdicts(mask) != self.classes, dtype=jnp.float32)
        fitness = (1 - self.penalty) * error + self.penalty * mask.mean(dtype=jnp.float32)
        return jnp.where(mask.any(), fitness, EMPTY)


def feature_subset(
    x: Any,
    y: Any,
    x_valid: Any,
    y_valid: Any,
    k: int = 5,
    *,
    keep: int | None = None,
    penalty: float = 0.01,
    owners: Any = None,
) -> FeatureSubset:
    """The problem of choosing the features on which nearest neighbours err least.

    Args:
        x: [rows, inputs], the rows that vote.
        y: [rows], their classes.
        x_valid: The rows that are classified.
        y_valid: Their classes.
        k: How many neighbours vote.
        keep: The most features that a subset may have.
        penalty: The weight in the fitness of the share of features kept.
        owners: [inputs], the feature that each belongs to, from 0. By default each is its own.

    Returns:
        The problem. Its `mask` gives the features that a position keeps.

    Example:
        >>> x, y = np.array([[0, 5], [1, 0], [0, 0], [1, 5]]), [0, 1, 0, 1]
        >>> problem = feature_subset(x[:2], y[:2], x[2:], y[2:], k=1, penalty=0)
        >>> problem.fitness(np.eye(2)).tolist()
        [0.0, 1.0]
    """
    x, y = _checked("x", x, y)
    x_valid, y_valid = _checked("x_valid", x_valid, y_valid)
    owners = np.arange(x.shape[1]) if owners is None else np.asarray(owners)
    if not x.shape[1] == x_valid.shape[1] == len(owners):
        raise InputError(
            f"x, x_valid and owners must have as many inputs; "
            f"got {x.shape[1]}, {x_valid.shape[1]} and {len(owners)}"
        )
    if not 1 <= k <= len(x):
        raise InputError(f"k must be from 1 to the {len(x)} rows that vote; got {k}")
    if keep is not None and keep < 1:
        raise InputError(f"keep must be at least 1; got {keep}")
    if not 0 <= penalty <= 1:
        raise InputError(f"penalty must be from 0 to 1; got {penalty}")
    sizes = np.sort(np.bincount(owners))[::-1]
    keep = min(keep or len(sizes), len(sizes))
    labels, classes = np.unique(np.concatenate([y, y_valid]), return_inverse=True)
    classes = (classes + (labels[0] != 0)).astype(np.int32)  # 0 stays the number of normal rows
    put = jax.device_put
    return FeatureSubset(
        lower=put(np.zeros(len(sizes), np.float32)),
        upper=put(np.ones(len(sizes), np.float32)),
        reference=arrange(x, classes[: len(y)]),
        queries=arrange_queries(x_valid, classes[len(y) :]),
        classes=put(classes[len(y) :]),
        owners=put(owners),
        penalty=put(np.float32(penalty)),
        k=k,
        keep=keep,
        most_inputs=int(sizes[:keep].sum()),
    )


def _checked(name: str, x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    x, y = np.asarray(x, np.float32), np.asarray(y)
    if x.ndim != 2 or 0 in x.shape or y.shape != x.shape[:1]:
        raise InputError(
            f"{name} must be [rows, inputs], not empty, with a class for each row; "
            f"got shapes {x.shape} and {y.shape}"
        )
    if not np.abs(x).max() <= LARGEST:
        raise InputError(f"{name} must hold finite numbers of at most {LARGEST:g}; scale it first")
    return x, y
