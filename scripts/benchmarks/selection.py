"""The filters' times, and a whole wrapper selection against mealpy with scikit-learn.

    python scripts/bench.py selection -- filters [--flows FLOWS]
    python scripts/bench.py selection -- wrapper [--flows FLOWS] [--rows 8000]

Both sides get the same rows and 1,010 evaluations: 10 whales for 100 iterations. Each search is the
first of a new process, and its compilation is timed too. scikit-learn gets the faster of one job
and all.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from benchmark import CICIDS2017, best_time, header, in_new_process, row


def filters(asked):
    import jax

    import jaxids
    from jaxids.selection import SELECTORS

    flows = jaxids.read(asked.flows).labelled()
    targets, key = flows.attack.astype(int), jax.random.key(0)
    print(f"{len(flows):,} rows, {len(flows.features)} columns")
    header("filter", "seconds", "columns")
    for name in ("ifmi", "information-gain", "gain-ratio", "cfs"):
        select = partial(SELECTORS[name](), flows, targets, key)
        row(f"`{name}`", f"{best_time(select):.2f}", len(select().features))
    on, off = (SELECTORS["ifmi"](hesitation=h)(flows, targets, key).features for h in (True, False))
    shared = set(on) & set(off)
    shift = max(abs(on.index(name) - off.index(name)) for name in shared)
    print(f"\nwithout hesitation: {len(shared)} of {len(on)} stay, moving up to {shift} places")


def search_by_mealpy(path, jobs):
    """The seconds, the best fitness and its number of columns."""
    from mealpy import WOA, FloatVar
    from sklearn.neighbors import KNeighborsClassifier

    x, y, x_valid, y_valid = np.load(path).values()

    def fitness(position):
        mask = position > 0.5
        if not mask.any():
            return 2.0
        neighbours = KNeighborsClassifier(5, n_jobs=jobs).fit(x[:, mask], y)
        return 0.99 * (1 - neighbours.score(x_valid[:, mask], y_valid)) + 0.01 * mask.mean()

    bounds = FloatVar(lb=[0.0] * x.shape[1], ub=[1.0] * x.shape[1])
    started = time.perf_counter()
    problem = {"bounds": bounds, "minmax": "min", "obj_func": fitness, "log_to": None}
    best = WOA.OriginalWOA(epoch=100, pop_size=10).solve(problem, seed=0)
    seconds = time.perf_counter() - started
    return seconds, float(best.target.fitness), int((best.solution > 0.5).sum())


def search_by_jaxids(path, name):
    """Likewise."""
    import jax

    from jaxids import minimize, use_cores
    from jaxids.optimizers import OPTIMIZERS
    from jaxids.problems import feature_subset

    use_cores()
    sides = list(np.load(path).values())
    started = time.perf_counter()
    problem = feature_subset(*sides)
    result = minimize(problem, OPTIMIZERS[name](), jax.random.key(0), 1010)
    seconds = time.perf_counter() - started
    return seconds, float(result.fitness), int(problem.mask(result.position).sum())


def wrapper(asked):
    from neighbours import real

    sides = real(asked.flows, asked.rows)
    print(f"{len(sides[0]):,} by {len(sides[2]):,} rows, {sides[0].shape[1]} columns")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "rows.npz"), *sides)
        by_mealpy = min(in_new_process(search_by_mealpy, path, jobs).result for jobs in (None, -1))
        results = {
            "mealpy": by_mealpy,
            "`woa_sa`, cold": in_new_process(search_by_jaxids, path, "woa_sa").result,
            "`whale` alone, cold": in_new_process(search_by_jaxids, path, "whale").result,
        }
    header("", "seconds", "faster by", "fitness", "columns")
    for name, (seconds, fitness, kept) in results.items():
        ratio = results["mealpy"][0] / seconds
        row(name, f"{seconds:.1f}", f"{ratio:.1f}×", f"{fitness:.4f}", kept)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(required=True)
    of_filters, of_wrapper = parts.add_parser("filters"), parts.add_parser("wrapper")
    of_filters.add_argument("--flows", default="unsw-nb15:test")
    of_filters.set_defaults(run=filters)
    of_wrapper.add_argument("--flows", default=CICIDS2017)
    of_wrapper.add_argument("--rows", type=int, default=8000)
    of_wrapper.set_defaults(run=wrapper)
    asked = parser.parse_args()
    asked.run(asked)


if __name__ == "__main__":
    main()
