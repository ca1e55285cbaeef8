"""Peaks: the highest count that a key reached in one period of a behaviour's window."""

from collections.abc import Sequence

import numpy as np

from jaxids.behaviour.keys import Groups, runs
from jaxids.behaviour.memory import in_period
from jaxids.behaviour.rows import Rows, concatenate
from jaxids.behaviour.table import Behaviour

NOTABLE = 0.25  # lower counts than this share of a behaviour's floor leave no peak
SHAPE = ("log_sent", "log_received", "log_gap")
LOG_STEPS = 64  # logarithms are whole numbers, this many to a factor of e
# A peak is made of notable flows: those that raised a notable count. It has the first one's
_OF_FIRST = ("key", "period", "row", "source", "destination", "port", "from_inside")
# and, of them all, the highest count, the first and last end, the number, and the sums of SHAPE.
_OF_ALL = {"count": np.maximum, "first": np.minimum, "last": np.maximum, "flows": np.add}
_OF_ALL |= dict.fromkeys(SHAPE, np.add)

NO_PEAKS = Rows({name: np.zeros(0, np.int64) for name in (*_OF_FIRST, *_OF_ALL)})
NO_PEAKS["from_inside"] = np.zeros(0, bool)


def peaks_of(behaviour: Behaviour, block: Rows, rows: np.ndarray, counts: np.ndarray) -> Rows:
    """The peaks among these rows of a block, given the count at each."""
    keys = block.key(behaviour.key)[rows]
    period = (block["end"][rows] / behaviour.window).astype(np.int64)
    groups = Groups(in_period(keys, period))
    rows, firsts = rows[groups.order], groups.order[groups.firsts]
    end = block["end"][rows]
    flows = {"count": counts[groups.order], "first": end, "last": end, "flows": np.ones_like(rows)}
    has_shape = any("shape" in fields for fields in behaviour.peers)
    for name in SHAPE if has_shape else ():
        values = block[name.removeprefix("log_")][rows].astype(np.float32)
        flows[name] = (LOG_STEPS * np.log1p(values)).astype(np.int64)
    peaks = Rows({"key": keys[firsts], "period": period[firsts]})
    for name in _OF_FIRST[2:]:
        peaks[name] = block[name][rows[groups.firsts]]
    for name, join in _OF_ALL.items():
        is_used = name in flows
        peaks[name] = join.reduceat(flows[name], groups.firsts) if is_used else 0 * firsts
    return peaks


def joined(parts: Sequence[Rows], by_period: bool = True) -> Rows:
    """One peak for each key and period, or each key, in their order. Earlier parts come first."""
    peaks = concatenate([NO_PEAKS, *parts])
    names = in_period(peaks["key"], peaks["period"]) if by_period else peaks["key"]
    order = np.argsort(names, kind="stable")
    starts = runs(names[order])
    columns = {name: peaks[name][order[starts]] for name in _OF_FIRST}
    columns |= {name: join.reduceat(peaks[name][order], starts) for name, join in _OF_ALL.items()}
    return Rows(columns)
