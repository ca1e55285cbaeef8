"""Flow alerts without addresses or times, which show no behaviour, grouped in bounded memory.

The alerts of one source are one incident. Where more sources aim at a destination than its source
has destinations, as in a distributed flood, the destination is the incident. Flows without
addresses are grouped by family.
"""

import math

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxids.alerts.incidents.episodes import CROWD
from jaxids.alerts.incidents.evidence import example_ids, origins
from jaxids.alerts.incidents.incident import MOST_EXAMPLES, Incident, counted, one_or_many
from jaxids.alerts.table import COLUMNS, endpoints
from jaxids.behaviour import Allow
from jaxids.behaviour.traffic import is_time
from jaxids.data import Flows

MOST_GROUPS = 100_000  # of one source, destination, port and family; the smallest are dropped
BURST = 20  # so many alerts have a severity of 0
_KEYS = ["src_ip", "dest_ip", "dest_port", "family"]
_NULLABLE = {pa.string(): pd.StringDtype("pyarrow"), pa.int64(): pd.Int64Dtype()}
_TOTALS = {"alerts": "sum", "score": "max", "start": "min", "end": "max", "example": "first"}


def rows_of(flows: Flows, alerts: pa.Table) -> pd.DataFrame:
    """Alerts as `AlertGroups` takes them."""
    position = alerts["position"].to_numpy()
    fields = flows.fields.take(position)

    start = np.full(len(position), np.nan) if fields.start is None else fields.start
    start = np.where(is_time(start), start, np.nan)
    ends = endpoints(fields, len(position))
    columns = pa.table(
        {
            **dict(zip(ends.column_names, ends.columns, strict=True)),
            "family": alerts["family"].cast(pa.string()).fill_null("unknown"),
            "example": example_ids(origins(flows, position)),
        }
    )
    return columns.to_pandas(types_mapper=_NULLABLE.get).assign(
        alerts=1, score=alerts["score"].to_numpy(), start=start, end=start
    )


class AlertGroups:
    def __init__(self) -> None:
        self.alerts = 0
        self._parts: list[pd.DataFrame] = []

    def add(self, alerts: pd.DataFrame) -> None:
        while len(alerts):
            room = MOST_GROUPS - self.alerts % MOST_GROUPS
            self._parts.append(alerts[:room])
            self.alerts += len(alerts[:room])
            alerts = alerts[room:]
            if self.alerts % MOST_GROUPS == 0:
                self._parts = [self._totals().nlargest(MOST_GROUPS, "alerts").sort_index()]
            elif len(self._parts) > 256:
                self._totals()

    def _totals(self) -> pd.DataFrame:
        """A row for each of a group's first alerts, to serve as examples, and one for the rest."""
        alerts = pd.concat(self._parts, ignore_index=True)
        place = alerts.groupby(_KEYS, dropna=False).cumcount().clip(upper=MOST_EXAMPLES)
        groups = alerts.assign(place=place).groupby([*_KEYS, "place"], dropna=False, sort=False)
        self._parts = [groups.agg(_TOTALS).reset_index().drop(columns="place")]
        return self._parts[0]

    def largest(self, most: int, least: int) -> list[tuple[str, pd.DataFrame]]:
        """The `most` subjects with the most alerts, if they have `least`, each with its alerts."""
        if not self._parts:
            return []
        groups = self._totals()
        sources = groups.groupby("dest_ip")["src_ip"].transform("nunique")
        targets = groups.groupby("src_ip")["dest_ip"].transform("nunique")
        # A source that is most of the crowd's alerts, or scans the host, is no part of the crowd.
        pair = groups.groupby(["src_ip", "dest_ip"])
        received = groups.groupby("dest_ip")["alerts"].transform("sum")
        stands_out = 2 * pair["alerts"].transform("sum") > received
        stands_out |= pair["dest_port"].transform("nunique") >= CROWD
        is_crowd = (sources >= CROWD) & (sources > targets) & ~stands_out
        subject = ("to " + groups["dest_ip"]).where(is_crowd, groups["src_ip"])
        incidents = groups.assign(subject=subject.fillna(groups["family"])).groupby("subject")
        sizes = incidents["alerts"].sum().nlargest(most)
        return [(name, incidents.get_group(name)) for name in sizes.index[sizes >= least]]


def is_allowed(alerts: pd.DataFrame, allow: Allow) -> np.ndarray:
    types = pa.schema(map(COLUMNS.field, ("src_ip", "dest_ip", "dest_port")))
    ends = pa.Table.from_pandas(alerts, types, preserve_index=False)
    return np.asarray(allow("flow-alerts", ends), bool)


def summed_up(subject: str, alerts: pd.DataFrame) -> Incident:
    def described(name: str, noun: str) -> str | None:
        found = alerts[name].dropna().unique()
        return one_or_many(next(iter(found), None), len(found), noun)

    total = int(alerts["alerts"].sum())
    family = str(alerts.groupby("family")["alerts"].sum().idxmax())
    start, end = float(alerts["start"].min()), float(alerts["end"].max())
    return Incident(
        id=subject,
        kind="flow-alerts",
        severity=round(math.log10(total / BURST), 2),
        source=described("src_ip", "host"),
        destination=described("dest_ip", "host"),
        ports=described("dest_port", "port"),
        start=None if math.isnan(start) else start,
        end=None if math.isnan(end) else end,
        reason=f"{counted(total, 'flow alert')}; the commonest family is {family}",
        examples=tuple(alerts["example"][:MOST_EXAMPLES]),
        flows=total,
        alerts=total,
        family=family,
        score=round(float(alerts["score"].max()), 4),
        timeline=None,
    )
