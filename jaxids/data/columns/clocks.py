"""Numbers that measure nothing about a flow: clocks, counters and random identifiers.

Each is known by its values. The hard case is a file that is sorted by a real feature, which then
runs with the rows as a clock does. But a clock is about as dense at its ends as in the middle,
where measurements thin out towards their extremes or pile up on a few values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_FEWEST_ROWS = 20  # fewer may be in order by chance
_MOST_ROWS = 20_000


@dataclass(frozen=True)
class Sample:
    """Rows from all over a source, in their order."""

    step: int  # from one of them to the next
    files: np.ndarray  # a number for the file of each
    clocks: Sequence[np.ndarray] = ()  # their seconds, by each column that is known to be a time
    is_sorted: bool = False  # whether they seem to be sorted by a measurement

    @classmethod
    def of(cls, files: np.ndarray) -> Sample:
        step = len(files) // _MOST_ROWS + 1
        return cls(step, files[::step])

    @cached_property
    def may_be_in_time_order(self) -> bool:
        """False if the rows are known to be out of time order: no clock can run with them."""
        return all(_runs_with_rows(seconds, self.files) for seconds in self.clocks[:1])


def is_epoch(numbers: np.ndarray, ticks: bool = True) -> bool:
    """Whether most count seconds, or thousandths of them, up to nearby days in 2001 to 2039.

    With `ticks`, they must not all be the same.
    """
    if not (numbers > 1e9).any():
        return False
    numbers = _present(numbers)
    if not len(numbers):
        return False
    early, late = np.quantile(numbers, [0.2, 0.8], method="nearest")
    units = (1e9, 1e12, 1e15, 1e18)
    is_dated = any(unit < early and late < min(2.2 * unit, 1.05 * early) for unit in units)
    return is_dated and (np.ptp(numbers) > 0 or not ticks)


def role_of(numbers: np.ndarray, sample: Sample, is_measure: bool) -> str | None:
    """The role of a column whose sample of `numbers` shows one that is no feature's.

    It takes stronger evidence if its name is that of a measure, such as bytes.
    """
    distinct = np.unique(numbers[np.isfinite(numbers)])
    if len(distinct) < _FEWEST_ROWS:
        return None
    is_whole = bool((distinct == distinct.round()).all())
    if is_whole and (role := _role_of_whole(numbers, distinct, is_measure)):
        return role
    role = "index" if is_whole and len(distinct) > 0.9 * len(_present(numbers)) else "time"
    numbers = _without_blanks(numbers)
    slack = 0.007 if is_measure else 0.03
    if any(_runs_with(numbers, seconds, slack) for seconds in sample.clocks):
        return role
    if is_measure or not (sample.may_be_in_time_order or role == "index"):
        return None
    if not _runs_with_rows(numbers, sample.files) or _piles_up(numbers):
        return None
    return None if sample.is_sorted and thins_out(_longest_run(numbers)) else role


def _role_of_whole(numbers: np.ndarray, distinct: np.ndarray, is_measure: bool) -> str | None:
    """The role of whole numbers that are handed out or drawn, in whatever order they stand."""
    if _never_repeats(distinct, numbers):
        return "index"
    if _is_random_word(distinct, len(_present(numbers))):
        return "identifier"
    if is_measure:
        return None
    if _is_source_port(numbers, distinct):
        return "identifier"
    return "time" if _are_many_clocks(_present(numbers)) else None


def holds_addresses(numbers: np.ndarray) -> bool:
    """Whether these are IPv4 addresses as whole numbers: they recur, and many are 10.x or high."""
    if np.count_nonzero((numbers > 2**24) & (numbers <= 2**32)) < _FEWEST_ROWS:
        return False
    numbers = _present(numbers)
    if not np.all((numbers > 2**24) & (numbers <= 2**32) & (numbers % 1 == 0)):
        return False
    is_likely = (numbers > 2**31) | (numbers // 2**24 == 10)
    return bool(is_likely.mean() > 0.2 and len(np.unique(numbers)) < len(numbers) / 2)


def is_sort_key(numbers: np.ndarray) -> bool:
    """Whether these are measurements in order, through the source or within a few classes."""
    numbers = numbers[np.isfinite(numbers)]
    back, forward = sorted(_steps(numbers))
    if forward < _FEWEST_ROWS / 2 or back > min(20, forward / 20):
        return False
    return thins_out(_longest_run(numbers))


def _longest_run(numbers: np.ndarray) -> np.ndarray:
    """The most rows in which a clock does not start again, nor the order of a sorted class."""
    numbers = numbers[np.isfinite(numbers)]
    steps = np.diff(_ranks(numbers))
    restarts = np.flatnonzero(steps * np.sign(np.sign(steps).sum()) < -len(numbers) / 4)
    return max(np.split(numbers, restarts + 1), key=len) if len(restarts) <= 20 else numbers


def _without_blanks(numbers: np.ndarray) -> np.ndarray:
    """With NaN for 0 where it lies among the other values, as for a clock that few flows have."""
    is_zero = numbers == 0
    is_scattered = np.count_nonzero(is_zero[1:] != is_zero[:-1]) > 2 * _FEWEST_ROWS
    return np.where(is_zero, np.nan, numbers) if is_scattered else numbers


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


def _present(numbers: np.ndarray) -> np.ndarray:
    """Without NaN, and without the 0 that exporters write for a time or an id that they lack."""
    return numbers[np.isfinite(numbers) & (numbers != 0)]


def counts_rows(column: np.ndarray) -> bool:
    """Whether nearly every row is the one above plus 1, however often the count starts again."""
    follows = np.count_nonzero(column[1:] == column[:-1] + 1)
    is_small = len(column) >= _FEWEST_ROWS and 0 <= column[0] < 2**53  # so that 1 more differs
    return bool(is_small and follows > 0.9 * (len(column) - 1))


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
    """Whether these are spread over the ports that systems give to their clients, and no further.

    Sizes that reach so high thin out on the way, and would not stop at 65,535.
    """
    high = distinct[distinct >= 32_768]
    if distinct[-1] >= 65_536 or len(high) < max(_FEWEST_ROWS, 0.7 * len(distinct)):
        return False
    is_varied = len(high) > min(1000, len(_present(numbers)) / 5)
    return bool(is_varied and np.ptp(high) > 14_000 and np.median(high) > 43_000)


def _are_many_clocks(numbers: np.ndarray) -> bool:
    """Whether large values come after the next smaller one, as each host's TCP timestamps do."""
    if np.median(numbers) < 2**20:
        return False
    rows = np.unique(numbers, return_index=True)[1]
    takes_turns = min(_steps(numbers)) > len(numbers) / 10
    is_varied = len(rows) > max(100, len(numbers) / 2)
    return bool(is_varied and takes_turns and _advance(rows) > _beyond_chance(len(rows)))


