"""Thresholds with a guaranteed false-alarm rate, by split conformal prediction.

Of n normal scores that nothing was fitted on, take the k-th highest as the threshold, where
k = ⌊far × (n + 1)⌋. A further normal flow from the same source is as likely to rank anywhere among
them, so it scores above the threshold with a chance of at most k / (n + 1) ≤ far, whatever the
model and however small n is.
"""

import math

import msgspec
import numpy as np
import pandas as pd

from jaxids.data import Flows, splits
from jaxids.errors import InputError

SHARE = 0.25  # of the normal training rows, held out to set the threshold
MOST_SHARE = 0.5  # when `SHARE` is too few rows for the rate
DEFAULT_RATE = 0.01


class Calibration(msgspec.Struct, frozen=True):
    asked: float
    holds: float  # the rate that is guaranteed: `asked` or less, given rows enough
    rows: int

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


def normal_rows(flows: Flows) -> np.ndarray:
    """A mask of the rows labelled as normal, or of all rows if there is no label column."""
    if flows.labels is None and flows.unlabelled_because == Flows.unlabelled_because:
        return np.ones(len(flows), bool)
    return ~flows.attack & pd.notna(flows.labels)


def rows_needed(far: float) -> int:
    return math.ceil(1 / far - 1e-9) - 1


def threshold(scores: np.ndarray, far: float) -> float:
    """The threshold for these normal scores. With too few of them, it is the highest."""
    return float(np.sort(scores)[-_rank(len(scores), far)])


def calibrate(scores: np.ndarray, far: float) -> tuple[float, Calibration]:
    rows = len(scores)
    return threshold(scores, far), Calibration(far, _rank(rows, far) / (rows + 1), rows)


def calibrate_held(scores: np.ndarray, is_new: np.ndarray, far: float) -> tuple[float, Calibration]:
    """For rows from `set_aside`: the rate holds for all traffic, and for its new flows alone.

    A row with a twin in training scores too well to speak for new flows, and new flows alone
    could understate how often the common ones are flagged. So take the higher threshold.
    """
    of_all = calibrate(scores, far)
    if not is_new.any():
        return of_all
    of_new, calibration = calibrate(scores[is_new], far)
    return max(of_all[0], of_new), calibration


def set_aside(flows: Flows, far: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Normal rows drawn at random to calibrate on, and which have no twin among the other rows.

    Twins are not kept together: a flow that makes up much of the traffic must be trained on.
    """
    rows = splits.canonical(flows, seed)
    normal = np.random.default_rng(seed).permutation(rows[~flows.attack[rows]])
    if len(normal) < 2:
        raise InputError(
            "a false-alarm rate needs at least 2 normal rows, to train on and to set the "
            f"threshold on; there are {len(normal)}"
        )
    wanted = max(math.ceil(SHARE * len(normal)), math.ceil(1.1 * rows_needed(far)))
    held = normal[: min(wanted, int(MOST_SHARE * len(normal)))]
    fingerprints = splits.fingerprints(flows)
    return held, ~np.isin(fingerprints[held], np.delete(fingerprints, held))


def _rank(rows: int, far: float) -> int:
    check_rate(far)
    if not rows:
        raise InputError("there is no normal row to set the threshold on")
    return min(max(math.floor(far * (rows + 1) + 1e-9), 1), rows)
