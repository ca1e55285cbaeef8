"""Times the whole command `jaxids study` on one core and on two, at three sizes (Linux).

The study trains a Gelenbe network with bees, whales and Adam on simulated flows, beside a random
forest, and writes its report. A short study first fills the compilation cache, unless `--cold`
gives each command an empty one. The two commands must give the same figures.

    python scripts/bench.py study -- [--seeds 6 12 24] [--evaluations 6000] [--cores 2] [--cold]
"""

import argparse
import os
import tempfile
from pathlib import Path

import pandas as pd
from benchmark import command, header, row

METHODS = 4
STUDY = """
evaluations = {evaluations}
baselines = ["adam", "random-forest"]

[[data]]
source = "simulated"

[[methods]]
config = "rnn-abc"
grid.optimizer = ["bee_colony", "whale"]
"""


def study(folder, seeds, cores, cache):
    """The command's seconds on these cores, and its figures."""
    out = tempfile.mkdtemp(dir=folder)
    os.sched_setaffinity(0, cores)  # which the command inherits
    run = command("study", folder / "study.toml", "--seeds", seeds, "--out", out, cache=cache)
    return run.seconds, pd.read_csv(Path(out, "runs.csv")).drop(columns="seconds")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[6, 12, 24])
    parser.add_argument("--evaluations", type=int, default=6_000)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--cold", action="store_true")
    asked = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))[: asked.cores]
    if len(cores) < asked.cores:
        parser.error(f"this needs {asked.cores} cores")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "study.toml").write_text(STUDY.format(evaluations=asked.evaluations))
        cache = None if asked.cold else folder / "compiled"
        if cache:
            study(folder, 1, cores, cache)
        header("runs", "one core, s", f"{asked.cores} cores, s", "ratio", "same figures")
        for seeds in asked.seeds:
            one, alone = study(folder, seeds, cores[:1], cache)
            many, shared = study(folder, seeds, cores, cache)
            times = f"{one:.1f}", f"{many:.1f}", f"{one / many:.2f}"
            row(METHODS * seeds, *times, alone.equals(shared))


if __name__ == "__main__":
    main()
