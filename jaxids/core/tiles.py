"""Rows cut into tiles that fit the cache, spread over the devices, and summed tile by tile.

Under `vmap` a population shares each tile, so a model written for one candidate becomes one
matrix product. Working memory is one tile, whatever the number of rows or candidates.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxids.core.precision import full_precision

Tiles = Any  # a pytree of arrays shaped [tiles, ...], the first of them [tiles, rows, ...]
ROWS = PartitionSpec("rows")
ALIGNMENT = 64  # bytes; the CPU backend takes a buffer so aligned without copying it


class TileSize(NamedTuple):
    rows: int
    candidates: int


def tile_size() -> TileSize:
    """A CPU wants a tile that stays in cache; an accelerator wants few, large launches."""
    return TileSize(2048, 10) if jax.default_backend() == "cpu" else TileSize(16384, 64)


def row_mesh(rows: int) -> Mesh | None:
    """Every device of every process, or None if there is one, or too few rows to share out."""
    devices = jax.devices()
    is_shared = len(devices) > 1 and (rows > tile_size().rows or jax.process_count() > 1)
    return Mesh(np.array(devices), tuple(ROWS)) if is_shared else None


def whole_shares(tiles: int, mesh: Mesh | None) -> int:
    """`tiles` rounded up so that every device gets the same number."""
    return tiles + -tiles % (mesh.size if mesh else 1)


def tile_shape(rows: int, mesh: Mesh | None) -> tuple[int, int]:
    """How many tiles hold `rows`, and the rows in each: rounded, so few shapes are compiled."""
    count = whole_shares(-(-rows // tile_size().rows), mesh)
    return count, rows if rows < 64 else 64 * -(-rows // (64 * count))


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
    return jax.make_array_from_callback(shape, NamedSharding(mesh, ROWS), shard)


def tiled_sum(
    term: Callable[[Array, Tiles], Array], population: Array, tiles: Tiles, mesh: Mesh | None
) -> Array:
    """[P]: for each candidate, the sum over tiles of `term(candidate, tile)`."""

    def sum_for_group(group: Array, tiles: Tiles) -> Array:
        def on_tile(tile: Tiles) -> Array:
            if len(group) == 1:  # a batch axis of one would keep XLA from its plain products
                return term(group[0], tile)[None]
            return jax.vmap(term, (0, None))(group, tile)

        if len(jax.tree.leaves(tiles)[0]) == 1:
            return on_tile(jax.tree.map(lambda leaf: leaf[0], tiles))
        # The checkpoint keeps a gradient from storing the activations of every tile.
        return lax.map(jax.checkpoint(on_tile, prevent_cse=False), tiles).sum(axis=0)

    def local_sum(population: Array, tiles: Tiles) -> Array:
        # A short tile leaves room for more candidates.
        rows = jax.tree.leaves(tiles)[0].shape[1]
        count = -(-len(population) // (tile_size().candidates * max(tile_size().rows // rows, 1)))
        if count == 1:
            return sum_for_group(population, tiles)
        spare = -len(population) % count
        groups = jnp.concatenate([population, population[:spare]])
        groups = groups.reshape(count, -1, population.shape[1])
        for_group = jax.checkpoint(lambda group: sum_for_group(group, tiles), prevent_cse=False)
        return lax.map(for_group, groups).ravel()[: len(population)]

    with full_precision():
        if mesh is None:
            return local_sum(population, tiles)
        return jax.shard_map(
            lambda *arguments: local_sum(*arguments)[None],
            mesh=mesh,
            in_specs=(PartitionSpec(), ROWS),
            out_specs=ROWS,
            check_vma=False,
        )(population, tiles).sum(axis=0)
