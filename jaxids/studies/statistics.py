"""Intervals and paired tests over seeds.

Seeds are independent, so these say how sure a result is on this data; they say nothing of other
data. The test is Wilcoxon's signed-rank test, two-sided, with Holm's (1979) correction. Its effect
size is the rank-biserial correlation: 1 if every seed is higher, −1 if every seed is lower.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class Estimate(NamedTuple):
    mean: float
    margin: float | None  # half of Student's interval; one value has none


class Difference(NamedTuple):
    """A method minus the reference."""

    estimate: Estimate
    pairs: int
    higher: int  # seeds
    lower: int
    effect: float
    p: float
    adjusted: float  # by Holm's method


def estimate(values: Any, confidence: float = 0.95) -> Estimate | None:
    from scipy import stats

    values = pd.Series(values, dtype=float).dropna()
    if len(values) < 2:
        return Estimate(float(values.mean()), None) if len(values) else None
    quantile = stats.t.ppf((1 + confidence) / 2, len(values) - 1)
    return Estimate(float(values.mean()), float(quantile * values.sem()))


def share_interval(count: int, total: int, confidence: float = 0.95) -> tuple[float, float]:
    """Wilson's interval for a share of rows."""
    from scipy import stats

    return tuple(stats.binomtest(count, total).proportion_ci(confidence, "wilson"))


def against(
    reference: pd.Series, others: pd.DataFrame, confidence: float = 0.95
) -> dict[str, Difference]:
    """Each column of `others` against `reference`, on the seeds that both have."""
    gaps = {str(name): (scores - reference).dropna() for name, scores in others.items()}
    tests = {name: _paired(gap.to_numpy(), confidence) for name, gap in gaps.items() if len(gap)}
    adjusted = holm([test.p for test in tests.values()])
    return {name: tests[name]._replace(adjusted=p) for name, p in zip(tests, adjusted, strict=True)}


def holm(p: list[float]) -> list[float]:
    order = np.argsort(p)
    stepped = np.maximum.accumulate(np.array(p)[order] * np.arange(len(p), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(order)].tolist()


def fewest_seeds(comparisons: int, level: float) -> int:
    """With fewer, no difference is significant: n seeds give p = 2^(1 − n) at the least."""
    return math.ceil(1 + math.log2(comparisons / level))


def _paired(gaps: np.ndarray, confidence: float) -> Difference:
    from scipy import stats

    # Rounded, or equal counts of rows would be told apart by their rounding errors.
    moved = gaps.round(12)[gaps.round(12) != 0]
    ranks = stats.rankdata(np.abs(moved))
    effect = float(ranks @ np.sign(moved) / ranks.sum()) if len(moved) else 0.0
    p = float(stats.wilcoxon(moved).pvalue) if len(moved) > 1 else 1.0
    mean = estimate(gaps, confidence)
    assert mean
    return Difference(mean, len(gaps), int((moved > 0).sum()), int((moved < 0).sum()), effect, p, p)
