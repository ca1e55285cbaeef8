import numpy as np
import pytest

from jaxids.scorers.joint import ramps
from jaxids.scorers.joint.recoding import NEW


def uncentred(normal, values, is_category=False):
    fitted = ramps.fit(np.float32([normal]), [is_category], 2)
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


def test_a_few_percent_of_drift_moves_a_ramp_little():
    normal = np.log1p(np.linspace(0.0100, 0.0101, 5))
    usual, drifted, doubled = uncentred(normal, np.log1p([0.01, 0.0105, 0.02])).sum(axis=1)
    assert abs(drifted - usual) < 0.06 and doubled - usual > 0.9


def test_overshoot_begins_at_the_ends_of_normal_traffic():
    fitted = ramps.fit(np.float32([[4, 4.1, 4.2]]), [False], 2)
    found = ramps.overshoot(fitted, ramps.apply(fitted, np.float32([[3.5, 4, 4.2, 5.2, 88]])))
    np.testing.assert_allclose(found.max(axis=0), [0.5, 0, 0, 1, ramps.OVERSHOOT], atol=0.02)


def test_common_categories_get_indicators_and_the_others_a_ramp():
    features = uncentred([0, 0, 0, 1, 1, NEW], [0, 1, NEW - 4, NEW], is_category=True)
    expected = [[1, 0, 0], [0, 1, 0], [0, 0, ramps.RAREST / 2], [0, 0, ramps.RAREST]]
    np.testing.assert_allclose(features, expected, atol=1e-6)
