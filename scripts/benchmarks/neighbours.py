"""Neighbour fitness against scikit-learn's fastest setting: speed, memory and verdicts.

    python scripts/bench.py neighbours -- [FLOWS]

Rows are those of FLOWS, by default the corrected CIC-IDS2017, and then simulated: normal noise with
random classes.
"""

import argparse
import itertools

import jax
import numpy as np
from benchmark import CICIDS2017, best_time, header, peak_mebibytes, row, timed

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


def masks_for(sides):
    order = np.random.default_rng(0).permutation(sides[0].shape[1])
    return [order < count for count in KEPT]


def ours(sides):
    """The seconds of the first call, and each subset's least time and verdicts."""
    problem, masks = jaxids.problems.feature_subset(*sides, k=K), masks_for(sides)
    calls = [lambda m=m: float(problem.fitness(m[None].astype("f4"))[0]) for m in masks]
    first, times = timed(calls[0]), [best_time(call, 5) for call in calls]
    verdicts = jax.jit(type(problem).verdicts)
    return first, times, [np.asarray(verdicts(problem, mask)) for mask in masks]


def theirs(x, y, queries):
    """The least time of any setting, the verdicts, and where distances do not tie."""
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
    return min(times[best], seconds(best), seconds(best)), verdicts, is_clear


def compare(title, sides, times, verdicts):
    x, y, queries, _ = sides
    rows = f"{len(x):,} by {len(queries):,} of {title}"
    for mask, own, found in zip(masks_for(sides), times, verdicts, strict=True):
        kept_x, kept_queries = (np.ascontiguousarray(side[:, mask]) for side in (x, queries))
        peer, expected, is_clear = theirs(kept_x, y, kept_queries)
        differing = f"{(found != expected)[is_clear].sum()} of {is_clear.sum():,}"
        row(rows, mask.sum(), f"{own:.3f}", f"{peer:.3f}", f"{peer / own:.1f}×", differing)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flows", nargs="?", default=CICIDS2017)
    source = parser.parse_args().flows
    jaxids.use_cores()
    cases = {"real flows": real(source), "simulated noise": simulated()}
    results = {}
    for title, sides in cases.items():
        first, *results[title] = ours(sides)
        print(f"{title}: the first call, with compilation, takes {first:.2f} s")
    print(f"peak memory, before scikit-learn is imported: {peak_mebibytes():.0f} MiB")
    header("rows", "columns kept", "jaxids", "scikit-learn", "faster by", "untied, yet differing")
    for title, sides in cases.items():
        compare(title, sides, *results[title])


if __name__ == "__main__":
    main()
