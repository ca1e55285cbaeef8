import numpy as np
import pandas as pd
import pytest

import jaxids
from jaxids.detector import evasion

SETTINGS = {
    "model": "elman",
    "model.hidden": 3,
    "optimizer.rate": 0.05,
    "training.evaluations": 3000,
}


@pytest.fixture(scope="module")
def frame():
    """Made-up attacks: far shorter than normal flows, and with somewhat more errors."""
    rng, is_attack = np.random.default_rng(0), np.arange(2000) % 2
    return pd.DataFrame(
        {
            "size": rng.uniform(0, 100, 2000) + 600 * (1 - is_attack) * rng.uniform(0.5, 1, 2000),
            "errors": rng.normal(10 + 3 * is_attack),
            "kind": rng.choice(["a", "b"], 2000),
            "label": is_attack,
        }
    )


@pytest.fixture(scope="module")
def detector(frame):
    return jaxids.train(frame, "rnn-gd", settings=SETTINGS)


@pytest.mark.parametrize("optimizer", ["bee_colony", jaxids.optimizers.gradient(rate=0.1)])
def test_padding_hides_attacks_within_its_limit(frame, detector, optimizer):
    attacks = jaxids.read(frame[frame.label == 1][:200])
    assert detector.predict(attacks).mean() > 0.99
    disguised = jaxids.disguise(detector, attacks, {"Size": 500, "errors": 1}, optimizer)
    assert detector.predict(disguised).mean() < 0.2
    assert np.all(detector.score(disguised) < detector.score(attacks))
    for name, most in (("size", 500), ("errors", 1)):
        added = disguised.features[name] - attacks.features[name]
        assert 0 <= added.min() <= added.max() <= most * 1.0001
    assert (
        detector.predict(jaxids.disguise(detector, attacks, {"size": 1}, optimizer)).mean() > 0.99
    )


def test_a_flow_whose_score_cannot_be_lowered_is_left_as_it_is(frame, detector, monkeypatch):
    """The search is made to add all that it may, though more errors raise the score."""
    monkeypatch.setattr(evasion, "_Search", lambda *settings: lambda shared, x: 1 + 0 * x[:, :1])
    attacks = jaxids.read(frame[frame.label == 1][:200])
    noisier = frame.assign(errors=frame.errors + 1)[frame.label == 1][:200]
    is_raised = detector.score(noisier) >= detector.score(attacks)
    disguised = jaxids.disguise(detector, attacks, {"errors": 1})
    assert is_raised.any()
    assert ((disguised.features["errors"] == attacks.features["errors"]) == is_raised).all()


def test_adversarial_training_wins_recall_back(frame):
    hardened = jaxids.train(frame, "rnn-gd", settings=SETTINGS | {"adversarial.add.size": 500})
    disguised = jaxids.disguise(hardened, frame[frame.label == 1][:200], {"size": 500})
    assert hardened.predict(disguised).mean() > 0.7
    assert hardened.evaluate(frame)["far"] < 0.2


def test_the_command(frame, detector, cli, tmp_path):
    detector.save(tmp_path / "ids")
    frame[:400].to_csv(tmp_path / "flows.csv", index=False)
    evade = ("evade", tmp_path / "ids", tmp_path / "flows.csv", "--add")
    recall = cli(*evade, "size=500", "--add", "errors=1", "--json").json["recall"]
    assert recall["none"] > 0.99
    assert all(recall["both"] <= recall[search] < 0.2 for search in ("gradient", "swarm"))
    for wrong, cause in (("kind=1", "categories"), ("size=-1", "from 0"), ("nope=1", "errors")):
        outcome = cli(*evade, wrong)
        assert outcome.status == 1
        assert cause in outcome.err


def test_the_command_reads_labels_as_in_training_and_names_an_unused_column(frame, cli, tmp_path):
    named = frame.assign(label=np.where(frame.label, "red", "green")).rename(columns={"label": "x"})
    settings = SETTINGS | {"data.drop": ["errors"]}
    jaxids.train(named, "rnn-gd", settings=settings, label="x", normal="green").save(
        tmp_path / "ids"
    )
    named[:400].to_csv(tmp_path / "flows.csv", index=False)
    outcome = cli("evade", tmp_path / "ids", tmp_path / "flows.csv", "--add", "errors=9", "--json")
    assert (outcome.json["attacks"], outcome.json["recall"]["both"]) == (200, 1)
    assert "does not use 'errors'" in outcome.err
