"""Do class weights or the focal loss raise macro F1 where some classes have a few rows?

Each setting is judged on validation rows, drawn from the training rows afresh for each seed. The
best one and the config's own then train on all training rows, and only they see the test rows.
"""

import argparse
import itertools

import numpy as np
from benchmark import row

import jaxids
from jaxids.config.loading import load_config
from jaxids.data import official_test, splits
from jaxids.studies.statistics import estimate

RAREST = {"nsl-kdd": "U2R", "unsw-nb15:test": "Worms"}
NETWORK = {"select": None, "classes": "families", "training.evaluations": 30_000}
CLASS_WEIGHTS = [None, "square-root", "balanced"]
HELD_OUT = 0.2


def cut(flows, seed):
    return [flows.take(rows) for rows in splits.holdout(flows, HELD_OUT, seed)]


def measured(config, setting, training, test, seed):
    loss, class_weight = setting
    settings = {"training.loss": loss, "training.class_weight": class_weight}
    return jaxids.train(training, config, seed, settings=settings, habits=False).evaluate(test)


def in_per_cent(values):
    mean, margin = estimate(100 * np.array(values))
    return f"{mean:.1f} ± {margin:.1f}"


def compare(config, name, validation_seeds, test_seeds):
    flows = jaxids.read(name)
    if test_file := official_test(name):
        training, test = flows, jaxids.read(test_file, schema=flows.schema)
    else:
        training, test = cut(flows, 0)

    parts = [cut(training, 1 + seed) for seed in range(validation_seeds)]
    validated = {}
    for setting in itertools.product([config.training.loss, "focal"], CLASS_WEIGHTS):
        runs = [measured(config, setting, *part, seed) for seed, part in enumerate(parts)]
        validated[setting] = np.mean([run["macro_f1"] for run in runs])
    chosen = max(validated, key=validated.get)
    for setting, macro_f1 in validated.items():
        tested = ["", "", ""]
        if setting in ((config.training.loss, None), chosen):
            runs = [measured(config, setting, training, test, seed) for seed in range(test_seeds)]
            tested = [
                in_per_cent([run["macro_f1"] for run in runs]),
                in_per_cent([run["classes"][RAREST[name]]["recall"] for run in runs]),
                in_per_cent([run["far"] for run in runs]),
            ]
        row(name, setting[0], setting[1] or "none", f"{100 * macro_f1:.1f}", *tested)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", nargs="?", default="rnn-gd")
    parser.add_argument("--data", nargs="+", choices=RAREST, default=RAREST)
    parser.add_argument("--validation-seeds", type=int, default=3)
    parser.add_argument("--test-seeds", type=int, default=5)
    arguments = parser.parse_args()
    jaxids.cache_compilations()
    on_test = ["test macro F1", "recall of the rarest class", "false alarms"]
    row("data", "loss", "class weights", "validation macro F1", *on_test)
    row(*["---"] * 7)
    network = load_config(arguments.config, NETWORK)
    for dataset in arguments.data:
        compare(network, dataset, arguments.validation_seeds, arguments.test_seeds)
