"""Do class weights or the focal loss raise macro F1 where some classes have a few rows?

    python scripts/bench.py rare-classes -- [CONFIG...] [--data NAME...]

Each setting is judged on validation rows, drawn from the training rows afresh for each seed. The
best one and the config's own then train on all training rows, and only they see the test rows.
"""

import argparse
import itertools

import numpy as np
from benchmark import header, row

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
    """The cells of one line of each table."""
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
    on_validation = [
        f"**{100 * f1:.1f}**" if setting == chosen else f"{100 * f1:.1f}"
        for setting, f1 in validated.items()
    ]

    tested = [
        [measured(config, setting, training, test, seed) for seed in range(test_seeds)]
        for setting in dict.fromkeys([(config.training.loss, None), chosen])
    ]

    def change(figure):
        return " → ".join(f"{100 * np.mean(list(map(figure, runs))):.1f}" for runs in tested)

    plain, *other = (in_per_cent([run["macro_f1"] for run in runs]) for runs in tested)
    rarest = change(lambda run: run["classes"][RAREST[name]]["recall"])
    on_test = [plain, other[0] if other else "the same", rarest, change(lambda run: run["far"])]
    return on_validation, on_test


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="*", default=["rnn-gd", "optinet"])
    parser.add_argument("--data", nargs="+", choices=RAREST, default=RAREST)
    parser.add_argument("--validation-seeds", type=int, default=3)
    parser.add_argument("--test-seeds", type=int, default=5)
    asked = parser.parse_args()
    jaxids.cache_compilations()
    seeds = asked.validation_seeds, asked.test_seeds
    lines = {
        (f"`{config}`", name): compare(load_config(config, NETWORK), name, *seeds)
        for config in asked.configs
        for name in asked.data
    }
    rules = CLASS_WEIGHTS[1:]
    header("config", "data", "plain", *rules, "focal", *(f"focal, {rule}" for rule in rules))
    for case, (on_validation, _) in lines.items():
        row(*case, *on_validation)
    changes = "recall of the rarest, plain → chosen", "false alarms, plain → chosen"
    header("config", "data", "macro F1, plain", "chosen", *changes)
    for case, (_, on_test) in lines.items():
        row(*case, *on_test)


if __name__ == "__main__":
    main()
