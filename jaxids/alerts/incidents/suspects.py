"""The peaks of a stream that no habit explains, in bounded memory."""

import numpy as np

from jaxids.behaviour.habits import Habits, usual_within
from jaxids.behaviour.peaks import NO_PEAKS, joined
from jaxids.behaviour.rows import Rows
from jaxids.behaviour.surprise import judge
from jaxids.behaviour.table import BEHAVIOURS, Behaviour

MOST_PEAKS = 50_000  # of each behaviour: the latest are kept, beside the suspects
MOST_SUSPECTS = 5000  # likewise: the most severe
Peaks = dict[Behaviour, Rows]


class Suspects:
    def __init__(self, habits: Habits | None) -> None:
        self._has_baseline = habits is not None
        self._usual = {b: habits.usual(b) for b in BEHAVIOURS} if habits else {}
        self._peaks: Peaks = dict.fromkeys(BEHAVIOURS, NO_PEAKS)
        self._new: dict[Behaviour, list[Rows]] = {}
        self._judged: Peaks = {}
        self._days = 0.0

    def add(self, behaviour: Behaviour, peaks: Rows) -> None:
        if len(peaks):
            self._new.setdefault(behaviour, []).append(peaks)

    def judged(self, days: float) -> Peaks:
        """The suspects of a stream that has lasted `days`, for the behaviours that have any."""
        changed = list(self._new)
        for behaviour in changed:
            self._peaks[behaviour] = joined([self._peaks[behaviour], *self._new.pop(behaviour)])
        if not self._has_baseline and (changed or days != self._days):
            self._usual, self._days = usual_within(self._peaks, days), days
            changed = list(BEHAVIOURS)
        for behaviour in changed:
            suspects = judge(behaviour, self._peaks[behaviour], self._usual[behaviour])
            self._judged[behaviour] = suspects.highest("severity", MOST_SUSPECTS)
        return {b: self._judged[b] for b in BEHAVIOURS if len(self._judged.get(b, ()))}

    def prune(self, days: float) -> Peaks:
        """Drop the oldest peaks that are no suspects, and give the suspects."""
        suspects = self.judged(days)
        for behaviour, peaks in self._peaks.items():
            if len(peaks) > MOST_PEAKS:
                kept = peaks["row"] >= np.sort(peaks["row"])[-MOST_PEAKS]
                kept |= np.isin(peaks["row"], suspects.get(behaviour, NO_PEAKS)["row"])
                self._peaks[behaviour] = NO_PEAKS
                self.add(behaviour, peaks.take(kept))
        return suspects


def above(threshold: float, suspects: Peaks) -> Peaks:
    """The suspects of this severity, and the lesser ones of their sources that may name them."""
    serious = [peaks["source"][peaks["severity"] >= threshold] for peaks in suspects.values()]
    sources = np.concatenate([NO_PEAKS["source"], *serious])
    found = {}
    for behaviour, peaks in suspects.items():
        is_related = (peaks["count"] >= behaviour.floor) & np.isin(peaks["source"], sources)
        is_wanted = is_related | (peaks["severity"] >= threshold)
        if is_wanted.any():
            found[behaviour] = peaks.take(is_wanted)
    return found
