"""A study's data, and the splits that all of its methods share.

A split depends on the data and the seed alone, which is what pairs the methods' results.
"""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct

from jaxids.config.schema import Fraction
from jaxids.core.settings import Count
from jaxids.data import DATASETS, Flows, Schema, official_test, read, simulate, splits
from jaxids.data.columns.names import find, lookup
from jaxids.data.datasets import is_name
from jaxids.data.summary import describe_columns
from jaxids.detector.training import name_of
from jaxids.errors import InputError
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
    drop: list[str] = []  # columns that no method sees
    columns: Literal["all", "shared"] = "all"  # "shared" keeps those that the test files have too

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
    """The labelled rows of a settled source. The test files may lack the `unused` columns."""

    def __init__(self, source: Source, unused: Iterable[Iterable[str]] = ()) -> None:
        """`unused` has, for each method, the columns that it drops."""
        self.source = source
        self._notes: list[str] = []
        flows = self._labelled(self._read(source.source))
        self.flows = _without(flows, {find(name, flows.features) for name in source.drop})
        dropped = [{find(name, self.flows.features) for name in names} for names in unused]
        test = self._read_test(set.intersection(*dropped) if dropped else set())
        if self.flows.attack.all() or not self.flows.attack.any():
            raise InputError(f"{source.name} needs both normal rows and attacks to train on")
        if source.balance:
            self.flows = self.flows.take(splits.balanced(self.flows, source.balance, 0))
        parts = [self.flows] if test is None else [self.flows, test]
        self.test_flows = parts[-1]
        self.hash = splits.content_hash(*parts)
        self.folds = [split.fold for split in self.splits(0)]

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
        return read(rows, label=self.source.label, normal=self.source.normal, schema=schema)

    def _read_test(self, unused: set[str]) -> Flows | None:
        """The test files, under the training rows' columns. Those that they lack may be let go."""
        if not (paths := self.source.test):
            return None
        is_shared, lacking = self.source.columns == "shared", set()
        if is_shared or unused:
            alone = self._read(paths)
            names = [*alone.features, *alone.context]
            lacking = {name for name in self.flows.features if lookup(name, names) is None}
        if is_shared and lacking:
            self.flows = _without(self.flows, lacking)
            note = f"left out the columns that {name_of(listed(paths))} lacks"
            self._notes.append(f"{note}: {', '.join(sorted(lacking))}")
        schema = self.flows.schema.keep(self.flows.features.keys() - (lacking & unused))
        return self._labelled(self._read(paths, schema))

    def _labelled(self, flows: Flows) -> Flows:
        known = flows.labelled()
        self._notes += map(str, flows.skipped)
        if unknown := len(flows) - len(known):
            self._notes.append(f"left out {unknown:,} rows that have no known label")
        return known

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
        most = self.source.rows
        return rows[splits.sample(self.flows.take(rows), most, seed)] if most else rows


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
        if is_name(source) or source in (SIMULATED, "-"):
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
