"""Thresholds with a guaranteed false-alarm rate, by split conformal prediction.

Of n normal scores that nothing was fitted on, take the k-th highest as the threshold, where
k = ⌊far × (n + 1)⌋. A further normal flow from the same source is as likely to rank anywhere among
them, so it scores above the threshold with a probability of at most k / (n + 1) ≤ far, whatever
the model and however small n is.
"""

import math

import msgspec
import numpy as np

from jaxids.errors import InputError

DEFAULT_RATE = 0.01


class Calibration(msgspec.Struct, frozen=True, omit_defaults=True):
    """How a threshold was set."""

    asked: float
    holds: float  # the rate that is guaranteed: `asked` or less, given rows enough
    rows: int
    notes: tuple[str, ...] = ()  # on rows that were left out, or that decided the threshold

    def __str__(self) -> str:
        return (
            f"Set on {self.rows:,} normal flows, the threshold allows false alarms on at most "
            f"{100 * self.holds:.3g}% of traffic like theirs."
        )

    def shortfall(self) -> list[str]:
        """A note for the user, if the rate asked for does not hold."""
        if self.holds <= self.asked * (1 + 1e-9):
            return []
        return [
            f"too few normal rows for a false-alarm rate of {100 * self.asked:.3g}%: the threshold "
            f"was set on {self.rows:,}, and that takes {rows_needed(self.asked):,}. The rate that "
            f"holds is {100 * self.holds:.3g}%"
        ]


def check_rate(far: float | None) -> None:
    if far is not None and not 0 < far < 1:
        raise InputError(f"the false-alarm rate must be between 0 and 1, as 0.01 for 1%; got {far}")


def rows_needed(far: float) -> int:
    return math.ceil(1 / far - 1e-9) - 1


def threshold(scores: np.ndarray, far: float) -> float:
    """The threshold for these normal scores. With too few of them, it is the highest."""
    return calibrate(scores, far)[0]


def calibrate(
    scores: np.ndarray, far: float, weights: np.ndarray | None = None
) -> tuple[float, Calibration]:
    """The threshold and its guarantee. A score of weight w stands for w flows."""
    check_rate(far)
    if not len(scores):
        raise InputError("there is no normal row to set the threshold on")
    if np.isnan(scores).any():
        raise InputError(f"the detector gives no score for {np.isnan(scores).sum():,} normal flows")
    order = np.argsort(-scores)
    weights = np.ones(len(scores)) if weights is None else weights[order]
    # With each score as the threshold: the weight above it, and that of the flow still to come.
    rates = (weights.cumsum() - weights + weights.max()) / (weights.sum() + weights.max())
    place = max(int(np.searchsorted(rates, far * (1 + 1e-9), "right")) - 1, 0)
    return float(scores[order[place]]), Calibration(far, float(rates[place]), len(scores))


def calibrate_with_duplicates(
    scores: np.ndarray, is_recurring: np.ndarray, is_learnt: np.ndarray, far: float
) -> tuple[float, Calibration]:
    """The threshold where some rows are duplicates of training rows, and so score too well.

    A recurring flow will come again, and speaks for itself. Any other duplicate may be a mere
    copy, so the new rows speak for it too, unless counting it gives the higher threshold.
    """
    of_all = calibrate(scores, far)
    is_new = ~is_recurring & ~is_learnt
    if not is_new.any():
        return of_all
    weights = np.where(is_new, (~is_recurring).sum() / is_new.sum(), 1)
    speaks = is_new | is_recurring
    of_new, outcome = calibrate(scores[speaks], far, weights[speaks])
    return max(of_all[0], of_new), outcome
