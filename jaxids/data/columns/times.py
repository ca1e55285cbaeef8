"""Times as flow meters write them, to seconds since 1970. Each is read from its own cell alone."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxids.data.columns import values
from jaxids.data.columns.batch import Column, arrow, text
from jaxids.errors import InputError

_YEAR_LAST = (
    r"^(?P<first>\d\d?)(?P<mark>[/.-])(?P<second>\d\d?)[/.-](?P<year>\d{4})"
    r"[ ,T]+(?P<hour>\d\d?)(?P<rest>:[\d:.]+) ?(?P<half>[AaPp][Mm])?$"
)
# As Wireshark writes it. A zone's abbreviation, unless UTC, does not say which zone it is.
_MONTH_NAMED = (
    r"^(?P<month>[A-Z][a-z]{2})[a-z]* +(?P<day>\d\d?),? (?P<year>\d{4}) "
    r"(?P<clock>[\d:.]+) ?(?P<zone>[A-Z][A-LN-Z].*|[+-]\d.*|GMT)?$"
)
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_HAS_ZONE = r":\d\d(\.\d+)? ?(Z|[+-]\d\d(:?\d\d)?)$"
_YEAR_5000 = 1e11  # larger numbers count milli-, micro- or nanoseconds


@dataclass(frozen=True)
class Convention:
    """What a cell may leave unsaid about its time."""

    zone: str | None = None  # of times written without one; UTC if None
    first: Literal["day", "month"] | None = None  # in a date such as 05/03/2024
    twelve_hours: bool = False  # whether such a date's 3:30, without AM or PM, may be 15:30


def check_zone(zone: str | None) -> None:
    if zone is None:
        return
    try:
        _in_utc(pa.array([0], pa.timestamp("ns")), zone)
    except pa.ArrowException, TypeError:
        raise InputError(
            f"unknown time zone {zone!r}; give a name such as Europe/Prague, or an offset such "
            "as +01:00"
        ) from None


def seconds(column: Column, convention: Convention) -> np.ndarray:
    """Float64 seconds for each row: NaN where the time is unset, or cannot be known."""
    column = arrow(column)
    if values.is_numeric(column):
        return _from_counts(values.numbers(column)[0])
    if pa.types.is_timestamp(column.type):
        return _in_utc(column, convention.zone)
    cells = _cells(column)
    with suppress(pa.ArrowInvalid):
        return _from_counts(values.cast(cells, pa.float64()).to_numpy(zero_copy_only=False))
    has_slashes = pc.any(pc.match_substring(cells[:32], "/")).as_py()
    dashed = pc.replace_substring(cells, "/", "-") if has_slashes else cells
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            return _in_utc(values.cast(dashed, pa.timestamp("ns", zone)), convention.zone)
    codes, written = values.distinct(cells)
    return _from_any_text(pa.array(written, pa.string()), convention)[codes]


def certain_seconds(column: Column, convention: Convention, name: str) -> np.ndarray:
    """The same for a whole column that rows are ordered by. Any doubt is an error."""
    if values.is_numeric(column) or pa.types.is_timestamp(arrow(column).type):
        return seconds(column, convention)
    cells = _cells(column)
    advice = "write times as 2017-07-07 15:30:00 or as seconds since 1970"
    if pc.any(pc.match_substring_regex(cells.drop_null()[:1], _YEAR_LAST)).as_py():
        dates = _year_last(pc.unique(cells))
        hours = dates["hour"]
        is_doubtful = (dates["half"] == "").all() and hours.between(1, 12).all()
        if is_doubtful:
            raise InputError(
                f"column {name!r} has only the hours 1 to 12 and no AM or PM, so the order of its "
                f"times is not known; {advice}"
            )
        convention = replace(convention, twelve_hours=False)
        if dates["first"].max() > 12:
            convention = replace(convention, first="day")
        elif dates["second"].max() > 12:
            convention = replace(convention, first="month")
        elif not _is_order_known(dates, convention).all():
            raise InputError(f"the dates in column {name!r} may be day or month first; {advice}")
    found = seconds(cells, convention)
    failed = np.flatnonzero(np.isnan(found) & cells.is_valid().to_numpy(zero_copy_only=False))
    if len(failed):
        raise InputError(
            f"column {name!r} holds {cells[failed[0]].as_py()[:40]!r}, which is no time that "
            f"jaxids can place; {advice}"
        )
    return found


def dated(column: Column, dates: Column) -> Column:
    """`column` with the date of another column put before each cell that is only a time of day."""
    if values.is_numeric(column) or pa.types.is_timestamp(arrow(column).type):
        return column
    cells = _cells(column)
    whole = pc.binary_join_element_wise(_cells(dates), cells, " ")
    return pc.if_else(pc.match_substring_regex(cells, r"^\d\d?:\d\d"), whole, cells)


def _cells(column: Column) -> pa.Array:
    return values.without_unset(pc.utf8_trim_whitespace(text(column)))


def _from_counts(counts: np.ndarray) -> np.ndarray:
    if not (np.abs(counts) > _YEAR_5000).any():
        return counts.astype(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = np.ceil(np.log10(np.abs(counts, dtype=float) / _YEAR_5000) / 3)
        return np.where(np.isinf(counts), np.nan, counts / 1000.0 ** np.clip(steps, 0, 3))


def _in_utc(moments: pa.Array, zone: str | None) -> np.ndarray:
    """Seconds for Arrow's timestamps. The hour that repeats when clocks go back is not known."""
    if zone is not None and moments.type.tz is None:
        early, late = (
            _in_utc(pc.assume_timezone(moments, zone, ambiguous=side, nonexistent=side), None)
            for side in ("earliest", "latest")
        )
        return np.where(early == late, early, np.nan)
    micros = moments.cast(pa.timestamp("us", moments.type.tz), safe=False).cast(pa.int64())
    return micros.to_numpy(zero_copy_only=False) / 1e6


