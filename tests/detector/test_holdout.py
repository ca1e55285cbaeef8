import numpy as np
import pandas as pd
import pytest

import jaxids
from jaxids.config.schema import Config, Sequences
from jaxids.detector.holdout import hold_out, set_aside
from jaxids.detector.training import Trainer, settled
from jaxids.scorers import Fitted, Scorer, Stages
from jaxids.scorers.inputs import windows


class Nearest(Scorer):
    """The distance to the nearest training row: it knows by heart what it has learnt."""

    needs_attacks = False

    def fit(self, rows, config, key, stages):
        return Fitted(np.unique(rows.x[:][:, 0]))

    def score(self, params, x):
        after = np.searchsorted(params, x[:, 0]).clip(1, len(params) - 1)
        return np.minimum(abs(x[:, 0] - params[after]), abs(x[:, 0] - params[after - 1]))

    def map_rows(self, method, params, x):
        return method(params, x[:])


CONFIG = settled({"scorer": Nearest(), "data": {"scaling": "standard"}}, None, 0.01)


def flows_of(values, labels="normal"):
    return jaxids.read(pd.DataFrame({"0": values, "label": labels}))


def repetitive(rows, share, seed):
    """One flow, far from all others, is `share` of the traffic."""
    random = np.random.default_rng(seed)
    return flows_of(np.where(random.random(rows) < share, 9, random.normal(size=rows)))


def as_the_command_does(flows, seed):
    return Trainer(flows, CONFIG, seed, Stages()).train_and_hold_out()


@pytest.mark.parametrize("share", [0.05, 0.15, 0.4])
def test_the_rate_holds_however_repetitive_the_traffic(share):
    later = repetitive(20_000, share, 1000)
    rates = [
        as_the_command_does(repetitive(2500, share, seed), seed).final.predict(later).mean()
        for seed in range(100)
    ]
    assert np.mean(rates) == pytest.approx(0.01, abs=3 * np.std(rates) / 10 + 0.0007)
    assert max(rates) < 0.03


@pytest.mark.parametrize("copies", [2, 3, 4])
def test_the_rate_holds_where_every_row_was_logged_several_times(copies):
    rates = []
    for seed in range(30):
        values, later = np.random.default_rng(seed).normal(size=(2, 2000))
        detector = as_the_command_does(flows_of(values.repeat(copies)), seed).final
        assert not detector.run.notes
        rates.append(detector.predict(flows_of(later)).mean())
    assert np.mean(rates) == pytest.approx(0.01, abs=0.003)


def test_no_test_row_repeats_a_training_row_and_every_recurring_flow_is_learnt():
    values = np.r_[np.repeat(np.arange(40), 20), 100 + np.arange(900).repeat(2)]
    training, test = hold_out(flows_of(values), CONFIG, 0)
    assert not np.isin(test.fingerprints, training.fingerprints).any()
    assert (np.bincount(training.features["0"].astype(int))[:40] == 16).all()
    assert 250 < len(test) < 470


def test_where_every_flow_recurs_the_detector_is_trained_again_on_all():
    flows = flows_of(np.arange(20).repeat(100))
    final, tested, test = as_the_command_does(flows, 0)
    assert tested.predict(test).all() and not final.predict(flows).any()


def test_constant_rows_are_called_so():
    flows = flows_of(np.ones(500), ["normal", "dos"] * 250)
    for attempt in (lambda: as_the_command_does(flows, 0), lambda: jaxids.train(flows, CONFIG)):
        with pytest.raises(jaxids.InputError, match="every feature is constant"):
            attempt()


def test_rows_set_aside_are_normal_and_a_common_flow_is_on_both_sides():
    values = np.r_[np.zeros(2000), 1 + np.arange(2200)]
    learnt, held = set_aside(flows_of(values, ["normal"] * 4000 + ["dos"] * 200), CONFIG, 0)
    assert len(held) == 1000 and held.max() < 4000 and 450 < (values[held] == 0).sum() < 550
    assert sorted([*learnt, *held]) == list(range(4200))


def test_more_rows_are_set_aside_for_a_low_rate_but_never_most():
    flows = flows_of(np.arange(3000))
    rates = 0.05, 0.01, 0.001, 1e-5
    assert [len(set_aside(flows, Config(far=far), 0)[1]) for far in rates] == [750, 800, 1200, 1500]


def test_no_calibration_row_is_inside_a_training_window():
    flows, sequence = jaxids.read(jaxids.simulate(2000)), Sequences("src_ip", "time", 4)
    learnt, held = set_aside(flows, Config(far=0.05, sequence=sequence), 0)
    assert not np.isin(windows(flows, sequence)[learnt], held).any()
    assert len(held) > 300 and len(learnt) + len(held) > 0.95 * len(flows)
