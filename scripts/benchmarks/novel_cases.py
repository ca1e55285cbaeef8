"""The bench of the default detector: ways of keeping something new out of its training rows.

An attack family, a kind of normal traffic or a later time is left out. The datasets lie under
JAXIDS_DATA. No case here opens KDDTest+ or the server's third day, unless `final` is asked for.
"""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np
import pandas as pd
from benchmark import CICIDS2017, DATA, IOTID20

import jaxids
from jaxids.data import Flows, splits

MOST_NORMAL, MOST_OF_A_FAMILY = 20_000, 4_000
FEWEST_OF_A_FAMILY, FEWEST_OF_A_KIND = 100, 30
HELD_OUT = 0.3
KIND_FOLDS = 3
SIBLINGS = {r"BAD-(MISCONF|PORTSCAN).*": r"\1", r"nmap|port-scan": "scan"}
KINDS = {  # the columns that tell one kind of normal traffic from another
    "KDDTrain+": ["service"],
    "UNSW-NB15": ["service"],
    "CIC-IDS2017": ["Dst Port", "Src IP"],
    "Westermo": ["sAddress"],
    "office": ["id.resp_p", "id.orig_h"],
    "server": ["id.resp_p"],
}
WITH_FAMILIES = ("KDDTrain+", "UNSW-NB15", "CIC-IDS2017", "Westermo", "office")


class Case(NamedTuple):
    train: Flows
    test: Flows
    new: pd.Categorical  # for each test row, the name of what training lacks, or NaN


@functools.cache
def dataset(name):
    if name == "KDDTrain+":  # each attack is a family, as KDDTest+ has new ones of every category
        flows = jaxids.read("nsl-kdd")
        return dataclasses.replace(flows, families=flows.labels)
    if name == "UNSW-NB15":
        return jaxids.read("unsw-nb15:test")
    if name == "Westermo":
        path = DATA / "timed/westermo/output_bottom.csv"
        return _with_siblings(jaxids.read(path, label="NST_M_Label", normal="Normal,GOOD-SSH"))
    if name == "office":
        flows = jaxids.read([DATA / f"timed/office/{part}.log" for part in ("baseline", "later")])
        truth = pd.read_csv(DATA / "timed/office/truth.csv", index_col="uid")["truth"]
        names = truth.reindex(flows.column("uid")).fillna("benign").replace("benign", "normal")
        return _with_siblings(dataclasses.replace(flows, labels=pd.Categorical(names)))
    if name == "server":
        return server_day(1)
    return jaxids.read({"CIC-IDS2017": CICIDS2017, "IoTID20": IOTID20}[name])


def server_day(day):
    return jaxids.read(DATA / f"timed/server/day{day}.log", all_normal=True)


def _with_siblings(flows):
    families = pd.Series(flows.labels).astype(str).replace(SIBLINGS, regex=True)
    return dataclasses.replace(flows, families=pd.Categorical(families))


def split(name, seed):
    """Training and test flows, without duplicates, and with each family capped."""
    flows = dataset(name)
    flows = flows.take(np.random.default_rng(seed).permutation(splits.distinct(flows)))
    place = pd.Series(flows.families).groupby(flows.families, observed=True).cumcount()
    flows = flows.take(place.to_numpy() < np.where(flows.attack, MOST_OF_A_FAMILY, MOST_NORMAL))
    return flows, *splits.holdout(flows, HELD_OUT, seed)


def large_families(flows):
    """The names of the families that have rows enough to be measured."""
    counts = flows.families[flows.attack].value_counts()
    return list(counts.index[counts >= FEWEST_OF_A_FAMILY])


def families_left_out(name, seed):
    """A case for each family. It is tested on all of that family, and on the rows held out."""
    flows, kept, held = split(name, seed)
    for family in large_families(flows):
        yield _without(flows, kept, held, flows.families, [family])


def normal_only(name, seed):
    flows, kept, held = split(name, seed)
    case = _without(flows, kept, held, flows.families, large_families(flows))
    return case._replace(train=case.train.take(~case.train.attack))


def kinds_left_out(name, seed):
    """A case for each column. It lacks a third of the kinds, in turn by seed, but not the main."""
    flows, kept, held = split(name, seed)
    for column in KINDS[name]:
        kinds = pd.Categorical(pd.Series(flows.column(column)).astype(str).where(~flows.attack))
        counts = kinds.value_counts().sort_values(ascending=False, kind="stable")[1:]
        common = counts.index[counts >= FEWEST_OF_A_KIND]
        folds = min(KIND_FOLDS, len(common))
        yield _without(flows, kept, held, kinds, common[seed % folds :: folds])


def later_time(name, final=False):
    """Earlier normal flows to train on, and all later flows, of which the normal ones are new."""
    if name == "server":
        train, test = server_day(1), server_day(3 if final else 2)
    else:
        flows = dataset(name)
        if name == "office":
            is_early = np.asarray(flows.files == flows.files[0])
        else:
            times = flows.times(flows.fields.sources["start"][0])
            is_early = times < np.median(times[~flows.attack])
        train, test = flows.take(is_early & ~flows.attack), flows.take(~is_early | flows.attack)
    return Case(train, test, pd.Categorical(np.where(test.attack, None, "later")))


def _without(flows, kept, held, groups, left_out):
    is_new = np.asarray(groups.isin(left_out))
    test = np.union1d(held, np.flatnonzero(is_new))
    new = pd.Categorical(groups[test], categories=list(left_out))
    return Case(flows.take(kept[~is_new[kept]]), flows.take(test), new)


def changed(normal, detector, seed, rounds=8):
    """Normal flows with one or two columns changed until they alert, and those columns' names.

    A category or port takes another flow's value. So does a number, half of the time; otherwise
    it is multiplied by 10 to 1000.
    """
    random = np.random.default_rng(seed)
    frame = normal.frame()[detector.features][~detector.predict(normal)].reset_index(drop=True)
    picks = _one_or_two(frame.columns, len(frame), random)
    quantities = frame.select_dtypes("number").columns.difference(normal.port_features)
    alerts = []
    for _ in range(rounds):
        tried = _with_others_values(frame, picks, random, scaled=quantities)
        is_alert = detector.predict(tried)
        picks_changed = [
            {name for name in pair if tried.at[row, name] != frame.at[row, name]}
            for row, pair in zip(frame.index[is_alert], picks[is_alert], strict=True)
        ]
        alerts.append((tried[is_alert], picks_changed))
        frame, picks = frame[~is_alert], picks[~is_alert]
    return pd.concat(tried for tried, _ in alerts), [own for _, names in alerts for own in names]


def _one_or_two(columns, rows, random):
    """[rows, 2] names. Every other row has the same one twice."""
    picks = random.choice(columns, (rows, 2))
    picks[::2, 1] = picks[::2, 0]
    return picks


def _with_others_values(frame, picks, random, scaled):
    frame = frame.copy()
    for name in frame.columns:
        values = frame[name].array[random.integers(len(frame), size=len(frame))]
        if name in scaled:
            larger = (frame[name] + 1) * 10 ** random.integers(1, 4, len(frame))
            values = np.where(random.random(len(frame)) < 0.5, larger, values).astype("f4")
        frame[name] = frame[name].mask((picks == name).any(axis=1), values)
    return frame
