"""A study's data, and the splits that all of its methods share.

A split depends on the data and the seed alone, which is what pairs the methods' results.
"""

import itertools
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np
import pandas as pd
from msgspec import Meta, Struct

from jaxids import behaviour
from jaxids.config.schema import Config, Fraction, TrainOn
from jaxids.core.settings import Count
from jaxids.data import DATASETS, NORMAL, Flows, Schema, official_test, read, simulate, splits
from jaxids.data.columns.names import find, lookup
from jaxids.data.datasets import is_name
from jaxids.data.summary import describe_columns
from jaxids.detector.training import name_of
from jaxids.errors import InputError
from jaxids.scorers.weights import check_names
from jaxids.studies.results import About

SIMULATED = "simulated"  # the source that stands for SIMULATED_ROWS simulated flows
SIMULATED_ROWS = 10_000
Protocol = Literal["official", "holdout", "k-fold", "time", "rolling", "leave-family-out"]


class Source(Struct, frozen=True):
    """One [[data]] table."""

    source: str | list[str]
    name: str = ""
    test: str | list[str] | None = None
    protocol: Protocol | None = None
    share: Fraction | None = None  # of the rows, held out
    folds: Annotated[int, Meta(ge=2, le=100)] = 5
    time: str | None = None  # the column
    rows: Count | None = None  # train on a stratified sample of at most this many
    balance: Count | None = None  # use as many normal rows as attacks, at most this many each
    label: str | None = None
    normal: str | None = None
    all_normal: bool = False  # take every row of the source as normal, though not of the test files
    drop: list[str] = []  # columns that no method sees
    columns: Literal["all", "shared"] = "all"  # "shared" keeps those that the test files have too
    train_on: TrainOn = "all"  # with "normal", no method is given an attack to train on

    @property
    def split_by(self) -> tuple:
        """All that decides the splits, beside the rows and the seed."""
        causes = self.protocol, self.share, self.folds, self.time, self.rows
        return causes if self.train_on == "all" else (*causes, self.train_on)

    @property
    def fewest_splits(self) -> int:
        return self.folds if self.protocol in ("k-fold", "rolling") else 1


class Split(NamedTuple):
    fold: str  # its number, the family left out, or nothing
    train: np.ndarray
    test: np.ndarray


def settled(entry: Source, folder: Path) -> Source:
    """The entry with its files found and its name, protocol and share written out."""
    source = _located(entry.source, folder)
    test = _located(entry.test, folder) if entry.test else official_test(source)
    protocol = entry.protocol or ("official" if test else "time" if entry.time else "holdout")
    name = entry.name or name_of(source)
    if protocol == "official" and not test:
        raise InputError(f"{name} has no official test file; set data.test, or another protocol")
    if protocol != "official" and entry.test:
        raise InputError(f"data.test goes with the protocol official, and {name} has {protocol}")
    if (protocol in ("time", "rolling")) != (entry.time is not None):
        raise InputError(
            f"the column data.time goes with the protocols time and rolling, and they with it; "
            f"{name} has {protocol}"
        )
    if entry.train_on == "normal" and protocol == "leave-family-out":
        raise InputError(
            f'with train_on = "normal", every family is left out of {name} already; use the '
            "protocol holdout, whose report has each family's recall"
        )
    if entry.all_normal and not (entry.train_on == "normal" and entry.test):
        raise InputError(f'{name} has all_normal, which needs train_on = "normal" and data.test')
    if entry.columns == "shared" and protocol != "official":
        raise InputError(f"shared columns are those that data.test has too, and {name} has none")
    return msgspec.structs.replace(
        entry,
        source=source,
        name=name,
        test=test if protocol == "official" else None,
        protocol=protocol,
        share=entry.share or (0.3 if protocol == "leave-family-out" else 0.2),
    )


