import numpy as np
import pytest

import jaxids
from jaxids.detector import calibration
from jaxids.errors import InputError


@pytest.mark.parametrize(("rows", "far"), [(99, 0.01), (150, 0.01), (19, 0.05), (999, 0.001)])
def test_the_guarantee_is_exact(rows, far):
    """Each of rows + 1 scores takes its turn as the new flow."""
    scores = np.arange(rows + 1.0)
    alarms = [scores[n] > calibration.threshold(np.delete(scores, n), far) for n in range(rows + 1)]
    outcome = calibration.calibrate(scores[1:], far)[1]
    assert np.mean(alarms) == pytest.approx(outcome.holds) and outcome.holds <= far
    assert (sum(alarms) + 1) / (rows + 1) > far and not outcome.shortfall()


def test_ties_raise_no_alarm():
    scores = np.repeat([0.0, 1.0], [950, 50])
    assert not (scores > calibration.threshold(scores, 0.01)).any()


def test_with_too_few_rows_it_says_which_rate_holds():
    threshold, outcome = calibration.calibrate(np.arange(49.0), 0.01)
    assert (threshold, outcome.holds) == (48, 0.02)
    assert "takes 99. The rate that holds is 2%" in outcome.shortfall()[0]


@pytest.mark.parametrize("far", [0, 1, 5, -0.1, np.nan])
def test_a_rate_is_between_0_and_1(far):
    with pytest.raises(InputError, match="between 0 and 1"):
        calibration.threshold(np.arange(9.0), far)


def test_copies_of_training_rows_cannot_lower_the_threshold():
    scores = np.r_[np.zeros(900), 1 + np.arange(99.0)]
    recurs = np.zeros(999, bool)
    threshold, outcome = calibration.calibrate_with_duplicates(scores, recurs, scores == 0, 0.05)
    assert (threshold, outcome.rows) == (95, 99)


def test_a_recurring_flow_counts_as_often_as_it_occurs():
    scores = np.r_[np.zeros(400), 1 + np.arange(599.0)]
    recurs = scores == 0
    found = calibration.calibrate_with_duplicates(scores, recurs, recurs, 0.05)
    assert found == calibration.calibrate(scores, 0.05)


def test_a_weight_stands_for_so_many_rows():
    scores = np.arange(199.0)
    weights = np.where(scores < 100, 0.5, 1)
    assert (scores > calibration.calibrate(scores, 0.1, weights)[0]).sum() == 14


def test_a_network_decides_at_even_odds_unless_a_rate_is_given():
    frame, fresh = jaxids.simulate(4000, 0), jaxids.simulate(10_000, 1)
    plain, calibrated = (
        jaxids.train(frame, "rnn-gd", far=far, settings={"training.evaluations": 900})
        for far in (None, 0.05)
    )
    assert (plain.threshold, plain.calibration, plain.run.rows) == (0, None, 4000)
    assert calibrated.run.rows + calibrated.calibration.rows == 4000
    assert calibrated.evaluate(fresh)["far"] == pytest.approx(0.05, abs=0.02)
    flood = fresh[fresh.label == "flood"]
    assert plain.explain(flood, 1)["column"].mode()[0] in ("recent_flows", "recent_failures")
