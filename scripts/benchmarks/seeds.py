"""Ten seeds under `vmap` against a loop that reuses one compilation, both compiled beforehand.

    python scripts/bench.py seeds

As in a study, each seed has its own training rows.
"""

import jax
import jax.numpy as jnp
from benchmark import best_time, header, row

import jaxids
from jaxids.config.components import build
from jaxids.config.loading import load_config
from jaxids.data.encoder import Encoder
from jaxids.data.splits import sample

SEEDS, ROWS = 10, 60_000
BUDGETS = {"rnn-abc": 1_500, "icso-rnn": 2_000, "rnn-gd": 1_500, "optinet": 1_500}


def compare(name, flows, samples):
    config = load_config(name)
    model, optimizer = build("model", config.model), build("optimizer", config.optimizer)
    x, y = Encoder.fit(flows, "codes", config.data.scaling).transform(flows), flows.attack
    loss, batch = config.training.loss, config.training.batch
    problems = [jaxids.problems.training(model, x[at], y[at], loss, batch=batch) for at in samples]
    stacked = jax.tree.map(lambda *leaves: jnp.array(leaves), *problems)
    keys = jax.random.split(jax.random.key(0), SEEDS)

    def one(problem, key):
        # The final pass over all rows is left out: in a short run it would outweigh the search.
        return jaxids.run(problem, optimizer, key, BUDGETS[name]).history

    alone, together = jax.jit(one), jax.jit(jax.vmap(one))
    loop = best_time(
        lambda: jax.block_until_ready(list(map(alone, problems, keys, strict=True))), 2
    )
    vmap = best_time(lambda: jax.block_until_ready(together(stacked, keys)), 2)
    row(name, batch, f"{loop:.2f}", f"{vmap:.2f}", f"{vmap / loop:.2f}")


def main():
    jaxids.cache_compilations()
    flows = jaxids.read("nsl-kdd:train")
    samples = [sample(flows, ROWS, seed) for seed in range(SEEDS)]
    header("config", "batch", "loop, s", "vmap, s", "vmap / loop")
    for name in BUDGETS:
        compare(name, flows, samples)


if __name__ == "__main__":
    main()
