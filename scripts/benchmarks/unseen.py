"""The default detector on attacks, normal traffic and times that its training lacked.

    python scripts/bench.py unseen -- [TABLE...] [--seeds 200 201 ...] [--set KEY=VALUE]

Settings are chosen with seeds under 100, and never by the table `final`, which alone opens
KDDTest+ and the server's third day. All figures are percentages at 1% false alarms, unless a table
names another rate. LightGBM has its defaults, and the same rows and rule for its threshold.
"""

import argparse
import itertools
import os
from unittest import mock

import joblib
import lightgbm
import novel_cases as cases
import numpy as np
import pandas as pd
from benchmark import header, row

import jaxids
from jaxids.config.loading import parse_settings
from jaxids.data import splits
from jaxids.detector import calibration, holdout
from jaxids.studies.methods.baselines import baseline

FAR = 0.01
LATER = ("CIC-IDS2017", "Westermo", "office", "server")


def trained(flows, seed, settings, config="default", far=FAR):
    settings = {"classes": "binary"} | settings  # naming families takes time, and changes no score
    return jaxids.train(flows, config, seed, far=far, settings=settings, habits=False)


def beside_lightgbm(train, test, seed, settings):
    """Which test flows alert, by the default detector and by LightGBM."""

    def table(flows):
        return pd.DataFrame(dict(enumerate(flows.features.values())))

    with mock.patch.object(holdout, "set_aside", wraps=holdout.set_aside) as drawing:
        detector = trained(train, seed, settings)
    learnt, held = map(train.take, holdout.set_aside(*drawing.call_args.args))  # the same rows
    model = lightgbm.LGBMClassifier(random_state=seed, n_jobs=1, verbose=-1)
    model.fit(table(learnt), learnt.attack)
    on_held, on_test = (model.predict(table(flows), raw_score=True) for flows in (held, test))
    by_lightgbm = on_test > calibration.threshold(on_held, FAR)
    return {"default": detector.predict(test), "LightGBM": by_lightgbm}


def by_group(is_alert, groups):
    """The share that alerts, as a mean over the groups."""
    return pd.Series(is_alert).groupby(groups, observed=True).mean().mean()


def at_own_threshold(scores, test, groups):
    """Recall where the test rows' own false alarms are 1%."""
    return by_group(scores > np.quantile(scores[~test.attack], 1 - FAR), groups)


def attacks_of(test):
    """Each row's family, if the test rows have enough of it."""
    return test.families.set_categories(cases.large_families(test))


def unseen(name, seed, settings):
    """Each family left out of training in turn."""
    for train, test, new in cases.families_left_out(name, seed):
        yield from _on_attacks(train, test, new.notna(), seed, settings)


def _on_attacks(train, test, is_new, seed, settings):
    is_seen = test.attack & ~is_new
    for method, is_alert in beside_lightgbm(train, test, seed, settings).items():
        yield {
            "method": method,
            "unseen missed": 1 - is_alert[is_new].mean(),
            "seen missed": 1 - is_alert[is_seen].mean(),
            "false alarms": is_alert[~test.attack].mean(),
            "accuracy": (is_alert == test.attack).mean(),
        }


def names(name, seed, settings):
    """Among alerts: seen attacks that get their own family's name, and unseen ones `unknown`."""
    for train, test, new in cases.families_left_out(name, seed):
        verdicts = trained(train, seed, settings | {"classes": "families"}).assess(test)
        family, is_seen = pd.Series(verdicts.family).astype(str), test.attack & new.isna()
        yield {
            "seen, named right": (family == np.asarray(test.families))[
                verdicts.attack & is_seen
            ].mean(),
            "unseen, called unknown": (family == "unknown")[verdicts.attack & new.notna()].mean(),
        }


def normal_only(name, seed, settings):
    """Recall over families after training on normal rows, at 1% on the test rows' ROC curve."""
    train, test, new = cases.normal_only(name, seed)
    yield _anomaly_detectors(train, test, new, seed, settings)


def _anomaly_detectors(train, test, groups, seed, settings):
    configs = {name: baseline(name, {}) for name in ("isolation-forest", "nearest-neighbours")}
    detectors = {"default": trained(train, seed, settings)}
    for name, config in (configs | {"autoencoder": "autoencoder"}).items():
        detectors[name] = trained(train, seed, {}, config)
    return {name: at_own_threshold(d.score(test), test, groups) for name, d in detectors.items()}


def new_kinds(name, seed, settings):
    """False alarms on services, ports or hosts that training lacked, and recall beside them."""
    for train, test, new in cases.kinds_left_out(name, seed):
        for labels, flows in {"no": train.take(~train.attack), "yes": train}.items():
            if labels == "no" or train.attack.any():
                is_alert = trained(flows, seed, settings).predict(test)
                recall = by_group(is_alert, attacks_of(test))
                yield {"labels": labels, "false alarms": by_group(is_alert, new), "recall": recall}


