"""CSO, ICSO and Adam at equal evaluations over 10 seeds: the mean (and deviation) of the best loss.

    python scripts/bench.py swarms

Each function's optimum is moved to a random place, since the published ICSO pulls to the origin.
"""

import jax
import jax.numpy as jnp
import numpy as np
from benchmark import header, row
from objectives import rastrigin, rosenbrock, sphere

import jaxids
from jaxids.data.encoder import Encoder
from jaxids.optimizers import chicken_swarm, gradient, improved_chicken_swarm

SEEDS, SIZE, EVALUATIONS = 10, 30, 30_000
OPTIMIZERS = {
    "CSO": chicken_swarm(),
    "ICSO, published": improved_chicken_swarm(40, modification=1, anchor="origin"),
    "ICSO, ours": improved_chicken_swarm(),
    "Adam": gradient("adam", 0.03, "cosine"),
}


def shifted(function, shift):
    return jaxids.problems.function(lambda x: function(jnp, x - shift), np.full(SIZE, -5.0), 5)


def compare(title, problem):
    cells = []
    for optimizer in OPTIMIZERS.values():
        keys = map(jax.random.key, range(SEEDS))
        runs = [jaxids.minimize(problem, optimizer, key, EVALUATIONS) for key in keys]
        best = [float(run.fitness) for run in runs]  # in float32, tiny deviations would be 0
        cells.append(f"{np.mean(best):.3g} ({np.std(best, ddof=1):.2g})")
    row(title, *cells)


def main():
    header("problem", *OPTIMIZERS)
    shift = np.random.default_rng(0).uniform(-3, 3, SIZE).astype("f4")
    for function in (sphere, rastrigin, rosenbrock):
        compare(f"{function.__name__}, shifted", shifted(function, shift))
    compare("sphere at the origin", shifted(sphere, 0))
    flows = jaxids.read("unsw-nb15:test")
    x = Encoder.fit(flows, "ranked", "log-standard").transform(flows)
    network = jaxids.problems.training(jaxids.models.elman(8), x, flows.attack, batch=512)
    compare(f"Elman {x.shape[1]}-8-1, MSE", network)


if __name__ == "__main__":
    main()
