"""Which rows are kept out of learning: some to test on, and some to set the threshold on.

Both must leave the threshold's guarantee whole, however repetitive the traffic is.
"""

import math

import numpy as np
import pandas as pd

from jaxids.config.schema import Config
from jaxids.data import Flows, splits
from jaxids.detector.calibration import rows_needed
from jaxids.errors import InputError
from jaxids.scorers.inputs import windows

RECURRING = 5  # a normal flow that is there this often will come again
CALIBRATION_SHARE, STEADY_SHARE, MOST_SHARE = 0.25, 0.4, 0.5  # of the normal rows
STEADY_ALARMS = 8  # with so many rows above it, a threshold is hardly ever off by a factor of 3
FEWEST_TESTED = 0.1  # of the normal rows held out


def hold_out(flows: Flows, config: Config, seed: int) -> tuple[Flows, Flows]:
    """Training rows, and test rows that repeat none of them.

    A recurring normal flow is never tested on, as the detector has to learn it. It loses the same
    share of its rows as all others, so that it weighs as much in training as in the traffic.
    Flows that are judged together with earlier ones are split by time instead.
    """
    flows, share = flows.labelled(), config.data.holdout
    if time := _time_column(flows, config):
        kept, held = splits.by_time(flows, time, share)
    else:
        kept, held = splits.holdout(flows, share, seed)
        prints = flows.fingerprints
        recurs = np.isin(prints, prints[is_recurring(prints, ~flows.attack)])
        normal_held = held[~flows.attack[held]]
        if (~recurs[normal_held]).sum() >= FEWEST_TESTED * len(normal_held):
            in_order = np.r_[held, kept]  # duplicates are neighbours here
            single, recurring = kept[~recurs[kept]], in_order[recurs[in_order]]
            kept = np.r_[single, _thinned(recurring, share)]
            held = held[~recurs[held]]
    if not (len(kept) and len(held)):
        check_varied(flows.fingerprints)
        raise InputError(f"{len(flows)} labelled rows are too few to both train and test on")
    return flows.take(kept), flows.take(held)


def lacks_recurring_flows(training: Flows, test: Flows) -> bool:
    """Whether a normal flow that recurs among the test rows is absent from the training rows."""
    prints = test.fingerprints
    recurring = prints[is_recurring(prints, ~test.attack)]
    return len(recurring) > 0 and not np.isin(recurring, training.fingerprints).all()


def set_aside(flows: Flows, config: Config, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows to learn from, in random order, and normal rows to set the threshold on.

    A recurring flow is drawn row by row, so it is on both sides. Any other duplicate may be a mere
    copy, which would score too well, so it stays with its like. Where flows are judged together
    with earlier ones the latest are set aside instead, and no window that holds one is learnt.
    """
    rows = splits.sample(flows, None, seed)
    if config.far is None:
        return rows, rows[:0]
    normal = rows[~flows.attack[rows]]
    count = _calibration_rows(len(normal), config.far)
    if time := _time_column(flows, config):
        normal = normal[np.argsort(-flows.times(time)[normal], kind="stable")]
    else:
        normal = _with_copies_together(normal, flows.fingerprints)
    is_held = np.zeros(len(flows), bool)
    is_held[normal[:count]] = True
    if config.sequence:
        is_held = is_held[windows(flows, config.sequence)].any(axis=1)
    return rows[~is_held[rows]], normal[:count]


def is_recurring(prints: np.ndarray, is_normal: np.ndarray) -> np.ndarray:
    """Which rows, given by their fingerprints, are recurring normal flows."""
    recurs = np.zeros(len(prints), bool)
    recurs[is_normal] = splits.repeats(prints[is_normal]) >= RECURRING
    return recurs


def check_varied(prints: np.ndarray) -> None:
    """Refuse rows whose fingerprints are all the same."""
    if len(prints) > 1 and (prints == prints[0]).all():
        raise InputError(
            f"every feature is constant: all {len(prints):,} rows hold the same values, so there "
            "is nothing to learn"
        )


def _time_column(flows: Flows, config: Config) -> str | None:
    """The column to split by, if a random split would put a flow's past on the other side."""
    if config.sequence:
        return config.sequence.time
    return flows.fields.sources["start"][0] if config.data.behaviour else None


def _calibration_rows(normal: int, far: float) -> int:
    if normal < 2:
        raise InputError(
            "a false-alarm rate needs at least 2 normal rows, to train on and to set the "
            f"threshold on; there are {normal}"
        )
    steady = min(STEADY_ALARMS / far, STEADY_SHARE * normal)
    wanted = max(CALIBRATION_SHARE * normal, steady, 1.1 * rows_needed(far))
    return min(math.ceil(wanted), int(MOST_SHARE * normal))


def _with_copies_together(rows: np.ndarray, prints: np.ndarray) -> np.ndarray:
    """The shuffled `rows`, with the duplicates of a rare flow moved up to one of them."""
    by_row = pd.DataFrame({"print": prints[rows], "place": np.arange(len(rows))}, rows).sort_index()
    of_flow = by_row.groupby("print", sort=False)["place"]
    # Taking the earliest place instead would favour flows that have many copies.
    places = by_row["place"].where(
        of_flow.transform("size") >= RECURRING, of_flow.transform("first")
    )
    return places.sort_values(kind="stable").index.to_numpy()


def _thinned(rows: np.ndarray, share: float) -> np.ndarray:
    """`rows` less an evenly spaced `share` of them."""
    dropped_so_far = np.floor(share * np.arange(len(rows) + 1))
    return rows[np.diff(dropped_so_far) == 0]
