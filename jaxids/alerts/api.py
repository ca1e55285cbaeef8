"""`jaxids.detect` and `jaxids.hunt`: what the commands of those names do."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from jaxids.alerts.detection import Detection
from jaxids.alerts.findings import Findings
from jaxids.alerts.table import COLUMNS
from jaxids.behaviour.allow import AllowList, Source

if TYPE_CHECKING:
    from jaxids.detector.detector import Detector


def detect(
    detector: "Detector | str | os.PathLike",  # noqa: UP037, so that inspect.signature works
    data: Any,
    *,
    budget: float | None = None,
    allow: Source | AllowList | None = None,
    zone: str | None = None,
    reasons: int = 3,
) -> Findings:
    """Find the incidents and flow alerts in `data`, against what `detector` learnt is usual.

    Args:
        detector: A detector, or the folder that it was saved to.
        data: Whatever `jaxids.read` accepts. Files are read a part at a time.
        budget: How many false incidents a day are worth reading.
        allow: The path of an allow list, or its rules as a list. By default, the rules that the
            detector was trained with.
        zone: The zone of times that name none, such as "Europe/Prague". By default UTC.
        reasons: How many reasons each flow alert gets; 0 is fastest.

    Returns:
        The ranked incidents, the flow alerts as a DataFrame, and the totals.

    Example:
        >>> found = jaxids.detect("ids", "today.log", allow="allow.txt")  # doctest: +SKIP
        >>> found.incidents[0].reason  # doctest: +SKIP
    """
    if isinstance(detector, str | os.PathLike):
        from jaxids.detector.detector import load

        detector = load(detector)
    detection = Detection(detector, budget=budget, allow=allow, zone=zone, reasons=reasons)
    tables = [COLUMNS.empty_table()]
    detection.run(data, tables.append)
    alerts = pa.concat_tables(tables).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return replace(detection.findings(), alerts=alerts)


def hunt(
    data: Any,
    *,
    budget: float | None = None,
    allow: Source | AllowList | None = None,
    zone: str | None = None,
) -> Findings:
    """Rank the incidents in `data` with no baseline, by comparing its hosts with each other.

    Args:
        data: Whatever `jaxids.read` accepts, with addresses and times.
        budget: How many false incidents a day are worth reading.
        allow: The path of an allow list, or its rules as a list.
        zone: The zone of times that name none, such as "Europe/Prague". By default UTC.

    Returns:
        The ranked incidents and the totals.

    Example:
        >>> print(jaxids.hunt("conn.log"))  # doctest: +SKIP
    """
    detection = Detection(budget=budget, allow=allow, zone=zone)
    detection.run(data)
    return detection.findings()
