"""Virtual devices in one process, and two real processes on loopback."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose

import jaxids

MEASURE = """
import json, re, sys
import jax, numpy as np
if sys.argv[1:]:
    address, rank = sys.argv[1:]
    jax.distributed.initialize(address, 2, int(rank), coordinator_bind_address=address)
import jaxids

rng = np.random.default_rng(0)
x = np.c_[rng.random((30_011, 4)), np.eye(60)[rng.integers(0, 60, 30_011)]].astype("f4")
y, key, found = x[:, 0] > x[:, 1], jax.random.key(0), {}
for name, batch in {"narrowed": None, "small batch": 100, "large batch": 5003}.items():
    problem = jaxids.problems.training(jaxids.models.gelenbe(3), x, y, batch=batch)
    population = np.linspace(0.3, 0.9, 3 * len(problem.lower), dtype="f4").reshape(3, -1)

    @jax.jit
    def both(problem):
        values, pull_back = jax.vjp(problem.resample(key).fitness, population)
        return values, pull_back(np.ones(3, "f4"))[0]

    compiled = both.lower(problem).compile()
    gathered = re.findall(r"f32.[0-9]+,([0-9]+).* all-gather", compiled.as_text())
    assert set(gathered) <= {str(len(population))}, "the rows left their devices"
    found[name] = [np.asarray(part).tolist() for part in compiled(problem)]
held = sum(shard.data.size for shard in problem.tiles.x.addressable_shards) / problem.tiles.x.size
report = {"found": found, "devices": len(problem.tiles.x.devices()), "held": held}
if not sys.argv[1:]:  # the searches over masks divide their work among one machine's cores
    columns = jaxids.problems.feature_subset(x[:500, :4], y[:500], x[-450:, :4], y[-450:])
    rows = jaxids.problems.training(jaxids.models.elman(4), x[:50, :4], y[:50])
    nodes = jaxids.problems.structure(rows, rows, jaxids.optimizers.whale(2), key, 6, 0.1)
    score = jax.jit(lambda problem: problem.fitness(np.tri(4, dtype="f4")))
    report["masks"] = [score(search).tolist() for search in (columns, nodes)]
print(json.dumps(report))
"""

# The command, saving its progress after every step; and the same, killed after 20 steps.
SAVING = """
import jaxids.cli, jaxids.scorers.checkpoint
jaxids.scorers.checkpoint.SECONDS = 0
jaxids.cli.main()
"""
DYING = f"""
import itertools, signal
from jaxids.core import driver

def take_step_or_die(*arguments, take_step=driver._next_chunk, steps=itertools.count()):
    if next(steps) == 20:
        signal.raise_signal(signal.SIGKILL)
    return take_step(*arguments)

driver._next_chunk = take_step_or_die
{SAVING}
"""


def start(*arguments, devices=1):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    command = [sys.executable, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=environment, text=True, **pipes)


def finish(*processes):
    try:
        with ThreadPoolExecutor() as threads:  # a process with a full pipe holds up the other
            outputs = list(threads.map(lambda process: process.communicate(timeout=400), processes))
    finally:
        for process in processes:
            process.kill()
    return [(process.returncode, *out) for process, out in zip(processes, outputs, strict=True)]


def result(outcome):
    status, out, err = outcome
    assert status == 0, err
    return json.loads(out.splitlines()[-1])  # Gloo announces itself first


def loopback():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


@pytest.fixture(scope="module")
def alone():
    return result(*finish(start("-c", MEASURE)))


def test_three_devices_give_the_same_bits_as_one(alone):
    shared = result(*finish(start("-c", MEASURE, devices=3)))
    assert shared["devices"] == 3
    assert shared["found"] == alone["found"]
    assert shared["masks"] == alone["masks"]


def test_two_processes_match_one_and_hold_half_each(alone):
    address = loopback()
    for outcome in finish(*(start("-c", MEASURE, address, rank) for rank in range(2))):
        assert (result(outcome)["devices"], result(outcome)["held"]) == (2, 0.5)
        for name, parts in result(outcome)["found"].items():
            for part, expected in zip(parts, alone["found"][name], strict=True):
                assert_allclose(part, expected, 1e-4, 1e-7, err_msg=name)


def test_a_lost_process_ends_the_run_and_a_new_one_resumes(tmp_path):
    jaxids.simulate(3001).to_csv(tmp_path / "flows.csv", index=False)

    def run(lost=None):
        train = ["train", tmp_path / "flows.csv", "--out", tmp_path / "ids", "--config", "rnn-gd"]
        train += ["--set", "training.evaluations=302", "--set", "optimizer.rate=0.1", "--json"]
        train += ["--coordinator", loopback()]
        programs = [("-c", DYING) if rank == lost else ("-c", SAVING) for rank in range(2)]
        return finish(*(start(*programs[k], *train, "--share", f"{k + 1}/2") for k in range(2)))

    saved_at = [0]
    for lost in range(2):
        status, _, err = run(lost)[1 - lost]
        assert status == 1, err
        assert "a process of this run was lost" in err
        assert "Traceback" not in err
        assert not (tmp_path / "ids").exists()
        (saved,) = tmp_path.glob("ids.checkpoints/*.safetensors")
        arrays = safetensors.numpy.load_file(saved)
        saved_at.append(arrays[str(len(arrays) - 2)][-1])
    assert np.diff(saved_at).min() >= 3 * 19  # the twentieth step may be lost with its process

    first, second = run()
    assert second[:2] == (0, ""), second[2]
    assert len(first[1].splitlines()) == 1
    assert result(first)["device"] == "2 × cpu in 2 processes"
    assert result(first)["metrics"]["accuracy"] > 0.85
    assert jaxids.load(tmp_path / "ids").run.curve[0][0] == saved_at[-1]
    assert np.isfinite(result(first)["train_loss"])
