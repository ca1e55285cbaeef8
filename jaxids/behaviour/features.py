"""The counts of the behaviours as features of each flow, for any model."""

from dataclasses import replace

import msgspec
import numpy as np

from jaxids.behaviour.table import BEHAVIOURS
from jaxids.behaviour.traffic import traffic
from jaxids.behaviour.watcher import Watcher
from jaxids.data import Flows
from jaxids.errors import InputError

# The other kinds need a baseline or a detector.
_COUNTED = {
    f"recent_{behaviour.name}": behaviour
    for behaviour in BEHAVIOURS
    if behaviour.kind not in ("new-service", "flow-alerts")
}
COUNTS = tuple(_COUNTED)
"""The names of the features that `with_counts` adds, such as "recent_ports_tried"."""


class Counts:
    """Adds the features in COUNTS to the parts of a stream, as `with_counts` does to the whole.

    Example:
        >>> import jaxids
        >>> day, counts = jaxids.read(jaxids.simulate_network(hosts=2)), Counts()
        >>> parts = [counts.add(day.take(rows)) for rows in (slice(1000), slice(1000, None))]
        >>> "recent_logins" in parts[1].features
        True
    """

    def __init__(self) -> None:
        self._watcher = Watcher()

    def add(self, flows: Flows) -> Flows:
        """Count the next part of the stream.

        Args:
            flows: The flows that follow those of the last call.

        Returns:
            The same flows with their counts, which are 0 for a flow without addresses or a time.

        Raises:
            InputError: The flows have no column of addresses or none of times.
        """
        fields = flows.fields
        if len(flows) and any(f is None for f in (fields.src_ip, fields.dest_ip, fields.start)):
            raise InputError(
                f"{flows.files[0]} has no addresses or no times, so its hosts' behaviour "
                "cannot be counted"
            )
        counts = {name: np.zeros(len(flows), np.float32) for name in COUNTS}
        placed = traffic(fields)
        for block in self._watcher.blocks(placed) if placed else ():
            rows = np.arange(len(block))
            for name, behaviour in _COUNTED.items():
                found = self._watcher.count(behaviour, block, behaviour.weight(block), rows)
                counts[name][block["position"]] = found.clip(min=0)
        columns = flows.schema.columns | dict.fromkeys(COUNTS, "number")
        return replace(
            flows,
            features=flows.features | counts,
            schema=msgspec.structs.replace(flows.schema, columns=columns),
            roles=flows.roles | dict.fromkeys(COUNTS, "number"),
        )


def with_counts(flows: Flows) -> Flows:
    """Give each flow the counts of what its hosts have been doing, as more features.

    A flow's counts come from itself and the rows before it, so keep the rows in the order of the
    log, and split them by time.

    Args:
        flows: Flows with addresses and times.

    Returns:
        The same flows, with the features in COUNTS after their own.

    Example:
        >>> import jaxids
        >>> flows = with_counts(jaxids.read(jaxids.simulate_network(hosts=2)))
        >>> flows.labels[flows.features["recent_ports_tried"].argmax()]
        'port-scan'
    """
    return Counts().add(flows)
