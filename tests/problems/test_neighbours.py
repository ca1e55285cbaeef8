import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from jaxids.data import read, splits
from jaxids.data.encoder import Encoder
from jaxids.problems.distances import arrange, arrange_queries
from jaxids.problems.neighbours import classify

compiled = jax.jit(classify, static_argnames=("k", "most"))


def plain_verdicts(x, y, queries, k):
    """Verdicts in float64, and the queries whose k-th and next distances do not tie."""
    distances = cdist(queries, x, "sqeuclidean")
    order = np.argsort(distances, axis=1)[:, : k + 1]
    nearest = np.take_along_axis(distances, order, axis=1)
    verdicts = np.array([np.bincount(votes).argmax() for votes in y[order[:, :k]]])
    return verdicts, nearest[:, k] > nearest[:, k - 1] * (1 + 1e-5)


def assert_exact(x, y, queries, masks, k=5, clear_share=0.95):
    reference = arrange(x, y)
    # The expected classes only shorten the search, whether they are right or wrong.
    guesses = plain_verdicts(x, y, queries, k)[0]
    guesses[::3] = np.resize(y, len(guesses[::3]))
    tiles = arrange_queries(queries, guesses)
    for mask in masks:
        expected, is_clear = plain_verdicts(x[:, mask], y, queries[:, mask], k)
        found = np.asarray(compiled(reference, tiles, mask, k, len(mask)))
        assert is_clear.mean() >= clear_share
        np.testing.assert_array_equal(found[is_clear], expected[is_clear])


def test_verdicts_equal_a_plain_search_on_both_sides_of_a_compiled_width():
    rng = np.random.default_rng(0)
    x, queries = (rng.normal(size=(rows, 17)).astype("f4") for rows in (1001, 503))
    masks = [rng.permutation(17) < count for count in (1, 7, 8, 15, 16, 17)]
    assert_exact(x, rng.integers(4, size=len(x)), queries, masks)


def test_columns_that_are_zero_throughout_a_tile_of_queries_still_count():
    rng = np.random.default_rng(5)
    kinds = np.eye(14)[rng.integers(14, size=1504) ** 2 // 14]
    x = np.c_[rng.normal(size=(1504, 3)), kinds * rng.normal(size=14)].astype("f4")
    y = (x[:, 0] > 0) + 2 * (kinds.argmax(axis=1) % 2)
    assert_exact(x[:1001], y[:1001], x[1001:], [np.ones(17, bool), np.arange(17) % 4 > 0])


def test_near_duplicates_far_from_the_origin_are_ordered_exactly():
    rng = np.random.default_rng(1)
    x, queries = ((300 + 0.01 * rng.normal(size=(n, 4))).astype("f4") for n in (2000, 100))
    assert_exact(x, rng.integers(2, size=len(x)), queries, [np.ones(4, bool)])


def test_clusters_of_every_tightness_and_purity_with_many_groups():
    rng = np.random.default_rng(4)
    cluster = rng.integers(40, size=6700)
    spread, noise = np.logspace(-4, 0, 40)[cluster, None], rng.uniform(size=40)[cluster] ** 3
    x = (10 * rng.normal(size=(40, 4))[cluster] + spread * rng.normal(size=(6700, 4))).astype("f4")
    y = np.where(rng.uniform(size=6700) < noise, rng.integers(3, size=6700), cluster % 3)
    assert_exact(x[700:], y[700:], x[:700], [np.ones(4, bool)])


def test_fewer_groups_than_neighbours_and_tied_votes():
    rng = np.random.default_rng(2)
    x, queries = (rng.normal(size=(rows, 3)).astype("f4") for rows in (9, 40))
    assert_exact(x, np.arange(9) % 3, queries, [np.ones(3, bool)], k=4)


@pytest.mark.parametrize("majority", [0, 1])
def test_among_identical_rows_the_commoner_class_wins(majority):
    y = np.repeat([1 - majority, majority], [200, 800])
    x = np.zeros((1000, 2), "f4")
    queries = arrange_queries(x[:2], np.arange(2))
    assert compiled(arrange(x, y), queries, np.ones(2, bool), 5, 2).tolist() == [majority] * 2


def test_verdicts_are_exact_on_real_flows(real_data):
    flows = read(real_data / "cicids2017-improved").labelled()
    flows = flows.take(splits.canonical(flows)[:6400])
    x = Encoder.fit(flows, categories="codes", scaling="standard").transform(flows)
    y = flows.labels.codes.astype("i4")
    order = np.random.default_rng(3).permutation(x.shape[1])
    assert_exact(x[400:], y[400:], x[:400], [order < 13, order < 79], clear_share=0.5)
