"""Times as flow meters write them, to seconds since 1970. Ambiguous ones are refused."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxids.data.columns import values
from jaxids.data.columns.batch import Column, arrow, text
from jaxids.errors import InputError

_YEAR_LAST = (
    r"^(?P<first>\d\d?)[/.-](?P<second>\d\d?)[/.-](?P<year>\d{4})"
    r"[ T]+(?P<hour>\d\d?)(?P<rest>:[\d:.]+) ?(?P<half>[AaPp][Mm])?$"
)
_YEAR_5000 = 1e11  # larger numbers count milli-, micro- or nanoseconds


def seconds(column: Column, name: str) -> np.ndarray:
    """Float64 seconds for each row, NaN where unset. Times without a zone are taken as UTC."""
    column = arrow(column)
    if not pa.types.is_temporal(column.type):
        counts, unreadable = values.numbers(column.slice(0, 32))
        if unreadable is None:
            counts, unreadable = values.numbers(column)
        if unreadable is None:
            with np.errstate(divide="ignore", invalid="ignore"):
                steps = np.ceil(np.log10(np.abs(counts) / _YEAR_5000) / 3)
                return counts / 1000.0 ** np.clip(steps, 0, 3)
    cells = values.without_unset(pc.utf8_trim_whitespace(text(column)))
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            cells[:1].cast(pa.timestamp("us", zone))  # a cast that fails on every row is slow
            micros = cells.cast(pa.timestamp("us", zone)).cast(pa.int64())
            return micros.to_numpy(zero_copy_only=False) / 1e6
    codes, written = values.distinct(cells)
    return _parsed(pa.array(written, pa.string()), name)[codes]


def _parsed(cells: pa.Array, name: str) -> np.ndarray:
    parts = pc.extract_regex(cells, _YEAR_LAST)
    if parts.null_count == cells.null_count < len(cells):
        written = _year_first(pa.Table.from_struct_array(parts).to_pandas(), name)
    else:
        written = cells.to_pandas()
    moments = pd.to_datetime(written, format="ISO8601", utc=True, errors="coerce")
    failed = np.flatnonzero(moments.isna() & written.notna())
    if len(failed):
        raise InputError(
            f"column {name!r} holds {cells[failed[0]].as_py()[:40]!r}, which is no time that "
            "jaxids reads; write times as 2017-07-07 15:30:00 or as seconds since 1970"
        )
    return (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float)


def _year_first(parts: pd.DataFrame, name: str) -> pd.Series:
    """Rewrite 14/02/2018 1:30 PM in ISO 8601, if the column as a whole allows one reading."""
    first, second, hour = (pd.to_numeric(parts[part]) for part in ("first", "second", "hour"))
    half = parts["half"].str.lower()
    has_half = half.isin(["am", "pm"])
    advice = "write them as 2017-07-07 15:30:00"
    if not has_half.any() and hour.min() >= 1 and hour.max() <= 12:
        raise InputError(
            f"column {name!r} has only the hours 1 to 12 and no AM or PM, so the order of its "
            f"times is not known; {advice}"
        )
    if first.max() <= 12 and second.max() <= 12 and (first != second)[first.notna()].any():
        raise InputError(f"the dates in column {name!r} may be day or month first; {advice}")
    day, month = ("second", "first") if second.max() > 12 else ("first", "second")
    hour = hour.where(~has_half, hour % 12 + 12 * (half == "pm"))
    clock = hour.astype("Int64").astype("string").str.zfill(2) + parts["rest"]
    date = parts["year"] + "-" + parts[month].str.zfill(2) + "-" + parts[day].str.zfill(2)
    return date + " " + clock
