import numpy as np
from scipy.stats import norm

from jaxids.scorers.joint import mixture


def two_clusters():
    noise = np.random.default_rng(0).normal(size=(3, 2000)) * [[0.1], [0.2], [0.3]]
    return (noise + 3 * (np.arange(2000) % 2)).astype(np.float32)


def test_it_finds_means_and_variances():
    fitted = mixture.fit(two_clusters(), 3, 2, 0.001)
    np.testing.assert_allclose(fitted.mean, [[[0] * 3, [3] * 3]] * 3, atol=0.03)
    np.testing.assert_allclose(1 / fitted.precision, [[[0.011, 0.041, 0.091]] * 2] * 3, rtol=0.12)


def test_surprise_is_the_negative_log_density_up_to_a_constant():
    x = two_clusters()
    fitted = mixture.fit(x, 3, 2, 0.001)
    densities = norm.logpdf(x.T[:, None, None], fitted.mean, fitted.precision**-0.5).sum(axis=3)
    assert np.ptp(mixture.surprise(fitted, x) + densities.max(axis=2).mean(axis=1)) < 0.01


def test_the_odd_feature_gets_the_surprise():
    fitted = mixture.fit(two_clusters(), 3, 2, 0.001)
    mean, parts = mixture.nearest(fitted, np.array([[3.0], [5.0], [3.0]]))
    np.testing.assert_allclose(mean, 3, atol=0.03)
    assert parts[1, 0] > 0.99 * parts.sum()


def test_prototypes_give_half_the_squared_distance_in_deviations():
    x = two_clusters()
    fitted = mixture.prototypes(x, 2)
    np.testing.assert_allclose(fitted.mean, [[[0] * 3, [3] * 3]], atol=0.03)
    steps = (x.T[:, None] - fitted.mean) / (x.std(axis=1) + mixture.LEAST_SPREAD)
    expected = (steps**2).sum(axis=2).min(axis=1) / 2
    np.testing.assert_allclose(mixture.surprise(fitted, x), expected, atol=1e-4)


def test_more_components_than_rows():
    x = np.eye(3, dtype=np.float32)
    scores = mixture.surprise(mixture.fit(x, 2, 8, 0.01), np.c_[x, [1, 1, 1]])
    assert scores[3] > scores[:3].max() + 10
