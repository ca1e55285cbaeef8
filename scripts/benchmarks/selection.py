"""The filters' times, and a whole wrapper selection against mealpy with scikit-learn.

    python scripts/bench.py selection -- filters unsw-nb15:test
    python scripts/bench.py selection -- wrapper FLOWS PYTHON [--rows N]

mealpy pins an old NumPy, so PYTHON is an interpreter that has it and scikit-learn. Both sides get
the same rows and 1,010 evaluations: 10 whales for 100 iterations. Compilation is timed too.
"""

import argparse
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
from benchmark import process
from neighbours import real

import jaxids
from jaxids.selection import SELECTORS

PEER = """
import sys, time
import numpy as np
from mealpy import WOA, FloatVar
from sklearn.neighbors import KNeighborsClassifier

x, y, x_valid, y_valid = np.load(sys.argv[1]).values()

def fitness(position):
    mask = position > 0.5
    if not mask.any():
        return 2.0
    neighbours = KNeighborsClassifier(5, n_jobs=-1).fit(x[:, mask], y)
    return 0.99 * (1 - neighbours.score(x_valid[:, mask], y_valid)) + 0.01 * mask.mean()

bounds = FloatVar(lb=[0.0] * x.shape[1], ub=[1.0] * x.shape[1])
started = time.perf_counter()
problem = {"bounds": bounds, "minmax": "min", "obj_func": fitness, "log_to": None}
best = WOA.OriginalWOA(epoch=100, pop_size=10).solve(problem, seed=0)
print(time.perf_counter() - started, best.target.fitness, (best.solution > 0.5).sum())
"""


def filters(arguments):
    flows = jaxids.read(arguments.flows).labelled()
    targets, key = flows.attack.astype(int), jax.random.key(0)
    print(f"{len(flows):,} rows, {len(flows.features)} columns")
    for name in ("ifmi", "information-gain", "gain-ratio", "cfs"):
        started = time.perf_counter()
        kept = SELECTORS[name]()(flows, targets, key).features
        print(f"{name}: {time.perf_counter() - started:.2f} s, keeps {len(kept)}")
    on, off = (SELECTORS["ifmi"](hesitation=h)(flows, targets, key) for h in (True, False))
    shared = set(on.features) & set(off.features)
    shift = max(abs(on.features.index(name) - off.features.index(name)) for name in shared)
    print(
        f"without hesitation: {len(shared)} of {len(on.features)} stay, moving up to {shift} places"
    )


def wrapper(arguments):
    sides = real(arguments.flows, arguments.rows)
    print(f"{len(sides[0]):,} by {len(sides[2]):,} rows, {sides[0].shape[1]} columns")
    results = {}
    for name in ("woa_sa", "whale"):
        jax.clear_caches()
        started = time.perf_counter()
        problem = jaxids.problems.feature_subset(*sides)
        optimizer = jaxids.optimizers.OPTIMIZERS[name]()
        result = jaxids.minimize(problem, optimizer, jax.random.key(0), 1010)
        seconds = time.perf_counter() - started
        results[name] = seconds, float(result.fitness), int(problem.mask(result.position).sum())
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "rows.npz"), *sides)
        output = process("-c", PEER, path, python=arguments.python).out
    results["mealpy"] = tuple(map(float, output.split()))
    for name, (seconds, fitness, kept) in results.items():
        ratio = results["mealpy"][0] / seconds
        print(f"{name}: {seconds:.1f} s, {ratio:.1f}x, fitness {fitness:.5f}, {kept:.0f} columns")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for command in (filters, wrapper):
        options = commands.add_parser(command.__name__)
        options.add_argument("flows")
        options.set_defaults(command=command)
    options.add_argument("python")
    options.add_argument("--rows", type=int, default=20_000)
    arguments = parser.parse_args()
    arguments.command(arguments)
