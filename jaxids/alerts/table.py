"""Scored flows as a table of alerts: when, between whom, what, why, and from which row."""

import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxids.behaviour.traffic import is_time
from jaxids.data import Flows
from jaxids.data.columns.batch import text
from jaxids.data.columns.fields import Fields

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
        ("uid", pa.string()),
        ("flow_id", pa.string()),
        ("community_id", pa.string()),
        ("source_time", pa.string()),  # as written, where it could not be read
    ]
)
_PROTOCOLS = {"ipv6-icmp": "IPv6-ICMP", "-": None}  # EVE has the others in upper case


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
    fields, is_alert = flows.fields.take(rows), attack[rows]
    ends = endpoints(fields, len(rows))
    columns = {
        **_times(fields, len(rows)),
        **fields.ids,
        **dict(zip(ends.column_names, ends.columns, strict=True)),
        "src_port": _ports(fields.src_port),
        "proto": _protocols(fields.proto),
        "alert": pa.array(is_alert),
        "family": pc.if_else(is_alert, text(pa.array(family[rows])), None),
        "score": pa.array(score[rows]),
        "reasons": reasons.take(pa.array(np.cumsum(is_alert) - 1, mask=~is_alert)),
        "file": pa.array(flows.files[rows]),
        "row": pa.array(flows.rows[rows]),
    }
    return _conformed(columns, COLUMNS.names, len(rows))


def endpoints(fields: Fields, count: int) -> pa.Table:
    """The addresses and destination ports of `count` flows, as an allow list takes them."""
    ends = {
        "src_ip": fields.src_ip,
        "dest_ip": fields.dest_ip,
        "dest_port": _ports(fields.dest_port),
    }
    return _conformed(ends, list(ends), count)


def _conformed(columns: dict[str, pa.Array | None], names: list[str], count: int) -> pa.Table:
    filled = [pa.nulls(count) if columns.get(name) is None else columns[name] for name in names]
    return pa.table(filled, names=names).cast(pa.schema(map(COLUMNS.field, names)))


def _times(fields: Fields, count: int) -> dict[str, pa.Array]:
    """The start as EVE writes times, in UTC, or the present where that cannot be known."""
    seconds = np.full(count, np.nan) if fields.start is None else fields.start
    is_known = is_time(seconds)
    micros = np.round(np.where(is_known, seconds, time.time()) * 1e6).astype(np.int64)
    written = pa.array(micros, pa.timestamp("us")).cast(pa.string())
    written = pc.binary_replace_slice(written, 10, 11, "T")
    columns = {"timestamp": pc.binary_join_element_wise(written, "+0000", "")}
    if not is_known.all() and fields.start_text is not None:
        columns["source_time"] = pc.if_else(is_known, None, fields.start_text)
    return columns


def _ports(ports: np.ndarray | None) -> pa.Array | None:
    if ports is None:
        return None
    is_port = (ports >= 0) & (ports < 2**32)
    return pa.array(np.where(is_port, ports, 0).astype(np.int64), mask=~is_port)


def _protocols(protocols: pd.Categorical | None) -> pa.Array | None:
    if protocols is None:
        return None
    names = [_PROTOCOLS.get(name, name.upper()) for name in protocols.categories]
    return pa.array(names, pa.string()).take(protocols.codes)