class StudyData:
    """The labelled rows of a settled source, for methods with these configs."""

    def __init__(self, source: Source, configs: Sequence[Config] = ()) -> None:
        self.source = source
        self._notes: list[str] = []
        logs = self._read_logs(configs)
        kept = [self._labelled_rows(log) for log in logs]
        labelled = logs[0].take(kept[0])
        may_lack_attacks = source.train_on == "normal" and source.test and not source.balance
        if labelled.attack.all() or not (labelled.attack.any() or may_lack_attacks):
            raise InputError(f"{source.name} needs both normal rows and attacks to train on")
        if source.balance:
            kept[0] = kept[0][splits.balanced(labelled, source.balance, 0)]
        parts = [log.take(rows) for log, rows in zip(logs, kept, strict=True)]
        self.flows, self.test_flows = parts[0], parts[-1]
        self.hash = splits.content_hash(*parts)
        self.folds = [split.fold for split in self.splits(0)]
        for config in configs:
            if isinstance(config.training.class_weight, dict):
                check_names(config.training.class_weight, _classes_of(self.flows, config))

        self._counted: list[Flows] = []
        if any(config.data.behaviour for config in configs):
            if source.protocol not in ("official", "time", "rolling"):
                raise InputError(
                    f"data.behaviour counts each flow's past, which the protocol {source.protocol} "
                    f"of {source.name} would put on both sides; use time or rolling, or a test file"
                )
            # On the whole log in its own order: leaving rows out would thin every count.
            counted = map(behaviour.with_counts, logs)
            self._counted = [log.take(rows) for log, rows in zip(counted, kept, strict=True)]

    def rows_for(self, config: Config, split: Split) -> tuple[Flows, Flows]:
        """The training and test rows, with counts of behaviour if the config uses those."""
        parts = self._counted if config.data.behaviour else [self.flows, self.test_flows]
        return parts[0].take(split.train), parts[-1].take(split.test)

    def hash_for(self, config: Config) -> str:
        """Of all that the config sees of the data."""
        return self._counted_hash if config.data.behaviour else self.hash

    @cached_property
    def _counted_hash(self) -> str:
        return splits.content_hash(*self._counted)

    def splits(self, seed: int) -> list[Split]:
        found = [split._replace(train=self._sample(split.train, seed)) for split in self._cut(seed)]
        if not (found and all(len(split.train) and len(split.test) for split in found)):
            raise InputError(
                f"{self.source.name} has too few distinct rows "
                f"for the protocol {self.source.protocol}"
            )
        return found

    def about(self) -> About:
        source = self.source
        held = f"{100 * (source.share or 0):g}%"
        protocol = {
            "official": "the given training and test files",
            "holdout": f"{held} held out afresh for each seed, identical rows on one side",
            "k-fold": f"{source.folds} folds drawn afresh for each seed, identical rows in one",
            "time": f"the latest {held} by {source.time} held out",
            "rolling": f"{source.folds + 1} windows by {source.time}, each but the first tested "
            "after training on the one before",
            "leave-family-out": f"each of {len(self.folds)} families left out of training in turn "
            f"and tested beside {held} of the normal rows, without duplicates",
        }[str(source.protocol)]
        if source.balance:
            protocol = f"{len(self.flows) // 2:,} normal flows and as many attacks; {protocol}"
        if source.train_on == "normal":
            protocol += "; no attack is trained on"
        if source.rows and source.rows < len(self.flows):
            protocol += f"; training on a stratified sample of at most {source.rows:,}"
        dataset = DATASETS.get(source.source[0].partition(":")[0])
        return About(
            name=source.name,
            protocol=protocol,
            hash=self.hash,
            credit=dataset.credit if dataset else "",
            simulated=[SIMULATED] in (source.source, source.test),
            notes=[*describe_columns(self.flows), *self._notes],
            trained_on=name_of(listed(source.source)) if source.test else "",
            tested_on=name_of(listed(source.test)) if source.test else "",
            has_windows=source.protocol == "rolling",
        )

    def _read(self, paths: str | list[str], schema: Schema | None = None) -> Flows:
        rows = simulate(SIMULATED_ROWS, 0) if paths == [SIMULATED] else paths
        if self.source.all_normal and paths == self.source.source:
            return read(rows, all_normal=True)
        return read(rows, label=self.source.label, normal=self.source.normal, schema=schema)

    def _read_logs(self, configs: Sequence[Config]) -> list[Flows]:
        """The source, and then the test files, which may lack the columns that no method uses."""
        flows = self._read(self.source.source)
        flows = _without(flows, {find(name, flows.features) for name in self.source.drop})
        known = [*flows.features, *flows.context, *behaviour.COUNTS]
        dropped = [{find(name, known) for name in config.data.drop} for config in configs]
        unused = set.intersection(*dropped) if dropped else set()
        if not (test := listed(self.source.test)):
            return [flows]

        is_shared, lacking = self.source.columns == "shared", set()
        if is_shared or unused:
            alone = self._read(test)
            names = [*alone.features, *alone.context]
            lacking = {name for name in flows.features if lookup(name, names) is None}
        if is_shared and (unshared := lacking - unused):
            flows = _without(flows, unshared)
            note = f"left out the columns that {name_of(test)} lacks"
            self._notes.append(f"{note}: {', '.join(sorted(unshared))}")
        schema = flows.schema.keep(flows.features.keys() - (lacking & unused))
        return [flows, self._read(test, schema)]

    def _labelled_rows(self, flows: Flows) -> np.ndarray:
        self._notes += map(str, flows.skipped)
        if unknown := len(flows) - len(flows.labelled()):
            self._notes.append(f"left out {unknown:,} rows that have no known label")
        return np.flatnonzero(pd.notna(flows.labels))

    def _cut(self, seed: int) -> Iterator[Split]:
        source, flows, share = self.source, self.flows, self.source.share or 0
        match source.protocol:
            case "official":
                yield Split("", np.arange(len(flows)), np.arange(len(self.test_flows)))
            case "holdout":
                yield Split("", *splits.holdout(flows, share, seed))
            case "k-fold":
                for number, pair in enumerate(splits.folds(flows, source.folds, seed), 1):
                    yield Split(str(number), *pair)
            case "time":
                yield Split("", *splits.by_time(flows, str(source.time), share))
            case "rolling":
                windows = _windows(flows, str(source.time), source.folds + 1)
                for number, pair in enumerate(itertools.pairwise(windows), 2):
                    yield Split(str(number), *pair)
            case "leave-family-out":
                yield from map(Split._make, splits.leave_family_out(flows, seed, share))

    def _sample(self, rows: np.ndarray, seed: int) -> np.ndarray:
        if self.source.train_on == "normal":
            rows = rows[~self.flows.attack[rows]]
        most = self.source.rows
        return rows[splits.sample(self.flows.take(rows), most, seed)] if most else rows


