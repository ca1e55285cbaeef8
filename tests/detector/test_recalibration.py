import numpy as np
import pandas as pd
import pytest

import jaxids
from jaxids.detector import recalibration
from jaxids.detector.contamination import without_attacks


def normal(rows, seed):
    frame = jaxids.simulate(rows, seed)
    return frame[frame.label == "normal"].drop(columns="label")


QUIET, LATER, ATTACKS = normal(4000, 0), normal(4000, 1), jaxids.simulate(4000, 1)


@pytest.fixture(scope="module")
def detector():
    return jaxids.train(QUIET, all_normal=True, settings={"training.evaluations": 900})


def test_its_own_training_rows_are_left_out(detector):
    again = detector.calibrate(QUIET)
    assert (again.threshold, again.calibration.rows) == (detector.threshold, 800)
    assert f"left out {len(QUIET) - 800:,} rows" in again.calibration.notes[0]
    assert not detector.calibrate(LATER).calibration.notes


def test_training_rows_alone_are_refused(detector):
    prints = detector.read(QUIET).fingerprints
    with pytest.raises(jaxids.InputError, match="was trained on these flows"):
        detector.calibrate(QUIET[np.isin(prints, detector.learnt)])


def test_a_sample_of_the_training_rows_is_enough_to_know_them(detector, monkeypatch):
    monkeypatch.setattr(recalibration, "MOST_REMEMBERED", 1000)
    flows = detector.read(QUIET)
    is_learnt = np.isin(flows.fingerprints, detector.learnt)
    scores = np.where(is_learnt, 0, np.random.default_rng(0).random(len(flows)))
    threshold, outcome = recalibration.recalibrate(
        flows.fingerprints, scores, detector.learnt[:1000], 0.1
    )
    assert threshold == pytest.approx(0.9, abs=0.04) and outcome.rows < 800


def at_noon(flows):
    return flows.assign(time=LATER.time.median() + pd.to_timedelta(np.arange(len(flows)), "ms"))


@pytest.mark.parametrize(
    ("attack", "words"),
    [
        (ATTACKS[ATTACKS.label == "scan"], "a scan from 192.0.2.18"),
        (at_noon(ATTACKS[ATTACKS.label == "flood"]), "a burst from 192.0.2.19"),
        (
            at_noon(ATTACKS[ATTACKS.label == "flood"]).assign(
                src_ip=lambda flood: [f"10.0.{n // 200}.{n % 200}" for n in range(len(flood))]
            ),
            "a burst from several sources",
        ),
    ],
    ids=["slow scan", "flood", "distributed flood"],
)
def test_an_attack_in_the_log_does_not_switch_the_detector_off(detector, attack, words):
    log = pd.concat([LATER, attack.drop(columns="label")])
    calibrated = detector.calibrate(log)
    assert words in calibrated.calibration.notes[0]
    assert calibrated.predict(LATER).mean() == pytest.approx(0.01, abs=0.002)
    assert detector.calibrate(log, keep_all=True).predict(LATER).mean() < 0.005


def test_the_volumes_of_an_attack_that_is_left_out_do_not_become_normal(detector):
    flood = at_noon(ATTACKS[ATTACKS.label == "flood"]).drop(columns="label").assign(bytes_sent=1e9)
    calibrated = detector.calibrate(pd.concat([LATER, flood]))
    assert "a burst" in calibrated.calibration.notes[0]
    assert calibrated.predict(LATER.assign(bytes_sent=1e9)).all()


def test_calibrating_again_undoes_an_earlier_calibration(detector):
    uploads = LATER.assign(bytes_sent=1e9)
    once, twice = detector.calibrate(LATER), detector.calibrate(uploads[:20]).calibrate(LATER)
    assert twice.threshold == once.threshold
    assert (twice.score(uploads) == once.score(uploads)).all()


def test_a_log_with_no_normal_row_is_refused(detector):
    with pytest.raises(jaxids.InputError, match="no normal row"):
        detector.calibrate(ATTACKS[ATTACKS.label != "normal"])


def test_a_host_that_is_unlike_the_others_all_day_stays_and_is_named(detector):
    log = pd.concat([LATER, LATER[::10].assign(src_ip="10.0.0.9", ttl=250)])
    calibrated = detector.calibrate(log)
    assert "10.0.0.9" in calibrated.calibration.notes[0]
    assert calibrated.predict(log).mean() <= 0.01


def test_two_attacks_cannot_hide_behind_each_other(detector):
    scan = ATTACKS[ATTACKS.label == "scan"].drop(columns="label")
    calibrated = detector.calibrate(pd.concat([LATER, scan, scan.assign(src_ip="10.0.0.9")]))
    assert len(calibrated.calibration.notes) == 2
    assert calibrated.predict(LATER).mean() == pytest.approx(0.01, abs=0.003)


def calibrated_with_high_scores(is_high, far=0.01, rows=None):
    """A day of flows from many hosts, of which some score far above the rest."""
    flows = jaxids.read(LATER[:rows])
    share_of_day = np.linspace(0, 1, len(flows))
    scores = np.random.default_rng(0).random(len(flows)) + 5 * is_high(share_of_day)
    is_kept, notes = without_attacks(flows, scores, far)
    prints = flows.fingerprints[is_kept]
    return recalibration.recalibrate(prints, scores[is_kept], prints[:0], far, notes)


def test_two_bursts_are_left_out():
    threshold, outcome = calibrated_with_high_scores(
        lambda when: (abs(when - 0.21) < 0.015) | (abs(when - 0.71) < 0.015)
    )
    assert threshold < 1 and len(outcome.notes) == 2


def test_a_part_of_the_day_that_is_unlike_the_rest_stays_and_is_named():
    threshold, outcome = calibrated_with_high_scores(lambda when: when > 0.75)
    assert threshold > 5 and outcome.rows == len(LATER)
    assert "flows between" in outcome.notes[0]


def test_a_burst_is_found_though_the_other_rows_are_too_few_for_the_rate():
    threshold, outcome = calibrated_with_high_scores(
        lambda when: abs(when - 0.52) < 0.02, 0.001, 1020
    )
    assert threshold < 1 and outcome.shortfall()
