"""A study on real processes, on a real Dask cluster, and on an executor."""

import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import pytest

from jaxids.config.components import build
from jaxids.config.loading import load_config
from jaxids.config.parcel import Parcel
from jaxids.core import lockstep
from jaxids.studies import attempt, load_study, run_study

SCRIPT = """
import json, os, sys

import jax
import psutil

from jaxids.scorers import SCORERS, Scorer
from jaxids.studies import load_study, run_study

print("started")
PARENT = os.getpid()
os.environ |= {"OMP_NUM_THREADS": "2", "JAX_NUM_CPU_DEVICES": "2"}  # which no worker may take over


def bayes(only_here: bool = False) -> Scorer:
    if os.getpid() != PARENT:
        assert not only_here
        print(jax.device_count(), os.environ["OMP_NUM_THREADS"], jax.numpy.ones(1).dtype)
        sys.stdout.flush()
    return SCORERS["classifier"]("sklearn.naive_bayes:GaussianNB")


def listening(*_):
    processes = [psutil.Process(), *psutil.Process().children()]
    assert not [socket for process in processes for socket in process.net_connections()]


jax.config.update("jax_enable_x64", True)
scorers = [bayes, {"name": "__main__:bayes", "only_here": True}]
methods = [{"name": str(n), "config": "rnn-gd", "set": {"scorer": scorers[n]}} for n in (0, 1)]
study = load_study(json.loads(sys.argv[1]) | {"methods": methods})
results = run_study(study, "out", finished=listening, workers=2)
print([record.error for record in results.records])
"""


def test_a_script_with_its_own_components_needs_no_main_guard(table, tmp_path):
    (script := tmp_path / "scripts/mine.py").parent.mkdir()
    script.write_text(SCRIPT)
    (tmp_path / "random.py").write_text("raise SystemExit('the working folder was imported')")
    command = [sys.executable, script, json.dumps(table(seeds=1))]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("started\n1 1 float64\n[None, None]\n", "")


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_results(table, tmp_path):
    distributed = pytest.importorskip("distributed")
    study = load_study(table(seeds=4, methods=[{"baseline": "naive-bayes"}]))
    with distributed.LocalCluster(
        n_workers=0,
        processes=False,  # the second worker is in this process, and so imports nothing
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--no-nanny", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
        worker = psutil.Popen([*command, "--no-dashboard"], cwd=tmp_path)

        def replace_the_worker(record, number, total):
            if number == 2:
                worker.kill()
                cluster.scale(1)

        try:
            options = {"finished": replace_the_worker, "cluster": cluster.scheduler_address}
            remote = run_study(study, tmp_path / "remote", **options)
        finally:
            with suppress(psutil.NoSuchProcess):
                worker.kill()
            worker.wait()
    frames = remote.frame(), run_study(study, tmp_path / "here").frame()
    pd.testing.assert_frame_equal(*(f.drop(columns="seconds") for f in frames), check_exact=True)
    assert not remote.failed


def test_no_selection_is_made_twice_by_workers_that_share_nothing(table, tmp_path, monkeypatch):
    made = []
    monkeypatch.setattr(attempt, "build", lambda *spec: made.append(spec) or build(*spec))

    def selections_made(**grid):
        select = {"name": "information-gain", "keep": 4}
        method = {"baseline": "naive-bayes", "set": {"select": select}, "grid": grid}
        with ThreadPoolExecutor(3) as executor:
            study = load_study(table(methods=[method]))
            assert not run_study(study, tmp_path, workers=3, cluster=executor).failed
        return len(made)

    assert selections_made(var_smoothing=[0.1, 0.2], classes=["binary", "families"]) == 4
    assert selections_made(var_smoothing=[0.3, 0.4]) == 4
    assert len(list((tmp_path / "selections").iterdir())) == 4


def test_a_users_file_reaches_a_worker_that_lacks_it(home, tmp_path):
    (file := tmp_path / "gone.py").write_bytes((home / "own.py").read_bytes())
    config = load_config("rnn-gd", {"model": f"{file}:linear"})
    sent = pickle.dumps(Parcel.of([config]))
    file.unlink()
    there = pickle.loads(sent).unpacked(config)
    assert build("model", there.model).apply(2, 3) == 6
    assert there.optimizer == config.optimizer


def test_seeds_in_one_vmap_give_what_each_gives_alone(table, home, tmp_path, monkeypatch):
    batches, together = [], lockstep._together

    def counted(take_steps, optimizer, runs, *steps):
        results = together(take_steps, optimizer, runs, *steps)
        batches.append(len(runs))
        return results

    monkeypatch.setattr(lockstep, "_together", counted)
    method = {"config": str(home / "linear.toml"), "set": {"training.batch": 4}}
    study = load_study(table(seeds=3, methods=[method]))
    alone, batched = (run_study(study, tmp_path / str(n), vmap=n).records for n in (None, 2))
    assert set(batches) == {2}
    for one, other in zip(alone, batched, strict=True):
        curves = (np.array(record.outcome.convergence)[:, ::2] for record in (one, other))
        np.testing.assert_allclose(*curves, rtol=1e-4)
        assert one.outcome.metrics["f1"] == pytest.approx(other.outcome.metrics["f1"])

    def press_ctrl_c(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(lockstep, "_together", press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        run_study(study, tmp_path / "stopped", vmap=2)
    assert not (tmp_path / "stopped/runs").exists()

    monkeypatch.setattr(lockstep, "_together", lambda *_: 1 / 0)
    assert not run_study(study, tmp_path / "stopped", vmap=2).failed
