"""Rows that would set a threshold all by themselves, as a scan in a log of normal traffic does.

The highest scores are grouped by source and by stretch of time. A group dominates if the threshold
of the other rows would have it raise several times the false alarms that are allowed in all. Two
scans would each hide behind the other, so groups are also tried several at a time.

A dominant group is left out if it is a burst or a scan. Any other may be a host or an hour that is
simply unlike the rest, and the rate could not hold without it, so it stays and is named.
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
FEWEST_ROWS = 10  # with high scores, in a dominant group
FEWEST_OTHERS = 50  # rows to compare a group with
MOST_GROUPS = 10  # that are tried together
MOST_ATTACKS = 50


class Grouping(NamedTuple):
    codes: np.ndarray  # each row's group, or −1 for none
    sources: np.ndarray | None  # the groups' addresses, unless they are stretches of time


class Dominant(NamedTuple):
    source: str | None
    rows: np.ndarray  # a mask of the group
    high: np.ndarray  # a mask of its rows above the threshold of the others


class Attack(NamedTuple):
    rows: np.ndarray  # a mask
    description: str


def without_attacks(flows: Flows, scores: np.ndarray, far: float) -> tuple[np.ndarray, list[str]]:
    """A mask of the rows outside such bursts and scans, and notes on all groups that dominate."""
    fields, is_kept, notes = flows.fields, np.ones(len(flows), bool), []
    seconds = np.full(len(flows), np.nan) if fields.start is None else fields.start
    groupings = list(_groupings(flows, seconds))
    for _ in range(MOST_ATTACKS):
        found = [groups for each in groupings for groups in _dominant(each, scores, is_kept, far)]
        attack = next((each for groups in found for each in _attacks(groups, flows, seconds)), None)
        if attack is None:
            break
        is_kept &= ~attack.rows
        notes.append(
            f"left out {attack.description}, whose {attack.rows.sum():,} flows would have set the "
            "threshold. If that is normal traffic, use --keep-all"
        )
    if found:
        of_sources = [groups for groups in found if groups[0].source]
        notes.append(_on_lasting(max(of_sources or found, key=len), seconds))
    return is_kept, notes


def _groupings(flows: Flows, seconds: np.ndarray) -> Iterator[Grouping]:
    if flows.fields.src_ip is not None:
        codes, sources = pd.factorize(flows.fields.src_ip.to_pandas())
        yield Grouping(codes, np.asarray(sources))
    if (duration := _duration(seconds)) > 0:
        stretch = (seconds - np.nanmedian(seconds)) * STRETCHES / duration
        for offset in (0, 0.5):  # a burst that straddles a boundary of one lies within the other
            yield Grouping(pd.factorize(np.floor(stretch + offset))[0], None)


def _dominant(
    grouping: Grouping, scores: np.ndarray, is_kept: np.ndarray, far: float
) -> Iterator[list[Dominant]]:
    """Take away one group after another, and give those taken whenever all of them dominate."""
    codes, sources = grouping
    others, taken = is_kept, []
    threshold = calibration.threshold(scores[others], far)
    fewer_than_half = max(codes.max() // 2, 1)
    for _ in range(min(MOST_GROUPS, fewer_than_half)):
        in_tail = np.bincount(codes[others & (scores >= threshold) & (codes >= 0)], minlength=1)
        if MOST_GROUPS * in_tail.max() <= in_tail.sum():  # no group stands out
            return
        code = in_tail.argmax()
        taken.append((None if sources is None else str(sources[code]), is_kept & (codes == code)))
        others = others & (codes != code)
        if others.sum() < FEWEST_OTHERS:
            return
        threshold, outcome = calibration.calibrate(scores[others], far)
        groups = [Dominant(source, rows, rows & (scores > threshold)) for source, rows in taken]
        if all(_dominates(group, max(far, outcome.holds), others.sum()) for group in groups):
            yield groups


def _dominates(group: Dominant, far: float, others: int) -> bool:
    unusual = min(TIMES_USUAL * far, 0.5) * group.rows.sum()
    return group.high.sum() >= max(FEWEST_ROWS, TIMES_ALLOWED * far * others, unusual)


def _attacks(groups: list[Dominant], flows: Flows, seconds: np.ndarray) -> Iterator[Attack]:
    if not groups[0].source and len(groups) > BRIEF * STRETCHES:
        return  # each stretch is brief, but together they are a part of the day
    for group in groups:
        if attack := _burst(group, seconds) or _scan(group, flows):
            yield attack


def _burst(group: Dominant, seconds: np.ndarray) -> Attack | None:
    """The group's rows while its scores are high, if that is only briefly."""
    times = seconds[group.high & np.isfinite(seconds)]
    if not len(times):
        return None
    early, late = np.quantile(times, [0.05, 0.95])
    if not late - early < BRIEF * _duration(seconds):
        return None
    margin = (late - early) / 4
    inside = times[(early - margin <= times) & (times <= late + margin)]
    first, last = inside.min(), inside.max()
    return Attack(
        group.rows & (first <= seconds) & (seconds <= last),
        f"a burst from {group.source or 'several sources'} ({_clock(first)} to {_clock(last)})",
    )


def _scan(group: Dominant, flows: Flows) -> Attack | None:
    """A source's high scores, if most of them got no answer or each tried another port."""
    fields = flows.fields.take(group.high)
    is_unanswered = fields.answered is not None and (fields.answered == 0).mean() > 0.5
    ports = 0 if fields.dest_port is None else len(np.unique(fields.dest_port))
    if group.source and (is_unanswered or ports > group.high.sum() / 2):
        return Attack(group.high, f"what looks like a scan from {group.source}")
    return None


def _on_lasting(groups: list[Dominant], seconds: np.ndarray) -> str:
    high = np.any([group.high for group in groups], axis=0)
    if groups[0].source:
        origin = "from " + ", ".join(str(group.source) for group in groups)
    else:
        origin = f"between {_clock(seconds[high].min())} and {_clock(seconds[high].max())}"
    return (
        f"the threshold is set by {high.sum():,} flows {origin}, which score above what the rest "
        "would allow. If they are not to be trusted, calibrate without them, or attacks like them "
        "will pass"
    )


def _duration(seconds: np.ndarray) -> float:
    """The time that the log covers, without a few wild timestamps."""
    known = seconds[np.isfinite(seconds)]
    return float(np.ptp(np.quantile(known, [0.002, 0.998]))) if len(known) else 0.0


def _clock(seconds: float) -> str:
    return str(np.datetime64(int(seconds), "s")).replace("T", " ")
