import signal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import jaxids
from jaxids.config.loading import load_config
from jaxids.config.schema import Sequences
from jaxids.detector import calibration, training
from jaxids.detector.holdout import hold_out
from jaxids.scorers.inputs import windows

FRAME = jaxids.simulate(3000, seed=1)
SMALL_ICSO = {
    "select.keep": 6,
    "model.hidden": 6,
    "structure.evaluations": 600,
    "structure.steps": 1,
    "structure.beta": 0.05,
    "training.evaluations": 4000,
    "training.batch": 256,
}


def test_row_order_changes_nothing_and_the_saved_network_is_pruned(tmp_path):
    detector = jaxids.train(FRAME, "icso-rnn", 2, settings=SMALL_ICSO)
    shuffled = FRAME.sample(frac=1, random_state=0)
    jaxids.train(shuffled, "icso-rnn", 2, settings=SMALL_ICSO).save(tmp_path)
    other = jaxids.load(tmp_path)
    assert other.run.feature_scores == detector.run.feature_scores
    assert_array_equal(other.score(shuffled), detector.score(FRAME)[shuffled.index])
    assert_array_equal(other.score(FRAME[7:8]), detector.score(FRAME)[7:8])
    nodes = other.config.model["hidden"]
    assert nodes < 6
    assert other.params["input"].shape == (nodes, 6)
    assert other.evaluate(jaxids.simulate(1000, seed=2))["accuracy"] > 0.85


def test_families_are_named():
    settings = {"classes": "families", "training.evaluations": 6000, "model.hidden": 16}
    detector = jaxids.train(FRAME, "rnn-gd", settings=settings | {"data.categories": "one-hot"})
    metrics = detector.evaluate(FRAME)
    assert set(detector.classes) == set(FRAME.label)
    assert metrics["class_accuracy"] > 0.8
    counts = {name: sum(named.values()) for name, named in metrics["confusion"].items()}
    assert counts == FRAME.label.value_counts().to_dict()
    caught = detector.predict(FRAME[FRAME.label == "scan"])
    assert metrics["families"]["scan"] == {"rows": len(caught), "recall": caught.mean()}


def test_an_interrupted_run_resumes_to_the_same_detector(tmp_path):
    def press(stage, progress):
        if progress.step >= 100:
            raise KeyboardInterrupt

    def train(seed=0, **options):
        return jaxids.train(
            FRAME, "rnn-gd", seed, settings={"training.evaluations": 900}, **options
        )

    stopped = train(watch=press, checkpoints=tmp_path)
    assert stopped.run.interrupted
    assert stopped.run.evaluations < 400
    resumed = train(checkpoints=tmp_path)
    assert resumed.run.curve[0][0] > 300
    assert_array_equal(resumed.score(FRAME), train().score(FRAME))
    with pytest.raises(jaxids.InputError, match="other data, settings or seed"):
        train(seed=1, checkpoints=tmp_path)


@pytest.mark.parametrize(
    ("owner", "step", "settings"),
    [
        (calibration, "calibrate", {}),
        (training, "with_disguises", {"adversarial.add.duration": 1}),
    ],
    ids=["calibrating", "between adversarial rounds"],
)
def test_ctrl_c_after_fitting_loses_no_detector(monkeypatch, owner, step, settings):
    def train(**more):
        return jaxids.train(
            FRAME, "rnn-gd", far=0.01, settings={"training.evaluations": 900} | more
        )

    def pressing(*arguments):
        signal.raise_signal(signal.SIGINT)
        return original(*arguments)

    whole, original = train(), getattr(owner, step)
    monkeypatch.setattr(owner, step, pressing)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        stopped = train(**settings)
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert stopped.run.interrupted and stopped.habits and stopped.threshold == whole.threshold


def test_progress_is_not_resumed_once_the_code_of_a_component_has_changed(tmp_path):
    def train(rate):
        code = f"import jaxids\ndef mine():\n    return jaxids.optimizers.gradient(rate={rate})"
        (tmp_path / "mine.py").write_text(code)
        settings = {"optimizer": f"{tmp_path}/mine.py:mine", "training.evaluations": 30}
        jaxids.train(FRAME, "rnn-gd", settings=settings, checkpoints=tmp_path / "kept")

    train(0.01)
    with pytest.raises(jaxids.InputError, match="other data, settings or seed"):
        train(0.02)


def test_trees_that_diverge_are_an_error():
    settings = {"joint.trees": 5, "joint.rate": 1e6, "training.evaluations": 300}
    with pytest.raises(jaxids.DivergenceError, match=r"lower joint\.rate"):
        jaxids.train(jaxids.simulate(600), settings=settings)


def test_windows_hold_one_hosts_past_in_order_of_time():
    frame = pd.DataFrame({"src_ip": list("abaab"), "timestamp": [30, 2, 10, 20, 1], "bytes": 0})
    found = windows(jaxids.read(frame), Sequences("src_ip", "timestamp", 3))
    assert found.tolist() == [[2, 3, 0], [4, 4, 1], [2, 2, 2], [2, 2, 3], [4, 4, 4]]


def test_sequences_learn_what_single_records_cannot():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"src_ip": rng.choice(list("abcde"), 3000), "bytes": rng.random(3000)})
    frame["timestamp"] = np.arange(3000)
    frame["label"] = (frame.groupby("src_ip").bytes.shift(2) > 0.5).astype(int)
    settings = {"model": "elman", "training.evaluations": 6000, "optimizer.rate": 0.05}
    by_host = {"sequence": {"host": "src_ip", "time": "timestamp", "window": 3}}
    accuracies = []
    for config in (load_config("rnn-gd", settings), load_config("rnn-gd", settings | by_host)):
        train, test = hold_out(jaxids.read(frame.sample(frac=1, random_state=0)), config, 0)
        accuracies.append(jaxids.train(train, config).evaluate(test)["accuracy"])
    assert accuracies[0] < 0.6
    assert accuracies[1] > 0.9


def test_counts_of_behaviour_are_features_from_any_source(tmp_path):
    """A simulated sweep whose flows are all ordinary: only their number gives it away."""
    rng, is_sweep = np.random.default_rng(0), np.arange(3000) % 10 == 0
    frame = pd.DataFrame(
        {
            "time": 1.7e9 + np.sort(rng.uniform(0, 9000, 3000)),
            "src_ip": np.where(is_sweep, "10.0.0.9", rng.choice(["10.0.0.1", "10.0.0.2"], 3000)),
            "dest_ip": "10.0.1.1",
            "dest_port": np.where(
                is_sweep, rng.integers(1, 1000, 3000), rng.choice([7, 600], 3000)
            ),
            "bytes_sent": rng.integers(100, 200, 3000),
            "label": is_sweep.astype(int),
        }
    )
    settings = {"data.behaviour": True, "data.drop": ["dest_port"], "training.evaluations": 900}
    jaxids.train(frame[:2000], "rnn-gd", settings=settings, far=0.01).save(tmp_path / "ids")
    detector = jaxids.load(tmp_path / "ids")
    assert "recent_ports_tried" in detector.features and detector.evaluate(frame)["auc"] > 0.95
    for number, part in enumerate((frame[:1000], frame[1000:])):
        part.to_csv(tmp_path / f"{number}.csv", index=False)
    parts = detector.stream([tmp_path / "0.csv", tmp_path / "1.csv"])
    assert_array_equal(np.concatenate(list(map(detector.score, parts))), detector.score(frame))
