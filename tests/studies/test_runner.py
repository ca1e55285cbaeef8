import json
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import pytest

import jaxids
from jaxids.errors import InputError
from jaxids.selection import Selection
from jaxids.studies import attempt, load_study, run_study
from jaxids.studies.report import conclusions
from jaxids.workers import programs


def untimed(results):
    return results.frame().drop(columns="seconds")


def new_runs(study, folder, **options):
    done = []
    run_study(
        study, folder, finished=lambda run, *_: done.append((run.method, run.seed)), **options
    )
    return done


def test_a_run_is_train_with_its_seed_and_is_stored_with_its_causes(table, home, tmp_path):
    record = run_study(load_study(table()), tmp_path).records[1]
    settings = {"training.evaluations": 31}
    alone = jaxids.train(home / "train.csv", home / "linear.toml", 1, settings=settings)
    assert record.outcome.metrics.items() > alone.evaluate(home / "test.csv").items()
    assert record.outcome.train_loss == alone.run.train_loss
    assert record.outcome.evaluations == alone.run.evaluations == 1 + 9 * 3 + 1  # whole steps
    files = [json.loads(file.read_text()) for file in (tmp_path / "runs").iterdir()]
    stored = next(file for file in files if file["seed"] == 1)
    assert (stored["format"], stored["versions"]["jaxids"]) == (2, jaxids.__version__)
    assert (len(stored["data_hash"]), stored["config"]["optimizer"]["rate"]) == (64, 0.1)


def test_a_study_killed_halfway_and_resumed_equals_one_left_alone(home, tmp_path):
    file = home / "killed.toml"
    file.write_text(
        "seeds = 6\nevaluations = 31\n[[data]]\nsource = 'train.csv'\ntest = 'test.csv'\n"
        "[[methods]]\nconfig = 'linear.toml'\n"
        "[[methods]]\nbaseline = 'random-forest'\nset.n_estimators = 20\n"
    )
    command = [sys.executable, "-m", "jaxids", "study", file, "--out", tmp_path / "killed"]
    with psutil.Popen([*command, "--workers=2"], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("[1/12]"))
        lost, other = process.children()
        lost.kill()
        next(line for line in process.stderr if "a worker was lost" in line)
        next(line for line in process.stderr if re.match(r"\[([5-9]|10)/12\]", line))
        process.send_signal(signal.SIGKILL)
        process.stderr.read()  # which ends when no worker is left to write to it
    assert not other.is_running() or other.status() == psutil.STATUS_ZOMBIE
    study = load_study(file)
    assert len(new_runs(study, tmp_path / "killed")) <= 7
    resumed, alone = (run_study(study, tmp_path / name) for name in ("killed", "alone"))
    pd.testing.assert_frame_equal(untimed(resumed), untimed(alone), check_exact=True)
    assert [r.outcome.curves for r in resumed.records] == [r.outcome.curves for r in alone.records]


def test_an_interrupted_run_stops_the_study_and_is_not_kept(table, tmp_path, monkeypatch):
    def press_ctrl_c(stage, progress):
        raise KeyboardInterrupt

    def train(flows, config, seed, watch, **options):
        return jaxids.train(flows, config, seed, watch=press_ctrl_c if seed else None, **options)

    study = load_study(table(seeds=3))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(attempt, "train", train)
        run_study(study, tmp_path)
    assert new_runs(study, tmp_path) == [("linear", 1), ("linear", 2)]


def test_a_fit_that_catches_ctrl_c_is_not_kept_half_done(table, tmp_path, monkeypatch):
    def train(*arguments, **options):
        with suppress(KeyboardInterrupt):  # as scikit-learn's MLPClassifier does
            signal.raise_signal(signal.SIGINT)
        return jaxids.train(*arguments, **options)

    monkeypatch.setattr(attempt, "train", train)
    with pytest.raises(KeyboardInterrupt):
        run_study(load_study(table(methods=[{"baseline": "naive-bayes"}])), tmp_path)
    assert not (tmp_path / "runs").exists()


def test_a_selection_of_numpys_values_and_nan_is_stored_and_read_again(table, tmp_path):
    def by_variance(flows, targets, key, *callbacks):
        names = np.array(list(flows.features)[:3])
        scores = dict(zip(names, np.array([np.inf, 2, np.nan], np.float32), strict=True))
        return Selection(list(names), scores, evaluations=np.int64(3))

    method = {"baseline": "naive-bayes", "set": {"select": by_variance}}
    results = run_study(load_study(table(seeds=1, methods=[method])), tmp_path)
    assert (results.missing, results.failed) == (0, [])
    assert list(results.records[0].outcome.chosen.selection.scores.values()) == [2]


