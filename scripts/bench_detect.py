"""`jaxids detect` on a large CSV file, against a pandas and LightGBM script.

    python scripts/bench_detect.py [--rows 5000000] [--attacks 0.01 0.47]

The file repeats rows of KDDTrain+, with the given share of attacks. Both detectors are trained on
KDDTrain+ beforehand, and each is timed as a whole process. jaxids compiles afresh and writes every
alert with its reasons; the peer only reads, encodes and scores.
"""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

from benchmark import command, process, row

TEXT = ["protocol_type", "service", "flag"]


def prepare(folder):
    """In a process of its own, since a child's peak memory counts that of its parent."""
    import lightgbm
    import pandas as pd

    import jaxids
    from jaxids.data.datasets import locate

    flows = jaxids.read("nsl-kdd")
    jaxids.train(flows).save(folder / "detector")
    frame = pd.read_csv(locate("nsl-kdd"), names=[*flows.features, "label", "difficulty"])
    x = frame[list(flows.features)].astype(dict.fromkeys(TEXT, "category"))
    model = lightgbm.LGBMClassifier(verbose=-1).fit(x, flows.attack)
    model.booster_.save_model(folder / "lightgbm.txt")
    frame[flows.attack].to_csv(folder / "attack.csv", index=False)
    frame[~flows.attack].to_csv(folder / "normal.csv", index=False)


def peer(folder, engine):
    import lightgbm
    import pandas as pd

    model = lightgbm.Booster(model_file=folder / "lightgbm.txt")
    frame = pd.read_csv(folder / "flows.csv", engine=engine, dtype=dict.fromkeys(TEXT, "category"))
    print((model.predict(frame[model.feature_name()]) > 0.5).sum())


def write_flows(folder, rows, attacks):
    header, *normal = (folder / "normal.csv").read_text().splitlines(keepends=True)
    attack = (folder / "attack.csv").read_text().splitlines(keepends=True)[1:]
    draw = random.Random(0)
    with (folder / "flows.csv").open("w") as file:
        file.write(header)
        file.writelines(
            draw.choice(attack if draw.random() < attacks else normal) for _ in range(rows)
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--attacks", type=float, nargs="+", default=[0.01, 0.47])
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        process(__file__, "prepare", folder)
        row("attacks", "program", "alerts", "seconds", "peak MiB", "time / first row's")
        row(*["---"] * 6)
        for attacks in asked.attacks:
            write_flows(folder, asked.rows, attacks)
            runs = {}
            for options in ((), ("--reasons", "0")):
                out = ("--out", folder / "alerts.jsonl", "--json", *options)
                run = command("detect", folder / "detector", folder / "flows.csv", *out)
                runs[" ".join(["jaxids detect", *options])] = run, json.loads(run.out)["alerts"]
                (folder / "alerts.jsonl").unlink()
            ours = runs["jaxids detect"][0]
            for engine in ("c", "pyarrow"):
                theirs = process(__file__, "peer", folder, engine)
                runs[f"pandas ({engine} engine) and LightGBM"] = theirs, int(theirs.out)
            for program, (run, alerts) in runs.items():
                figures = f"{alerts:,}", f"{run.seconds:.1f}", f"{run.mebibytes:,.0f}"
                row(f"{attacks:.0%}", program, *figures, f"{run.seconds / ours.seconds:.2f}")


if __name__ == "__main__":
    if step := {"prepare": prepare, "peer": peer}.get("".join(sys.argv[1:2])):
        step(Path(sys.argv[2]), *sys.argv[3:])
    else:
        main()
