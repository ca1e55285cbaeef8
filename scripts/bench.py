"""Runs any or all of the benchmarks, and prints the manual's tables.

    python scripts/bench.py                      # all of them, which takes hours
    python scripts/bench.py fitness detect       # some, as the manual ran them
    python scripts/bench.py unseen -- later --seeds 0 1    # one, with arguments of your own

The top of each file in scripts/benchmarks/ gives its method and arguments. Each run starts with an
empty compilation cache. They need Linux. Datasets are looked for under JAXIDS_DATA, and the peers
come with the extra `bench`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).parent / "benchmarks"
RUNS = {  # the arguments of each run that the manual reports
    "fitness": [""],
    "neighbours": [""],
    "optimizers": ["functions", "network", "fronts"],
    "selection": ["filters", "wrapper"],
    "training": ["nsl-kdd optinet --seeds 1"],
    "swarms": [""],
    "dnn": [""],
    "rare-classes": [""],
    "tuning": ["", "--optimizers --seeds 20"],
    "unseen": [
        "unseen normal-only new-kinds later few-rows final",
        "reasons --seeds 200 201 202",
        "rates --seeds 200 201 202 203 204",
        "names --seeds 200 201",
    ],
    "repeats": [""],
    "evasion": [""],
    "incidents": [""],
    "scoring": [""],
    "detect": [""],
    "study": [""],
    "seeds": [""],
    "long-study": [""],
    "scale": [""],
    "wide": [""],
    "commands": [""],
}


def run(name, arguments):
    """Whether it worked."""
    print(f"\n## {' '.join([name, *arguments])}\n", flush=True)
    script = FOLDER / f"{name.replace('-', '_')}.py"
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
        return subprocess.run([sys.executable, script, *arguments], env=environment).returncode == 0


def main(words):
    cut = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(RUNS))
    names, own = parser.parse_args(words[:cut]).names, words[cut + 1 :]
    if unknown := [name for name in names if name not in RUNS]:
        parser.error(f"unknown benchmark {unknown[0]}; choose from {', '.join(RUNS)}")
    if own and len(names) != 1:
        parser.error("arguments after -- are for one benchmark")
    failed = [
        name
        for name in names or RUNS
        for arguments in ([own] if own else map(str.split, RUNS[name]))
        if not run(name, arguments)
    ]
    sys.exit(f"failed: {', '.join(dict.fromkeys(failed))}" if failed else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
