"""Knows the files that `detect` and `hunt` write by their content, whatever they are called.

Only such a file is replaced unasked, and a folder of logs is read without those that lie in it.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

Kind = Literal["alerts", "incidents", "report"]
DETECTOR_INDEX = "detector.json"  # marks the folder of a saved detector
REPORT_START = "<!DOCTYPE html>\n<!-- jaxids incident report -->"
# The columns of a table of alerts, as first released and as added since. One with others, such as
# an analyst's notes, is no longer ours to replace.
ALERT_COLUMNS = (
    "timestamp,src_ip,src_port,dest_ip,dest_port,proto,alert,family,score,reasons,file,row"
)
_LATER_COLUMNS = ",uid,flow_id,community_id,source_time"
_LONGEST_LINE = 1 << 16


def kind_of(path: str | os.PathLike) -> Kind | None:
    """Which output of jaxids the file at `path` is, or None for anything else."""
    if not Path(path).is_file():
        return None
    with suppress(OSError, ValueError, RecursionError), Path(path).open("rb") as file:
        start = file.read(_LONGEST_LINE)
        if start.startswith(REPORT_START.encode()):
            return "report"
        if start.startswith(b"PAR1"):
            from pyarrow import parquet

            start = ",".join(parquet.read_schema(file).names).encode()
        header = start.partition(b"\n")[0].decode()
        if header in (ALERT_COLUMNS, ALERT_COLUMNS + _LATER_COLUMNS):
            return "alerts"
        if start.startswith(b"{"):
            return _kind_of_event(json.loads(header))
    return None


def _kind_of_event(event: dict) -> Kind | None:
    if event.get("event_type") not in ("alert", "score"):
        return None
    if "incident" in event:
        return "incidents"
    return "alerts" if {"reasons", "row"} <= event.keys() else None
