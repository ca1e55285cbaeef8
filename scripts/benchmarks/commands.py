"""Every command and main Python call, cold and warm, on simulated flows.

    python scripts/bench.py commands -- [ROWS...]

A cold command has an empty compilation cache and a warm one repeats it. A cold call is the first
of its process and a warm one the second. The flows are widened to 57 features, and the networks
and swarms have sizes that nothing was tuned to. Peers are LightGBM, pandas and scikit-learn at
their defaults, as a script for a command and as a warm call for a call.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

from benchmark import best_time, command, header, in_new_process, row, timed

FEATURES = 57
TUNING = "--config", "rnn-gd", "--trials", "6", "--set", "training.evaluations=3000"
STUDY = """
seeds = 3
evaluations = 3000
baselines = ["naive-bayes"]
methods = [{ config = "rnn-gd" }, { config = "rnn-abc" }]
"""


def write_flows(folder, rows):
    import numpy as np
    import pyarrow.csv

    import jaxids

    folder = Path(folder)
    frame, random = jaxids.simulate(rows), np.random.default_rng(0)
    features = jaxids.read(frame[:100]).schema.columns
    numbers = [name for name, kind in features.items() if kind == "number"]
    for extra in range(FEATURES - len(features)):
        noisy = frame[numbers[extra % len(numbers)]] * random.lognormal(0, 1, len(frame))
        frame[f"counter_{extra}"] = noisy.round()
    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame), folder / "flows.csv")
    (folder / "features.json").write_text(json.dumps(features))
    (folder / "study.toml").write_text(STUDY)


class Peers:
    def __init__(self, folder):
        self.folder, self.kinds = folder, json.loads((folder / "features.json").read_text())
        self.text = {name: "category" for name, kind in self.kinds.items() if kind != "number"}

    def read(self):
        import pandas as pd

        self.frame = pd.read_csv(self.folder / "flows.csv", engine="pyarrow")

    def inspect(self):
        return self.frame.duplicated(list(self.kinds)).sum(), self.frame.label.value_counts()

    def train(self):
        import lightgbm

        classifier = lightgbm.LGBMClassifier(verbose=-1)
        self.model = classifier.fit(self._x(), self.frame.label != "normal").booster_

    def save(self):
        self.model.save_model(self.folder / "lightgbm.txt")

    def load(self):
        import lightgbm

        self.model = lightgbm.Booster(model_file=self.folder / "lightgbm.txt")

    def score(self):
        return self.model.predict(self._x())

    def _x(self):
        return self.frame[list(self.kinds)].astype(self.text)


def peer_script(folder, steps):
    peers = Peers(Path(folder))
    for step in ["read", *steps.split()]:
        getattr(peers, step)()


def calls(folder):
    """Name -> seconds cold, warm and for the peer."""
    import jax

    import jaxids

    jaxids.use_cores()
    folder, made = Path(folder), {}
    peers = Peers(folder)
    peers.read()
    frame = peers.frame
    numbers = [name for name in peers.kinds if name not in peers.text]
    x = frame[numbers].rank(pct=True).to_numpy("f4")
    model, colony = jaxids.models.gelenbe(23), jaxids.optimizers.bee_colony(sources=14)

    def minimize():
        problem = jaxids.problems.training(model, x, frame.label != "normal", batch=700)
        float(jaxids.minimize(problem, colony, jax.random.key(0), 20_000).fitness)

    def fit():
        jaxids.FlowClassifier().fit(frame[list(peers.kinds)], frame.label != "normal")

    cases = [
        ("read(path)", lambda: jaxids.read(folder / "flows.csv"), peers.read),
        ("train(frame)", lambda: made.update(ids=jaxids.train(frame)), peers.train),
        ("score(frame)", lambda: made["ids"].score(frame), peers.score),
        ("load(path)", lambda: jaxids.load(folder / "ids"), None),
        ("FlowClassifier().fit", fit, peers.train),
        ("minimize", minimize, None),
    ]
    return {
        name: (timed(call), timed(call), peer and best_time(peer, 1)) for name, call, peer in cases
    }


def commands(folder):
    """Each one's name and arguments, and the steps of its peer. `new` starts empty."""
    data, ids, new = folder / "flows.csv", folder / "ids", folder / "new"
    out = ("--out", folder / "other", "--overwrite")

    def train(config, *settings):
        return ["train", data, *out, "--config", config, *(f"--set={pair}" for pair in settings)]

    column = next(name for name, kind in Peers(folder).kinds.items() if kind == "number")
    return [
        ("--help", ["--help"], None),
        ("list", ["list"], None),
        ("demo", ["demo", "--report", folder / "demo.html", "--overwrite"], None),
        ("inspect", ["inspect", data], "inspect"),
        ("train", ["train", data, "--out", ids, "--overwrite"], "train save"),
        ("train --config rnn-gd", train("rnn-gd", "model.hidden=23"), None),
        (
            "train --config rnn-abc",
            train("rnn-abc", "model.hidden=23", "optimizer.sources=14"),
            None,
        ),
        (
            "train --config icso-rnn",
            train("icso-rnn", "model.hidden=11", "optimizer.birds=26"),
            None,
        ),
        ("train --config optinet", train("optinet", "select.whales=7"), None),
        ("evaluate", ["evaluate", ids, data], "load score"),
        ("detect", ["detect", ids, data, "--out", folder / "alerts.jsonl"], "load score"),
        ("calibrate", ["calibrate", ids, data, *out], "load score"),
        ("evade", ["evade", ids, data, "--add", f"{column}=100"], None),
        ("hunt", ["hunt", data], None),
        ("select", ["select", data], None),
        ("tune", ["tune", data, *TUNING, "--out", new / "tuned.toml"], None),
        ("study", ["study", folder / "study.toml", data, "--out", new / "study"], None),
    ]


def afresh(folder, arguments, cache):
    """The seconds of a command that finds no earlier run to resume."""
    (folder / "new").mkdir()
    seconds = command(*arguments, cache=cache).seconds
    shutil.rmtree(folder / "new")
    return seconds


def measure(folder):
    """Name -> seconds cold, warm and for the peer."""
    times = {}
    for name, arguments, steps in commands(folder):
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = afresh(folder, arguments, cache), afresh(folder, arguments, cache)
        peer = steps and in_new_process(peer_script, folder, steps).seconds
        times[f"jaxids {name}"] = cold, warm, peer
    return times | in_new_process(calls, folder).result


def written(seconds):
    if seconds is None:
        return ""
    return "<0.01" if seconds < 0.005 else f"{seconds:.{1 if seconds > 1 else 2}f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[1000, 1_000_000])
    sizes, tables = parser.parse_args().rows, []
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            in_new_process(write_flows, folder, rows)
            tables.append(measure(Path(folder)))
    header("", *(title for rows in sizes for title in (f"{rows:,} rows: cold", "warm", "peer")))
    for name in tables[0]:
        row(f"`{name}`", *(written(seconds) for table in tables for seconds in table[name]))


if __name__ == "__main__":
    main()
