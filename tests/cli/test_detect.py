import io
import json
import resource
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import jaxids
from jaxids.alerts import detection
from jaxids.data import simulate
from jaxids.data.formats import lines

QUICK = {"joint.trees": 30, "training.evaluations": 300}
TODAY = simulate(1500, seed=1)


def command(*arguments):
    """`jaxids detect` in a new process, which heeds Ctrl-C even if the tests do not."""
    heed = "signal.signal(signal.SIGINT, signal.default_int_handler)"
    program = f"import signal, jaxids.cli; {heed}; jaxids.cli.main()"
    return [sys.executable, "-c", program, "detect", *arguments]


@pytest.fixture(scope="module")
def trained():
    return jaxids.train(simulate(3000, seed=0), settings=QUICK)


@pytest.fixture(scope="module")
def folder(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector") / "ids"
    trained.save(folder)
    return folder


@pytest.fixture
def today(tmp_path):
    TODAY.to_csv(tmp_path / "today.csv", index=False)
    return tmp_path / "today.csv"


def test_alerts_are_the_rows_that_the_detector_flags(cli, folder, today, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 50_000)
    monkeypatch.setattr(detection, "PART_BYTES", 1)
    outcome = cli("detect", folder, today)
    found = pd.read_json(io.StringIO(outcome.out), lines=True)
    flagged = TODAY[jaxids.load(folder).predict(TODAY)]
    assert len(flagged) > 300
    assert (found["row"] - 2).tolist() == flagged.index.tolist()
    for name in ("src_ip", "src_port", "dest_ip", "dest_port"):
        assert found[name].tolist() == flagged[name].tolist()
    assert found["timestamp"].dt.tz_localize(None).tolist() == flagged["time"].tolist()
    assert found["reasons"].map(len).mean() > 1
    assert f"Flows: 1,500. Alerts: {len(flagged):,}." in outcome.err


def test_small_files_are_judged_together_with_the_same_result(folder, tmp_path, monkeypatch):
    for number in range(6):
        part = TODAY[number * 250 :][:250]
        part = part.drop(columns="src_port") if number == 3 else part
        (tmp_path / f"{number}.csv").write_text(part.to_csv(index=False) + "a torn line\n")
    detector, sizes, assess = jaxids.load(folder), [], jaxids.Detector.assess
    monkeypatch.setattr(
        jaxids.Detector,
        "assess",
        lambda self, flows: sizes.append(len(flows)) or assess(self, flows),
    )
    together = jaxids.detect(detector, tmp_path)
    assert sorted(sizes) == [250, 500, 750]
    monkeypatch.setattr(detection, "PART_BYTES", 1)
    apart = jaxids.detect(detector, tmp_path)
    pd.testing.assert_frame_equal(together.alerts, apart.alerts)
    assert together.as_dict() == apart.as_dict() and len(together.skipped) == 6


def test_shares_read_each_file_once_and_give_the_alerts_of_the_whole(cli, folder, tmp_path):
    for number in range(5):
        TODAY[number * 300 :][:300].to_csv(tmp_path / f"{number}.csv", index=False)
    (tmp_path / "README").write_text("These are today's flows.")
    arguments = "detect", folder, tmp_path, "--alerts-only"
    whole, first, second = (cli(*arguments, "--share", share) for share in ("1/1", "1/2", "2/2"))
    assert whole.out == cli(*arguments).out
    assert sorted((first.out + second.out).splitlines()) == sorted(whole.out.splitlines())
    assert "Flows: 900." in first.err and "README" in first.err and "README" not in second.err
    assert "at most 5 shares" in cli(*arguments, "--share", "6/6").err
    assert "needs --alerts-only" in cli("detect", folder, tmp_path, "--share", "1/2").err


def test_every_score_is_the_same_for_shuffled_and_extra_columns(cli, folder, today, tmp_path):
    other = TODAY.iloc[:, ::-1].rename(columns=str.upper).assign(extra=3, LABEL="unclear")
    other.to_csv(today, sep=";", decimal=",")
    options = "--all", "--reasons", 0, "--out", tmp_path / "a.parquet", "--json"
    totals = cli("detect", folder, today, *options).json
    scores = pd.read_parquet(tmp_path / "a.parquet")
    np.testing.assert_array_equal(scores["score"], jaxids.load(folder).score(TODAY))
    assert (totals["rows"], totals["alerts"]) == (1500, scores["alert"].sum())
    assert totals["shifted"] == []


def test_shifted_columns_are_named(cli, folder, today):
    normal = TODAY[TODAY["label"] == "normal"]
    epochs = normal["recent_flows"].where(normal.index % 5 > 0, 1.5e15)
    changed = {"duration": normal["duration"] * 1e6, "state": "closed", "recent_flows": epochs}
    normal.assign(**changed).to_csv(today)
    shifted = cli("detect", folder, today, "--json").json["shifted"]
    assert {column["column"] for column in shifted} == set(changed)


def test_an_error_keeps_the_alerts_so_far_and_any_earlier_ones(cli, folder, today, tmp_path):
    out, other = tmp_path / "alerts.csv", tmp_path / "other.csv"
    TODAY.drop(columns="ttl").to_csv(other)
    count = jaxids.load(folder).predict(TODAY).sum()
    for kept in (out, tmp_path / "alerts.partial.csv"):
        outcome = cli("detect", folder, today, other, "--out", out)
        assert outcome.status == 1 and "other.csv lacks 1 of the" in outcome.err
        assert f"Alerts: {count}." in outcome.out and "cut short" in outcome.out
        assert len(pd.read_csv(kept)) == len(pd.read_csv(out)) == count


@pytest.mark.parametrize("option", ["--out", "--incidents"])
def test_no_output_replaces_an_input_or_the_detector(cli, folder, today, tmp_path, option):
    (tmp_path / "allow.json").write_text("10.0.0.1")
    for name in (today, folder / "detector.json", tmp_path / "allow.json"):
        options = option, name, "--allow", tmp_path / "allow.json", "--overwrite"
        assert "is one of the inputs" in cli("detect", folder, today, *options).err


@pytest.mark.parametrize("name", ["alerts.jsonl", "alerts.csv", "alerts.parquet"])
def test_outputs_in_an_input_folder_are_not_read_back(cli, folder, today, name):
    logs = today.parent
    outputs = "--out", logs / name, "--incidents", logs / "a.json", "--report", logs / "a.html"
    for _ in range(2):
        outcome = cli("detect", folder, logs, *outputs, "--json")
        assert (outcome.json["rows"], outcome.json["skipped"]) == (1500, 0)


def test_allowed_alerts_are_hidden_and_counted(cli, folder, today, tmp_path):
    flagged = TODAY[jaxids.load(folder).predict(TODAY)]
    host = flagged["src_ip"].mode()[0]
    (tmp_path / "allow.txt").write_text(f"from {host}\n")
    options = "--allow", tmp_path / "allow.txt", "--out", tmp_path / "a.csv", "--json"
    totals = cli("detect", folder, today, *options).json
    others = flagged[flagged["src_ip"] != host]
    assert (pd.read_csv(tmp_path / "a.csv")["row"] - 2).tolist() == others.index.tolist()
    assert totals["alerts"] == len(others) == len(flagged) - totals["allowed"]["alerts"]


def test_alerts_are_the_same_without_incidents_and_in_python(cli, folder, today):
    alone = cli("detect", folder, today, "--alerts-only")
    assert alone.out == cli("detect", folder, today).out and "Incidents" not in alone.err
    alerts = jaxids.detect(folder, today).alerts
    written = pd.read_json(io.StringIO(alone.out), lines=True)
    assert alerts["row"].tolist() == written["row"].tolist()
    assert alerts["reasons"].map(list).tolist() == written["reasons"].tolist()


def test_explain_gives_the_words_of_detect_before_and_after_saving(trained, folder):
    explained = trained.explain(TODAY)
    assert list(explained) == ["row", "column", "value", "usual", "reason"]
    assert explained["reason"].str.contains("rare with").any()
    assert (
        explained["reason"].tolist()
        == jaxids.detect(folder, TODAY).alerts["reasons"].explode().dropna().tolist()
    )
    assert [reason.split(" = ")[0] for reason in explained["reason"]] == list(explained["column"])
    assert trained.explain(TODAY[~trained.predict(TODAY)]).shape == (0, 5)


def test_a_full_disk_leaves_the_earlier_output(cli, folder, today, tmp_path):
    earlier = tmp_path / "out" / "alerts.jsonl"
    assert cli("detect", folder, today, "--out", earlier).status == 0
    whole = earlier.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        failed = cli("detect", folder, today, "--out", earlier)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failed.status == 1 and "Traceback" not in failed.err
    assert f"error: {earlier}: File too large" in failed.err
    assert earlier.read_bytes() == whole and list(earlier.parent.iterdir()) == [earlier]


def test_a_save_that_ends_midway_leaves_the_earlier_detector(folder, tmp_path):
    """The first save meets a full disk, and the second is killed."""
    earlier = [shutil.copytree(folder, tmp_path / name) for name in ("full", "killed")]
    program = """if True:
        import dataclasses, resource, signal, sys, jaxids
        other = dataclasses.replace(jaxids.load(sys.argv[1]), threshold=99.0)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        for folder, reaction in zip(sys.argv[1:], [signal.SIG_IGN, signal.SIG_DFL]):
            signal.signal(signal.SIGXFSZ, reaction)
            print("saving", flush=True)
            try:
                other.save(folder, overwrite=True)
            except (OSError, jaxids.InputError):
                print("failed", flush=True)
    """
    ended = subprocess.run([sys.executable, "-c", program, *earlier], capture_output=True)
    assert (ended.stdout, ended.returncode) == (b"saving\nfailed\nsaving\n", -signal.SIGXFSZ)
    for kept in earlier:
        assert jaxids.load(kept).threshold == jaxids.load(folder).threshold


def start_on_a_pipe(folder, *options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command(folder, "-", *options), text=True, **pipes)


def test_a_pipe_gives_each_alert_before_the_next_flow_arrives(folder):
    header, *rows = TODAY[jaxids.load(folder).predict(TODAY)].to_csv().splitlines(keepends=True)
    with start_on_a_pipe(folder) as process:
        process.stdin.write(header)
        for number, row in enumerate(rows[:3], 2):
            process.stdin.write(row)
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["row"] == number
        assert "Alerts: 3." in process.communicate()[1]


def test_a_watch_writes_as_it_goes_and_loses_nothing_when_ended(folder, tmp_path):
    out = tmp_path / "alerts.jsonl"
    header, *rows = TODAY[jaxids.load(folder).predict(TODAY)].to_csv().splitlines(keepends=True)
    for runs, ending in enumerate([signal.SIGKILL, signal.SIGTERM], 1):
        with start_on_a_pipe(folder, "--out", out) as process:
            process.stdin.write("".join([header, *rows[: 20 * runs], "torn,line\n"]))
            process.stdin.flush()
            assert any(f"skipped 1 line ({20 * runs + 2})" in line for line in process.stderr)
            deadline = time.monotonic() + 120
            while out.read_text().count("\n") < 20 * runs and time.monotonic() < deadline:
                time.sleep(0.01)
            process.send_signal(ending)
            process.wait(timeout=120)
            shown = process.stdout.read()
        assert pd.read_json(out, lines=True)["row"].tolist() == list(range(2, 20 * runs + 2))
    assert process.returncode == 0 and "Flows: 40. Alerts: 40." in shown


def test_one_spelling_of_cicflowmeter_scores_the_others(cli, samples, tmp_path):
    friday = samples / "cic2017_flows85_friday.csv"
    quick = "--config", "autoencoder", "--set", "training.evaluations=20"
    assert cli("train", friday, "--all-normal", *quick, "--out", tmp_path / "ids").status == 0
    for name, rows in [("cic2018_80col.csv", 154), ("iotid20_tabs.csv", 24)]:
        assert cli("detect", tmp_path / "ids", samples / name, "--json").json["rows"] == rows
    java = cli("detect", tmp_path / "ids", samples / "cicflowmeter_java_v4.csv", "--json").json
    assert "Idle Mean" in {column["column"] for column in java["shifted"]}
    python = cli("detect", tmp_path / "ids", samples / "cicflowmeter_py.csv")
    assert "another flow meter" in python.err
