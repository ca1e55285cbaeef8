"""Alerts grouped into incidents, in bounded memory.

The alerts of one source are one incident, whatever it aims at, so a scan is one line. Where more
sources aim at a destination than its source has destinations, as in a distributed flood, the
destination is the incident. Flows without addresses are grouped by family.
"""

from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

_KEYS = ["src_ip", "dest_ip", "dest_port", "family"]
_TOTALS = {"alerts": "sum", "score": "max", "first": "min", "last": "max"}
MOST_GROUPS = 100_000  # of one source, destination, port and family; the smallest are dropped
_CROWD = 5  # fewer sources than this stay incidents of their own


@dataclass(frozen=True)
class Incident:
    """Each text is one value, or a count such as "100 ports"; None where the flows do not say."""

    source: str | None
    destination: str | None
    ports: str | None
    family: str  # the commonest
    alerts: int
    score: float  # the highest
    first: str | None
    last: str | None


class Incidents:
    def __init__(self) -> None:
        self._groups: list[pa.Table] = []

    def add(self, alerts: pa.Table) -> None:
        if not len(alerts):
            return
        times = alerts["timestamp"]
        totals = {"alerts": pa.repeat(1, len(alerts)), "score": alerts["score"]}
        columns = {name: alerts[name] for name in _KEYS} | totals | {"first": times, "last": times}
        self._groups.append(_totalled(pa.table(columns)))
        if len(self._groups) > 256 or sum(map(len, self._groups)) > 3 * MOST_GROUPS:
            self._compact()

    def _compact(self) -> None:
        groups = _totalled(pa.concat_tables(self._groups))
        if len(groups) > MOST_GROUPS:
            groups = groups.sort_by([("alerts", "descending")])
        self._groups = [groups[:MOST_GROUPS]]

    def largest(self, most: int) -> tuple[list[Incident], int]:
        """The `most` incidents with the most alerts, and how many there are in all."""
        if not self._groups:
            return [], 0
        self._compact()
        groups = self._groups[0].to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        sources = groups.groupby("dest_ip")["src_ip"].transform("nunique")
        targets = groups.groupby("src_ip")["dest_ip"].transform("nunique")
        # A source that is most of the crowd's alerts, or scans the host, is no part of the crowd.
        pair = groups.groupby(["src_ip", "dest_ip"])
        share = pair["alerts"].transform("sum") / groups.groupby("dest_ip")["alerts"].transform(
            "sum"
        )
        stands_out = (share.fillna(0) > 0.5) | (pair["dest_port"].transform("nunique") >= _CROWD)
        is_crowd = (sources >= _CROWD) & (sources > targets) & ~stands_out
        subject = ("to " + groups["dest_ip"]).where(is_crowd, groups["src_ip"])
        incidents = groups.assign(subject=subject.fillna(groups["family"])).groupby("subject")
        sizes = incidents["alerts"].sum().sort_values(ascending=False, kind="stable")
        return [_incident(incidents.get_group(name)) for name in sizes.index[:most]], len(sizes)


def _totalled(groups: pa.Table) -> pa.Table:
    totals = groups.group_by(_KEYS, use_threads=False).aggregate(list(_TOTALS.items()))
    columns = [*_KEYS, *(f"{name}_{total}" for name, total in _TOTALS.items())]
    return totals.select(columns).rename_columns([*_KEYS, *_TOTALS])


def _incident(groups: pd.DataFrame) -> Incident:
    def described(name: str, plural: str) -> str | None:
        found = groups[name].dropna().unique()
        if len(found) > 1:
            return f"{len(found):,} {plural}"
        return str(found[0]) if len(found) else None

    return Incident(
        source=described("src_ip", "hosts"),
        destination=described("dest_ip", "hosts"),
        ports=described("dest_port", "ports"),
        family=str(groups.groupby("family")["alerts"].sum().idxmax()),
        alerts=int(groups["alerts"].sum()),
        score=float(groups["score"].max()),
        first=min(groups["first"].dropna(), default=None),
        last=max(groups["last"].dropna(), default=None),
    )
