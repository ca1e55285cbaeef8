"""The mean loss of a model over labelled rows, as a function of its parameters in one vector."""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh

from jaxids.core import Model, Params, Problem, pytree, static
from jaxids.core.tiles import place, row_mesh, tile_shape, tiled_sum, whole_shares
from jaxids.errors import InputError, choose
from jaxids.problems.losses import LOSSES, Loss
from jaxids.problems.sparsity import group_by_pattern


class Tile(NamedTuple):
    x: Array  # [rows, inputs], or [rows, time, inputs]
    y: Array  # [rows]
    weight: Array  # [rows], zero for padding
    columns: Array | None  # which inputs `x` holds, if not all


@pytree
class Training(Problem):
    lower: Array
    upper: Array
    tiles: Tile  # every field has a leading axis of tiles
    rows: int  # not static, so that a few rows more or fewer compile nothing
    gains: Array | None  # of the hidden nodes, during a structure search
    model: Model = static()
    loss: Loss = static()
    inputs: int = static()
    outputs: int = static()
    batch: int | None = static()
    mesh: Mesh | None = static()

    def params(self, position: Array | np.ndarray) -> Params:
        """The model's parameters at `position` [D]."""
        leaves, structure = jax.tree.flatten(
            parameter_shapes(self.model, self.inputs, self.outputs)
        )
        ends = np.cumsum([leaf.size for leaf in leaves])
        parts = (
            position[end - leaf.size : end].reshape(leaf.shape)
            for leaf, end in zip(leaves, ends, strict=True)
        )
        return jax.tree.unflatten(structure, parts)

    def position(self, params: Params) -> Array:
        """The inverse of `params`."""
        return ravel_pytree(params)[0]

    def sample(self, key: Array, count: int) -> Array:
        def start(key: Array) -> Array:
            return self.position(self.model.init(key, self.inputs, self.outputs))

        return jax.vmap(start)(jax.random.split(key, count))

    @property
    def minibatched(self) -> bool:
        return self.batch is not None

    def resample(self, key: Array) -> "Training":
        if self.batch is None:
            return self
        mesh = row_mesh(self.batch) if self.mesh else None
        shape = tile_shape(self.batch, mesh)
        # One draw where `randint` takes three, and fair to within rows / 2³².
        drawn = jax.random.bits(key, (self.batch,), jnp.uint32) % jnp.uint32(self.rows)
        drawn = jnp.pad(drawn, (0, math.prod(shape) - self.batch)).reshape(shape)
        where = jnp.divmod(drawn, self.tiles.y.shape[1])
        tiles = jax.tree.map(lambda leaf: leaf[where], self.tiles)
        is_drawn = np.arange(math.prod(shape)).reshape(shape) < self.batch
        tiles = tiles._replace(weight=tiles.weight * is_drawn)
        return dataclasses.replace(self, tiles=tiles, rows=self.batch, batch=None, mesh=mesh)

    @jax.jit
    def fitness(self, population: Array) -> Array:
        return tiled_sum(self._tile_loss, population, self.tiles, self.mesh) / self.rows

    def _tile_loss(self, position: Array, tile: Tile) -> Array:
        params = self.params(position)
        if tile.columns is not None and self.model.narrow:
            params = self.model.narrow(params, tile.columns)
        if self.gains is not None and self.model.prune:
            params = self.model.prune(params, jnp.arange(self.model.hidden), self.gains)
        return jnp.sum(tile.weight * self.loss(self.model, params, tile.x, tile.y))


def training(
    model: Model,
    x: Any,
    y: Any,
    loss: str | Loss = "mse",
    *,
    batch: int | None = None,
    classes: int | None = None,
    weights: Any = None,
) -> Training:
    """Train `model` on rows `x` with classes `y`, numbered from 0.

    Two classes take one output, and more take one each. With `batch`, a run searches on that
    many rows at a time; `fitness` itself is always over all of them. `weights` are relative.
    `x` may be anything with a `shape` that gives rows for an array of row numbers.
    """
    x = np.asarray(x) if isinstance(x, list | Array) or hasattr(x, "iloc") else x
    y, rows = np.asarray(y), x.shape[0]
    _check(model, x.shape, y, classes, batch)
    classes = classes or max(int(y.max()) + 1, 2)
    inputs, outputs = x.shape[-1], outputs_for(classes)
    weights = np.ones(rows, np.float32) if weights is None else weights / np.mean(weights)
    batch = batch if batch and batch < rows else None
    mesh = row_mesh(rows)
    tiles = _cut(x, y, np.asarray(weights), mesh, may_narrow=bool(model.narrow) and not batch)
    size = sum(leaf.size for leaf in jax.tree.leaves(parameter_shapes(model, inputs, outputs)))
    lower, upper = (
        jax.device_put(np.full(size, b, np.float32)) for b in (model.lower, model.upper)
    )
    loss = choose("loss", loss, LOSSES) if isinstance(loss, str) else loss
    return Training(lower, upper, tiles, rows, None, model, loss, inputs, outputs, batch, mesh)


def outputs_for(classes: int) -> int:
    return 1 if classes == 2 else classes


@functools.lru_cache(maxsize=64)
def parameter_shapes(model: Model, inputs: int, outputs: int) -> Params:
    """The model's parameters as shapes alone."""
    return jax.eval_shape(lambda: model.init(jax.random.key(0), inputs, outputs))


def _check(
    model: Model, shape: tuple[int, ...], y: np.ndarray, classes: int | None, batch: int | None
) -> None:
    if not (len(shape) == 2 or (len(shape) == 3 and model.sequences)) or 0 in shape:
        raise InputError(f"x must be [rows, inputs] for this model, and not empty; got {shape}")
    if y.shape != shape[:1]:
        raise InputError(f"y must hold one class for each of {shape[0]} rows; got shape {y.shape}")
    if y.dtype.kind not in "biuf" or (y % 1).any() or y.min() < 0 or y.max() >= (classes or np.inf):
        raise InputError("y must hold classes as whole numbers from 0")
    if batch is not None and batch < 1:
        raise InputError(f"batch must be at least 1; got {batch}")


def _cut(x: Any, y: np.ndarray, weights: np.ndarray, mesh: Mesh | None, may_narrow: bool) -> Tile:
    count, size = tile_shape(len(y), mesh)
    may_narrow = may_narrow and count > 1 and isinstance(x, np.ndarray) and x.ndim == 2
    grouping = group_by_pattern(x, size) if may_narrow else None
    rows, columns = grouping or (np.split(np.arange(len(y)), range(size, len(y), size)), None)
    count = whole_shares(len(rows), mesh)

    # A short tile repeats its rows, and a spare tile repeats another, at no weight.
    def gather(values: Any, tile: int) -> np.ndarray:
        return values[np.resize(rows[tile % len(rows)], size)]

    def weights_of(tile: int) -> np.ndarray:
        real = len(rows[tile]) if tile < len(rows) else 0
        return gather(weights, tile) * (np.arange(size) < real)

    def columns_of(tile: int) -> Any:
        return slice(None) if columns is None else columns[tile % len(rows)]

    width = x.shape[1:] if columns is None else columns.shape[1:]
    return Tile(
        place(lambda tile: gather(x, tile)[:, columns_of(tile)], (count, size, *width), "f4", mesh),
        place(lambda tile: gather(y, tile), (count, size), "i4", mesh),
        place(weights_of, (count, size), "f4", mesh),
        None if columns is None else place(columns_of, (count, *width), "i4", mesh),
    )
