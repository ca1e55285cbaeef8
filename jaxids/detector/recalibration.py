"""A new threshold on rows that the user brings, some of which may have been trained on."""

from collections.abc import Sequence

import msgspec
import numpy as np
import pandas as pd

from jaxids.data import Flows
from jaxids.detector import calibration
from jaxids.detector.calibration import Calibration
from jaxids.detector.holdout import is_recurring
from jaxids.errors import InputError

MOST_REMEMBERED = 32_768
NOTABLE_SHARE = 0.05  # fewer training rows than this hardly move the rate


def normal_rows(flows: Flows) -> np.ndarray:
    """A mask of the rows labelled as normal, or of all rows if there is no label column."""
    if flows.labels is None and flows.unlabelled_because == Flows.unlabelled_because:
        is_normal = np.ones(len(flows), bool)
    else:
        is_normal = ~flows.attack & pd.notna(flows.labels)
    if not is_normal.any():
        raise InputError("there is no normal row to set the threshold on")
    return is_normal


def remember(prints: np.ndarray) -> np.ndarray:
    """Of the fingerprints of the rows that were learnt, the lowest: a sample of bounded size."""
    return np.sort(pd.unique(prints))[:MOST_REMEMBERED]


def recalibrate(
    prints: np.ndarray,
    scores: np.ndarray,
    learnt: np.ndarray,
    far: float,
    notes: Sequence[str] = (),
) -> tuple[float, Calibration]:
    """The threshold for normal flows with these fingerprints. `learnt` is from `remember`."""
    recurs = is_recurring(prints, np.ones(len(prints), bool))
    is_learnt = _may_be_learnt(prints, learnt) & ~recurs
    threshold, outcome = calibration.calibrate_with_duplicates(scores, recurs, is_learnt, far)
    if is_learnt.any():
        has_new_rows = (~is_learnt & ~recurs).any()
        is_too_few = not has_new_rows or outcome.shortfall()
        if is_too_few and is_learnt.mean() >= NOTABLE_SHARE:
            raise InputError(
                "the detector was trained on these flows, and too few others are among them to "
                "set a threshold on; calibrate on traffic from another time"
            )
        notes = [*notes, f"left out {is_learnt.sum():,} rows, as flows like them were trained on"]
    return threshold, msgspec.structs.replace(outcome, notes=tuple(notes))


def _may_be_learnt(prints: np.ndarray, learnt: np.ndarray) -> np.ndarray:
    """Above the sample's range nothing is known, so those rows go if many of the others do."""
    is_learnt = np.isin(prints, learnt)
    if len(learnt) == MOST_REMEMBERED:
        is_in_range = prints <= learnt[-1]
        if is_learnt.sum() > NOTABLE_SHARE * is_in_range.sum():
            return is_learnt | ~is_in_range
    return is_learnt
