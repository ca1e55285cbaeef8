"""Intervals and paired tests over seeds.

Seeds are independent, so these say how sure a result is on this data; they say nothing of other
data. The test is Wilcoxon's signed-rank test, two-sided, with Holm's (1979) correction. Its effect
size is the rank-biserial correlation: 1 if every seed is higher, −1 if every seed is lower.

Across datasets, methods are compared by their ranks, with Friedman's test and Nemenyi's critical
difference (Demšar 2006).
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


class Ranking(NamedTuple):
    """Methods over several datasets. Rank 1 is the best, and ties share their ranks."""

    ranks: pd.DataFrame  # [datasets, methods]
    statistic: float  # Friedman's χ², corrected for ties
    p: float
    critical_difference: float  # mean ranks further apart than this differ significantly

    @property
    def mean_ranks(self) -> pd.Series:
        return self.ranks.mean().sort_values(kind="stable")

    @property
    def groups(self) -> list[tuple[float, float]]:
        """The ends of each longest run of mean ranks that lie within the critical difference."""
        ranks = self.mean_ranks.to_numpy()
        lasts = np.searchsorted(ranks, ranks + self.critical_difference, "right") - 1
        is_longest = np.diff(lasts, prepend=-1) > 0
        return [
            (ranks[n], ranks[last]) for n, last in enumerate(lasts) if is_longest[n] and last > n
        ]


def estimate(values: Any, confidence: float = 0.95) -> Estimate | None:
    """The mean of the values that are known, if any is."""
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


def ranking(merits: pd.DataFrame, level: float = 0.05) -> Ranking:
    """Rank the columns of `merits` [datasets, methods], in which higher is better."""
    from scipy import stats

    datasets, methods = merits.shape
    ranks = merits.round(12).rank(axis=1, ascending=False)
    deviations = ranks.to_numpy() - (methods + 1) / 2
    between, total = (deviations.sum(axis=0) ** 2).sum(), (deviations**2).sum()
    statistic = float((methods - 1) * between / total) if total else 0.0
    quantile = stats.studentized_range.ppf(1 - level, methods, np.inf) / math.sqrt(2)
    critical = quantile * math.sqrt(methods * (methods + 1) / (6 * datasets))
    return Ranking(ranks, statistic, float(stats.chi2.sf(statistic, methods - 1)), float(critical))


def holm(p: list[float]) -> list[float]:
    """The p-values, corrected for their number."""
    order = np.argsort(p)
    stepped = np.maximum.accumulate(np.array(p)[order] * np.arange(len(p), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(order)].tolist()


def fewest_seeds(comparisons: int, level: float) -> int:
    """With fewer, no difference is significant: n seeds give p = 2^(1 − n) at the least."""
    return math.ceil(1 + math.log2(comparisons / level))


def too_few_seeds(seeds: int, comparisons: int, level: float) -> str | None:
    """A caution, if no result of so few seeds could be significant."""
    if not comparisons or seeds >= (needed := fewest_seeds(comparisons, level)):
        return None
    return (
        f"Too few seeds: with {seeds}, no difference can be significant at level {level:g}. "
        f"Testing {comparisons} against the reference takes {needed} or more."
    )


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
