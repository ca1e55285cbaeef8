"""Every command and main Python call, cold and warm, on simulated flows.

    python scripts/bench.py commands -- [ROWS...]

A cold command has an empty compilation cache and a warm one repeats it. A cold call is the first
of its process and a warm one the second. The flows are widened to 57 features, and the networks
and swarms have sizes that nothing was tuned to. Peers are LightGBM, pandas and scikit-learn at
their defaults, as a script for a command and as a call for a call.
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmark import command, process, row, timed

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

    frame, random = jaxids.simulate(int(rows)), np.random.default_rng(0)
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

        model = lightgbm.LGBMClassifier(verbose=-1).fit(self._x(), self.frame.label != "normal")
        model.booster_.save_model(self.folder / "lightgbm.txt")

    def score(self):
        import lightgbm

        return lightgbm.Booster(model_file=self.folder / "lightgbm.txt").predict(self._x())

    def _x(self):
        return self.frame[list(self.kinds)].astype(self.text)


def peer(folder, step):
    peers = Peers(folder)
    peers.read()
    getattr(peers, step)()


def calls(folder):
    import jax

    import jaxids

    jaxids.use_cores()
    peers, made = Peers(folder), {}
    peers.read()
    frame = peers.frame
    x = (
        frame[[name for name in peers.kinds if name not in peers.text]]
        .rank(pct=True)
        .to_numpy("f4")
    )
    model, colony = jaxids.models.gelenbe(23), jaxids.optimizers.bee_colony(sources=14)

    def minimize():
        problem = jaxids.problems.training(model, x, frame.label != "normal", batch=700)
        float(jaxids.minimize(problem, colony, jax.random.key(0), 20_000).fitness)

    def fit():
        jaxids.FlowClassifier().fit(frame[list(peers.kinds)], frame.label != "normal")

    for name, call, rival in [
        ("read(path)", lambda: jaxids.read(folder / "flows.csv"), peers.read),
        ("train(frame)", lambda: made.update(ids=jaxids.train(frame)), peers.train),
        ("score(frame)", lambda: made["ids"].score(frame), peers.score),
        ("load(path)", lambda: jaxids.load(folder / "ids"), None),
        ("FlowClassifier().fit", fit, peers.train),
        ("minimize", minimize, None),
    ]:
        print(json.dumps([name, timed(call), timed(call), rival and timed(rival)]))


def commands(folder):
    data, ids = folder / "flows.csv", folder / "ids"
    out = ("--out", folder / "other", "--overwrite")

    def train(config, *settings):
        return ["train", data, *out, "--config", config, *(f"--set={pair}" for pair in settings)]

    column = next(name for name, kind in Peers(folder).kinds.items() if kind == "number")
    return [
        ("--help", ["--help"], None),
        ("list", ["list"], None),
        ("demo", ["demo", "--report", folder / "demo.html", "--overwrite"], None),
        ("inspect", ["inspect", data], "inspect"),
        ("train", ["train", data, "--out", ids, "--overwrite"], "train"),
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
        ("evaluate", ["evaluate", ids, data], "score"),
        ("detect", ["detect", ids, data, "--out", folder / "alerts.jsonl"], "score"),
        ("calibrate", ["calibrate", ids, data, *out], "score"),
        ("evade", ["evade", ids, data, "--add", f"{column}=100"], None),
        ("hunt", ["hunt", data], None),
        ("select", ["select", data], None),
        ("tune", ["tune", data, *TUNING, "--out", "NEW.toml"], None),
        ("study", ["study", folder / "study.toml", data, "--out", "NEW"], None),
    ]


def measure(folder):
    """Name -> seconds cold, warm and for the peer."""
    times = {}
    for name, arguments, rival in commands(folder):
        with tempfile.TemporaryDirectory() as cache:

            def run(arguments=arguments, cache=cache):
                fresh = [str(a).replace("NEW", tempfile.mktemp(dir=folder)) for a in arguments]
                return command(*fresh, cache=cache).seconds, len(list(Path(cache).iterdir()))

            (cold, compiled), (warm, in_all) = run(), run()
        theirs = rival and process(__file__, "peer", folder, rival).seconds
        times[f"jaxids {name}"] = cold, warm, theirs
        print(name, cold, warm, theirs, f"{in_all - compiled} compiled when warm", file=sys.stderr)
    for line in process(__file__, "calls", folder).out.splitlines():
        name, *seconds = json.loads(line)
        times[name] = seconds
    return times


def main(sizes):
    tables = []
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            process(__file__, "write_flows", folder, rows)
            tables.append(measure(Path(folder)))
    row("", *(cell for rows in sizes for cell in (f"{rows:,} rows: cold", "warm", "peer")))
    for name in tables[0]:
        seconds = [value for table in tables for value in table[name]]
        row(
            f"`{name}`",
            *(f"{value:.{1 if value > 1 else 2}f}" if value else "" for value in seconds),
        )


if __name__ == "__main__":
    steps = {"write_flows": write_flows, "peer": peer, "calls": calls}
    if sys.argv[1:] and sys.argv[1] in steps:
        steps[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
    else:
        main([int(rows) for rows in sys.argv[1:]] or [1000, 1_000_000])
