"""Our optimizers beside mealpy's and pymoo's.

python scripts/bench.py optimizers -- functions [NAME ...]  # loss at equal budgets
python scripts/bench.py optimizers -- network [NAME ...]    # seconds to one loss
python scripts/bench.py optimizers -- fronts                # NSGA-II's hypervolume
"""

import argparse
import json
import os
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from benchmark import header, in_new_process, row
from objectives import ackley, rastrigin, rosenbrock, schwefel_1_2, sphere
from plain_networks import gelenbe_mse

NAMES = "grey_wolf", "particle_swarm", "differential_evolution", "genetic", "cma_es"
IN_EVOSAX = {
    "particle_swarm": "PSO",
    "differential_evolution": "DifferentialEvolution",
    "genetic": "SimpleGA",
}
SEEDS, SIZE, EVALUATIONS = 5, 30, 6000
GOAL = 0.05  # the network's MSE on all rows
PATIENCE = 11  # mealpy is stopped once it has taken this many times as long
FRONT_POPULATION, FRONT_BUDGETS = 100, (10_000, 25_000)


def solve_by_mealpy(name, population, evaluations, objective, lower, upper, seed):
    import mealpy

    rule, settings = {
        "bee_colony": (mealpy.ABC.OriginalABC, {"n_limits": 1000}),
        "grey_wolf": (mealpy.GWO.OriginalGWO, {}),
        "particle_swarm": (mealpy.PSO.OriginalPSO, {}),
        "differential_evolution": (mealpy.DE.OriginalDE, {"wf": 0.5}),  # the textbook's F
        "genetic": (mealpy.GA.BaseGA, {}),
        "cma_es": (mealpy.ES.CMA_ES, {}),
    }[name]
    problem = {"obj_func": objective, "bounds": mealpy.FloatVar(lower, upper), "log_to": None}
    epochs = max(1, evaluations // population - 1)
    rule(epoch=epochs, pop_size=population, **settings).solve(problem, seed=seed)


# Each function is searched within its usual distance of the origin.
EDGES = {sphere: 100, schwefel_1_2: 100, rosenbrock: 30, rastrigin: 5.12, ackley: 32}


def shift_of(function, seed):
    """Where the optimum is put, anywhere in 80% of the box."""
    # Not by `seed` itself: mealpy would draw its first point from the same numbers.
    return np.random.default_rng([1, 1, seed]).uniform(-0.8, 0.8, SIZE) * EDGES[function]


def functions_by_mealpy(name, population):
    def best(function, seed):
        shift, edge, losses = shift_of(function, seed), np.full(SIZE, EDGES[function]), []

        def objective(x):
            losses.append(float(function(np, x - shift)))
            return losses[-1]

        solve_by_mealpy(name, population, EVALUATIONS, objective, -edge, edge, seed)
        assert len(losses) >= EVALUATIONS
        return min(losses)

    return [[best(function, seed) for seed in range(SEEDS)] for function in EDGES]


def functions_by_jaxids(optimizer):
    import jax
    import jax.numpy as jnp

    import jaxids

    def objective(x, number, shift):  # one for all the functions, so that it compiles once
        return jax.lax.switch(number, [lambda z, f=f: f(jnp, z) for f in EDGES], x - shift)

    def best(number, function, seed):
        edge, shift = np.full(SIZE, EDGES[function]), shift_of(function, seed)
        problem = jaxids.problems.function(objective, -edge, edge, number, shift)
        return float(jaxids.minimize(problem, optimizer, jax.random.key(seed), EVALUATIONS).fitness)

    return [[best(*numbered, seed) for seed in range(SEEDS)] for numbered in enumerate(EDGES)]


def functions(*names):
    """The median over seeds of the best loss. The peers get the population that is our default."""
    from jaxids.optimizers import OPTIMIZERS, evosax

    header("optimizer", "by", *(function.__name__ for function in EDGES))
    for name in names or NAMES:
        ours = OPTIMIZERS[name]()
        by_mealpy = in_new_process(functions_by_mealpy, name, ours.population)
        losses = {
            "jaxids": functions_by_jaxids(ours),
            "mealpy": by_mealpy.result,
        }
        if name in IN_EVOSAX:
            losses["evosax"] = functions_by_jaxids(evosax(IN_EVOSAX[name], ours.population))
        for maker, found in losses.items():
            row(f"`{name}`", maker, *(f"{median:.3g}" for median in np.median(found, axis=1)))


def network_by_mealpy(name, population, path, seconds):
    """Prints the seconds taken and the best loss, at the goal or when its time is up."""
    import mealpy  # noqa: F401 - before the clock starts

    x, y = np.load(path).values()
    size, losses = 2 * 41 * (x.shape[1] + 1), []

    def stop():
        print(json.dumps([time.perf_counter() - started, min(losses)]), flush=True)
        os._exit(0)

    def objective(vector):
        losses.append(float(gelenbe_mse(np, vector.astype(np.float32), x, y)))
        return stop() if losses[-1] <= GOAL else losses[-1]

    started = time.perf_counter()
    for _ in range(3):
        objective(np.full(size, 0.5))
    evaluations = int(3 * seconds / (time.perf_counter() - started))  # its schedules span these
    started = time.perf_counter()
    threading.Timer(seconds, stop).start()
    solve_by_mealpy(name, population, evaluations, objective, np.zeros(size), np.ones(size), 0)
    stop()


def network_by_jaxids(name, path):
    """The seconds to the goal with compilation and without, checks on all rows included."""
    import jax

    import jaxids

    jaxids.use_cores()
    x, y = np.load(path).values()
    model, optimizer = jaxids.models.gelenbe(41), jaxids.optimizers.OPTIMIZERS[name]()

    def seconds_to_goal():
        started = time.perf_counter()
        problem = jaxids.problems.training(model, x, y, batch=1024)

        def has_arrived(progress):
            return progress.fitness_on_all_rows(progress.state) <= GOAL

        key = jax.random.key(0)
        result = jaxids.minimize(problem, optimizer, key, 20_000, callbacks=[has_arrived])
        assert result.fitness <= GOAL, f"{name} got no lower than {result.fitness}"
        return time.perf_counter() - started

    return seconds_to_goal(), seconds_to_goal(), optimizer.population


def network(*names):
    """A Gelenbe 41-41-1 network on KDDTrain+. We search on minibatches, and mealpy on all rows."""
    import jaxids
    from jaxids.data.encoder import Encoder

    flows = jaxids.read("nsl-kdd")
    x = np.ascontiguousarray(Encoder.fit(flows, "ranked", "log").transform(flows))
    header("optimizer", "cold", "once compiled", "mealpy", "its MSE by then", "faster by")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := str(Path(folder, "rows.npz")), x, flows.attack.astype(np.float32))
        for name in names or ("bee_colony", *NAMES):
            cold, warm, population = in_new_process(network_by_jaxids, name, path).result
            task = name, population, path, PATIENCE * cold
            theirs, loss = in_new_process(network_by_mealpy, *task).result
            ratio = f"{'more than ' if loss > GOAL else ''}{theirs / cold:.0f}×"
            row(f"`{name}`", f"{cold:.1f}", f"{warm:.1f}", f"{theirs:.0f}", f"{loss:.3f}", ratio)


