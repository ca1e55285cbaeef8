import numpy as np
import pandas as pd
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


def test_twins_of_training_rows_cannot_lower_the_threshold():
    scores = np.r_[np.zeros(900), 1 + np.arange(99.0)]
    threshold, outcome = calibration.calibrate_held(scores, scores > 0, 0.05)
    assert (threshold, outcome.rows) == (95, 99)


def flows_of(values, labels):
    return jaxids.read(pd.DataFrame({"0": values, "label": labels}))


def test_rows_set_aside_are_normal_and_a_common_flow_stays_in_training():
    values = np.r_[np.zeros(500), 1 + np.arange(700)]
    flows = flows_of(values, ["normal"] * 1000 + ["dos"] * 200)
    held, is_new = calibration.set_aside(flows, 0.01, 0)
    assert len(held) == 250 and held.max() < 1000
    assert (is_new == (values[held] > 0)).all() and 100 < is_new.sum() < 150


def test_more_rows_are_set_aside_for_a_low_rate_but_never_most():
    flows = flows_of(np.arange(3000), "normal")
    counts = [len(calibration.set_aside(flows, far, 0)[0]) for far in (0.05, 0.001, 1e-5)]
    assert counts == [750, 1099, 1500]


def test_a_network_decides_at_a_half_unless_a_rate_is_given():
    frame, fresh = jaxids.simulate(4000, 0), jaxids.simulate(10_000, 1)
    plain, calibrated = (
        jaxids.train(frame, "rnn-gd", far=far, settings={"training.evaluations": 900})
        for far in (None, 0.05)
    )
    assert (plain.threshold, plain.calibration, plain.run.rows) == (0.5, None, 4000)
    assert calibrated.run.rows + calibrated.calibration.rows == 4000
    assert calibrated.evaluate(fresh)["far"] == pytest.approx(0.05, abs=0.02)
    flood = fresh[fresh.label == "flood"]
    assert set(plain.explain(flood, 1)["column"].value_counts().index[:1]) <= {
        "recent_flows",
        "recent_failures",
    }
