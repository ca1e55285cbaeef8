import math

import numpy as np
import pytest

from jaxids.scorers import scoring


@pytest.fixture
def accelerator(monkeypatch):
    monkeypatch.setattr(scoring, "is_cpu", lambda: False)


@pytest.mark.parametrize(
    ("row", "tile"), [((1,), 32_768), ((41,), 32_768), ((8, 100), 5376), ((100_000,), 256)]
)
def test_an_accelerator_gets_one_long_tile_which_wide_rows_shorten(accelerator, row, tile):
    assert scoring.block_shape(row) == (1, *row, tile)


@pytest.mark.parametrize(("row", "tiles"), [((1,), 32), ((41,), 20), ((8, 100), 1)])
def test_a_cpu_gets_short_tiles_and_fewer_of_wide_rows(row, tiles):
    assert scoring.block_shape(row) == (tiles, *row, 256)


def weighted_sums(weights, x):
    return {"sum": x @ weights, "first": x[:, :2]}


@pytest.mark.parametrize("is_cpu", [True, False], ids=["cpu", "accelerator"])
def test_every_row_keeps_its_place_across_tiles_and_blocks(monkeypatch, is_cpu):
    monkeypatch.setattr(scoring, "is_cpu", lambda: is_cpu)
    block = math.prod(scoring.block_shape((3,))) // 3
    x, weights = np.arange(9.0 * block).reshape(-1, 3), np.float32([1, -2, 3])
    for rows in (0, 1, 257, block, 2 * block + 1):
        found = scoring.map_rows(weighted_sums, weights, x[:rows])
        np.testing.assert_array_equal(found["sum"], x[:rows] @ weights)
        np.testing.assert_array_equal(found["first"], x[:rows, :2])