def _is_uniform(distinct: np.ndarray) -> bool:
    """Kolmogorov's test at about the 0.1% level, with some room for larger samples."""
    places = (distinct - distinct[0]) / np.ptp(distinct)
    distance = np.abs(places - np.linspace(0, 1, len(places))).max()
    return distance < max(0.15, 1.95 / np.sqrt(len(places)))


def _ranks(numbers: np.ndarray) -> np.ndarray:
    _, positions, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[positions]


def _steps(numbers: np.ndarray) -> tuple[int, int]:
    """How many steps go forward, and how many back."""
    earlier, later = numbers[:-1], numbers[1:]
    return int(np.count_nonzero(later > earlier)), int(np.count_nonzero(later < earlier))


def _advance(numbers: np.ndarray) -> float:
    """The share of steps forward less that of steps back, among those that move at all."""
    forward, back = _steps(numbers)
    return (forward - back) / max(1, forward + back)


def _beyond_chance(count: int) -> float:
    """An `_advance` that so many values in a random order or on a random walk seldom reach."""
    return max(0.2, 3 / np.sqrt(count + 1))


def _runs_with(numbers: np.ndarray, other: np.ndarray, slack: float) -> bool:
    """Whether four rows in five have the same rank by both, give or take a share `slack`."""
    rows = np.flatnonzero(np.isfinite(numbers) & np.isfinite(other))
    if len(rows) < _FEWEST_ROWS or not _may_run_with(numbers[rows], other[rows]):
        return False
    rows = rows[:: len(rows) // 2000 + 1]
    ours, theirs = _ranks(numbers[rows]), _ranks(other[rows])
    near = np.abs(ours - [theirs, len(rows) - theirs]) <= max(1, slack * len(rows))
    if near.sum(axis=1).max() < 0.8 * len(rows):
        return False
    return len(np.unique(ours)) >= _FEWEST_ROWS


def _may_run_with(numbers: np.ndarray, other: np.ndarray) -> bool:
    """A quick test that clears most columns: whether both put distant rows in the same order."""
    half = len(numbers) // 2
    ours, theirs = numbers[-half:] - numbers[:half], other[-half:] - other[:half]
    agreement = np.sign(ours) * np.sign(theirs)
    return abs(agreement.sum()) > np.count_nonzero(agreement) / 3


def _runs_with_rows(numbers: np.ndarray, files: np.ndarray) -> bool:
    """Whether they rise or fall through the source or through each file, or seldom step back.

    A log in order of the flows' ends has starts that often step back, and far. But most steps are
    forward, where a measurement that drifts falls as often as it rises.
    """
    finite = numbers[np.isfinite(numbers)]
    advance = abs(_advance(finite))
    if advance >= 0.8 and len(np.unique(_present(numbers))) >= 0.3 * (len(finite) - 1):
        return True
    order = np.arange(len(numbers), dtype=float)
    slack = 0.2 if advance > _beyond_chance(len(finite)) else 0.03
    if _runs_with(numbers, order, slack):
        return True
    if files[0] == files[-1]:
        return False
    largest = np.argsort(-np.bincount(files))[:3]
    return all(_runs_with(numbers[files == file], order[files == file], slack) for file in largest)


def _piles_up(numbers: np.ndarray) -> bool:
    """Whether they have too few values for a clock, or one that is too common."""
    numbers = numbers[np.isfinite(numbers)]
    counts = np.unique(numbers, return_counts=True)[1]
    has_few_values = len(counts) < min(50, 0.7 * len(numbers))
    return has_few_values or int(counts.max()) > max(3, len(numbers) / 10)
