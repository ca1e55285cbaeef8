"""Seconds until the bee colony reaches an MSE of 0.05 on KDDTrain+, against mealpy's.

    python scripts/bench_colony.py MEALPY_PYTHON [SECONDS]

mealpy pins an old NumPy, so it runs from an environment of its own, and is stopped after SECONDS
(600). Both get the same encoded rows and network. Our clock includes compilation, and the pass
over all rows that checks for the goal.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from benchmark import process
from plain_networks import gelenbe_mse

GOAL = 0.05


def by_mealpy(path, seconds):
    from mealpy import ABC, FloatVar

    x, y = np.load(path).values()
    size = 2 * 41 * (x.shape[1] + 1)
    problem = {
        "obj_func": lambda vector: float(gelenbe_mse(np, vector.astype(np.float32), x, y)),
        "bounds": FloatVar(lb=[0.0] * size, ub=[1.0] * size),
        "minmax": "min",
        "log_to": None,
    }

    class Colony(ABC.OriginalABC):
        def evolve(self, epoch):
            spent, best = time.perf_counter() - started, self.g_best.target.fitness
            if best <= GOAL or spent > float(seconds):
                print(spent, best, self.nfe_counter)
                sys.exit()
            super().evolve(epoch)

    started = time.perf_counter()
    Colony(epoch=100_000, pop_size=10, n_limits=1000).solve(problem, seed=0)


def by_jaxids(path, seed):
    import jax

    import jaxids

    x, y = np.load(path).values()
    started = time.perf_counter()
    problem = jaxids.problems.training(jaxids.models.gelenbe(41), x, y, batch=1024)

    def has_arrived(progress):
        return problem.fitness(progress.state.record.position[None])[0] <= GOAL

    colony, key = jaxids.optimizers.bee_colony(), jax.random.key(int(seed))
    result = jaxids.minimize(problem, colony, key, 100_000, callbacks=[has_arrived])
    print(time.perf_counter() - started, float(result.fitness), int(result.evaluations))


def main(mealpy_python, seconds=600):
    import jaxids
    from jaxids.data.encoder import Encoder

    flows = jaxids.read("nsl-kdd")
    x = np.ascontiguousarray(Encoder.fit(flows, "ranked", "log").transform(flows))
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "rows.npz"), x, flows.attack.astype(np.float32))
        runs = {f"jaxids, seed {n}": process(__file__, "by_jaxids", path, n) for n in range(3)}
        runs["mealpy"] = process(__file__, "by_mealpy", path, seconds, python=mealpy_python)
    times = []
    for name, run in runs.items():
        spent, loss, evaluations = map(float, run.out.split())
        print(f"{name}: MSE {loss:.4f} after {spent:.1f} s and {evaluations:,.0f} evaluations")
        times.append(spent)
    bound = "more than " if loss > GOAL else ""
    print(f"mealpy takes {bound}{times[-1] / max(times[:-1]):.0f}× as long as our slowest seed")


if __name__ == "__main__":
    sides = {"by_mealpy": by_mealpy, "by_jaxids": by_jaxids}
    sides[sys.argv[1]](*sys.argv[2:]) if sys.argv[1] in sides else main(*sys.argv[1:])
