"""Rows cut into tiles that fit the cache, spread over the devices, and summed tile by tile.

Under `vmap` a population shares each tile, so a model written for one candidate becomes one
matrix product. Working memory is one tile, whatever the number of rows or candidates.

Tiles lie in stacks, and a device takes whole stacks. Each stack is summed alone, and then the
stacks are added in order. On one CPU the rows alone decide the tiles and the stacks, so a sum and
its gradient are rounded alike on any number of cores.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding

from jaxids.core import devices
from jaxids.core.precision import full_precision

Tiles = Any  # a pytree of arrays shaped [tiles, ...], the first of them [tiles, rows, ...]
ALIGNMENT = 64  # bytes; the CPU backend takes a buffer so aligned without copying it
MOST_STACKS = 64  # on one CPU, and so the most cores that one sum can use


class TileSize(NamedTuple):
    rows: int
    candidates: int


class Stacks(NamedTuple):
    """How tiles are divided among devices."""

    used: int
    height: int  # tiles in each
    mesh: Mesh | None

    @property
    def tiles(self) -> int:
        """With those of the spare stacks that make every device's number the same."""
        return devices.rounded_up(self.used, self.mesh) * self.height


def tile_size() -> TileSize:
    """A CPU wants a tile that stays in cache; an accelerator wants few, large launches."""
    return TileSize(2048, 10) if devices.is_cpu() else TileSize(16384, 64)


def row_mesh(rows: int) -> Mesh | None:
    """The devices for a sum over so many rows, or None if one device is to do it."""
    is_shared = rows > tile_size().rows or jax.process_count() > 1
    return devices.all_devices() if is_shared else None


def stack(tiles: int, mesh: Mesh | None) -> Stacks:
    """Stacks with room for so many tiles."""
    if not devices.is_one_cpu():
        count = mesh.size if mesh else 1
        return Stacks(count, -(-tiles // count), mesh)
    height = -(-tiles // MOST_STACKS)
    return Stacks(-(-tiles // height), height, mesh)


def tile_shape(rows: int, mesh: Mesh | None) -> tuple[Stacks, int]:
    """The stacks that hold `rows`, and the rows in a tile: rounded, so few shapes are compiled."""
    stacks = stack(-(-rows // tile_size().rows), mesh)
    return stacks, rows if rows < 64 else 64 * -(-rows // (64 * stacks.used * stacks.height))


def place(
    tile: Callable[[int], np.ndarray], shape: tuple[int, ...], dtype: Any, mesh: Mesh | None
) -> Array:
    """An array whose entries along the first axis come from `tile`, sharded along that axis.

    A process asks only for the tiles that its own devices hold.
    """

    def shard(index: tuple[slice, ...] | None) -> np.ndarray:
        numbers = range(shape[0])[index[0] if index else slice(None)]
        size = len(numbers) * int(np.prod(shape[1:])) * np.dtype(dtype).itemsize
        memory = np.empty(size + ALIGNMENT, np.uint8)
        offset = -memory.ctypes.data % ALIGNMENT
        block = memory[offset : offset + size].view(dtype).reshape(len(numbers), *shape[1:])
        for slot, number in zip(block, numbers, strict=True):
            slot[...] = tile(number)
        return block

    if mesh is None:
        return jax.device_put(shard(None))
    return jax.make_array_from_callback(shape, NamedSharding(mesh, devices.DIVIDED), shard)


def tiled_sum(
    term: Callable[[Array, Tiles], Array], population: Array, tiles: Tiles, stacks: Stacks
) -> Array:
    """[P]: for each candidate, the sum over tiles of `term(candidate, tile)`."""
    count, rows = jax.tree.leaves(tiles)[0].shape[:2]

    def on_tile(group: Array, tile: Tiles) -> Array:
        if len(group) == 1:  # a batch axis of one would keep XLA from its plain products
            return term(group[0], tile)[None]
        return jax.vmap(term, (0, None))(group, tile)

    def on_stack(group: Array, tiles: Tiles) -> Array:
        if stacks.height == 1:
            return on_tile(group, _first(tiles))
        return lax.map(devices.recomputed(lambda tile: on_tile(group, tile)), tiles).sum(axis=0)

    def on_all(group: Array) -> Array:
        if count == 1:
            return on_tile(group, _first(tiles))
        stacked = jax.tree.map(lambda leaf: leaf.reshape(-1, stacks.height, *leaf.shape[1:]), tiles)
        copies = devices.on_every_device(_copies(group, count // stacks.height), stacks.mesh)
        if stacks.mesh is None:
            sums = lax.map(devices.recomputed(lambda pair: on_stack(*pair)), (copies, stacked))
        else:
            sums = devices.side_by_side(
                lambda pair: on_stack(*pair), (copies, stacked), stacks.used, stacks.mesh
            )
        return _added_in_pairs(sums)

    # A short tile leaves room for more candidates.
    most = tile_size().candidates * max(tile_size().rows // rows, 1)
    with full_precision():
        if len(population) <= most:
            return on_all(population)
        groups = -(-len(population) // most)
        filled = jnp.concatenate([population, population[: -len(population) % groups]])
        sums = lax.map(devices.recomputed(on_all), filled.reshape(groups, -1, population.shape[1]))
        return sums.ravel()[: len(population)]


def _added_in_pairs(values: Array) -> Array:
    """The sum along the first axis. XLA's own would take an order that suits its threads."""
    while len(values) > 1:
        half = 2 ** ((len(values) - 1).bit_length() - 1)
        paired = len(values) - half
        values = jnp.concatenate([values[:paired] + values[half:], values[paired:half]])
    return values[0]


def _copies(values: Array, count: int) -> Array:
    """One for each stack, made by doubling, so that their gradients too are added in pairs."""
    copies = values[None]
    while len(copies) < count:
        copies = jnp.concatenate([copies, copies[: count - len(copies)]])
    return copies


def _first(tiles: Tiles) -> Tiles:
    return jax.tree.map(lambda leaf: leaf[0], tiles)
