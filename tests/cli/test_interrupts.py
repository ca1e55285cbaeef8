"""Ctrl-C at any stage of `train` loses nothing."""

import pytest
from numpy.testing import assert_array_equal

import jaxids
from jaxids.scorers import Stages

FRAME = jaxids.simulate(1500)
STAGES = {
    "trees": ("--set", "joint.trees=40", "--set", "training.evaluations=900"),
    "training": ("--config", "rnn-gd", "--set", "training.evaluations=1500"),
    "selection": ("--config", "optinet", "--set", "select.iterations=9", "--set", "select.keep=4"),
}


@pytest.fixture
def train(cli, tmp_path, monkeypatch):
    """Runs the command, with Ctrl-C early in the stage if asked, and counts that stage's steps."""
    FRAME.to_csv(tmp_path / "flows.csv", index=False)
    keep = Stages._keep

    def run(stage, out, *options, press=False):
        steps = []

        def counting(self, name, arrays):
            keep(self, name, arrays)
            if name.endswith(stage):
                steps.append(name)
            if press and len(steps) == 5:
                steps.append(None)
                raise KeyboardInterrupt

        monkeypatch.setattr(Stages, "_keep", counting)
        outcome = cli(
            "train", tmp_path / "flows.csv", "--out", tmp_path / out, *STAGES[stage], *options
        )
        return outcome, len(steps)

    return run


@pytest.mark.parametrize("stage", STAGES)
def test_the_same_command_resumes_to_the_same_detector(train, stage, tmp_path):
    whole, all_steps = train(stage, "whole")
    stopped, _ = train(stage, "ids", press=True)
    assert stopped.status == 130 and "the same command resumes" in stopped.err
    resumed, steps = train(stage, "ids")
    assert (whole.status, resumed.status) == (0, 0) and steps <= all_steps - 4
    ours, unbroken = (jaxids.load(tmp_path / name) for name in ("ids", "whole"))
    assert_array_equal(ours.score(FRAME), unbroken.score(FRAME))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["flows.csv", "ids", "whole"]


def test_a_part_trained_detector_never_replaces_a_finished_one(train, tmp_path):
    train("training", "ids")
    stopped, _ = train("training", "ids", "--overwrite", "--seed", 1, press=True)
    assert stopped.status == 130 and "stays" in stopped.err
    assert jaxids.load(tmp_path / "ids").run.seed == 0
    assert train("training", "ids", "--seed", 1)[0].status == 1


def test_progress_on_all_rows_is_not_resumed_by_a_run_that_tests_on_some(train, tmp_path):
    keeping = "--checkpoints", tmp_path / "kept"
    train("training", "ids", *keeping, "--test", tmp_path / "flows.csv", press=True)
    refused, _ = train("training", "other", *keeping)
    assert refused.status == 1 and "other data, settings or seed" in refused.err


def test_progress_is_kept_if_the_detector_cannot_be_saved(train, tmp_path, monkeypatch):
    def refuse(*_):
        raise jaxids.InputError("another run came first")

    with monkeypatch.context() as patch:
        patch.setattr(jaxids.Detector, "save", refuse)
        failed, _ = train("training", "ids")
    assert failed.status == 1 and "the same command resumes" in failed.err
    resumed, steps = train("training", "ids")
    assert (resumed.status, steps) == (0, 1)
