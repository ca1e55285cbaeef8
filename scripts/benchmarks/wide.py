"""The whole of `jaxids train`, with an empty compilation cache, on wide simulated tables.

python scripts/bench.py wide
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from benchmark import command, header, row


def main():
    header("rows", "columns", "seconds", "peak MiB", "accuracy")
    for rows, columns in ((1000, 4000), (3000, 700)):
        x = np.random.default_rng(0).lognormal(3, 1, (rows, columns)).round(2)
        is_attack = np.arange(rows) % 3 == 0
        x[is_attack, :10] *= 5
        frame = pd.DataFrame(x).add_prefix("counter_")
        frame["label"] = np.where(is_attack, "attack", "normal")
        with tempfile.TemporaryDirectory() as folder:
            frame.to_csv(path := Path(folder, "wide.csv"), index=False)
            run = command("train", path, "--out", Path(folder, "ids"), "--json")
        accuracy = run.result["metrics"]["accuracy"]
        costs = f"{run.seconds:.1f}", f"{run.mebibytes:.0f}"
        row(f"{rows:,}", f"{columns:,}", *costs, f"{accuracy:.1%}")


if __name__ == "__main__":
    main()
