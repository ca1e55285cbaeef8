"""The choice of features, with its aims kept apart and not weighed into one fitness."""

import dataclasses
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import pytree, static
from jaxids.problems.feature_subset import FeatureSubset, Memory

Objective = Literal["error", "columns", "misses", "false_alarms"]


class Measures(NamedTuple):
    """Of one subset, on the validation rows. Class 0 is normal, and every other an attack."""

    error: Array  # the share of rows that get a wrong class
    columns: Array  # how many it keeps
    misses: Array  # the share of attacks that are called normal
    false_alarms: Array  # the share of normal rows that are not


@pytree
class SubsetFront(FeatureSubset):
    objectives: tuple[Objective, ...] = static()

    @jax.jit
    def measures(self, mask: Array) -> Measures:
        verdicts, is_attack = self.verdicts(mask), self.classes > 0
        return Measures(
            error=jnp.mean(verdicts != self.classes, dtype=jnp.float32),
            columns=mask.sum(dtype=jnp.float32),
            misses=_share(verdicts == 0, is_attack),
            false_alarms=_share(verdicts > 0, ~is_attack),
        )

    def sample(self, key: Array, count: int) -> Array:
        """Subsets of log-uniform sizes. Uniform points would all keep about half the features."""
        size_key, point_key = jax.random.split(key)
        sizes = (self.keep + 1) ** jax.random.uniform(size_key, (count, 1))
        order, margins = jax.random.uniform(point_key, (2, count, len(self.lower)))
        is_kept = order.argsort(axis=1) + 1 <= sizes
        return jnp.where(is_kept, 1 - margins / 2, margins / 2)

    def blank_memory(self) -> Memory:
        memory = super().blank_memory()
        shape = len(memory.fitness), len(self.objectives)
        return memory._replace(fitness=jnp.full(shape, jnp.inf, jnp.float32))

    @jax.jit
    def _score(self, mask: Array) -> Array:
        measures = self.measures(mask)
        fitness = jnp.stack([getattr(measures, name) for name in self.objectives])
        return jnp.where(mask.any(), fitness, jnp.inf)


def subset_front(problem: FeatureSubset, objectives: tuple[Objective, ...]) -> SubsetFront:
    """`problem` with a fitness of these objectives, in each of which the empty subset is worst."""
    fields = {field.name: getattr(problem, field.name) for field in dataclasses.fields(problem)}
    return SubsetFront(**fields, objectives=objectives)


def _share(is_counted: Array, among: Array) -> Array:
    return (is_counted & among).sum(dtype=jnp.float32) / jnp.maximum(among.sum(), 1)
