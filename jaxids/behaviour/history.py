"""What went before each flow in its conversation: one source, destination and port."""

import numpy as np

from jaxids.behaviour.keys import Groups
from jaxids.behaviour.memory import Counter, Memory
from jaxids.behaviour.rows import Rows
from jaxids.behaviour.table import (
    CONVERSATION,
    FLOOD_WINDOW,
    LIKE_FLOWS,
    PAIR,
    PIECE_SECONDS,
    SAME_CONTACT,
    SCAN_WINDOW,
)

# Meters write flows as they end, so the contact next to one in time may be a few rows back.
_STARTS = ("start_1", "start_2", "start_3", "start_4", "start_5")
_DNS = 53


class History:
    """Adds these columns to a stream of flows:

    first_try              it is the first of its conversation in a period of the scans' window
    first_visit            it is the first between its hosts in a period of the floods' window
    after_failure          the flow before it failed
    gap                    seconds of quiet before it, if it begins a new contact, and else 0
    last_gap, earlier_gap  the gaps before the last two contacts, likewise
    size                   a class of bytes sent and received, if it may be a beacon's, and else 0
    like_gap               seconds since its source's last flow of that port and size, or 0
    last_like_gap          that flow's own
    """

    def __init__(self) -> None:
        self._flows = Memory(1 << 18, "start", "last_flow")
        self._contacts = Memory(1 << 17, "gap", "last_gap", *_STARTS)
        self._like_flows = Memory(1 << 16, "start", "gap")
        self._visits = Counter(FLOOD_WINDOW, 1 << 15)

    def add(self, flows: Rows) -> None:
        conversation = flows.key(CONVERSATION)
        groups = Groups(conversation)
        places = self._flows.places(groups)

        def before(name: str, values: np.ndarray) -> np.ndarray:
            return groups.unsorted(self._flows.lag(name, groups, places, values[groups.order]))

        start = (flows["start"] * 1000).astype(np.int64) + 1  # 0 stands for no flow
        last_start = before("start", start)
        is_first = last_start == 0

        def opens(window: int) -> np.ndarray:
            return is_first | (start // (1000 * window) != last_start // (1000 * window))

        flows["first_try"] = opens(SCAN_WINDOW)
        flows["first_visit"] = self._first_visits(flows, np.flatnonzero(opens(FLOOD_WINDOW)))

        gap = abs(start - last_start)
        last_flow = before("last_flow", 2 * flows["source_port"] + flows["failed"])
        flows["after_failure"] = last_flow & 1 == 1
        is_piece = last_flow >> 1 == flows["source_port"]
        is_piece &= flows["duration"] >= np.maximum(PIECE_SECONDS, 0.8 * gap / 1000)
        contacts = np.flatnonzero(~is_first & ~is_piece & (gap >= 1000 * SAME_CONTACT))
        self._add_gaps(flows, contacts, start[contacts], gap[contacts])
        self._add_like_gaps(flows, start)

    def _first_visits(self, flows: Rows, rows: np.ndarray) -> np.ndarray:
        period = (flows["start"][rows] / FLOOD_WINDOW).astype(np.int64)
        visits, _ = self._visits.sums(flows.key(PAIR)[rows], period, np.ones_like(period))
        is_first = np.zeros(len(flows), bool)
        is_first[rows] = visits == 1
        return is_first

    def _add_gaps(self, flows: Rows, rows: np.ndarray, start: np.ndarray, gap: np.ndarray) -> None:
        groups = Groups(flows.key(CONVERSATION)[rows])
        places = self._contacts.places(groups)
        start, gap = start[groups.order], gap[groups.order]
        other = start
        for name in _STARTS:
            other = self._contacts.lag(name, groups, places, other)
            gap = np.minimum(gap, abs(start - other))
        gaps = {"gap": gap.clip(min=1000 * SAME_CONTACT)}
        gaps["last_gap"] = self._contacts.lag("gap", groups, places, gaps["gap"])
        gaps["earlier_gap"] = self._contacts.lag("last_gap", groups, places, gaps["last_gap"])
        for name, milliseconds in gaps.items():
            flows[name] = np.zeros(len(flows))
            flows[name][rows[groups.order]] = milliseconds / 1000

    def _add_like_gaps(self, flows: Rows, start: np.ndarray) -> None:
        """A beacon that changes its server, or hides among lookups, still keeps its size."""
        is_call = (~flows["known_pair"] & ~flows["to_inside"]) | (flows["dest_port"] == _DNS)
        is_call &= flows["payload"] & (flows["duration"] < PIECE_SECONDS)
        rows = np.flatnonzero(is_call & ~flows["timer"] & ~flows["to_group"])
        sent, received = (np.log1p(flows[name][rows]) for name in ("sent", "received"))
        flows["size"] = np.zeros(len(flows), np.int16)
        flows["size"][rows] = 1 + 32 * (4 * sent).astype(np.int16) + received.astype(np.int16)

        groups = Groups(flows.key(LIKE_FLOWS)[rows])
        places, rows = self._like_flows.places(groups), rows[groups.order]
        last_start = self._like_flows.lag("start", groups, places, start[rows])
        gap = abs(start[rows] - last_start) * (last_start > 0)
        last_gap = self._like_flows.lag("gap", groups, places, gap)
        for name, milliseconds in (("like_gap", gap), ("last_like_gap", last_gap)):
            flows[name] = np.zeros(len(flows))
            flows[name][rows] = milliseconds / 1000

    def end_block(self) -> None:
        for memory in (self._flows, self._contacts, self._like_flows, self._visits):
            memory.end_block()
