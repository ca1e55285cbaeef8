"""Splits that leak nothing: identical rows stay on one side, and file order plays no part.

Rows are ordered by a seeded hash of their features, so a shuffled copy of a file gives the same
rows in the same order. Every split gives positions for `Flows.take`.
"""

import hashlib
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from jaxids.data.flows import NORMAL, Flows
from jaxids.data.hashing import mix, of_names
from jaxids.errors import InputError


def repeats(fingerprints: np.ndarray) -> np.ndarray:
    """For each of these `Flows.fingerprints`, how many of them are the same."""
    codes = pd.factorize(fingerprints)[0]
    return np.bincount(codes)[codes]


def content_hash(*parts: Flows) -> str:
    """SHA-256 over the columns and rows, labels included, whatever the order of the rows."""
    digest = hashlib.sha256()
    for flows in parts:
        rows = pd.util.hash_pandas_object(flows.frame(), index=False)
        digest.update(msgspec.json.encode(flows.schema.columns) + np.sort(rows).tobytes())
    return digest.hexdigest()


def seed_of(key: Any) -> int:
    """A seed for the functions here, from a JAX key."""
    import jax

    return int.from_bytes(np.asarray(jax.random.key_data(key)).tobytes()[-8:], "little")


def _ordered(flows: Flows, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """All rows in seeded content order, and which of them start a run of identical rows."""
    hashes = mix(flows.fingerprints ^ mix(np.array([(seed + 1) % 2**64], np.uint64)))
    order = np.argsort(hashes)
    is_first = np.r_[True, np.diff(hashes[order]) != 0][: len(order)]
    # That quick sort leaves identical rows in any order. Their labels decide it, then their places.
    is_tied = ~(is_first & np.roll(is_first, -1))
    tied = np.sort(order[is_tied])
    labels = 0 if flows.labels is None else of_names(flows.labels)[flows.labels.codes[tied]]
    order[is_tied] = tied[np.lexsort((mix(hashes[tied] ^ labels), hashes[tied]))]
    return order, is_first


def canonical(flows: Flows, seed: int = 0) -> np.ndarray:
    """All rows, in an order that depends only on their content and the seed."""
    return _ordered(flows, seed)[0]


def distinct(flows: Flows) -> np.ndarray:
    """One row out of each set with identical features, in content order."""
    order, is_first = _ordered(flows, 0)
    return order[is_first]


def sample(flows: Flows, most: int | None, seed: int) -> np.ndarray:
    """A stratified sample of at most `most` rows, or all of them, in random order."""
    rows = np.random.default_rng(seed).permutation(canonical(flows, seed))
    if most is None or len(flows) <= most:
        return rows
    if flows.labels is None:
        return rows[:most]
    by_label = np.argsort(flows.labels.codes[rows], kind="stable")
    evenly = (2 * np.arange(most) + 1) * len(rows) // (2 * most)
    chosen = by_label[evenly]
    return rows[np.sort(chosen)]


def balanced(flows: Flows, most: int, seed: int) -> np.ndarray:
    """A `sample` of the attacks and then as many normal rows, at most `most` of each."""
    sides = np.flatnonzero(flows.attack), np.flatnonzero(~flows.attack)
    each = min(most, *map(len, sides))
    return np.concatenate([side[sample(flows.take(side), each, seed)] for side in sides])


def _places(flows: Flows, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows in content order, each with a place from 0 to 1 in its class. Duplicates share one."""
    order, is_first = _ordered(flows, seed)
    starts = np.flatnonzero(is_first)
    sizes = pd.Series(np.diff(np.r_[starts, len(order)]))
    classes = np.zeros(len(starts)) if flows.labels is None else flows.labels.codes[order[starts]]
    by_class = sizes.groupby(classes)
    middles = (by_class.cumsum() - sizes / 2) / by_class.transform("sum")
    return order, np.repeat(middles.to_numpy(), sizes)


def _check_share(share: float) -> None:
    if not 0 < share < 1:
        raise InputError(f"the share of rows held out must be between 0 and 1, not {share}")


def holdout(flows: Flows, share: float, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Hold out a share of each class. Rows with identical features stay on one side.

    Args:
        flows: The flows to split. Without labels they count as one class.
        share: The share to hold out, between 0 and 1.
        seed: Decides which rows, together with their content.

    Returns:
        The positions of the rows kept and of the rows held out, for `Flows.take`.

    Example:
        >>> flows = jaxids.read(jaxids.simulate(1000))
        >>> kept, held = jaxids.data.splits.holdout(flows, 0.2)
        >>> training, test = flows.take(kept), flows.take(held)
        >>> round(len(test) / len(flows), 2)
        0.2
    """
    _check_share(share)
    order, places = _places(flows, seed)
    return order[places >= share], order[places < share]


def folds(flows: Flows, k: int, seed: int = 0) -> list[tuple[np.ndarray, np.ndarray]]:
    """Stratified folds for cross-validation. Rows with identical features share a fold.

    Args:
        flows: The flows to split. Without labels they count as one class.
        k: The number of folds, at least 2.
        seed: Decides each row's fold, together with its content.

    Returns:
        For each fold, the positions of the rows kept and of the rows held out. Each row is held
        out once.

    Example:
        >>> flows = jaxids.read(jaxids.simulate(1000))
        >>> sum(len(held) for kept, held in jaxids.data.splits.folds(flows, 5))
        1000
    """
    if k < 2:
        raise InputError(f"cross-validation needs at least 2 folds, not {k}")
    order, places = _places(flows, seed)
    fold = (places * k).astype(int)
    return [(order[fold != number], order[fold == number]) for number in range(k)]


def by_time(flows: Flows, column: str, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Hold out the latest rows. No instant is on both sides.

    Later rows may repeat earlier ones here, as they do when a detector is in use.

    Args:
        flows: The flows to split.
        column: The column of times. Every row must have one.
        share: The share to hold out, between 0 and 1.

    Returns:
        The positions of the earlier rows and of the later ones, each in order of time.

    Example:
        >>> flows = jaxids.read(jaxids.simulate(1000))
        >>> earlier, later = jaxids.data.splits.by_time(flows, "time", 0.2)
        >>> len(earlier), len(later)
        (800, 200)
    """
    _check_share(share)
    seconds = flows.times(column)
    if unset := int(np.isnan(seconds).sum()):
        raise InputError(f"{unset:,} rows have no time in column {column!r}")
    order = canonical(flows)
    order = order[np.argsort(seconds[order], kind="stable")]
    first_late = min(round(len(order) * (1 - share)), len(order) - 1)
    is_late = seconds[order] >= seconds[order[first_late]]
    if is_late.all():
        raise InputError(f"column {column!r} has too few distinct times to split by")
    return order[~is_late], order[is_late]


def leave_family_out(
    flows: Flows, seed: int = 0, share: float = 0.3, fewest: int = 100
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Splits that test on a family of attacks which training has not seen. Duplicates are dropped.

    Args:
        flows: Labelled flows.
        seed: Decides which rows are held out of training, together with their content.
        share: The share of each class that is held out of training.
        fewest: Families with fewer distinct rows are not left out.

    Yields:
        A family's name, the positions of training rows without it, and those of the test rows: all
        of the family, and the normal rows that were held out.

    Example:
        >>> flows = jaxids.read(jaxids.simulate(1500))
        >>> [family for family, training, test in jaxids.data.splits.leave_family_out(flows)]
        ['flood', 'scan']
    """
    flows.labelled()  # refuses flows without labels
    rows = distinct(flows)
    kept, held = (rows[part] for part in holdout(flows.take(rows), share, seed))
    families = pd.Categorical(flows.families)
    kept = kept[families[kept].notna()]
    for family, count in families[rows].value_counts().items():
        if family != NORMAL and count >= fewest:
            test = np.r_[held[families[held] == NORMAL], rows[families[rows] == family]]
            yield str(family), kept[families[kept] != family], test