def test_an_edit_while_the_study_runs_reaches_none_of_its_runs(table, home, tmp_path):
    own = shutil.copy(home / "own.py", tmp_path / "edited.py")
    method = {"config": str(home / "linear.toml"), "set": {"model": f"{own}:linear"}}
    study = load_study(table(methods=[method]))
    results = run_study(study, tmp_path / "out", finished=lambda *_: own.write_text("cut sho"))
    assert (len(results.records), results.failed) == (2, [])


def test_a_failure_in_a_copy_of_the_users_file_names_that_file(table, home, tmp_path):
    mine = shutil.copy(home / "own.py", tmp_path / "mine.py")
    study = load_study(table(methods=[{"config": "rnn-gd", "set": {"model": f"{mine}:broken"}}]))
    results = run_study(study, tmp_path / "out", finished=lambda *_: mine.write_text("cut sho"))
    assert ["(mine.py, line" in record.error for record in results.failed] == [True, True]


def test_workers_share_the_runs_out(table, tmp_path):
    study = load_study(table(baselines=["naive-bayes"]))
    parts = [new_runs(study, tmp_path / "shared", share=(k, 3)) for k in (3, 1)]
    assert parts == [[("linear", 1), ("naive-bayes", 1)], [("linear", 0)]]
    assert run_study(study, tmp_path / "shared", (1, 3)).missing == 1
    shared, alone = (
        run_study(study, tmp_path / "shared", (2, 3)),
        run_study(study, tmp_path / "one"),
    )
    pd.testing.assert_frame_equal(untimed(shared), untimed(alone), check_exact=True)


def test_a_failed_run_loses_no_other_and_is_tried_again(table, home, tmp_path):
    bad = {"name": "bad", "config": "rnn-gd", "set": {"model": f"{home}/own.py:broken"}}
    study = load_study(table(methods=[bad], baselines=["naive-bayes"]))
    results = run_study(study, tmp_path)
    lines = (home / "own.py").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "raise RuntimeError" in text)
    error = f"RuntimeError: <b>no</b> good (own.py, line {line})"
    assert [record.error for record in results.failed] == [error] * 2
    assert list(results.comparisons[0].outcomes) == ["naive-bayes"]
    assert new_runs(study, tmp_path) == [("bad", 0), ("bad", 1)]


def test_only_what_changed_is_run_again(table, home, tmp_path):
    out, own, data = tmp_path / "out", tmp_path / "moved.py", tmp_path / "flows.csv"
    shutil.copy(home / "own.py", own)
    shutil.copy(home / "train.csv", data)
    run_study(load_study(table(seeds=1, baselines=["naive-bayes"])), out)

    def again(seeds=1, **changes):
        method = {"config": str(home / "linear.toml"), "set": {"model": f"{own}:linear"}}
        source = {"source": str(data), "test": str(home / "test.csv")}
        changes |= {"methods": [method], "data": [source], "baselines": ["naive-bayes"]}
        return new_runs(load_study(table(seeds=seeds, **changes)), out)

    assert again() == []
    assert again(seeds=2) == [("linear", 1), ("naive-bayes", 1)]
    assert again(evaluations=34) == [("linear", 0)]
    own.write_text(own.read_text() + "# edited\n")
    assert again() == [("linear", 0)]
    data.write_text(data.read_text().replace("flood", "normal", 1))
    assert again() == [("linear", 0), ("naive-bayes", 0)]
    for file in (out / "runs").iterdir():
        file.write_text("{ cut")
    assert again() == [("linear", 0), ("naive-bayes", 0)]


