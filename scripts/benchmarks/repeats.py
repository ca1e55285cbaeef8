"""The false-alarm rate of `jaxids train`, on simulated traffic of which one flow is a large share.

    python scripts/bench.py repeats -- [SEEDS]

Each seed draws a new log of normal flows, runs the command on it in this process, and measures
the saved detector on a long later log. The default detector gets a small budget, to be quick.
"""

import argparse
import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
from benchmark import header, row

import jaxids
from jaxids.cli.train import train

FAR, ROWS, LATER = 0.01, 3000, 30_000
SETTINGS = ["training.evaluations=150", "joint.components=16"]
POLL = {"dest_port": 123, "proto": "udp", "service": "ntp", "bytes_sent": 76, "duration": 0.0}


def traffic(rows, share, seed):
    flows = jaxids.simulate(2 * rows, seed).query("label == 'normal'")[:rows].drop(columns="label")
    poll = jaxids.simulate(1).assign(**POLL).iloc[0].drop(["time", "src_port", "label"])
    flows.loc[np.random.default_rng(seed).random(rows) < share, poll.index] = poll.tolist()
    return flows


def rate(share, seed, later):
    with tempfile.TemporaryDirectory() as folder:
        log, out = Path(folder, "quiet.csv"), Path(folder, "ids")
        traffic(ROWS, share, seed).to_csv(log, index=False)
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            train([str(log)], out, settings=SETTINGS, far=FAR, all_normal=True, seed=seed)
        return jaxids.load(out).predict(later).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="?", default=60)
    seeds = range(parser.parse_args().seeds)
    header("one flow's share", "mean false alarms", "standard error", "worst seed")
    for share in (0.05, 0.15, 0.4):
        later = jaxids.read(traffic(LATER, share, 10**6))
        rates = np.array([rate(share, seed, later) for seed in seeds])
        error = np.sqrt(rates.var() / len(rates) + FAR / LATER)  # the later log is a sample too
        row(f"{share:.0%}", f"{rates.mean():.2%}", f"{error:.2%}", f"{rates.max():.2%}")


if __name__ == "__main__":
    main()
