import signal

import pandas as pd
import pytest
from sklearn import metrics

import jaxids
from jaxids.studies import attempt, load_study

pytestmark = pytest.mark.usefixtures("rendered")


def test_a_study_of_two_datasets_reports_what_failed(cli, home, tmp_path):
    file = home / "two.toml"
    file.write_text(
        "seeds = 1\nbaselines = ['naive-bayes']\n"
        "[[data]]\nsource = 'train.csv'\n[[data]]\nsource = 'test.csv'\nname = '../Other'\n"
        "[[methods]]\nname = 'bad'\nconfig = 'rnn-gd'\nset.model = 'own.py:broken'\n"
    )
    assert cli("study", file, "--out", tmp_path, "--share", "1/4").status == 1
    assert not (tmp_path / "report.html").exists()
    status, out, err = cli("study", file, "--out", tmp_path)
    assert (status, "error: 2 runs failed" in err) == (1, True)
    assert "1 of bad on train.csv: RuntimeError: <b>no</b> good" in out
    assert "&lt;b&gt;no&lt;/b&gt; good" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "tables/2-other-results.csv").is_file()
    assert pd.read_csv(tmp_path / "runs.csv")["error"].notna().tolist() == [True, False] * 2


def test_many_classes_are_measured_as_many_and_both_files_are_named(cli, home, tmp_path):
    file = home / "families.toml"
    file.write_text(
        "seeds = 2\nevaluations = 31\nbaselines = ['naive-bayes']\n"
        "[[data]]\nsource = 'train.csv'\ntest = 'test.csv'\n"
        "[[methods]]\nconfig = 'linear.toml'\nset.classes = 'families'\n"
    )
    status, out, err = cli("study", file, "--out", tmp_path)
    assert status == 0
    assert out.startswith("Trained on train.csv and tested on test.csv, ")
    assert "the best mean two-class F1" in out and "the best mean macro F1" in out
    before_the_runs = err.partition("[1/4]")[0]
    for text in ("own.py", "Too few seeds", "Label: column 'label'"):
        assert text in before_the_runs

    run = pd.read_csv(tmp_path / "runs.csv").iloc[-1]
    alone = jaxids.train(home / "train.csv", load_study(file).methods[1].recipe, 1)
    test = jaxids.read(home / "test.csv")
    true, named = list(test.families), list(alone.assess(test).family)
    assert (run["method"], run["classes"], run["tested_on"]) == (
        "naive-bayes",
        "families",
        "test.csv",
    )
    assert run["macro_f1"] == pytest.approx(metrics.f1_score(true, named, average="macro"))
    assert [run["precision:scan"], run["recall:scan"]] == pytest.approx(
        metrics.precision_recall_fscore_support(true, named, labels=["scan"], average="macro")[:2]
    )
    matrix = pd.read_csv(tmp_path / "tables/confusion.csv", index_col=[0, 1]).loc["naive-bayes"]
    assert (matrix == metrics.confusion_matrix(true, named, labels=matrix.columns)).all(axis=None)


def test_datasets_are_ranked_and_a_fixed_answer_is_seen_through(cli, home, tmp_path, rendered):
    rendered |= {"critical_difference", "2-test-csv-windows"}
    file = home / "ranked.toml"
    file.write_text(
        "seeds = 1\nmetric = 'mcc'\nbaselines = ['naive-bayes', 'sklearn.dummy:DummyClassifier']\n"
        "[[data]]\nsource = 'train.csv'\n"
        "[[data]]\nsource = 'test.csv'\nprotocol = 'rolling'\ntime = 'time'\nfolds = 2\n"
        "[[methods]]\nname = 'alarmist'\nbaseline = 'sklearn.dummy:DummyClassifier'\n"
        "set = { strategy = 'constant', constant = 1 }\n"
    )
    result = cli("study", file, "--out", tmp_path, "--json").json
    assert result["ranks"]["mean"] == {"naive-bayes": 1, "alarmist": 2.5, "DummyClassifier": 2.5}
    fixed = [text for text in result["cautions"] if text.startswith("On train.csv")]
    assert [text.partition(" for every flow")[0] for text in fixed] == [
        "On train.csv, alarmist does no better than one fixed answer: answering “attack”",
        "On train.csv, DummyClassifier does no better than one fixed answer: answering “normal”",
    ]
    for name in rendered:
        assert (tmp_path / f"figures/{name}.pdf").is_file()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_keeps_the_finished_runs(cli, home, tmp_path, monkeypatch, number):
    def train(flows, config, seed, **options):
        if seed == 2:
            signal.raise_signal(number)
        return jaxids.train(flows, config, seed, **options)

    (file := tmp_path / "mine.toml").write_text("[[methods]]\nbaseline = 'naive-bayes'\n")
    monkeypatch.setattr(attempt, "train", train)
    status, _, err = cli("study", file, home / "train.csv", "--out", tmp_path / "out")
    assert (status, "the same command resumes" in err) == (130, True)
    assert len(list((tmp_path / "out/runs").iterdir())) == 2


def test_only_a_study_of_one_run_takes_every_core_for_it(cli, home, tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(jaxids, "use_cores", lambda: calls.append("every core"))
    (file := tmp_path / "mine.toml").write_text("[[methods]]\nbaseline = 'naive-bayes'\n")
    for seeds in (1, 2):
        options = "--seeds", seeds, "--share", "1/2", "--out", tmp_path / str(seeds)
        assert cli("study", file, home / "train.csv", *options).status == 0
        assert calls == ["every core"]


def test_json_and_options(cli, home, tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text("[[methods]]\nbaseline = 'naive-bayes'\n[[methods]]\nbaseline = 'svm'\n")
    command = "study", file, home / "train.csv", "--out", tmp_path / "out"
    waiting = cli(*command, "--quick", "--share", "2/2", "--json").json
    assert (waiting["missing"], waiting["report"]) == (2, None)
    result = cli(*command, "--quick", "--seeds", 3, "--json").json
    assert [run["seed"] for run in result["runs"]] == [0, 0, 1, 1, 2, 2]
    assert result["tests"]["train.csv"]["svm"]["pairs"] == 3
    assert result["cautions"][0].startswith("This is a quick run")
    for share in ("0/2", "3/2", "half"):
        assert "K/N" in cli(*command, "--share", share).err
    shipped = {"rnn-abc", "icso-rnn", "woa-sa", "swarms", "many-classes"}
    assert set(cli("list", "--json").json["studies"]) == shipped


def test_single_runs_write_the_report_and_replace_nothing(cli, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mine = tmp_path / "jaxids-demo.html"
    mine.write_text("mine")
    small = "--config", "rnn-gd", "--set", "training.evaluations=32", "--set", "model.hidden=2"
    metrics = cli("demo", *small, "--out", "ids", "--json").json["metrics"]
    page = (tmp_path / "jaxids-demo-2.html").read_text()
    assert f"caught {metrics['tp']:,} of" in page
    assert "The flows are simulated" in page

    assert "already exists" in cli("train", home / "train.csv", "--out", "x", "--report", mine).err
    data = home / "test.csv"
    assert "ends in .html" in cli("evaluate", "ids", data, "--report", data, "--overwrite").err
    assert (mine.read_text(), (tmp_path / "x").exists()) == ("mine", False)

    jaxids.simulate(50, 0).drop(columns="label").to_csv("calm.csv", index=False)
    assert (
        cli("evaluate", "ids", "calm.csv", "--all-normal", "--report", mine, "--overwrite")[0] == 0
    )
    assert "tested on calm.csv, the detector raised" in mine.read_text()