def test_an_edit_to_a_users_classifier_is_run_again(table, tmp_path, monkeypatch):
    module = tmp_path / "own_bayes.py"
    module.write_text("from sklearn.naive_bayes import GaussianNB\nclass Own(GaussianNB): pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    study = load_study(table(seeds=1, methods=[{"baseline": "own_bayes:Own"}]))
    assert [new_runs(study, tmp_path / "out") for _ in range(2)] == [[("Own", 0)], []]
    module.write_text(module.read_text() + "# edited\n")
    assert new_runs(study, tmp_path / "out") == [("Own", 0)]


def test_convergence_is_on_all_rows_and_leaves_out_compilation(table, home, tmp_path):
    method = {"config": str(home / "linear.toml"), "set": {"training.batch": 4}}
    study = load_study(table(seeds=1, evaluations=302, methods=[method]))
    outcome = run_study(study, tmp_path).records[0].outcome
    spent, seconds, losses = np.transpose(outcome.convergence)
    assert 10 <= len(spent) <= 13 and spent[-1] == 301
    assert losses[-1] == outcome.train_loss
    assert seconds[0] < 0.1 * seconds[-1] and seconds[-1] < outcome.seconds


def test_a_window_without_attacks_does_not_lower_the_mean(table, tmp_path):
    flows = jaxids.simulate(900, 0).sort_values("time")
    flows.iloc[590:, flows.columns.get_loc("label")] = "normal"
    flows.to_csv(tmp_path / "flows.csv", index=False)
    data = {
        "source": str(tmp_path / "flows.csv"),
        "protocol": "rolling",
        "time": "time",
        "folds": 2,
    }
    study = load_study(table(seeds=1, data=[data], methods=[{"baseline": "naive-bayes"}]))
    results = run_study(study, tmp_path / "out")
    busy, quiet = (record.outcome.metrics for record in results.records)
    scores = {key: results.comparisons[0].scores(key).iat[0, 0] for key in ("f1", "recall", "far")}
    assert scores == {
        "f1": busy["f1"],
        "recall": busy["recall"],
        "far": (busy["far"] + quiet["far"]) / 2,
    }


def test_the_report_says_that_a_baseline_learnt_families(table, tmp_path):
    methods = [{"baseline": "naive-bayes", "grid": {"classes": ["binary", "families"]}}]
    cautions = conclusions.cautions(
        run_study(load_study(table(seeds=1, methods=methods)), tmp_path)
    )
    assert any(
        c.startswith("“naive-bayes, classes families” learnt the families") for c in cautions
    )


def test_a_selection_is_made_once_for_the_models_that_share_it(table, home, tmp_path):
    select = {"name": "information-gain", "keep": 4}
    method = {"config": str(home / "linear.toml"), "set": {"select": select}}
    study = load_study(table(methods=[method | {"grid": {"training.evaluations": [10, 31]}}]))
    (comparison,) = run_study(study, tmp_path).comparisons
    assert len(list((tmp_path / "selections").iterdir())) == study.seeds
    assert len(comparison.selections) == 1
    alone = jaxids.train(home / "train.csv", study.methods[1].recipe, 1)
    assert (
        comparison.records[-1].outcome.metrics.items() > alone.evaluate(home / "test.csv").items()
    )


def test_folds_are_averaged_within_a_seed(table, tmp_path):
    data = [{"source": "simulated", "protocol": "leave-family-out", "rows": 300}]
    study = load_study(table(data=data, methods=[{"baseline": "naive-bayes"}]))
    results = run_study(study, tmp_path)
    by_seed = results.frame().groupby("seed")["recall"]
    assert by_seed.size().tolist() == [5, 5]
    unseen = results.comparisons[0].scores("recall_unseen")["naive-bayes"]
    assert unseen.tolist() == pytest.approx(by_seed.mean().tolist())


def test_compiled_programs_are_let_go_as_widths_vary(table, home, tmp_path, monkeypatch):
    grid = {"data.drop": [[], ["ttl"], ["ttl", "state"]]}
    study = load_study(
        table(
            seeds=1,
            methods=[{"config": str(home / "linear.toml"), "grid": grid}],
            baselines=["naive-bayes"],
        )
    )
    counts, clearings = [], []
    # Clearing the real caches would make every later test compile again.
    monkeypatch.setattr(programs.jax, "clear_caches", lambda: clearings.append(len(counts)))

    def finished(*_):
        counts.append(programs.live_programs())
        monkeypatch.setattr(programs, "MOST_PROGRAMS", counts[min(1, len(counts) - 1)])
        monkeypatch.setattr(programs, "MOST_MAPS", 10**9)

    assert not run_study(study, tmp_path, finished=finished).failed
    assert counts[2] > counts[1]
    assert clearings == [3]


def test_a_folder_of_other_things_is_left_alone(table, tmp_path):
    study = load_study(table())
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="holds files that are no study's"):
        run_study(study, tmp_path)
    for index, message in (
        ({"name": "study"}, "no study's"),
        ({"format": 1, "name": "other"}, "holds the study other"),
        ({"format": 3}, "study format 3"),
    ):
        (tmp_path / "study.json").write_text(json.dumps(index))
        with pytest.raises(InputError, match=message):
            run_study(study, tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"
