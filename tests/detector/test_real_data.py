"""The configs of the papers learn the public datasets."""

import pytest

import jaxids
from jaxids.config.loading import load_config
from jaxids.detector.holdout import hold_out


@pytest.fixture(scope="module")
def nsl_kdd(real_data):
    return jaxids.read("nsl-kdd")


@pytest.mark.parametrize(("config", "loss"), [("rnn-gd", 0.015), ("rnn-abc", 0.025)])
def test_the_gelenbe_network_trains_on_nsl_kdd(nsl_kdd, config, loss):
    detector = jaxids.train(nsl_kdd, config)
    assert detector.run.rows == 125_973
    assert detector.run.train_loss <= loss


def test_the_chicken_swarm_trains_on_unsw_nb15(real_data):
    train, test = hold_out(jaxids.read("unsw-nb15:test"), load_config("icso-rnn"), 0)
    # The same accuracy is asked of a part of the budget, since the whole takes long.
    settings = {"structure.steps": 1, "structure.evaluations": 500}
    settings |= {"training.evaluations": 40_000, "training.batch": 512}
    assert jaxids.train(train, "icso-rnn", settings=settings).evaluate(test)["accuracy"] >= 0.9
