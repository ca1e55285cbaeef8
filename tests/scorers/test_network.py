import jax
import numpy as np
import pytest
from scipy.special import logit

import jaxids
from jaxids.core import Model
from jaxids.models import elman, gelenbe
from jaxids.scorers.network import network

FRAME = jaxids.simulate(1500)


@pytest.mark.parametrize("logits", [True, False])
@pytest.mark.parametrize("classes", [2, 4])
def test_scores_keep_their_order_where_probabilities_are_1(logits, classes):
    """A model whose outputs are its inputs."""
    scorer = network(Model(None, lambda params, x: x, logits=logits))
    rising = np.float32([0.1, 0.5, 0.9, 1, 1.5, 20, 200, 1e4])[:, None]
    x = rising if classes == 2 else np.c_[1 - rising, np.full((8, 3), 0.2, np.float32)]
    assert (np.diff(scorer.score(None, x)) > 0).all()


@pytest.mark.parametrize("model", [gelenbe(3, start="uniform"), elman(3)], ids=["gelenbe", "elman"])
def test_the_score_is_the_log_odds(model):
    x = np.random.default_rng(0).random((200, 4), np.float32)
    for seed in range(4):
        params = model.init(jax.random.key(seed), 4, 1)
        probability = np.asarray(model.probabilities(params, x))[:, 0]
        score = np.asarray(network(model).score(params, x))
        is_below = probability < 0.99
        np.testing.assert_allclose(score[is_below], logit(probability[is_below]), atol=1e-4)
        uncapped = np.asarray(model.uncapped(params, x))[:, 0]
        assert (np.diff(score[np.argsort(uncapped)]) > -1e-5).all()


def test_a_sure_network_still_detects_once_calibrated():
    settings = {"model": "mlp", "training.loss": "cross-entropy", "training.evaluations": 900}
    detector = jaxids.train(FRAME, "rnn-gd", settings=settings | {"data.scaling": "standard"})
    later = jaxids.simulate(3000, 1)
    later.loc[::20, "recent_flows"] = later.loc[::20, "recent_failures"] = 500 + np.arange(150)
    normal = later[later.label == "normal"]
    assert (detector.probability(normal) == 1).mean() > 0.02
    calibrated = detector.calibrate(normal, 0.005, keep_all=True)
    assert calibrated.predict(normal).mean() == pytest.approx(0.005, abs=0.001)


def test_a_threshold_that_nothing_can_pass_is_an_error():
    capped = Model(lambda key, inputs, outputs: np.zeros(1), lambda p, x: 0 * x[:, :1] + p)
    with pytest.raises(jaxids.InputError, match="nothing could pass the threshold"):
        jaxids.train(
            FRAME, "rnn-gd", far=0.01, settings={"model": capped, "training.evaluations": 30}
        )


def test_divergence_is_an_error():
    settings = {"model": "mlp", "optimizer.rule": "sgd", "optimizer.rate": 1e6}
    with pytest.raises(jaxids.InputError, match="diverged"):
        jaxids.train(FRAME, "rnn-gd", settings=settings | {"training.evaluations": 300})


def test_reasons_for_sequences_come_from_whole_windows():
    by_host = {"sequence": {"host": "src_ip", "time": "time", "window": 3}, "model": "elman"}
    detector = jaxids.train(FRAME, "rnn-gd", settings=by_host | {"training.evaluations": 600})
    first = detector.reasons(FRAME, 1)[detector.predict(FRAME), 0]
    assert len(first) > 100
    expected = np.array(detector.features)[first[first >= 0]]
    assert detector.explain(FRAME, 1)["column"].tolist() == expected.tolist()
