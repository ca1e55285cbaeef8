import pandas as pd

import jaxids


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
    assert set(cli("list", "--json").json["studies"]) == {"rnn-abc", "icso-rnn", "woa-sa"}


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
    assert "On calm.csv, the detector raised" in mine.read_text()