def for_these_rows(config: Config, rows: Flows) -> Config:
    """The config, less the weights of classes that one split's training rows happen to lack."""
    if not isinstance(weights := config.training.class_weight, dict):
        return config
    present = {name: weights[name] for name in _classes_of(rows, config) if name in weights}
    training = msgspec.structs.replace(config.training, class_weight=present)
    return msgspec.structs.replace(config, training=training)


def _classes_of(flows: Flows, config: Config) -> list[str]:
    if config.classes == "binary":
        return [NORMAL, "attack"]
    return list(pd.Categorical(flows.families).categories)


def listed(paths: str | list[str] | None) -> list[str]:
    return [paths] if isinstance(paths, str) else paths or []


def _without(flows: Flows, names: set[str]) -> Flows:
    return flows.keep(flows.features.keys() - names)


def _windows(flows: Flows, column: str, count: int) -> list[np.ndarray]:
    """`count` stretches of time with about as many rows each. No instant is in two of them."""
    order = np.concatenate(splits.by_time(flows, column, 1 / count))
    seconds = flows.times(column)[order]
    starts = seconds[np.arange(1, count) * len(order) // count]
    return np.split(order, np.searchsorted(seconds, starts))


def _located(sources: str | list[str], folder: Path) -> list[str]:
    """A path that is not in `folder` may be under JAXIDS_DATA."""

    def locate(source: str) -> str:
        if is_name(source, folder) or source in (SIMULATED, "-"):
            return source
        roots = folder, Path(os.environ.get("JAXIDS_DATA") or folder)
        for path in (root / Path(source).expanduser() for root in roots):
            if path.exists():
                return str(path.absolute())
        if folder == Path():
            raise InputError(f"the data {source} is missing")
        raise InputError(
            f"the data {source} is neither in the study's folder nor under JAXIDS_DATA; "
            "give its path after the study's name"
        )

    if not sources:
        raise InputError("data.source is empty")
    return [locate(source) for source in listed(sources)]
