"""Numbers that measure nothing about a flow: clocks, counters and random identifiers.

Each is known by its values. The hard case is a file that is sorted by a real feature, which then
runs with the rows as a clock does. But a clock is about as dense at its ends as in the middle,
where measurements thin out towards their extremes or pile up on a few values.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_FEWEST_ROWS = 20  # fewer may be in order by chance
MOST_ROWS = 20_000


@dataclass(frozen=True)
class Sample:
    """Rows from all over a source, in their order."""

    step: int  # from one of them to the next
    files: np.ndarray  # a number for the file of each
    clocks: Sequence[np.ndarray] = ()  # their seconds, by each column that is known to be a time
    is_sorted: bool = False  # whether they seem to be sorted by a measurement

    @classmethod
    def of(cls, files: np.ndarray) -> "Sample":
        step = len(files) // MOST_ROWS + 1
        return cls(step, files[::step])


def is_epoch(numbers: np.ndarray, ticks: bool = True) -> bool:
    """Whether these count seconds, or thousandths of them, up to nearby days in 2001 to 2039.

    With `ticks`, they must not all be the same.
    """
    numbers = _set(numbers)
    if not len(numbers):
        return False
    early, late = np.quantile(numbers, [0.01, 0.99], method="nearest")
    units = (1e9, 1e12, 1e15, 1e18)
    is_dated = any(unit < early and late < min(2.2 * unit, 1.05 * early) for unit in units)
    return is_dated and (early < late or not ticks)


def role_of(numbers: np.ndarray, sample: Sample, is_measure: bool) -> str | None:
    """The role of a column whose sample of `numbers` shows a "time", "index" or "identifier".

    It takes stronger evidence if its name is that of a measure, such as bytes.
    """
    distinct = np.unique(numbers[np.isfinite(numbers)])
    if len(distinct) < _FEWEST_ROWS:
        return None
    is_whole = bool((distinct == distinct.round()).all())
    is_unique = len(distinct) > 0.9 * len(_set(numbers))
    if is_whole and _never_repeats(distinct, numbers):
        return "index"
    if is_whole and _is_random_word(distinct, len(_set(numbers))):
        return "identifier"
    if is_whole and not is_measure and _is_source_port(numbers, distinct):
        return "identifier"
    role = "index" if is_whole and is_unique else "time"
    slack = 0.007 if is_measure else 0.03
    if any(_runs_with(numbers, seconds, slack) for seconds in sample.clocks):
        return role
    # Where the rows are not in order of time, no clock can run with them.
    is_timely = all(_runs_with_rows(seconds, sample.files) for seconds in sample.clocks[:1])
    if is_measure or not (is_timely or role == "index"):
        return None
    if not _runs_with_rows(numbers, sample.files) or _piles_up(numbers):
        return None
    return None if sample.is_sorted and thins_out(numbers) else role


def is_sort_key(numbers: np.ndarray) -> bool:
    """Whether these are measurements in order, through the source or within a few classes."""
    steps = np.diff(numbers[np.isfinite(numbers)])
    back, forward = sorted([np.sum(steps < 0), np.sum(steps > 0)])
    return forward >= _FEWEST_ROWS / 2 and back <= min(20, forward / 20) and thins_out(numbers)


def thins_out(numbers: np.ndarray) -> bool:
    """Whether values lie ever further apart towards one end, as sizes and durations do."""
    numbers = numbers[np.isfinite(numbers)]
    least, low, high = np.quantile(numbers, [0, 0.25, 0.9])
    if low - least < (high - least) / 100:  # they span orders of magnitude
        return True
    for side in (numbers, -numbers):
        middle, outer, tail = (
            _spacing(side, *shares) for shares in ((0.3, 0.7), (0.75, 0.95), (0.95, 0.998))
        )
        if tail > 1.7 * outer and tail > 4 * middle:
            return True
    return False


def _spacing(numbers: np.ndarray, low: float, high: float) -> float:
    """How fast the quantiles rise between two shares. One gap, such as a night, does not count."""
    return np.median(np.diff(np.quantile(numbers, np.linspace(low, high, 5)))) / (high - low)


def _set(numbers: np.ndarray) -> np.ndarray:
    """Without NaN, and without the 0 that exporters write for a time or an id that they lack."""
    return numbers[np.isfinite(numbers) & (numbers != 0)]


def counts_rows(column: np.ndarray) -> bool:
    """Whether nearly every row is the one above plus 1, however often the count starts again."""
    with np.errstate(invalid="ignore"):
        steps = np.diff(column)
    return len(column) >= _FEWEST_ROWS and column[0] >= 0 and np.mean(steps == 1) > 0.9


def _never_repeats(distinct: np.ndarray, numbers: np.ndarray) -> bool:
    """Whether whole numbers are handed out, in whatever order the rows now stand.

    Measurements that often differ by just 1 are about as often equal.
    """
    neighbours = np.sum(np.diff(distinct) == 1)
    repeats = np.isfinite(numbers).sum() - len(distinct)
    return neighbours >= 25 and repeats <= 0.02 * neighbours


def _is_random_word(distinct: np.ndarray, count: int) -> bool:
    """Whether these are spread evenly over 31 bits or more, as TCP's sequence numbers are."""
    return len(distinct) > count / 2 and np.ptp(distinct) > 0.75 * 2**31 and _is_uniform(distinct)


