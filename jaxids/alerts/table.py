"""Scored flows as a table of alerts: when, between whom, what, why, and from which row."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxids.data import Flows
from jaxids.data.columns import values
from jaxids.data.columns.batch import Column, text
from jaxids.data.columns.layouts import LAYOUTS, TABLE
from jaxids.data.flows import lookup
from jaxids.errors import InputError

COLUMNS = pa.schema(
    [
        ("timestamp", pa.string()),
        ("src_ip", pa.string()),
        ("src_port", pa.int64()),
        ("dest_ip", pa.string()),
        ("dest_port", pa.int64()),
        ("proto", pa.string()),
        ("alert", pa.bool_()),
        ("family", pa.string()),
        ("score", pa.float32()),
        ("reasons", pa.list_(pa.string())),
        ("file", pa.string()),
        ("row", pa.int64()),
    ]
)
_PROTOCOLS = {"1": "ICMP", "6": "TCP", "17": "UDP", "58": "IPv6-ICMP", "132": "SCTP", "-": None}
_YEAR_9999 = 2.5e11


def table(
    flows: Flows,
    rows: np.ndarray,
    score: np.ndarray,
    attack: np.ndarray,
    family: np.ndarray | pd.Categorical,
    reasons: pa.ListArray,
) -> pa.Table:
    """The flows at `rows` in the form of COLUMNS. `reasons` has an entry for each alert among them.

    What the source does not say (NSL-KDD has no addresses) is null.
    """
    is_alert = attack[rows]

    def carried(name: str, convert: Callable[[Column], pa.Array]) -> pa.Array:
        column = _column(flows, name)
        return pa.nulls(len(rows)) if column is None else convert(column.take(rows))

    columns = [
        _timestamps(flows, rows),
        carried("src_ip", _addresses),
        carried("src_port", _ports),
        carried("dest_ip", _addresses),
        carried("dest_port", _ports),
        carried("proto", _protocols),
        pa.array(is_alert),
        pc.if_else(is_alert, text(pa.array(family[rows])), None),
        pa.array(score[rows]),
        reasons.take(pa.array(np.cumsum(is_alert) - 1, mask=~is_alert)),
        pa.array(flows.files[rows]),
        pa.array(flows.rows[rows]),
    ]
    return pa.table(columns, names=COLUMNS.names).cast(COLUMNS)


def _column(flows: Flows, name: str) -> Column | None:
    columns = flows.features | flows.context
    found = lookup(name, columns)
    if found is None:
        return None
    return (
        pa.array(columns[found]) if isinstance(columns[found], pd.Categorical) else columns[found]
    )


def _timestamps(flows: Flows, rows: np.ndarray) -> pa.Array:
    """Times as EVE writes them, in UTC. Those that can be read in two ways stay as they are."""
    start = LAYOUTS.get(flows.schema.layout, TABLE).start
    times = (name for name in flows.context if flows.roles.get(name) == "time")
    name = lookup(start, flows.context) or next(times, None)
    if name is None:
        return pa.nulls(len(rows))
    try:
        seconds = flows.times(name)[rows]
    except InputError:
        return text(flows.context[name].take(rows))
    is_known = (seconds >= 0) & (seconds < _YEAR_9999)
    micros = np.round(np.where(is_known, seconds, 0) * 1e6).astype(np.int64)
    written = pa.array(micros, pa.timestamp("us"), mask=~is_known).cast(pa.string())
    return pc.binary_join_element_wise(pc.binary_replace_slice(written, 10, 11, "T"), "+0000", "")


def _addresses(column: Column) -> pa.Array:
    return values.without_unset(pc.ascii_trim_whitespace(text(column)))


def _ports(column: Column) -> pa.Array:
    ports = values.numbers(column)[0].astype(float)
    is_port = (ports >= 0) & (ports < 2**32)
    return pa.array(np.where(is_port, ports, 0).astype(np.int64), mask=~is_port)


def _protocols(column: Column) -> pa.Array:
    found = values.categories(column)
    names = [_PROTOCOLS.get(name, name.upper()) for name in found.categories]
    return pa.array(names, pa.string()).take(found.codes)


def worded(flows: Flows, positions: np.ndarray, usual: Callable[[str], str]) -> pa.ListArray:
    """For each flow, its reasons as text, such as "src_bytes = 54540 (usually 0 to 1460)".

    `positions[flow, reason]` counts along the features, with -1 for no reason.
    """
    rows, _ = np.nonzero(positions >= 0)
    columns = positions[positions >= 0]
    order = np.argsort(columns, kind="stable")
    names, parts = list(flows.features), [pa.array([], pa.string())]
    counts = np.bincount(columns, minlength=len(names))
    for name, at in zip(names, np.split(rows[order], counts.cumsum()[:-1]), strict=True):
        if len(at):
            cells = text(pa.array(flows.features[name][at], from_pandas=True)).fill_null("unset")
            parts.append(
                pc.binary_join_element_wise(f"{name} = ", cells, f" (usually {usual(name)})", "")
            )
    offsets = np.r_[0, (positions >= 0).sum(axis=1).cumsum()].astype(np.int32)
    return pa.ListArray.from_arrays(offsets, pa.concat_arrays(parts).take(np.argsort(order)))
