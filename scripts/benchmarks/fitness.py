"""Training fitness against the same network in float32 NumPy and under plain `vmap`.

    python scripts/bench.py fitness -- [gelenbe] [elman]

It runs on whatever device JAX finds. NumPy scores one candidate at a time, so its rate is taken
on the first ten. "Share of peak" counts the products of the dense network; skipping zero columns
can take it past 100%.
"""

import argparse
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from benchmark import best_time, header, row
from plain_networks import elman_mse, gelenbe_mse

import jaxids
from jaxids.data.encoder import Encoder


def peak_flops():
    a = np.ones((3072, 3072), np.float32)
    on_device, product = jnp.asarray(a), jax.jit(partial(jnp.matmul, precision="highest"))
    by_jax = best_time(lambda: product(on_device, on_device).block_until_ready())
    return 2 * len(a) ** 3 / min(by_jax, best_time(lambda: a @ a))


def compare(title, model, plain, x, y, products, peak, counts=(10, 100)):
    problem = jaxids.problems.training(model, x, y)
    vmapped = jax.jit(jax.vmap(partial(plain, jnp), (0, None, None)))
    on_device = jnp.asarray(x), jnp.asarray(y)
    ten = np.asarray(problem.sample(jax.random.key(0), 10))
    by_numpy = 10 / best_time(lambda: [plain(np, vector, x, y) for vector in ten])
    exact = [plain(np, vector.astype(float), x.astype(float), y) for vector in ten]
    error = np.abs(problem.fitness(ten) / np.array(exact) - 1).max()

    def rate(fitness, population):
        repeats = 5 if len(population) < 100 else 2
        seconds = best_time(lambda: fitness(population).block_until_ready(), repeats)
        return len(population) / seconds

    for count in counts if jax.default_backend() == "cpu" else (*counts, 1000, 10_000):
        population = problem.sample(jax.random.key(0), count)
        ours = rate(problem.fitness, population)
        try:
            by_vmap = rate(lambda points: vmapped(points, *on_device), population)
        except jax.errors.JaxRuntimeError:
            by_vmap = 0  # it does not fit in memory
        rates = (f"{value:,.0f}" for value in (ours, by_numpy, by_vmap))
        share, ratio = 2 * products * len(x) * ours / peak, ours / max(by_numpy, by_vmap)
        row(title, count, *rates, f"{ratio:.1f}×", f"{share:.0%}", f"{error:.0e}")


def gelenbe_products(inputs, hidden):
    """For one row. Each connection has an exciting and an inhibiting weight."""
    return 2 * hidden * (inputs + 1)


def encoded(flows, categories, scaling):
    x = Encoder.fit(flows, categories, scaling).transform(flows)
    return np.ascontiguousarray(x), flows.attack.astype(np.float32)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=["gelenbe", "elman"])
    networks = parser.parse_args().networks
    jaxids.use_cores()
    peak = peak_flops()
    print(f"{jax.devices()}: matrix-product peak {peak / 1e9:.0f} GFLOP/s")
    header("network", "candidates", "jaxids", "NumPy", "vmap", "ratio", "share of peak", "error")
    if "gelenbe" in networks:
        flows = jaxids.read("nsl-kdd")
        for categories in ("codes", "one-hot"):
            x, y = encoded(flows, categories, "min-max")
            inputs, model = x.shape[1], jaxids.models.gelenbe(41)
            compare(
                f"Gelenbe {inputs}-41-1",
                model,
                gelenbe_mse,
                x,
                y,
                gelenbe_products(inputs, 41),
                peak,
            )
        x = np.random.default_rng(0).random((90_001, 67), np.float32)  # simulated, with no zeros
        model, y = jaxids.models.gelenbe(29), (x[:, 0] > x[:, 1]).astype(np.float32)
        plain, products = partial(gelenbe_mse, hidden=29), gelenbe_products(67, 29)
        compare("Gelenbe 67-29-1", model, plain, x, y, products, peak, counts=(24,))
    if "elman" in networks:
        x, y = encoded(jaxids.read("unsw-nb15:test"), "codes", "log-standard")
        x = np.ascontiguousarray(x[:, :20])
        products = (20 + 10 + 1) * 10  # the first step's context is the same for every row
        compare("Elman 20-10-1", jaxids.models.elman(10), elman_mse, x, y, products, peak)


if __name__ == "__main__":
    main()
