"""Which hidden nodes to keep: each candidate is a mask, scored by training the network under it.

Masks on a network of the full size keep every shape fixed, so the inner searches of a whole
population are one compiled program, and the cores divide them between them. They share one key, and
so their starting points and minibatches: masks differ in fitness by their nodes and not by luck.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxids.core import (
    Optimizer,
    Params,
    Problem,
    cost_of,
    devices,
    pytree,
    run,
    static,
    steps_within,
)
from jaxids.errors import InputError
from jaxids.problems.training import Training


@pytree
class Structure(Problem):
    lower: Array
    upper: Array
    train: Training
    valid: Training
    key: Array
    beta: float
    inner: Optimizer = static()
    budget: int = static()

    @property
    def cost(self) -> int:
        steps = steps_within(self.train, self.inner, self.budget)
        return cost_of(self.train, self.inner, steps) + 1  # and one pass over the validation rows

    def mask(self, position: Array) -> Array:
        """The nodes that a point keeps.

        Args:
            position: [nodes], such as a result's `position`.

        Returns:
            [nodes], True above 0.5, or else for the highest one. `structure` has an example.
        """
        return (position > 0.5) | (jnp.arange(len(position)) == jnp.argmax(position))

    def fitness(self, population: Array) -> Array:
        masks = jax.vmap(self.mask)(population).astype(population.dtype)
        return jax.vmap(self._judged)(masks, self._trained(masks))

    def pruned(self, position: Array) -> tuple[Params, int]:
        """Train again the network that earned a point its fitness, and cut it down to its nodes.

        Args:
            position: [nodes], such as a result's `position`.

        Returns:
            The parameters, which are for the same model with fewer nodes, and how many it has.

        Example:
            >>> params, nodes = problem.pruned(result.position)  # doctest: +SKIP
            >>> jaxids.models.elman(nodes).probabilities(params, x)  # doctest: +SKIP
        """
        mask = np.asarray(self.mask(position), position.dtype)
        (weights,) = np.asarray(jax.jit(Structure._trained)(self, mask[None]))
        nodes = np.flatnonzero(mask)
        assert self.train.model.prune
        cut = self.train.model.prune(self.train.params(weights), nodes, np.float32(1))  # type: ignore[arg-type]
        return cut, len(nodes)

    def _trained(self, masks: Array) -> Array:
        """[masks, D]: the weights that the inner search finds under each."""

        def train(mask: Array, rows: Training, key: Array) -> Array:
            return run(dataclasses.replace(rows, gains=mask), self.inner, key, self.budget).position

        shared = self.train, self.key
        if _shares_masks(self.train):
            return devices.side_by_side(train, masks, len(masks), devices.all_devices(), *shared)
        return jax.vmap(train, (0, None, None))(masks, *shared)

    def _judged(self, mask: Array, weights: Array) -> Array:
        loss = dataclasses.replace(self.valid, gains=mask).fitness(weights[None])[0]
        return loss + self.beta * mask.mean()


def _shares_masks(train: Training) -> bool:
    """Whether the cores take a mask each, as one training is too little work to divide."""
    return devices.is_one_cpu() and train.stacks.mesh is None


def structure(
    train: Training, valid: Training, inner: Optimizer, key: Array, evaluations: int, beta: float
) -> Structure:
    """The problem of choosing a network's hidden nodes.

    Args:
        train: The rows to train on, with a model that has `prune`.
        valid: The rows to judge on, with the same model.
        inner: What trains the network under each mask.
        key: Decides the draws of every such training.
        evaluations: The budget of each.
        beta: The price of keeping all nodes.

    Returns:
        A problem whose fitness is the validation loss plus β × the share of nodes kept. Its
        `pruned` gives the network that a position stands for.

    Example:
        >>> import jaxids
        >>> rows = jaxids.problems.training(jaxids.models.elman(4), np.eye(4), [0, 1, 0, 1])
        >>> adam = jaxids.optimizers.gradient()
        >>> problem = structure(rows, rows, adam, jax.random.key(0), 50, beta=0.01)
        >>> problem.mask(jnp.array([0.9, 0.1, 0.6, 0.2])).tolist()
        [True, False, True, False]
    """
    if train.model.prune is None:
        raise InputError("this model has no `prune`, which a structure search needs; use elman")
    if _shares_masks(train):
        train = dataclasses.replace(train, tiles=devices.for_every_core(train.tiles))
    lower, upper = (jax.device_put(np.full(train.model.hidden, b, np.float32)) for b in (0, 1))
    return Structure(lower, upper, train, valid, key, beta, inner, evaluations)