def zdt(x, number):
    import jax.numpy as jnp

    g = 1 + 9 * x[1:].mean()
    share = x[0] / g
    shapes = [share**0.5, share**2, share**0.5 + share * jnp.sin(10 * jnp.pi * x[0])]
    return jnp.array([x[0], g * (1 - jnp.array(shapes)[number - 1])])


def hypervolume(front):
    """The area that a front of two objectives dominates, up to (1.1, 1.1)."""
    first, second = np.minimum(sorted(front), 1.1).T
    return np.diff(first, append=1.1) @ (1.1 - np.minimum.accumulate(second))


def fronts_by_pymoo(number):
    """For each seed, the front at each budget."""
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.problems import get_problem

    def fronts(seed):
        search = NSGA2(FRONT_POPULATION)
        search.setup(get_problem(f"zdt{number}"), termination=("n_gen", 999), seed=seed)
        for budget in FRONT_BUDGETS:
            while search.evaluator.n_eval < budget:
                search.next()
            yield search.opt.get("F").tolist()

    return [list(fronts(seed)) for seed in range(SEEDS)]


def fronts():
    """The mean (and deviation) over seeds of the hypervolume."""
    import jax

    import jaxids

    optimizer = jaxids.optimizers.nsga2(FRONT_POPULATION)
    header("problem", "evaluations", "jaxids", "pymoo")
    for number in (1, 2, 3):
        problem = jaxids.problems.function(zdt, np.zeros(SIZE), 1, number)
        by_budget = zip(*in_new_process(fronts_by_pymoo, number).result, strict=True)
        for budget, theirs in zip(FRONT_BUDGETS, by_budget, strict=True):
            keys = map(jax.random.key, range(SEEDS))
            runs = [jaxids.minimize(problem, optimizer, key, budget) for key in keys]
            ours = [run.front.fitness.tolist() for run in runs]
            volumes = (list(map(hypervolume, found)) for found in (ours, theirs))
            cells = (f"{np.mean(each):.4f} ({np.std(each, ddof=1):.4f})" for each in volumes)
            row(f"ZDT{number}", f"{budget:,}", *cells)


def main():
    tables = {table.__name__: table for table in (functions, network, fronts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("names", nargs="*", metavar="NAME")
    asked = parser.parse_args()
    tables[asked.table](*asked.names)


if __name__ == "__main__":
    main()
