"""Rows that would set a threshold all by themselves, as a scan in a log of normal traffic does.

The highest scores are grouped by source and by stretch of time. A group dominates if the threshold
of the other rows would have it raise several times the false alarms that are allowed in all.
It is left out if it is a burst or a scan. Any other may be a host that is simply unlike the rest,
and the rate could not hold without it, so it stays and is named.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxids.data import Flows
from jaxids.detector import calibration

STRETCHES = 20  # into which the time of the log is cut
BRIEF = 0.1  # of that time: high scores that come within it are a burst
TIMES_ALLOWED = 2  # the false alarms allowed, which a dominant group exceeds so many times
TIMES_USUAL = 10  # its share of high scores is so many times the rate, or a half
FEWEST_ROWS = 10
MOST_ATTACKS = 10


class Dominant(NamedTuple):
    source: str | None
    rows: np.ndarray  # a mask of the group
    high: np.ndarray  # a mask of its rows above the threshold of the others


def without_attacks(flows: Flows, scores: np.ndarray, far: float) -> tuple[np.ndarray, list[str]]:
    """A mask of the rows outside such bursts and scans, and notes on all groups that dominate."""
    fields, is_kept, notes = flows.fields, np.ones(len(flows), bool), []
    seconds = np.full(len(flows), np.nan) if fields.start is None else fields.start
    groupings = list(_groupings(flows, seconds))
    for _ in range(MOST_ATTACKS):
        found = [group for each in groupings if (group := _dominant(*each, scores, is_kept, far))]
        attacks = [
            each for group in found if (each := _burst(group, seconds) or _scan(group, flows))
        ]
        if not attacks:
            notes += [_on_lasting(group) for group in found if group.source]
            break
        rows, description = attacks[0]
        is_kept &= ~rows
        notes.append(
            f"left out {description}, whose {rows.sum():,} flows would have set the threshold "
            "alone. If that is normal traffic, use --keep-all"
        )
    return is_kept, notes


def _groupings(flows: Flows, seconds: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """Each row's group, −1 for none, and the groups' names if they are sources."""
    if flows.fields.src_ip is not None:
        codes, names = pd.factorize(flows.fields.src_ip.to_pandas())
        yield codes, np.asarray(names)
    if (duration := _duration(seconds)) > 0:
        stretch = (seconds - np.nanmedian(seconds)) * STRETCHES / duration
        for offset in (0, 0.5):  # a burst that straddles a boundary of one lies within the other
            yield pd.factorize(np.floor(stretch + offset))[0], None


def _dominant(
    codes: np.ndarray, names: np.ndarray | None, scores: np.ndarray, is_kept: np.ndarray, far: float
) -> Dominant | None:
    in_tail = codes[is_kept & (scores >= calibration.threshold(scores[is_kept], far))]
    if not (in_tail >= 0).any():
        return None
    code = np.bincount(in_tail[in_tail >= 0]).argmax()
    rows, others = is_kept & (codes == code), is_kept & (codes != code)
    if others.sum() < max(calibration.rows_needed(far), 1):
        return None
    high = rows & (scores > calibration.threshold(scores[others], far))
    least = max(
        FEWEST_ROWS, TIMES_ALLOWED * far * others.sum(), min(TIMES_USUAL * far, 0.5) * rows.sum()
    )
    if high.sum() < least:
        return None
    return Dominant(None if names is None else str(names[code]), rows, high)


def _burst(group: Dominant, seconds: np.ndarray) -> tuple[np.ndarray, str] | None:
    """The group's rows while its scores are high, if that is only briefly; and words for them."""
    times = seconds[group.high & np.isfinite(seconds)]
    if not len(times):
        return None
    early, late = np.quantile(times, [0.05, 0.95])
    if not late - early < BRIEF * _duration(seconds):
        return None
    margin = (late - early) / 4
    inside = times[(early - margin <= times) & (times <= late + margin)]
    first, last = inside.min(), inside.max()
    return (
        group.rows & (first <= seconds) & (seconds <= last),
        f"a burst from {group.source or 'several sources'} ({_clock(first)} to {_clock(last)})",
    )


def _scan(group: Dominant, flows: Flows) -> tuple[np.ndarray, str] | None:
    """A source's high scores, if most of them got no answer or each tried another port."""
    fields = flows.fields.take(group.high)
    is_unanswered = fields.answered is not None and (fields.answered == 0).mean() > 0.5
    ports = 0 if fields.dest_port is None else len(np.unique(fields.dest_port))
    if group.source and (is_unanswered or ports > group.high.sum() / 2):
        return group.high, f"what looks like a scan from {group.source}"
    return None


def _on_lasting(group: Dominant) -> str:
    return (
        f"the threshold is set by one source: {group.high.sum():,} flows from {group.source} score "
        "above what the other sources would allow. If that host is not to be trusted, calibrate "
        "without its flows, or attacks like them will pass"
    )


def _duration(seconds: np.ndarray) -> float:
    """The time that the log covers, without a few wild timestamps."""
    known = seconds[np.isfinite(seconds)]
    return float(np.ptp(np.quantile(known, [0.002, 0.998]))) if len(known) else 0.0


def _clock(seconds: float) -> str:
    return str(np.datetime64(int(seconds), "s")).replace("T", " ")
