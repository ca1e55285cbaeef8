import numpy as np
import pytest

from jaxids.scorers.joint import ramps


def uncentred(normal, values, is_category=False):
    fitted = ramps.fit(np.float32(normal)[:, None], [is_category], 2)
    features = ramps.apply(fitted, np.float32([values])).T + fitted.mean
    return np.asarray(features)[:, fitted.slope > 0]


def test_ramps_rise_between_quantiles():
    features = uncentred([0, 1, 2, 4, 6], [0, 1, 2, 4, 6])
    np.testing.assert_allclose(features, [[0, 0], [0.5, 0], [1, 0], [1, 0.5], [1, 1]], atol=1e-5)


def test_outer_ramps_go_on_past_normal_traffic_and_then_stop():
    features = uncentred([0, 1, 2, 4, 6], [10, 88, -88])
    np.testing.assert_allclose(features, [[1, 2], [1, 3], [-2, 0]], atol=1e-5)


@pytest.mark.parametrize("constant", [0, 5, -88])
def test_a_constant_column_still_shows_a_change(constant):
    same, changed = uncentred([constant] * 4, [constant, constant + 1])
    assert abs(same) < 1e-3 and abs(changed) > 0.99


def test_categories_get_indicators_commonest_first():
    features = uncentred([0, 2, 2, 2, 5, 5], [2, 5, 0, 3, 6], is_category=True)
    np.testing.assert_allclose(features, np.eye(5, 3), atol=1e-6)