def later(name, seed, settings, final=False):
    """After training on earlier normal rows: false alarms on later ones, and recall."""
    train, test, new = cases.later_time(name, final)
    is_alert = trained(train, seed, settings).predict(test)
    yield {"false alarms": by_group(is_alert, new), "recall": by_group(is_alert, attacks_of(test))}


def reasons(name, seed, settings):
    """How often the first reason names a column that was changed."""
    flows, kept, held = cases.split(name, seed)
    train, normal = flows.take(kept), flows.take(held[~flows.attack[held]][:2000])
    for labels, rows in {"no": train.take(~train.attack), "yes": train}.items():
        detector = trained(rows, seed, settings)
        alerts, changed = cases.changed(normal, detector, seed)
        first = np.array([*detector.features, ""])[detector.reasons(alerts, 1)[:, 0]]
        yield {
            "labels": labels,
            "named": np.mean(list(map(set.__contains__, changed, first, strict=True))),
        }


def few_rows(name, seed, settings):
    """Small samples to train on, half of each being attacks."""
    flows, kept, held = cases.split(name, seed)
    train, test = flows.take(kept), flows.take(held)
    for count in (250, 1000):
        sample = train.take(splits.balanced(train, count // 2, seed))
        for method, is_alert in beside_lightgbm(sample, test, seed, settings).items():
            recall, far = is_alert[test.attack].mean(), is_alert[~test.attack].mean()
            yield {"rows": str(count), "method": method, "recall": recall, "false alarms": far}


def rates(name, seed, settings):
    """The false-alarm rate on held-out rows beside the rate asked for."""
    flows = cases.dataset(name)
    train, test = map(flows.take, splits.holdout(flows, cases.HELD_OUT, seed))
    for far in (0.001, 0.01, 0.05):
        measured = trained(train, seed, settings, far=far).evaluate(test)["far"]
        yield {"asked": f"{far:.1%}", "false alarms": measured}


def final(name, seed, settings):
    """The test files."""
    if name == "server, day 3":
        yield from later("server", seed, settings, final=True)
        return
    train, test = jaxids.read("nsl-kdd"), jaxids.read("nsl-kdd:test")
    if name == "KDDTest+":
        is_new = test.attack & ~test.labels.isin(train.labels.categories)
        yield from _on_attacks(train, test, is_new, seed, settings)
    else:
        families = test.families.remove_categories("normal")
        yield _anomaly_detectors(train.take(~train.attack), test, families, seed, settings)


TABLES = {
    unseen: cases.WITH_FAMILIES,
    normal_only: (*cases.WITH_FAMILIES, "IoTID20"),
    new_kinds: tuple(cases.KINDS),
    later: LATER,
    names: cases.WITH_FAMILIES[:3],
    reasons: cases.WITH_FAMILIES,
    few_rows: cases.WITH_FAMILIES[:3],
    rates: cases.WITH_FAMILIES[:3],
    final: ("KDDTest+", "KDDTest+, normal rows only", "server, day 3"),
}


def measure(table, name, seed, settings):
    jaxids.cache_compilations()
    return [{"dataset": name, "seed": seed} | line for line in table(name, seed, settings)]


def show(lines):
    """Means over the seeds ± their standard deviation, for each value of the text columns."""
    frame = pd.DataFrame(lines)
    keys = list(frame.select_dtypes(exclude="number"))
    by_seed = (
        100 * frame.fillna(dict.fromkeys(keys, "")).groupby([*keys, "seed"], sort=False).mean()
    )
    groups = by_seed.groupby(keys, sort=False)
    cells = groups.mean().map("{:.2f}".format) + groups.std().map(" ± {:.2f}".format)
    cells = cells.where(groups.mean().notna(), "").reset_index()
    header(*cells.columns)
    for line in cells.to_numpy():
        row(*line)


def main():
    tables = {table.__name__.replace("_", "-"): table for table in TABLES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(tables))
    parser.add_argument("--datasets", nargs="+", help="only these")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(200, 210))
    parser.add_argument("--set", action="append", default=[])
    asked = parser.parse_args()
    if unknown := set(asked.tables) - set(tables):
        parser.error(f"no table {unknown.pop()}; there are {', '.join(tables)}")
    os.environ["PJRT_NPROC"] = "1"  # a thread for each worker
    for table in map(tables.get, asked.tables or tables):
        names = [name for name in TABLES[table] if name in (asked.datasets or [name])]
        jobs = itertools.product([table], names, asked.seeds, [parse_settings(asked.set)])
        results = joblib.Parallel(-1)(joblib.delayed(measure)(*job) for job in jobs)
        print(f"\n{table.__doc__}")
        show([line for lines in results for line in lines])


if __name__ == "__main__":
    main()
