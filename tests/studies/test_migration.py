"""saved/format-1 is a study of simulated flows that jaxids 0.1.0 stored. It is never rewritten.

Its page and figures were left out, for their size.
"""

import base64
import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from jaxids.studies import attempt, load_study, migration, protocols, run_study, write_report
from jaxids.studies.report import conclusions

SAVED = Path(__file__).parent / "saved/format-1"
METHODS = [
    "rnn-gd, classes families",
    "rnn-gd, classes binary",
    "selected",
    "default",
    "naive-bayes",
]


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(SAVED, tmp_path, dirs_exist_ok=True)
    os.utime(tmp_path / "simulated.csv", (2**32, 2**32))  # its rows show it the same, not its age
    return tmp_path


@pytest.fixture
def resume(folder, monkeypatch):
    """Opens the study after an edit. A run that would be done again shows as a failed one."""

    def train(*_, **__):
        raise RuntimeError("done again")

    def opened(old="", new=""):
        file = folder / "example.toml"
        file.write_text(file.read_text().replace(old, new, 1))
        return run_study(load_study(file), folder / "results")

    monkeypatch.setattr(attempt, "train", train)
    return opened


@pytest.fixture
def read_otherwise(folder, monkeypatch):
    os.utime(folder / "simulated.csv", (0, 0))
    monkeypatch.setattr(protocols.splits, "content_hash", lambda *_: "read otherwise")
    monkeypatch.setattr(migration, "_hash_then", lambda _: "read otherwise")


def done_again(results):
    return list(dict.fromkeys(record.method for record in results.failed))


def test_it_opens_with_the_same_figures_and_no_run_is_done_again(folder, resume):
    before = pd.read_csv(SAVED / "results/runs.csv").drop(columns=["fold", "error"])
    for _ in range(2):  # as format 1, and then as format 2
        after = resume().frame()
        pd.testing.assert_frame_equal(after[before.columns].astype(before.dtypes), before)
    columns = list(pd.read_csv(SAVED / "results/runs.csv"))
    assert list(after)[: len(columns)] == columns
    assert json.loads((folder / "results/study.json").read_text())["format"] == 2
    for file in SAVED.glob("results/runs/*"):
        assert (folder / file.relative_to(SAVED)).read_bytes() == file.read_bytes()


def test_a_run_has_only_the_figures_that_follow_from_what_it_stored(resume):
    results = resume()
    runs = results.frame().query("seed == 0").set_index("method")
    assert runs["macro_f1"].notna().tolist() == [True, False, False, True, False]
    assert runs["mcc"].notna().all() and runs["pr_auc"].isna().all()
    assert any(
        "naive-bayes were trained on two classes" in c for c in conclusions.cautions(results)
    )
    # Its config said "mse", but the default detector's loss was a log loss.
    assert runs.loc["default", "loss"] == "cross-entropy"
    assert results.comparisons[0].scores("train_mse")["default"].isna().all()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("keep = 4", "keep = 5", ["selected"]),
        ("joint.trees = 5", "joint.trees = 5, scorer = 'joint'", ["default"]),  # a gained setting
        ("joint.trees = 5", "joint.trees = 5, joint.ramps = 2", ["default"]),
        ("seeds", "classes = 'families'\nmetric = 'f1'\nseeds", ["selected", "naive-bayes"]),
        ("seeds", "metric = 'pr_auc'\nseeds", METHODS),
        ("seeds", "far = 0.01\nseeds", [method for method in METHODS if method != "default"]),
        ("source", "share = 0.3\nsource", METHODS),
    ],
)
def test_an_old_run_never_answers_another_question(resume, old, new, expected):
    assert done_again(resume(old, new)) == expected


def test_an_edit_is_seen_whatever_the_age_of_the_file(folder, resume, read_otherwise):
    flows = pd.read_csv(folder / "simulated.csv")
    flows.loc[:40, "label"] = "normal"
    flows.to_csv(folder / "simulated.csv", index=False)
    os.utime(folder / "simulated.csv", (0, 0))
    assert done_again(resume()) == METHODS


def test_new_seeds_join_old_runs_of_the_same_kind_on_the_same_rows(resume):
    runs = resume("seeds = 2", "seeds = 3").frame().query("seed < 2")
    # The old baseline learnt two classes, and the old default had more ramps than a new seed's.
    assert sorted(runs.query("format == 2")["method"]) == ["default"] * 2 + ["naive-bayes"] * 2


def test_data_that_is_now_read_otherwise_keeps_its_runs_with_a_caution(resume, read_otherwise):
    for _ in range(2):
        results = resume()
        assert done_again(results) == []
        assert any("no hash confirms" in caution for caution in conclusions.cautions(results))


def test_runs_on_data_that_was_read_otherwise_are_never_paired_with_new(resume, read_otherwise):
    assert set(resume("seeds = 2", "seeds = 3").frame()["format"]) == {2}
    assert set(resume("seeds = 3", "seeds = 2").frame()["format"]) == {2}


def test_data_that_is_read_otherwise_must_be_older_than_its_runs(folder, resume, read_otherwise):
    os.utime(folder / "simulated.csv", (2**32, 2**32))
    for _ in range(2):
        assert done_again(resume()) == METHODS


def test_the_old_report_makes_way_and_nothing_of_it_is_lost(folder, resume, rendered):
    out = folder / "results"
    table = base64.b64encode((out / "tables/results.csv").read_bytes()).decode()
    page = f'<section id="conclusion"><a href="data:text/csv;base64,{table}">'
    (out / "report.html").write_text(page)
    (out / "tables/results.tex").write_text("edited")
    assert write_report(resume(), out) == out / "report.html"
    assert (out / "report-format-1.html").read_text() == page
    assert (out / "runs-format-1.csv").read_text() == (SAVED / "results/runs.csv").read_text()
    assert [file.name for file in out.rglob("*.new.*")] == ["results.new.tex"]
    assert (out / "tables/results.tex").read_text() == "edited"
    before = pd.read_csv(SAVED / "results/tables/results.csv")
    pd.testing.assert_frame_equal(pd.read_csv(out / "tables/results.csv"), before)