def _from_any_text(cells: pa.Array, convention: Convention) -> np.ndarray:
    """Cells of mixed forms, each rewritten in ISO 8601 first."""
    cells = pc.utf8_normalize(cells, "NFKC")
    is_dated = pc.match_substring_regex(cells, r"^\d{4}[/-]\d\d?[/-]\d")
    written = pc.if_else(is_dated, pc.replace_substring(cells, "/", "-"), None).to_pandas()
    for rewritten in (_year_first(_year_last(cells), convention), _month_numbered(cells)):
        written = written.astype("string").fillna(rewritten.astype("string"))
    written = pc.replace_substring_regex(pa.array(written), " ?(UTC|GMT)$", "Z")
    has_zone = pc.match_substring_regex(written, _HAS_ZONE).fill_null(False)
    is_count = pc.match_substring_regex(cells, r"^-?\d+([.,]\d*)?([eE][-+]?\d+)?$")
    counts = pc.if_else(is_count, pc.replace_substring(cells, ",", "."), None).cast(pa.float64())
    found = _from_counts(counts.to_numpy(zero_copy_only=False))
    for rows, zone in ((has_zone, None), (pc.invert(has_zone), convention.zone)):
        chosen = pc.if_else(rows, written, None).to_pandas()
        moments = pd.to_datetime(chosen, format="ISO8601", utc=True, errors="coerce")
        found = np.fmax(found, _in_utc(pa.array(moments.dt.tz_localize(None)), zone))
    return found


def _parts(cells: pa.Array, pattern: str) -> pd.DataFrame:
    """The groups of `pattern` for the cells that match it, indexed by their positions."""
    matches = pc.extract_regex(cells, pattern)
    return pa.Table.from_struct_array(matches).to_pandas().dropna().astype("string")


def _year_last(cells: pa.Array) -> pd.DataFrame:
    return _parts(cells, _YEAR_LAST).astype({"first": int, "second": int, "hour": int})


def _is_order_known(dates: pd.DataFrame, convention: Convention) -> pd.Series:
    """Whether the day can be told from the month. With dots, as in 05.03.2024, it comes first."""
    first, second = dates["first"], dates["second"]
    is_evident = (first > 12) | (second > 12) | (first == second) | (dates["mark"] == ".")
    return is_evident | (convention.first is not None)


def _year_first(dates: pd.DataFrame, convention: Convention) -> pd.Series:
    """14/02/2018 1:30 PM in ISO 8601, for the cells that allow one reading."""
    first, second, hour, half = dates["first"], dates["second"], dates["hour"], dates["half"]
    is_month_first = (second > 12) | ((first <= 12) & (convention.first == "month"))
    day, month = first.mask(is_month_first, second), second.mask(is_month_first, first)
    is_known = _is_order_known(dates, convention)
    if convention.twelve_hours:
        is_known &= (half != "") | ~hour.between(1, 12)
    hour = hour.where(half == "", hour % 12 + np.where(half.str.lower() == "pm", 12, 0))
    date = dates["year"] + "-" + _padded(month) + "-" + _padded(day)
    return (date + " " + _padded(hour) + dates["rest"])[is_known]


def _month_numbered(cells: pa.Array) -> pd.Series:
    cells = pc.replace_substring_regex(cells, r"^(\d\d?)[ -]([A-Z][a-z]+)[ -]", r"\2 \1 ")
    dates = _parts(cells, _MONTH_NAMED)
    month = dates["month"].map({name: number for number, name in enumerate(_MONTHS, 1)})
    date = dates["year"] + "-" + _padded(month) + "-" + _padded(dates["day"])
    zone = dates["zone"].str.replace(r"^(?!UTC$|GMT$|[+-]\d).*", "", regex=True)
    return date + " " + dates["clock"] + zone


def _padded(numbers: pd.Series) -> pd.Series:
    return numbers.astype("Int64").astype("string").str.zfill(2)