def _is_source_port(numbers: np.ndarray, distinct: np.ndarray) -> bool:
    """Whether these are spread evenly over the ports that systems give to their clients."""
    high = distinct[distinct >= 32_768]
    is_in_range = distinct[-1] < 65_536 and np.mean(_set(numbers) >= 32_768) > 0.9
    is_varied = len(high) > min(1000, len(_set(numbers)) / 2)
    return bool(is_in_range and is_varied and np.ptp(high) > 14_000 and _is_uniform(high))


def _is_uniform(distinct: np.ndarray) -> bool:
    """Kolmogorov's test at about the 0.1% level, with some room for larger samples."""
    places = (distinct - distinct[0]) / np.ptp(distinct)
    distance = np.abs(places - np.linspace(0, 1, len(places))).max()
    return distance < max(0.15, 1.95 / np.sqrt(len(places)))


def _ranks(numbers: np.ndarray) -> np.ndarray:
    _, positions, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[positions]


def _runs_with(numbers: np.ndarray, other: np.ndarray, slack: float) -> bool:
    """Whether four rows in five have the same rank by both, give or take a share `slack`."""
    both = np.isfinite(numbers) & np.isfinite(other)
    count = both.sum()
    if count < _FEWEST_ROWS:
        return False
    ours, theirs = _ranks(numbers[both]), _ranks(other[both])
    apart = min(np.quantile(np.abs(ours - ranks), 0.8) for ranks in (theirs, count - theirs))
    return apart <= max(1, slack * count) and len(np.unique(ours)) >= _FEWEST_ROWS


def _runs_with_rows(numbers: np.ndarray, files: np.ndarray) -> bool:
    """Whether they rise or fall through the source or through each file, or seldom step back."""
    steps = np.sign(np.diff(numbers[np.isfinite(numbers)]))
    is_steady = abs(steps.sum()) >= 0.8 * np.abs(steps).sum()
    if is_steady and len(np.unique(_set(numbers))) >= 0.3 * len(steps):
        return True
    order = np.arange(len(numbers), dtype=float)
    if _runs_with(numbers, order, 0.03):
        return True
    largest = np.argsort(-np.bincount(files))[:3]
    return len(largest) > 1 and all(
        _runs_with(numbers[files == file], order[files == file], 0.03) for file in largest
    )


def _piles_up(numbers: np.ndarray) -> bool:
    """Whether they have too few values for a clock, or one that is too common."""
    numbers = numbers[np.isfinite(numbers)]
    counts = np.unique(numbers, return_counts=True)[1]
    return len(counts) < min(50, 0.7 * len(numbers)) or counts.max() > max(3, len(numbers) / 10)
