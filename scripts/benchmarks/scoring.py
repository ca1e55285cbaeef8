"""The default detector's speed and size, beside LightGBM scoring the same DataFrame.

    python scripts/bench.py scoring -- [DATASET...] [--rows N]

Both start from a DataFrame of numbers and text. LightGBM, with its defaults and all cores, is
timed behind jaxids' reader and encoder, and also with pandas' own category codes.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
from benchmark import CICIDS2017, best_time, command, header, row

import jaxids


def peers(detector, flows):
    encoder = detector.encoder
    booster = lightgbm.train(
        {"objective": "binary", "verbose": -1},
        lightgbm.Dataset(encoder.transform(flows), flows.attack),
    )
    kinds = {n: "category" for n, kind in flows.schema.columns.items() if kind == "category"}
    native = lightgbm.train(
        {"objective": "binary", "verbose": -1},
        lightgbm.Dataset(flows.frame()[detector.features], flows.attack),
    )
    return {
        "behind the same reader and encoder": lambda frame: booster.predict(
            encoder.transform(jaxids.read(frame, schema=detector.schema))
        ),
        "on pandas' category codes": lambda frame: native.predict(frame.astype(kinds)),
    }


def measure(name, rows):
    """One column of the table."""
    with tempfile.TemporaryDirectory() as folder:
        cold = command("train", name, "--out", Path(folder, "detector"))
        size = sum(file.stat().st_size for file in Path(folder, "detector").iterdir())
        detector = jaxids.load(Path(folder, "detector"))
    flows = jaxids.read(name)
    frame = flows.take(np.random.default_rng(0).integers(len(flows), size=rows)).frame()
    frame = frame[detector.features]
    frame = frame.astype({c: str if frame[c].dtype == "category" else float for c in frame})
    one, own = frame.iloc[:1], best_time(partial(detector.score, frame))
    single = best_time(lambda: [detector.score(one) for _ in range(20)]) / 20
    speeds = {
        f"speed over LightGBM {how}": f"{best_time(partial(score, frame)) / own:.2f}×"
        for how, score in peers(detector, flows).items()
    }
    return {
        "`jaxids train`, cold": f"{cold.seconds:.1f} s",
        "flows scored a second": f"{round(rows / own, -3):,.0f}",
        **speeds,
        "one flow": f"{1000 * single:.1f} ms",
        "size on disk": f"{size / 2**20:.1f} MiB",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=["nsl-kdd", "unsw-nb15:test", CICIDS2017])
    parser.add_argument("--rows", type=int, default=200_000)
    asked = parser.parse_args()
    columns = [measure(dataset, asked.rows) for dataset in asked.datasets]
    header("", *(Path(dataset).name for dataset in asked.datasets))
    for title in columns[0]:
        row(title, *(column[title] for column in columns))


if __name__ == "__main__":
    main()
