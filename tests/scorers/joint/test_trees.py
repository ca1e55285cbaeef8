import jax
import numpy as np
import pytest

from jaxids.scorers import Stages
from jaxids.scorers.joint import trees


@pytest.fixture(scope="module")
def fitted():
    x = np.random.default_rng(0).normal(size=(1000, 4)).astype(np.float32)
    y = (x[:, 0] > 0.5) ^ (x[:, 2] > -0.3)
    return x, y, boosted(x, y, 30)


def boosted(x, y, count):
    key, weights = jax.random.key(0), np.ones(len(y))
    return jax.device_put(trees.boost("", key, trees.binned(x), y, weights, count, 0.3, Stages()))


def leaves(forest, x):
    """[trees, rows], by walking down each tree."""
    leaf = np.zeros((len(forest.cut), len(x)), int)
    for column, cut in zip(np.transpose(forest.column), np.transpose(forest.cut), strict=True):
        leaf = 2 * leaf + (x.T[column] > cut[:, None])
    return leaf


def test_they_learn_an_interaction(fitted):
    x = np.random.default_rng(1).normal(size=(1000, 4)).astype(np.float32)
    verdicts = trees.log_odds(fitted[2], x.T) > 0
    assert np.mean(verdicts == (x[:, 0] > 0.5) ^ (x[:, 2] > -0.3)) > 0.97


def test_in_a_wide_table_they_find_the_few_columns_that_matter():
    x = np.random.default_rng(2).normal(size=(512, 1500)).astype(np.float32)
    forest = boosted(x, (x[:, 7] > 0) & (x[:, 1200] > -0.5), 3)
    assert all({7, 1200} <= set(columns) for columns in forest.column.tolist())


def test_an_accelerator_would_score_all_trees_at_once_to_the_same_result(fitted, monkeypatch):
    x, _, forest = fitted
    in_turn = trees.log_odds(forest, x.T)
    monkeypatch.setattr(trees, "is_cpu", lambda: False)
    assert "scan" not in str(jax.make_jaxpr(lambda x: trees.log_odds(forest, x))(x.T))
    np.testing.assert_array_equal(trees.log_odds(forest, x.T), in_turn)


def test_scores_equal_a_plain_walk(fitted):
    x, _, forest = fitted
    plain = np.take_along_axis(np.asarray(forest.value[:, 256:]), leaves(forest, x), axis=1).sum(
        axis=0
    )
    np.testing.assert_allclose(trees.log_odds(forest, x.T), plain, atol=1e-4)


def test_each_leaf_is_a_newton_step(fitted):
    x, y, forest = fitted
    odds = np.zeros(len(x))
    for leaf, value in zip(leaves(forest, x), np.asarray(forest.value[:, 256:]), strict=True):
        probability = 1 / (1 + np.exp(-odds))
        gradient = np.bincount(leaf, probability - y, 256)
        hessian = np.bincount(leaf, probability * (1 - probability), 256)
        step = np.clip(-gradient / (hessian + 1), -4, 4)
        np.testing.assert_allclose(value, 0.3 * step, atol=1e-4)
        odds += value[leaf]


def test_attributions_add_up_and_fall_on_the_inputs_that_matter(fitted):
    x, y, forest = fitted
    odds, parts = trees.log_odds(forest, x.T), np.asarray(trees.attributions(forest, x.T))
    np.testing.assert_allclose(parts.sum(axis=0), odds - odds[~y].mean(), atol=0.01)
    sizes = np.abs(parts).mean(axis=1)
    assert min(sizes[[0, 2]]) > 2 * max(sizes[[1, 3]])


@pytest.mark.parametrize(
    "values", [[7], [0, 1], [1e9, np.nextafter(np.float32(1e9), 2e9)], [-3.4e38, 0, 1e-30, 3.4e38]]
)
def test_cuts_part_any_few_values(values):
    data = trees.binned(np.array(values, np.float32)[:, None])
    assert data.bins[: len(values), 0].tolist() == list(range(len(values)))
