"""The mean loss of a model over labelled rows, as a function of its parameters in one vector."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh

from jaxids.core import Model, Params, Problem, pytree, static
from jaxids.core.capacity import check_memory
from jaxids.core.devices import is_one_cpu
from jaxids.core.precision import default_float
from jaxids.core.settings import Count, convert, is_traced
from jaxids.core.tiles import Stacks, place, row_mesh, stack, tile_shape, tiled_sum
from jaxids.errors import InputError, choose
from jaxids.problems.losses import LOSSES, Loss
from jaxids.problems.sparsity import group_by_pattern

# Weights a thousand times their starting size saturate a network, though its loss may be finite.
RUNAWAY = 1e3
FEWEST_COPIES = 6  # of the parameters in any run: two bounds, and a point and the best, old and new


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
    stacks: Stacks = static()
    runaway = RUNAWAY

    def params(self, position: Array | np.ndarray) -> Params:
        """The model's parameters at a point.

        Args:
            position: [D], such as a result's `position`.

        Returns:
            The pytree that the model's `apply` takes.

        Example:
            >>> from jaxids.models import mlp
            >>> problem = training(mlp(3), np.eye(4), [0, 1, 0, 1])
            >>> problem.params(np.zeros(19))["hidden"]["weights"].shape
            (3, 4)
        """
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
        """The inverse of `params`.

        Args:
            params: The model's parameters.

        Returns:
            [D], a point such as `start` takes.

        Example:
            >>> from jaxids.models import mlp
            >>> problem = training(mlp(3), np.eye(4), [0, 1, 0, 1])
            >>> problem.position(problem.params(np.zeros(19))).shape
            (19,)
        """
        return ravel_pytree(params)[0]

    def sample(self, key: Array, count: int) -> Array:
        def start(key: Array) -> Array:
            return self.position(self.model.init(key, self.inputs, self.outputs))

        return jax.vmap(start)(jax.random.split(key, count))

    @property
    def minibatched(self) -> bool:
        return self.batch is not None

    def resample(self, key: Array) -> Training:
        if self.batch is None:
            return self
        stacks, size = tile_shape(self.batch, self.stacks.mesh and row_mesh(self.batch))
        shape = stacks.tiles, size
        # One draw where `randint` takes three, and fair to within rows / 2³².
        drawn = jax.random.bits(key, (self.batch,), jnp.uint32) % jnp.uint32(self.rows)
        drawn = jnp.pad(drawn, (0, math.prod(shape) - self.batch)).reshape(shape)
        where = jnp.divmod(drawn, self.tiles.y.shape[1])
        tiles = jax.tree.map(lambda leaf: leaf[where], self.tiles)
        is_drawn = np.arange(math.prod(shape)).reshape(shape) < self.batch
        tiles = tiles._replace(weight=tiles.weight * is_drawn)
        return dataclasses.replace(self, tiles=tiles, rows=self.batch, batch=None, stacks=stacks)

    @jax.jit
    def fitness(self, population: Array) -> Array:
        # XLA turns a division by one number into this product in some programs, and not in others.
        return tiled_sum(self._tile_loss, population, self.tiles, self.stacks) * (1 / self.rows)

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
    """The problem of training a model on labelled rows.

    `x`, `y` and `weights` may be traced, so `grad` and `vmap` reach them through a `run`.

    Args:
        model: Has one output for two classes, and one for each of more.
        x: [rows, inputs], or [rows, time, inputs] if the model takes sequences. Anything will do
            that has a `shape` and gives rows for an array of row numbers.
        y: [rows], classes numbered from 0.
        loss: "mse", "cross-entropy", or a function of the model, its parameters, x and y that
            gives each row's loss.
        batch: A run searches on this many rows at a time. `fitness` is always over all of them.
        classes: How many there are, if `y` does not show it. A traced `y` is taken to have two,
            and a class beyond the count makes the loss NaN.
        weights: [rows], how much each row counts beside the others.

    Returns:
        A problem whose positions are the model's parameters in one vector. Its `params` and
        `position` convert between the two.

    Example:
        >>> from jaxids.models import mlp
        >>> problem = training(mlp(3), np.eye(4), [0, 1, 0, 1], "cross-entropy")
        >>> round(problem.fitness(jnp.zeros((1, 19))).item(), 3)
        0.693
    """
    x, y = _as_array(x) if _is_in_memory(x) else x, _as_array(y)
    batch = convert(batch, Count | None, "batch")
    _check_shapes(model, x.shape, y.shape)
    rows, inputs = x.shape[0], x.shape[-1]
    weights = _relative(weights, rows)
    if is_traced(y):
        classes = classes or 2
        weights = jnp.where((y >= 0) & (y < classes), weights, jnp.nan)
    else:
        classes = _count_classes(y, classes)
    outputs = outputs_for(classes)
    lower, upper = parameter_bounds(model, inputs, outputs)

    batch = batch if batch and batch < rows else None
    # Cards need the room that sharing rows out gives them. Cores gain only by sharing each step.
    mesh = row_mesh(batch if batch and is_one_cpu() else rows)
    if is_traced(x, y, weights):
        tiles, stacks = _cut_traced(x, y, weights, mesh)
    else:
        tiles, stacks = _cut(x, y, weights, mesh, may_narrow=bool(model.narrow) and not batch)
    loss = choose("loss", loss, LOSSES) if isinstance(loss, str) else loss
    return Training(lower, upper, tiles, rows, None, model, loss, inputs, outputs, batch, stacks)


def outputs_for(classes: int) -> int:
    return 1 if classes == 2 else classes


def parameter_shapes(model: Model, inputs: int, outputs: int) -> Params:
    """The model's parameters as shapes alone."""
    return _parameter_shapes(model.init, inputs, outputs, default_float())


