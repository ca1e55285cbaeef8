"""Time and memory as rows and candidates grow, on random rows of 41 inputs; a process a line.

    python scripts/bench.py scale

"Beyond the data" is the peak memory of the process less the caller's array and our one copy of it.
"train" is all of `jaxids.train` with rnn-gd, from a DataFrame, compilation included.
"""

import numpy as np
from benchmark import best_time, header, in_new_process, row, timed

ROWS = 125_973
CASES = [
    ("fitness", ROWS, 10),
    ("fitness", ROWS, 1000),
    ("gradient", ROWS, 1000),
    ("fitness", 10 * ROWS, 10),
    ("gradient", 10 * ROWS, 10),
    ("fitness", 80 * ROWS, 10),
    ("train", 10 * ROWS, None),
    ("train", 80 * ROWS, None),
]


def measure(work, rows, candidates):
    import jax
    import pandas as pd

    import jaxids

    jaxids.use_cores()
    x = np.random.default_rng(0).random((rows, 41), np.float32)
    if work == "train":
        frame = pd.DataFrame(x, copy=False).assign(label=x[:, 0] > 0.5)
        return timed(lambda: jaxids.train(frame, "rnn-gd"))
    problem = jaxids.problems.training(jaxids.models.gelenbe(41), x, x[:, 0] > 0.5)
    population = problem.sample(jax.random.key(0), candidates)

    def total(points, problem):
        return problem.fitness(points).sum()

    function = jax.jit(jax.grad(total) if work == "gradient" else total)
    compiled = function.lower(population, problem).compile()
    clock = best_time if rows * candidates < 1e7 else timed
    return clock(lambda: compiled(population, problem).block_until_ready())


def main():
    header("work", "rows", "candidates", "seconds", "ns a row and candidate", "MiB beyond the data")
    for work, rows, candidates in CASES:
        run = in_new_process(measure, work, rows, candidates)
        seconds, beyond = run.result, run.mebibytes - 2 * rows * 41 * 4 / 2**20
        count = f"{candidates:,}" if candidates else ""
        each = f"{1e9 * seconds / (rows * candidates):.0f}" if candidates else ""
        row(work, f"{rows:,}", count, f"{seconds:.2f}", each, f"{beyond:,.0f}")


if __name__ == "__main__":
    main()
