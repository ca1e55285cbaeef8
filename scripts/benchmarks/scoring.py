"""The default detector's speed and size, beside LightGBM scoring the same DataFrame.

    python scripts/bench.py scoring -- [DATASET...] [--rows N]

Both start from a DataFrame of numbers and text. LightGBM, with its defaults and all cores, is
timed behind jaxids' reader and encoder, and also with pandas' own category codes.
"""

import argparse
import tempfile
from pathlib import Path

import lightgbm
import numpy as np
from benchmark import best_time, cicids2017, command, row

import jaxids


def scorers(detector, flows):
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
        "jaxids": detector.score,
        "LightGBM, same encoder": lambda frame: booster.predict(
            encoder.transform(jaxids.read(frame, schema=detector.schema))
        ),
        "LightGBM, pandas": lambda frame: native.predict(frame.astype(kinds)),
    }


def measure(name, rows):
    with tempfile.TemporaryDirectory() as folder:
        cold = command("train", name, "--out", Path(folder, "detector"))
        size = sum(file.stat().st_size for file in Path(folder, "detector").iterdir())
        detector = jaxids.load(Path(folder, "detector"))
    print(
        f"\n{name}: `jaxids train` took {cold.seconds:.1f} s with compilation "
        f"({detector.run.seconds:.1f} s training) and {cold.mebibytes:.0f} MiB; "
        f"the detector is {size / 1024:.0f} KiB"
    )
    flows = jaxids.read(name)
    frame = flows.take(np.random.default_rng(0).integers(len(flows), size=rows)).frame()
    frame = frame[detector.features]
    frame = frame.astype({c: str if frame[c].dtype == "category" else float for c in frame})
    one = frame.iloc[:1]
    row("scorer", "flows a second", "jaxids is faster by", "one flow, ms")
    own = None
    for title, score in scorers(detector, flows).items():
        seconds = best_time(lambda: score(frame))  # noqa: B023
        own = own or seconds
        single = best_time(lambda: [score(one) for _ in range(20)]) / 20  # noqa: B023
        row(title, f"{rows / seconds:,.0f}", f"{seconds / own:.2f}", f"{1000 * single:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=["nsl-kdd", "unsw-nb15:test", cicids2017()])
    parser.add_argument("--rows", type=int, default=200_000)
    arguments = parser.parse_args()
    for dataset in arguments.datasets:
        measure(dataset, arguments.rows)
