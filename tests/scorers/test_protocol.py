"""A kind of scorer from outside the package goes through all that the others do."""

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_array_equal

import jaxids
from jaxids.scorers import Fitted, Scorer
from jaxids.studies import load_study, run_study

FRAME, LATER = jaxids.simulate(2000, 0), jaxids.simulate(4000, 1)
SOURCE = """
from jaxids.scorers import Fitted, Scorer


class Distance(Scorer):
    needs_attacks = False

    def __init__(self, power):
        self.power = power

    def fit(self, rows, config, key, stages):
        return Fitted({"centre": rows.x[rows.targets == 0].mean(axis=0)})

    def score(self, params, x):
        return (abs(x - params["centre"]) ** self.power).sum(axis=1)


def distance(power: float = 2.0) -> Scorer:
    return Distance(power)
"""


def test_a_new_scorer_is_trained_calibrated_saved_and_studied(tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    (config := tmp_path / "mine.toml").write_text(
        f"scorer = {{ name = '{tmp_path / 'mine.py'}:distance', power = 3 }}\n"
        "data.scaling = 'log-standard'\nfar = 0.05"
    )
    detector = jaxids.train(FRAME, config).calibrate(LATER, 0.1)
    metrics = detector.evaluate(LATER)
    assert metrics["far"] == pytest.approx(0.1, abs=0.005) and metrics["recall"] > 0.4
    wild = LATER[:5].assign(bytes_sent=1e12)
    assert detector.explain(wild, 1)["column"].tolist() == ["bytes_sent"] * 5

    detector.save(tmp_path / "ids")
    with pytest.raises(jaxids.InputError, match="would run the code"):
        jaxids.load(tmp_path / "ids")
    assert_array_equal(
        jaxids.load(tmp_path / "ids", trust=True).score(LATER), detector.score(LATER)
    )

    FRAME.to_csv(tmp_path / "flows.csv", index=False)
    data, methods = [{"source": str(tmp_path / "flows.csv")}], [{"config": str(config)}]
    results = run_study(
        load_study({"seeds": 2, "data": data, "methods": methods}), tmp_path / "out"
    )
    assert not results.failed and results.frame()["auc"].min() > 0.7


class Nested(Scorer):
    def fit(self, rows, config, key, stages):
        return Fitted([np.ones(rows.x.shape[1])])

    def score(self, params, x):
        return x @ params[0]


def test_what_would_not_open_again_is_not_saved(tmp_path):
    with pytest.raises(jaxids.InputError, match="needs a `restore` method"):
        jaxids.train(FRAME, {"scorer": Nested()}).save(tmp_path / "ids")
    assert not (tmp_path / "ids").exists()


def test_python_objects_go_wherever_a_name_does(tmp_path):
    def init(key, inputs, outputs):
        return jax.random.normal(key, (inputs, outputs))

    def hinge(model, params, x, y):
        return jax.nn.relu(1 - (2 * y - 1) * model.apply(params, x)[:, 0])

    linear = jaxids.core.Model(init, lambda weights, x: x @ weights)
    settings = {"model": linear, "training.loss": hinge, "training.evaluations": 900}
    rule = optax.adam(0.1)
    first, *others = (
        jaxids.train(FRAME, "rnn-gd", settings=settings | {"optimizer": optimizer})
        for optimizer in (
            rule,
            jaxids.optimizers.gradient(rule),
            {"rule": rule, "schedule": "constant"},
        )
    )
    assert first.evaluate(LATER)["accuracy"] > 0.85
    for other in others:
        assert_array_equal(other.score(LATER), first.score(LATER))
    first.save(tmp_path)
    with pytest.raises(jaxids.InputError, match=r"load\(path, model=...\)"):
        jaxids.load(tmp_path)
    assert_array_equal(jaxids.load(tmp_path, model=linear).score(LATER), first.score(LATER))


def test_a_checkpoint_knows_the_object_that_it_was_made_with(tmp_path):
    def train(rate):
        settings = {"model": "mlp", "optimizer": optax.sgd(rate), "training.evaluations": 30}
        return jaxids.train(FRAME, "rnn-gd", settings=settings, checkpoints=tmp_path)

    train(0.1)
    with pytest.raises(jaxids.InputError, match="other data, settings or seed"):
        train(0.2)
