"""CSO, ICSO and Adam at equal evaluations over 10 seeds: the mean (and deviation) of the best loss.

    python scripts/bench.py swarms

Each function's optimum is moved to a random place, since the published ICSO pulls to the origin.
"""

import jax
import jax.numpy as jnp
import numpy as np
from benchmark import row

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


def sphere(x, shift):
    return jnp.sum((x - shift) ** 2)


def rastrigin(x, shift):
    return sphere(x, shift) + 10 * jnp.sum(1 - jnp.cos(2 * jnp.pi * (x - shift)))


def rosenbrock(x, shift):
    z = x - shift + 1
    return jnp.sum(100 * (z[1:] - z[:-1] ** 2) ** 2 + (1 - z[:-1]) ** 2)


def compare(title, problem):
    cells = []
    for optimizer in OPTIMIZERS.values():
        keys = map(jax.random.key, range(SEEDS))
        best = [jaxids.minimize(problem, optimizer, key, EVALUATIONS).fitness for key in keys]
        cells.append(f"{np.mean(best):.3g} ({np.std(best, ddof=1):.2g})")
    row(title, *cells)


def main():
    row("problem", *OPTIMIZERS)
    shift, edge = np.random.default_rng(0).uniform(-3, 3, SIZE).astype("f4"), np.full(SIZE, 5.0)
    for function in (sphere, rastrigin, rosenbrock):
        compare(
            f"{function.__name__}, shifted", jaxids.problems.function(function, -edge, edge, shift)
        )
    compare("sphere at the origin", jaxids.problems.function(sphere, -edge, edge, 0 * shift))
    flows = jaxids.read("unsw-nb15:test")
    x = Encoder.fit(flows, "ranked", "log-standard").transform(flows)
    network = jaxids.problems.training(jaxids.models.elman(8), x, flows.attack, batch=512)
    compare(f"Elman {x.shape[1]}-8-1, MSE", network)


if __name__ == "__main__":
    main()
