"""Times the whole command `jaxids study` on one core and on two, at three sizes (Linux).

The study trains a Gelenbe network with bees, whales and Adam on simulated flows, beside a random
forest, and writes its report. A short study first fills the compilation cache, unless `--cold`
gives each command an empty one. The two commands must give the same figures.

    python scripts/bench.py study -- [--seeds 6 12 24] [--evaluations 6000] [--cores 2] [--cold]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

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


def timed(folder: Path, seeds: int, cores: int, cache: Path) -> tuple[float, pd.DataFrame]:
    """The command's seconds on this many cores, and its figures."""
    out = tempfile.mkdtemp(dir=folder)
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    command = ["taskset", "--cpu-list", allowed, sys.executable, "-m", "jaxids", "study"]
    command += [str(folder / "study.toml"), "--seeds", str(seeds), "--out", out]
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    started = time.perf_counter()
    ran = subprocess.run(command, env=environment, capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if ran.returncode:
        sys.exit(ran.stderr)
    return seconds, pd.read_csv(Path(out, "runs.csv")).drop(columns="seconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[6, 12, 24])
    parser.add_argument("--evaluations", type=int, default=6_000)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--cold", action="store_true")
    options = parser.parse_args()
    if len(os.sched_getaffinity(0)) < options.cores:
        sys.exit(f"this needs {options.cores} cores")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "study.toml").write_text(STUDY.format(evaluations=options.evaluations))
        kept = Path(os.environ.get("JAX_COMPILATION_CACHE_DIR", folder / "compiled"))
        if not options.cold:
            timed(folder, 1, options.cores, kept)
        print(f"runs  one core, s  {options.cores} cores, s  ratio  same figures")
        for seeds in options.seeds:
            (one, alone), (many, shared) = (
                timed(
                    folder, seeds, n, Path(tempfile.mkdtemp(dir=folder)) if options.cold else kept
                )
                for n in (1, options.cores)
            )
            row = f"{METHODS * seeds:>4}  {one:>11.1f}  {many:>10.1f}  {one / many:>5.2f}"
            print(f"{row}  {alone.equals(shared)}", flush=True)


if __name__ == "__main__":
    main()
