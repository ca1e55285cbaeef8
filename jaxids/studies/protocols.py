"""A study's data, and the splits that all of its methods share.

A split depends on the data and the seed alone, which is what pairs the methods' results.
"""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np
import pandas as pd
from msgspec import Meta, Struct

from jaxids.config.schema import Fraction
from jaxids.core.settings import Count
from jaxids.data import DATASETS, Flows, official_test, read, simulate, splits
from jaxids.data.datasets import is_name
from jaxids.errors import InputError
from jaxids.studies.results import About

SIMULATED = "simulated"  # as a source, this many simulated flows:
SIMULATED_ROWS = 10_000


class Source(Struct, frozen=True):
    """One [[data]] table."""

    source: str | list[str]
    name: str = ""
    test: str | list[str] | None = None
    protocol: Literal["official", "holdout", "k-fold", "time", "leave-family-out"] | None = None
    share: Fraction | None = None  # of the rows, held out
    folds: Annotated[int, Meta(ge=2, le=100)] = 5
    time: str | None = None  # the column
    rows: Count | None = None  # train on a stratified sample of at most this many
    balance: Count | None = None  # use as many normal rows as attacks, at most this many each
    label: str | None = None
    normal: str | None = None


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
    if (protocol == "time") != (entry.time is not None):
        raise InputError(f"the protocol time and the column data.time go together, in {name}")
    return msgspec.structs.replace(
        entry,
        source=source,
        name=name,
        test=test if protocol == "official" else None,
        protocol=protocol,
        share=entry.share or (0.3 if protocol == "leave-family-out" else 0.2),
    )


class StudyData:
    """The labelled rows of a settled source."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._notes: list[str] = []
        self.flows = self._read(source.source)
        self.test_flows = self._read(source.test, self.flows) if source.test else self.flows
        if self.flows.attack.all() or not self.flows.attack.any():
            raise InputError(f"{source.name} needs both normal rows and attacks to train on")
        if source.balance:
            self.flows = self.flows.take(_balanced(self.flows, source.balance))
            self.test_flows = self.test_flows if source.test else self.flows
        self.hash = content_hash(self.flows, *[self.test_flows] * bool(source.test))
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
            simulated=source.source == [SIMULATED],
            notes=self._notes,
        )

    def _read(self, paths: str | list[str], like: Flows | None = None) -> Flows:
        flows = read(
            simulate(SIMULATED_ROWS, 0) if paths == [SIMULATED] else paths,
            label=self.source.label,
            normal=self.source.normal,
            schema=None if like is None else like.schema,
        )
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
            case "leave-family-out":
                yield from map(Split._make, splits.leave_family_out(flows, seed, share))

    def _sample(self, rows: np.ndarray, seed: int) -> np.ndarray:
        most = self.source.rows
        return rows[sample(self.flows.take(rows), most, seed)] if most else rows


def sample(flows: Flows, most: int | None, seed: int) -> np.ndarray:
    """A stratified sample of at most `most` rows, in an order that owes nothing to the file's."""
    rows = np.random.default_rng(seed).permutation(splits.canonical(flows, seed))
    if most is None or len(flows) <= most:
        return rows
    by_label = np.argsort(pd.Categorical(flows.labels).codes[rows], kind="stable")
    evenly = (2 * np.arange(most) + 1) * len(rows) // (2 * most)
    return rows[np.sort(by_label[evenly])]


def name_of(paths: list[str]) -> str:
    """A short name, which tells a reader nothing of the author's folders."""
    return Path(min(paths)).name + f" and {len(paths) - 1} more" * (len(paths) > 1)


def content_hash(*parts: Flows) -> str:
    """SHA-256 over the columns and rows, labels included, whatever the order of the rows."""
    digest = hashlib.sha256()
    for flows in parts:
        rows = pd.util.hash_pandas_object(flows.frame(), index=False)
        digest.update(msgspec.json.encode(flows.schema.columns) + np.sort(rows).tobytes())
    return digest.hexdigest()


def _balanced(flows: Flows, most: int) -> np.ndarray:
    sides = np.flatnonzero(flows.attack), np.flatnonzero(~flows.attack)
    each = min(most, *map(len, sides))
    return np.concatenate([side[sample(flows.take(side), each, 0)] for side in sides])


def _located(sources: str | list[str], folder: Path) -> list[str]:
    """A path that is not in `folder` may be under JAXIDS_DATA."""

    def locate(source: str) -> str:
        if is_name(source) or source in (SIMULATED, "-"):
            return source
        roots = folder, Path(os.environ.get("JAXIDS_DATA") or folder)
        for path in (root / Path(source).expanduser() for root in roots):
            if path.exists():
                return str(path.absolute())
        raise InputError(
            f"the data {source} is neither in the study's folder nor under JAXIDS_DATA; "
            "give its path after the study's name"
            if folder != Path()
            else f"the data {source} is missing"
        )

    if not sources:
        raise InputError("data.source is empty")
    return [locate(source) for source in ([sources] if isinstance(sources, str) else sources)]
