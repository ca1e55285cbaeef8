"""Recall on attacks absent from training: the default detector beside calibrated LightGBM.

    python scripts/bench_unseen.py [--seeds 100 101 ...] [--validate] [--set KEY=VALUE]
    python scripts/bench_unseen.py --rates

NSL-KDD uses its official split. Elsewhere each family of 100 rows or more is left out in turn.
--validate never opens KDDTest+, and leaves each attack out of KDDTrain+ instead. Both methods set
their thresholds on the same normal rows by the same rule. --rates checks the false-alarm rate.
"""

import argparse
import dataclasses
import itertools
import sys
from unittest import mock

import lightgbm
import numpy as np
import pandas as pd
from benchmark import cicids2017, row

import jaxids
from jaxids.config.loading import parse_settings
from jaxids.data import splits
from jaxids.detector import calibration, holdout
from jaxids.scorers.joint.parts import fuse
from jaxids.scorers.joint.rarity import Rarity
from jaxids.scorers.scoring import map_rows

DATASETS = ("nsl-kdd", "unsw-nb15:test", cicids2017())
FAR = 0.01
WITHOUT = {"without the network": [1, 2], "without the mixture": [0, 2], "novelty alone": [0, 1]}


def tasks(name, seed, validate):
    """Training flows, test flows, and which of those are unseen attacks."""
    flows = jaxids.read(name)
    if name == "nsl-kdd" and not validate:
        test = jaxids.read("nsl-kdd:test")
        yield flows, test, test.attack & ~test.labels.isin(flows.labels.categories)
        return
    if name == "nsl-kdd":
        flows = flows.take(splits.holdout(flows, 0.3, seed)[1])
        flows = dataclasses.replace(flows, families=flows.labels)
    for family, train, _ in splits.leave_family_out(flows, seed):
        test = flows.take(np.setdiff1d(splits.distinct(flows), train))
        yield flows.take(train), test, np.asarray(test.families == family)


def boosted_trees(train, seed):
    """LightGBM with its defaults, as a function from flows to scores."""
    model = lightgbm.LGBMClassifier(random_state=seed, verbose=-1)
    model.fit(table(train), train.attack)
    return lambda flows: model.predict(table(flows), raw_score=True)


def table(flows):
    return pd.DataFrame(dict(enumerate(flows.features.values())))


def scores_of_parts(detector, flows):
    """The whole detector's scores, and those with a part taken away."""
    parts = detector.params
    each, overshoot = map_rows(detector.scorer.scores, parts, detector.encoder.transform(flows))
    scores = {"default": detector.score(flows), "trees alone": each[:, 2]}
    scores["without the overshoot"] = np.asarray(fuse(parts, each, 0 * overshoot))
    for title, kept in WITHOUT.items():
        rarity = Rarity(*(np.asarray(field)[kept] for field in parts.rarity))
        fewer = parts._replace(rarity=rarity, forest=parts.forest if 2 in kept else None)
        scores[title] = np.asarray(fuse(fewer, each[:, kept], overshoot))
    return scores


def compare(train, test, is_unseen, seed, settings):
    with mock.patch.object(holdout, "set_aside", wraps=holdout.set_aside) as drawing:
        detector = jaxids.train(train, seed=seed, far=FAR, settings=settings)
    learnt, held = holdout.set_aside(*drawing.call_args.args)  # the same rows again
    rival = boosted_trees(train.take(learnt), seed)
    on_held, on_test = (
        {"LightGBM": rival(flows)} | scores_of_parts(detector, flows)
        for flows in (train.take(held), test)
    )
    family = np.asarray(detector.assess(test).family)
    is_seen = test.attack & ~is_unseen
    for method, scores in on_test.items():
        alert = scores > calibration.threshold(on_held[method], FAR)
        figures = {
            "method": method,
            "unseen": alert[is_unseen].mean(),
            "seen": alert[is_seen].mean(),
            "false alarms": alert[~test.attack].mean(),
            "accuracy": (alert == test.attack).mean(),
        }
        if method == "default":
            figures["seen, named right"] = share(family == test.families, alert & is_seen)
            figures["unseen, called unknown"] = share(family == "unknown", alert & is_unseen)
        yield figures


def share(is_true, among):
    return is_true[among].mean() if among.any() else np.nan


def unseen_attacks(arguments):
    lines = []
    for seed, name in itertools.product(arguments.seeds, arguments.datasets):
        print(f"{name}, seed {seed}", file=sys.stderr)
        for task in tasks(name, seed, arguments.validate):
            for figures in compare(*task, seed, parse_settings(arguments.set)):
                lines.append({"dataset": name, "seed": seed} | figures)
    results = pd.DataFrame(lines)
    by_seed = results.groupby(["dataset", "method", "seed"], sort=False).mean()
    means = by_seed.groupby(["dataset", "method"], sort=False).mean()
    spread = by_seed["unseen"].groupby(["dataset", "method"]).std()
    row("dataset", "method", *means.columns, "sd of unseen over seeds")
    for key, figures in means.iterrows():
        row(*key, *("" if np.isnan(x) else f"{x:.2%}" for x in (*figures, spread[key])))
    missed = 1 - means["unseen"].groupby("method", sort=False).mean()
    for method, rate in missed.items():
        print(
            f"{method} misses {rate:.1%}: {1 - rate / missed['LightGBM']:.0%} fewer than LightGBM"
        )


def false_alarm_rates(arguments):
    settings = parse_settings(arguments.set)
    row("dataset", "asked", "measured", "standard error", "recall")
    for name in arguments.datasets:
        flows = jaxids.read(name)
        for far in (0.001, 0.01, 0.05):
            runs = []
            for seed in arguments.seeds:
                train, test = map(flows.take, splits.holdout(flows, 0.3, seed))
                detector = jaxids.train(train, seed=seed, far=far, settings=settings)
                metrics = detector.evaluate(test)
                # Both the rows that set the threshold and those that test it are samples.
                sizes = 1 / detector.calibration.rows + 1 / (metrics["fp"] + metrics["tn"])
                runs.append((metrics["far"], far * (1 - far) * sizes, metrics["recall"]))
            measured, variance, recall = np.mean(runs, axis=0)
            error = np.sqrt(variance / len(runs))
            row(name, f"{far:.1%}", f"{measured:.3%}", f"{error:.3%}", f"{recall:.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=DATASETS)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 105))
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--rates", action="store_true")
    arguments = parser.parse_args()
    jaxids.cache_compilations()
    (false_alarm_rates if arguments.rates else unseen_attacks)(arguments)
