import json
import shutil
import subprocess
import sys

import pytest
from numpy.testing import assert_array_equal

import jaxids

FRAME = jaxids.simulate(1500)
QUICK = ("--config", "rnn-gd", "--set", "training.evaluations=1500")


@pytest.fixture(scope="module")
def detector():
    return jaxids.train(FRAME, "rnn-gd", settings={"training.evaluations": 1500})


@pytest.fixture
def flows(tmp_path):
    FRAME.to_csv(tmp_path / "flows.csv", index=False)
    return tmp_path / "flows.csv"


def assert_refused(outcome, cause):
    assert (outcome.status, outcome.out) == (1, "")
    assert cause in outcome.err.splitlines()[-1]


def test_train_then_evaluate_and_never_overwrite_unasked(cli, flows, tmp_path):
    train = ("train", flows, "--test", flows, "--out", tmp_path / "ids", *QUICK, "--json")
    trained = cli(*train).json
    assert trained["metrics"] == cli("evaluate", tmp_path / "ids", flows, "--json").json["metrics"]
    assert trained["metrics"]["accuracy"] > 0.85
    errors = jaxids.load(tmp_path / "ids").probability(FRAME) - (FRAME.label != "normal")
    assert trained["train_loss"] == pytest.approx((errors**2).mean(), rel=1e-3)
    assert trained["evaluations"] <= 1500
    assert "scan" in cli("evaluate", tmp_path / "ids", flows).out

    assert_refused(cli(*train, "--seed", 1), "already exists")
    assert jaxids.load(tmp_path / "ids").run.seed == 0
    assert cli(*train, "--seed", 1, "--overwrite").status == 0
    assert jaxids.load(tmp_path / "ids").run.seed == 1
    assert len(list((tmp_path / "ids").iterdir())) == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file or folder"),
        ("", "empty"),
        (FRAME[FRAME.label == "normal"].to_csv(index=False), "only one class"),
        (FRAME[FRAME.label != "normal"].assign(label=1).to_csv(index=False), "only one class"),
        (FRAME.drop(columns="label").to_csv(index=False), "no usable labels"),
    ],
    ids=["missing", "empty", "normal", "attacks", "unlabelled"],
)
def test_an_unusable_file(cli, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "flows.csv").write_text(content)
    assert_refused(cli("train", tmp_path / "flows.csv", "--out", tmp_path / "ids", *QUICK), cause)
    assert not (tmp_path / "ids").exists()


def edit(pattern, change):
    def damage(folder):
        (file,) = folder.glob(pattern)
        file.write_bytes(change(file.read_bytes()))

    return damage


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (shutil.rmtree, "no such folder"),
        (lambda folder: (folder / "detector.json").unlink(), "no detector.json"),
        (lambda folder: next(folder.glob("*.safetensors")).unlink(), "is missing"),
        (edit("*.safetensors", lambda blob: blob[:-1] + b"\x99"), "checksum"),
        (edit("*.json", lambda text: text[:200]), "cannot be read"),
        (edit("*.json", lambda text: b"[\xff]"), "cannot be read"),
        (edit("*.json", lambda text: text.replace(b'old": 0.0', b'old": 0.9')), "checksum"),
        (edit("*.json", lambda text: text.replace(b'"format": 2', b'"format": 9')), "upgrade"),
    ],
)
def test_a_damaged_detector(cli, detector, flows, tmp_path, damage, cause):
    detector.save(tmp_path / "ids")
    damage(tmp_path / "ids")
    assert_refused(cli("evaluate", tmp_path / "ids", flows), cause)


def test_a_reformatted_detector_is_not_damaged(detector, tmp_path):
    detector.save(tmp_path)
    edit("*.json", lambda text: json.dumps(json.loads(text)).encode())(tmp_path)
    assert_array_equal(jaxids.load(tmp_path).score(FRAME), detector.score(FRAME))


def test_a_detector_that_names_code_is_opened_only_on_trust(tmp_path):
    settings = {"model": "jaxids.models:gelenbe", "training.evaluations": 5}
    jaxids.train(FRAME, "rnn-gd", settings=settings).save(tmp_path)
    with pytest.raises(jaxids.InputError, match="would run the code"):
        jaxids.load(tmp_path)
    assert jaxids.load(tmp_path, trust=True).score(FRAME).shape == (len(FRAME),)


def test_normal_flows_alone_show_only_false_alarms(cli, detector, tmp_path):
    detector.save(tmp_path / "ids")
    normal = FRAME[FRAME.label == "normal"]
    normal.to_csv(tmp_path / "normal.csv", index=False)
    shown = cli("evaluate", tmp_path / "ids", tmp_path / "normal.csv").out
    assert f"{detector.predict(normal).sum()} false alarms in {len(normal):,}" in shown
    assert "precision" not in shown


def test_labels_cannot_drive_the_terminal(cli, detector, tmp_path):
    detector.save(tmp_path / "ids")
    FRAME.replace({"label": {"scan": "\x1b[2J[red]scan"}}).to_parquet(tmp_path / "flows.parquet")
    shown = cli("evaluate", tmp_path / "ids", tmp_path / "flows.parquet").out
    assert "[red]scan" in shown
    assert "\x1b" not in shown


def test_list_names_everything(cli):
    listed = cli("list", "--json").json
    assert {"rnn-abc", "icso-rnn-paper"} <= set(listed["configs"])
    assert "sources" in listed["optimizers"]["bee_colony"]
    assert "nsl-kdd" in cli("list").out


def test_help_imports_nothing_heavy():
    script = "import sys, jaxids.cli; assert not {'jax', 'numpy', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--checkpoints", "ids"], "needs a folder outside"),
        (["--checkpoints", "ids/progress"], "needs a folder outside"),
        (["--checkpoints", "flows.html"], "is a file"),
        (["--report", "flows.html", "--overwrite"], "is in use"),
        (["--report", "a.html", "--checkpoints", "a.html"], "is in use"),
        (["--set", "scorer={name='classifier', estimator='sklearn.svm:SVC'}"], "cannot be saved"),
    ],
)
def test_what_would_fail_after_training_is_refused_first(
    cli, tmp_path, monkeypatch, options, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "flows.html").write_text("never read")
    assert_refused(cli("train", "flows.html", "--out", "ids", *options), cause)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["never read"]


def test_all_normal_covers_an_unlabelled_test_file(cli, tmp_path):
    for name, seed in (("quiet.csv", 0), ("later.csv", 1)):
        frame = jaxids.simulate(600, seed)
        frame[frame.label == "normal"].drop(columns="label").to_csv(tmp_path / name, index=False)
    options = "--all-normal", "--test", tmp_path / "later.csv", "--set", "training.evaluations=300"
    outcome = cli("train", tmp_path / "quiet.csv", "--out", tmp_path / "ids", *options, "--json")
    assert outcome.json["metrics"]["far"] < 0.05


def test_a_detector_inside_the_folder_of_flows_is_not_read_as_flows(detector, flows):
    detector.save(flows.parent / "ids")
    assert len(jaxids.read(flows.parent)) == len(FRAME)
