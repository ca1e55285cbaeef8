"""Neighbour fitness against scikit-learn's fastest setting: speed, memory and verdicts.

    python scripts/bench.py neighbours -- [FLOWS]

Rows are simulated (normal noise with random classes). With FLOWS, real ones are compared too.
"""

import argparse
import itertools
import resource
import sys

import jax
import numpy as np
from benchmark import best_time, timed

import jaxids
from jaxids.data import splits
from jaxids.data.encoder import Encoder

KEPT = (13, 40, 79)
K = 5


def simulated():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((48_000, 79), "f4"), rng.integers(2, size=48_000)
    return x[:38_400], y[:38_400], x[38_400:], y[38_400:]


def real(source, rows=None):
    flows = jaxids.read(source).labelled()
    flows = flows.take(splits.canonical(flows)[:rows])
    x = np.ascontiguousarray(Encoder.fit(flows, "codes", "standard").transform(flows))
    voters, queries = splits.holdout(flows, 0.2)
    return x[voters], flows.attack[voters], x[queries], flows.attack[queries]


def ours(sides, masks):
    problem = jaxids.problems.feature_subset(*sides, k=K)
    calls = [lambda m=m: float(problem.fitness(m[None].astype("f4"))[0]) for m in masks]
    print(f"first call, with compilation: {timed(calls[0]):.2f} s")
    verdicts = jax.jit(type(problem).verdicts)
    return [best_time(call, 5) for call in calls], [np.asarray(verdicts(problem, m)) for m in masks]


def theirs(x, y, queries):
    """The least time of any setting, that setting, the verdicts, and where distances do not tie."""
    from sklearn.neighbors import KNeighborsClassifier

    def fit(algorithm, dtype, jobs):
        return KNeighborsClassifier(K, algorithm=algorithm, n_jobs=jobs).fit(x.astype(dtype), y)

    def seconds(setting):
        return timed(lambda: fit(*setting).predict(queries.astype(setting[1])))

    # Trees take minutes on wide noise, so a trial on a few queries decides whether one competes.
    settings = list(itertools.product(["brute"], ["f4", "f8"], [None, -1]))
    times = {setting: seconds(setting) for setting in settings}
    tree = fit("kd_tree", "f8", -1)
    if timed(lambda: tree.predict(queries[:200])) * len(queries) / 200 < 10 * min(times.values()):
        times["kd_tree", "f8", -1] = seconds(("kd_tree", "f8", -1))
    best = min(times, key=times.get)
    nearest = fit("brute", "f8", None).kneighbors(queries.astype("f8"), K + 1)[1]
    distances = ((x[nearest].astype("f8") - queries[:, None]) ** 2).sum(axis=2)
    is_clear = distances[:, K] > distances[:, K - 1] * (1 + 1e-5) + 1e-11
    verdicts = y[nearest[:, :K]].sum(axis=1) > K / 2
    return min(times[best], seconds(best)), best, verdicts, is_clear


def compare(title, sides):
    x, y, queries, _ = sides
    print(f"\n{title}: {len(x):,} by {len(queries):,} rows")
    order = np.random.default_rng(0).permutation(x.shape[1])
    masks = [order < count for count in KEPT]
    times, verdicts = ours(sides, masks)
    if "sklearn" not in sys.modules:
        unit = 2**20 if sys.platform == "darwin" else 2**10
        print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit:.0f} MiB")
    for mask, own, found in zip(masks, times, verdicts, strict=True):
        columns = (np.ascontiguousarray(side[:, mask]) for side in (x, queries))
        peer, setting, expected, is_clear = theirs(next(columns), y, next(columns))
        print(
            f"{mask.sum()} columns: jaxids {own:.3f} s, scikit-learn {peer:.3f} s {setting}, "
            f"{peer / own:.1f}x; {(found != expected)[is_clear].sum()} verdicts differ "
            f"among the {is_clear.sum():,} without a tie"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flows", nargs="?")
    source = parser.parse_args().flows
    jaxids.use_cores()
    compare("simulated", simulated())
    if source:
        compare("real flows", real(source))
