"""Reasons as text, a column at a time, since a flood can make an alert of every flow."""

from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxids.data import Flows
from jaxids.detector.profile import Profile, written_cells
from jaxids.detector.reasons.alone import OfCategories, OfNumbers, Remark
from jaxids.detector.reasons.sample import Sample, columns_of
from jaxids.detector.reasons.together import NO_COLUMN, Together, by_column


class Wording:
    """Words a detector's reasons. Without a sample, it speaks of each value by itself."""

    def __init__(self, profile: Profile, sample: Sample | None) -> None:
        self._profile, self._sample = profile, sample
        self._names = columns_of(profile)
        self._column_of = {name: column for column, name in enumerate(self._names)}
        self._alone = cache(self._prepare_alone)

    def reasons(self, flows: Flows, rows: np.ndarray, positions: np.ndarray) -> pa.ListArray:
        """For each of `rows`, its reasons, such as "src_bytes = 54540 (usually 0 to 1460)".

        `positions[row, reason]` counts along the features, with -1 for no reason.
        """
        columns = np.array([*map(self._column_of.get, flows.features), NO_COLUMN])[positions]
        is_named = columns != NO_COLUMN
        named, of_rows = columns[is_named], rows.repeat(is_named.sum(axis=1))
        values = [pa.array([], pa.string())]
        remarks: list[Remark] = []
        value_at, remark_at = np.zeros((2, len(named)), np.intp)  # for each reason, in those two
        done = 0
        for column, at in by_column(named):
            cells, alone = flows.features[self._names[column]][of_rows[at]], self._alone(column)
            values.append(written_cells(cells))
            value_at[at] = np.arange(done, done + len(at))
            done += len(at)
            remark_at[at] = len(remarks) + alone.choose(cells)
            remarks += alone.remarks
        words: list[str | None] = [_by_itself(remark) for remark in remarks]

        (ordinary,) = np.nonzero(np.array([not each.is_odd for each in remarks])[remark_at])
        if self._sample is not None and len(ordinary):
            asked = np.full(columns.shape, NO_COLUMN)
            asked.flat[np.flatnonzero(is_named)[ordinary]] = named[ordinary]
            is_asked = (asked != NO_COLUMN).any(axis=1)
            better, better_at = self._together.remarks(flows, rows[is_asked], asked[is_asked])
            has_better = np.array([each is not None for each in better])[better_at]
            remark_at[ordinary[has_better]] = len(words) + better_at[has_better]
            words += better

        texts = pc.binary_join_element_wise(
            self._openings.take(named),
            pa.concat_arrays(values).take(value_at),
            pa.array([each and f" ({each})" for each in words], pa.string()).take(remark_at),
            "",
        )
        offsets = np.r_[0, is_named.sum(axis=1).cumsum()].astype(np.int32)
        return pa.ListArray.from_arrays(offsets, texts)

    def _prepare_alone(self, column: int) -> OfCategories | OfNumbers:
        name = self._names[column]
        return (OfCategories if name in self._profile.shares else OfNumbers)(self._profile, name)

    @cached_property
    def _together(self) -> Together:
        assert self._sample is not None
        return Together(self._profile, self._sample)

    @cached_property
    def _openings(self) -> pa.Array:
        return pa.array([f"{name} = " for name in self._names])


def _by_itself(remark: Remark) -> str:
    return remark.words if remark.is_odd else f"ordinary by itself: {remark.words}"
