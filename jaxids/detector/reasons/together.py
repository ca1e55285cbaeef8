"""What the sample says of a value that is ordinary by itself.

Its *partner* is the value in another column of the same flow that it goes with least. Were the two
columns independent, E sampled rows would have both values; O do. A pair is rare if O is far below
E, and the partner has the greatest surprise, E − O + O log(O / E). By Chernoff's bound, chance
gives a surprise of s with a probability of exp(−s) at most.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np
import pandas as pd

from jaxids.data import Flows
from jaxids.detector.profile import UNSET, USUAL_SHARE, Profile, written_range
from jaxids.detector.reasons.sample import (
    BINS,
    NO_BIN,
    UNSET_BIN,
    Sample,
    as_numbers,
    binned,
    columns_of,
)

NO_COLUMN = -1
MOST_PARTNERS = 128  # the first columns that vary; a wider table's others are not searched
_LEAST_SURPRISE = 12  # chance reaches it for one of the partners once in 1,000 times at most
_TIMES_RARER = 10  # than independence gives
_TIMES_COMMONER = 2  # among attacks than among normal flows, for that to be worth saying
_FEWEST_ATTACKS = 10
_KEPT_TABLES = 256  # of 350 kB at most


class Together:
    """Columns are given by their position in the sample. Pairs are counted when first needed.

    A *cell* is one bin of one possible partner, numbered through all of them. The first possible
    partner is NO_COLUMN, so that it is the best where no pair is rare.
    """

    def __init__(self, profile: Profile, sample: Sample) -> None:
        self._profile, self._sample = profile, sample
        self._names = columns_of(profile)
        self._totals = np.array([np.bincount(row, minlength=BINS) for row in sample.bins])
        (varied,) = np.nonzero(self._totals.max(axis=1) < sample.bins.shape[1])
        self._partners = np.r_[NO_COLUMN, varied[:MOST_PARTNERS]]
        self._partner_number = np.zeros(len(self._names), int)
        self._partner_number[self._partners[1:]] = range(1, len(self._partners))
        self._pairs = lru_cache(_KEPT_TABLES)(self._count_pairs)
        self._remark = lru_cache(1 << 16)(self._word)

    def remarks(
        self, flows: Flows, rows: np.ndarray, columns: np.ndarray
    ) -> tuple[list[str | None], np.ndarray]:
        """Remarks on `columns[row, reason]`, and which one each gets that is not NO_COLUMN.

        A remark is None where the sample has nothing to say.
        """
        cells = np.zeros((len(self._partners), len(rows)), np.uint16)
        for number, partner in enumerate(self._partners[1:], 1):
            cells[number] = self._bins(flows, rows, partner) + np.uint16(number * BINS)
        cells = cells.T.copy()
        own, chosen = np.zeros((2, *columns.shape), np.intp)
        for reason in range(columns.shape[1]):
            for column, at in by_column(columns[:, reason]):
                own[at, reason] = self._bins(flows, rows[at], column)
                table = self._pairs(column)[1]
                starts = own[at, reason, None] * table.shape[1]
                surprises = table.take(starts + cells.take(at, axis=0))
                # An earlier reason that has this column for its partner has told of that pair.
                row, earlier = np.nonzero(self._partners[chosen[at, :reason] // BINS] == column)
                surprises[row, self._partner_number[columns[at[row], earlier]]] = 0
                chosen[at, reason] = cells[at, surprises.argmax(axis=1)]
        is_asked, shape = columns != NO_COLUMN, (len(self._names), BINS, len(self._partners) * BINS)
        cases = np.ravel_multi_index([part[is_asked] for part in (columns, own, chosen)], shape)
        remark_at, distinct = pd.factorize(cases)
        unravelled = np.transpose(np.unravel_index(distinct, shape)).tolist()
        return [self._remark(*case) for case in unravelled], remark_at

    def _bins(self, flows: Flows, rows: np.ndarray, column: int) -> np.ndarray:
        name = self._names[column]
        values = as_numbers(self._profile, name, flows.features[name][rows])
        return binned(values, self._sample.lows[column], self._sample.highs[column])

    def _count_pairs(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """[own bin, cell]: the sampled rows with both, and their surprise if they are rare."""
        own = self._sample.bins[column].astype(np.uint16) * BINS
        observed = np.zeros((BINS, len(self._partners), BINS), int)
        for number, partner in enumerate(self._partners[1:], 1):
            if partner != column:
                counts = np.bincount(own + self._sample.bins[partner], minlength=BINS**2)
                observed[:, number] = counts.reshape(BINS, BINS)
        with_partner = observed.sum(axis=0)
        expected = self._totals[column][:, None, None] * with_partner / len(own)
        is_rare = observed <= np.minimum(expected / _TIMES_RARER, (1 - USUAL_SHARE) * with_partner)
        is_rare &= expected >= _LEAST_SURPRISE
        is_rare[NO_BIN] = is_rare[:, :, NO_BIN] = False
        seen, due = observed[is_rare], expected[is_rare]
        surprise = np.zeros(observed.shape, np.uint16)
        surprise[is_rare] = due - seen + seen * np.log(np.maximum(seen, 1) / due)
        surprise[surprise < _LEAST_SURPRISE] = 0
        return observed.astype(np.uint16).reshape(BINS, -1), surprise.reshape(BINS, -1)

    def _word(self, column: int, own: int, cell: int) -> str | None:
        partner, other = self._partners[cell // BINS], cell % BINS
        if partner == NO_COLUMN:
            return self._among_attacks(column, own)
        count, total = self._pairs(column)[0][own, cell], self._totals[partner, other]
        is_range = self._sample.lows[partner, other] < self._sample.highs[partner, other]
        beside = (
            f"{self._names[partner]} {'of' if is_range else '='} {self._written(partner, other)}"
        )
        flows = "flows" if self._sample.bins.shape[1] == self._profile.rows else "flows sampled"
        had = self._written(column, own)
        return f"rare with {beside}: {count:,} of {total:,} such {flows} had {had}"

    def _among_attacks(self, column: int, own: int) -> str | None:
        attacks, normal = self._sample.attacks[column], self._totals[column]
        if own == NO_BIN or attacks[own] < _FEWEST_ATTACKS:
            return None
        of_attacks, of_normal = attacks[own] / attacks.sum(), normal[own] / normal.sum()
        if of_attacks < max(_TIMES_COMMONER * of_normal, 1 - USUAL_SHARE):
            return None
        return (
            f"about {of_attacks:.0%} of attacks in training had {self._written(column, own)}, "
            f"and {of_normal:.0%} of normal flows"
        )

    def _written(self, column: int, number: int) -> str:
        """The values in a bin."""
        if number == UNSET_BIN:
            return UNSET
        low, high = self._sample.lows[column, number], self._sample.highs[column, number]
        if (name := self._names[column]) in self._profile.shares:
            return next(islice(self._profile.shares[name], int(low), None))
        return written_range(float(low), float(high))


def by_column(columns: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each column that is named, and where."""
    order = np.argsort(columns.astype(np.int16), kind="stable")  # a radix sort, at this width
    for at in np.split(order, np.flatnonzero(np.diff(columns[order])) + 1):
        if len(at) and columns[at[0]] != NO_COLUMN:
            yield int(columns[at[0]]), at