def parameter_bounds(model: Model, inputs: int, outputs: int) -> tuple[Array, Array]:
    """The least and the greatest position, each [D]. A model too large to train is refused."""
    size = sum(leaf.size for leaf in jax.tree.leaves(parameter_shapes(model, inputs, outputs)))
    if size == 0:
        raise InputError("the model has no parameters to train")
    needed = FEWEST_COPIES * size * default_float().itemsize
    check_memory(f"a model of {size:,} parameters", needed)
    ones = np.ones(size, default_float())
    return jax.device_put((model.lower * ones, model.upper * ones))


@functools.lru_cache(maxsize=64)
def _parameter_shapes(init: Callable, inputs: int, outputs: int, _dtype: np.dtype) -> Params:
    return jax.eval_shape(lambda: init(jax.random.key(0), inputs, outputs))


def _is_in_memory(x: Any) -> bool:
    return isinstance(x, list | tuple | Array) or hasattr(x, "iloc")


def _as_array(values: Any) -> Any:
    return values if is_traced(values) else np.asarray(values)


def _check_shapes(model: Model, x: tuple[int, ...], y: tuple[int, ...]) -> None:
    if not (len(x) == 2 or (len(x) == 3 and model.sequences)) or 0 in x:
        raise InputError(f"x must be [rows, inputs] for this model, and not empty; got {x}")
    if y != x[:1]:
        raise InputError(f"y must hold one class for each of {x[0]} rows; got shape {y}")


def _count_classes(y: np.ndarray, classes: int | None) -> int:
    if y.dtype.kind not in "biuf" or (y % 1).any() or y.min() < 0 or y.max() >= (classes or np.inf):
        raise InputError("y must hold classes as whole numbers from 0")
    return classes or max(int(y.max()) + 1, 2)


def _relative(weights: Any, rows: int) -> Any:
    """The weights with a mean of 1."""
    if weights is None:
        return np.ones(rows, np.float32)
    weights = _as_array(weights)
    if weights.shape != (rows,):
        raise InputError(f"weights must hold one number for each of {rows} rows")
    if not is_traced(weights) and not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise InputError("weights must be finite, not negative and not all zero")
    return weights / weights.mean()


def _cut(
    x: Any, y: np.ndarray, weights: np.ndarray, mesh: Mesh | None, may_narrow: bool
) -> tuple[Tile, Stacks]:
    """The rows as tiles, each made on the host and sent to the device that holds it."""
    size = tile_shape(len(y), mesh)[1]
    may_narrow = may_narrow and len(y) > size and isinstance(x, np.ndarray) and x.ndim == 2
    grouping = group_by_pattern(x, size) if may_narrow else None
    rows, columns = grouping or (np.split(np.arange(len(y)), range(size, len(y), size)), None)
    stacks = stack(len(rows), mesh)
    count = stacks.tiles

    # A short tile repeats its rows, and a spare tile repeats another, at no weight.
    def gather(values: Any, tile: int) -> np.ndarray:
        return values[np.resize(rows[tile % len(rows)], size)]

    def weights_of(tile: int) -> np.ndarray:
        real = len(rows[tile]) if tile < len(rows) else 0
        return gather(weights, tile) * (np.arange(size) < real)

    def columns_of(tile: int) -> Any:
        return slice(None) if columns is None else columns[tile % len(rows)]

    def inputs_of(tile: int) -> np.ndarray:
        return gather(x, tile)[:, columns_of(tile)]

    width = x.shape[1:] if columns is None else columns.shape[1:]
    tiles = Tile(
        place(inputs_of, (count, size, *width), default_float(), mesh),
        place(lambda tile: gather(y, tile), (count, size), np.int32, mesh),
        place(weights_of, (count, size), default_float(), mesh),
        None if columns is None else place(columns_of, (count, *width), np.int32, mesh),
    )
    return tiles, stacks


def _cut_traced(x: Any, y: Any, weights: Any, mesh: Mesh | None) -> tuple[Tile, Stacks]:
    """The same tiles by JAX's own operations, for rows whose values the host cannot see."""
    stacks, size = tile_shape(len(y), mesh)
    shape = stacks.tiles, size
    slots = np.arange(math.prod(shape)).reshape(shape)
    rows, is_real = slots % len(y), slots < len(y)
    tiles = Tile(
        jnp.asarray(x[rows.ravel()], default_float()).reshape(*shape, *x.shape[1:]),
        jnp.asarray(y[rows], jnp.int32),
        jnp.asarray(weights[rows] * is_real, default_float()),
        None,
    )
    return tiles, stacks
