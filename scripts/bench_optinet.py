"""Held-out accuracy of OptiNet beside all features, random features and the other networks.

python scripts/bench_optinet.py FLOWS [--config NAME] [--seeds N] [--models cnn rnn lstm]
"""

import argparse
from collections import defaultdict

import numpy as np

import jaxids
from jaxids.config.loading import load_config
from jaxids.detector.holdout import hold_out


def detectors(flows, config, seed, models):
    selected = jaxids.train(flows, config, seed)
    yield "dnn, selected", selected
    yield "dnn, all", jaxids.train(flows, config, seed, settings={"select": "none"})
    chance = {"select": {"name": "random", "keep": len(selected.features)}}
    yield "dnn, random", jaxids.train(flows, config, seed, settings=chance)
    narrowed = jaxids.read(flows, schema=selected.schema)
    for model in models:
        settings = {"select": "none", "model": model, "data.identifiers": []}
        yield f"{model}, selected", jaxids.train(narrowed, config, seed, settings=settings)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flows")
    parser.add_argument("--config", default="optinet")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--models", nargs="*", default=["cnn", "rnn", "lstm"])
    arguments = parser.parse_args()
    jaxids.cache_compilations()
    config = load_config(arguments.config)
    flows = jaxids.read(arguments.flows, keep=config.data.identifiers)
    results = defaultdict(list)
    for seed in range(arguments.seeds):
        training, test = hold_out(flows, config, seed)
        for name, detector in detectors(training, config, seed, arguments.models):
            metrics = detector.evaluate(test)
            results[name].append((metrics["accuracy"], metrics["far"], len(detector.features)))
    for name, runs in results.items():
        accuracy, far, kept = np.transpose(runs)
        print(
            f"{name}: accuracy {accuracy.mean():.2%} ({' '.join(f'{a:.2%}' for a in accuracy)}), "
            f"false alarms {far.mean():.2%}, {kept.min():.0f} to {kept.max():.0f} features"
        )
