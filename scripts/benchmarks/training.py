"""Whole `jaxids train` commands over seeds, each with an empty compilation cache.

python scripts/bench.py training -- DATA CONFIG... [--seeds 5] [--set KEY=VALUE]
"""

import argparse
import tempfile

import numpy as np
from benchmark import command, header, row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("configs", nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--set", action="append", default=[])
    given = parser.parse_args()
    header(
        "config", "training loss", "accuracy, %", "recall, %", "false alarms, %", "nodes", "seconds"
    )
    for config in given.configs:
        figures = []
        for seed in range(given.seeds):
            with tempfile.TemporaryDirectory() as out:
                options = ["--config", config, "--seed", seed, *(f"--set={s}" for s in given.set)]
                run = command("train", given.data, "--out", out, "--json", *options)
            result = run.result
            rates = [100 * result["metrics"][name] for name in ("accuracy", "recall", "far")]
            nodes = np.sum(result["model"].get("hidden", 0))
            figures.append([result["train_loss"], *rates, nodes, run.seconds])
        cells = (
            f"{np.mean(column):.{places}f} ({min(column):.{places}f}–{max(column):.{places}f})"
            for column, places in zip(np.transpose(figures), (4, 1, 1, 1, 0, 1), strict=True)
        )
        row(config, *cells)


if __name__ == "__main__":
    main()
