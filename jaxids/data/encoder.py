"""Flows to a matrix of finite numbers, by rules fitted on training rows alone.

A missing number becomes the training median, and an infinity the training extreme on its side.
A category that training did not see has no one-hot column, or else gets the average code.
"log-only" hides neither: a missing number lies below all others, and a new category above.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, get_args

import msgspec
import numpy as np
import pandas as pd

from jaxids.data.flows import Flows
from jaxids.errors import unknown

Categories = Literal["codes", "ranked", "one-hot"]
Scaling = Literal["min-max", "log", "standard", "log-standard", "log-only"]

MOST_ONE_HOT = 256  # categories of one column; rarer ones count as unseen
LARGEST = float(np.finfo(np.float32).max)
MOST_DEVIATIONS = 1e3  # standardised values stop here, so that no product overflows
PRIOR_ROWS = 10  # a rare category's share of attacks is drawn to the mean as by this many rows


class Input(msgspec.Struct, frozen=True):
    """One column's rule: clip((value − centre) / spread), the logarithm first if it is asked."""

    column: str
    median: float = 0.0
    least: float = 0.0
    most: float = 0.0
    centre: float = 0.0
    spread: float = 1.0
    categories: tuple[str, ...] | None = None  # in the order of their codes


class Encoder(msgspec.Struct, frozen=True, dict=True):
    scaled: tuple[Input, ...]  # one input each
    one_hot: tuple[Input, ...]  # one input a category, after those
    scaling: Scaling

    @classmethod
    def fit(
        cls, flows: Flows, categories: Categories = "codes", scaling: Scaling = "min-max"
    ) -> Encoder:
        """Codes are in the order of the names, or if "ranked", of each one's share of attacks."""
        for kind, value, known in (
            ("encoding of categories", categories, get_args(Categories)),
            ("scaling", scaling, get_args(Scaling)),
        ):
            if value not in known:
                raise unknown(kind, value, known)
        scaled, one_hot = [], []
        for name, values in flows.features.items():
            if not isinstance(values, pd.Categorical):
                scaled.append(_fit_numbers(name, values, scaling))
            elif categories == "one-hot":
                one_hot.append(Input(name, categories=_commonest(values)))
            else:
                attack = flows.attack if categories == "ranked" else None
                scaled.append(_fit_codes(name, values, attack, scaling))
        return cls(tuple(scaled), tuple(one_hot), scaling)

    @cached_property
    def owners(self) -> list[str]:
        """The column that each input comes from."""
        spread_out = [rule.column for rule in self.one_hot for _ in rule.categories or ()]
        return [rule.column for rule in self.scaled] + spread_out

    def transform(self, flows: Flows) -> np.ndarray:
        """[rows, inputs] in float32."""
        return self.rows_of(flows)(slice(None))

    def rows_of(self, flows: Flows) -> Callable[[Any], np.ndarray]:
        """A function that encodes the rows at given positions, so the rest need never be."""
        lookups = {
            column: np.array([codes.get(c, -1) for c in flows.features[column].categories], int)
            for column, codes in self._codes.items()
        }
        median, least, most, centre, spread, is_number = self._rules

        def encode(rows: Any) -> np.ndarray:
            count = len(flows.rows[rows])
            codes = {c: lookup[flows.features[c].codes[rows]] for c, lookup in lookups.items()}
            inputs = np.zeros((len(self.owners), count), np.float32)
            values = inputs[: len(self.scaled)]
            for slot, rule in zip(values, self.scaled, strict=True):
                if rule.categories is None:
                    slot[:] = flows.features[rule.column][rows]
                else:
                    slot[:] = np.where(codes[rule.column] < 0, np.nan, codes[rule.column])
            if not np.isfinite(values).all():
                np.copyto(values, median, where=np.isnan(values))
                np.copyto(values, most, where=values == np.inf)
                np.copyto(values, least, where=values == -np.inf)
            if "log" in self.scaling:
                np.copyto(values, _signed_log(values), where=is_number > 0)
            if self.scaling != "log-only":
                with np.errstate(over="ignore"):
                    values -= centre
                    values /= spread
                is_standard = "standard" in self.scaling
                low, high = (-MOST_DEVIATIONS, MOST_DEVIATIONS) if is_standard else (0, 1)
                values.clip(low, high, values)
            offset = len(values)
            for rule in self.one_hot:
                (known,) = np.nonzero(codes[rule.column] >= 0)
                inputs[offset + codes[rule.column][known], known] = 1
                offset += len(rule.categories or ())
            return inputs.T

        return encode

    @cached_property
    def _codes(self) -> dict[str, dict[str, int]]:
        return {
            rule.column: {name: code for code, name in enumerate(rule.categories)}
            for rule in self.scaled + self.one_hot
            if rule.categories is not None
        }

    @cached_property
    def _rules(self) -> np.ndarray:
        """[6, scaled inputs, 1], to broadcast over rows."""
        rules = [
            (rule.median, rule.least, rule.most, rule.centre, rule.spread, rule.categories is None)
            for rule in self.scaled
        ]
        return np.array(rules, np.float32).reshape(-1, 6).T[..., None]


def _signed_log(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.log1p(np.abs(values)), values)


def _fit_numbers(name: str, values: np.ndarray, scaling: str) -> Input:
    if scaling == "log-only":
        return Input(name, -LARGEST, -LARGEST, LARGEST)
    # Sorted, so that the sums round alike in any order of the rows.
    raw = np.sort(values[np.isfinite(values)]).astype(np.float32)
    raw = raw if len(raw) else np.zeros(1, np.float32)
    warped = (_signed_log(raw) if "log" in scaling else raw).astype(np.float64)
    centre, spread = (
        (warped.mean(), warped.std()) if "standard" in scaling else (warped[0], np.ptp(warped))
    )
    spread = np.minimum(spread, LARGEST) if warped[0] < warped[-1] else np.float64(1)
    median, least, most = raw[[len(raw) // 2, 0, -1]].tolist()
    return Input(name, median, least, most, float(centre), float(spread))


def _fit_codes(name: str, values: pd.Categorical, attack: np.ndarray | None, scaling: str) -> Input:
    counts = np.bincount(values.codes, minlength=len(values.categories))
    seen = [code for code in values.categories.argsort() if counts[code]]
    if attack is not None:
        attacks = np.bincount(values.codes, attack, len(counts))
        shares = (attacks + PRIOR_ROWS * attack.mean()) / (counts + PRIOR_ROWS)
        seen.sort(key=shares.__getitem__)
    codes = np.repeat(np.arange(len(seen), dtype=np.float32), counts[seen])
    rule = _fit_numbers(name, codes, "standard" if "standard" in scaling else "min-max")
    categories = tuple(values.categories[seen])
    unseen = len(seen) if scaling == "log-only" else codes.mean()
    return msgspec.structs.replace(rule, median=float(unseen), categories=categories)


def _commonest(values: pd.Categorical) -> tuple[str, ...]:
    counts = values.value_counts().sort_index()
    return tuple(sorted(counts[counts > 0].nlargest(MOST_ONE_HOT).index))
