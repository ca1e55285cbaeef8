"""The behaviours that are watched. Each is a sum of weights, for some key, over a sliding window.

The columns that the weights are made of are listed in `traffic.py` and `history.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jaxids.behaviour.rows import Rows

MINUTE, HOUR, DAY = 60, 3600, 86_400
SCAN_WINDOW, FLOOD_WINDOW = 12 * HOUR, 5 * MINUTE
SAME_CONTACT = 2  # flows that start within this many seconds are one contact
PIECE_SECONDS = 50  # exporters cut a long connection into flows of a minute or more
_SAMPLE = 8  # where flows are sampled, one in so many is counted
_SESSION = 30  # minutes; a longer flow to a new port counts for no more
FOLLOW_UP = 10  # a gap this many times shorter than those around it lies within one call

KINDS = {
    "port-scan": "one host tries many ports of another",
    "host-scan": "one host tries the same port on many hosts",
    "flood": "many sources connect to one host at once",
    "password-guessing": "many short connections to a login service",
    "upload": "one host sends another much more than it receives, whole or in pieces",
    "retries": "a host keeps trying a server that does not answer",
    "beacon": "connections at regular intervals",
    "long-connection": "a connection that stays open for hours",
    "burst": "very many connections from one host to one service",
    "new-service": "a known host uses or offers a port or service for the first time",
    "flow-alerts": "a burst of flow alerts that no behaviour explains",
}
"""The kinds of incident, each with what it means."""

PAIR = ("source", "destination")
CONVERSATION = ("source", "destination", "port")
LIKE_FLOWS = ("source", "port", "size")  # whatever their destinations
# A key is as usual as others that agree with it in these fields: other clients of its service,
# or its own host talking to another address of the service, in flows of the same size and pace.
_SAME_SERVICE = ("destination", "port")
_SAME_PROGRAM = ("source", "port", "shape"), ("source", "port", "shifted_shape")


@dataclass(frozen=True, eq=False)
class Behaviour:
    """One row of the table."""

    name: str
    kind: str  # of the incidents that it gives
    key: tuple[str, ...]  # the fields that it is counted for
    window: float  # seconds
    floor: float  # the count that normal traffic is assumed to reach once a day, at the least
    tail: float  # the exponent assumed for it: twice the count is 2^tail times as rare
    involves: Callable[[Rows], np.ndarray]  # which flows are part of it
    weight: Callable[[Rows], np.ndarray]  # what each flow adds to the count
    peers: tuple[tuple[str, ...], ...] = ()  # for each kind of peer, the fields that peers share
    is_steady: bool = False  # it only grows with time, so any amount of a known one is usual
    fans_out: bool = False  # one source doing it to several targets at once is one event
    is_broad: bool = False  # its key takes in whatever else a host is doing
    sums_pairs: bool = False  # it adds up what another behaviour counts for each pair of hosts
    apart: tuple[str, ...] = ()  # fields that are counted apart, within one key


def _is_forward(flows: Rows) -> np.ndarray:
    return flows["forward"]


def _is_sampled(flows: Rows) -> np.ndarray:
    """Where only large numbers of flows matter, one in _SAMPLE stands for them, which is faster."""
    return flows.key(("row",)) & (_SAMPLE - 1) == 0


def _tries_host(flows: Rows) -> np.ndarray:
    """Talking to many hosts is ordinary only for the web and its like, and only if they answer."""
    return flows["probe"] | (flows["forward"] & (flows["to_inside"] | ~flows["common_port"]))


def _hosts_tried(flows: Rows) -> np.ndarray:
    """Hosts that do answer count against the rest, as whoever browses meets a few that do not."""
    return flows["first_try"] * np.where(_tries_host(flows), 1, -0.1 * flows["payload"])


def _probes_service(flows: Rows) -> np.ndarray:
    """Empty or failed connections to any host and port.

    Peer-to-peer programs have many on their way out.
    """
    is_outward = flows["from_inside"] & ~flows["to_inside"]
    return (
        flows["probe"]
        & ~flows["payload"]
        & ~flows["to_group"]
        & ~flows["common_port"]
        & ~is_outward
    )


def _tries_login(flows: Rows) -> np.ndarray:
    is_short = flows["sent"] + flows["received"] < 30_000
    return flows["payload"] & flows["login"] & is_short


def _tries_login_again(flows: Rows) -> np.ndarray:
    """Many clients that each log in once are a busy server, and no guessing."""
    return _tries_login(flows) & ~flows["first_try"]


def _uploads(flows: Rows) -> np.ndarray:
    return flows["forward"] & (flows["sent"] > 2 * flows["received"] + 2000)


def _uploads_to_stranger(flows: Rows) -> np.ndarray:
    return _uploads(flows) & ~flows["to_inside"] & ~flows["known_pair"]


def _megabytes(flows: Rows) -> np.ndarray:
    return (flows["sent"] - flows["received"]) / 1e6


def _unanswered(flows: Rows) -> np.ndarray:
    return flows["failed"] & ~flows["to_group"]


def _calls(flows: Rows) -> np.ndarray:
    return flows["forward"] & ~flows["to_group"]


def _lasts(flows: Rows) -> np.ndarray:
    return _calls(flows) & (flows["duration"] >= PIECE_SECONDS)


def _persistence(gap: np.ndarray) -> np.ndarray:
    """What a contact counts for after this gap. The root weighs number and duration alike."""
    return np.sqrt(np.minimum(gap, 30 * MINUTE) / MINUTE)


def _retries(flows: Rows) -> np.ndarray:
    """Only failures in a row count, since a server that fails now and then is not dead."""
    return (_unanswered(flows) & flows["after_failure"]) * _persistence(flows["gap"])


def _regularity(flows: Rows) -> np.ndarray:
    """How like each gap is to the one before, or to the one before that.

    A call may be two requests, whose gaps alternate between long and short.
    """
    weights = np.zeros(len(flows))
    rows = np.flatnonzero((flows["last_gap"] > 0) & _calls(flows))
    gap, last, earlier = (flows[name][rows] for name in ("gap", "last_gap", "earlier_gap"))
    other = np.where((FOLLOW_UP * last < gap) & (earlier > 0), earlier, last)
    likeness = np.maximum(_likeness(gap, other), _likeness(gap, earlier, strictness=20))
    is_follow_up = (FOLLOW_UP * gap < last) & (FOLLOW_UP * earlier < last)
    weights[rows] = likeness * ~is_follow_up * _persistence((gap + other) / 2)
    return np.where(flows["timer"], weights / 4, weights)


def _regularity_by_size(flows: Rows) -> np.ndarray:
    weights = np.zeros(len(flows))
    rows = np.flatnonzero(np.minimum(flows["like_gap"], flows["last_like_gap"]) >= SAME_CONTACT)
    gap, last = flows["like_gap"][rows], flows["last_like_gap"][rows]
    weights[rows] = _likeness(gap, last) * _persistence((gap + last) / 2)
    return weights


def _likeness(gap: np.ndarray, other: np.ndarray, strictness: float = 3) -> np.ndarray:
    """From −1 to 1 for equal gaps, and on average below 0 for gaps that are random.

    For random arrivals |a − b| / (a + b) is uniform between 0 and 1, where a and b are what two
    gaps have over the shortest that counts.
    """
    difference = abs(gap - other) / np.maximum(gap + other - 2 * SAME_CONTACT, 0.01)
    return np.maximum(1 - strictness * difference, -1)


def _novelty(flows: Rows, column: str) -> np.ndarray:
    """A flow counts once, and once more for each minute up to _SESSION. A login counts in full."""
    weights = np.zeros(len(flows))
    rows = np.flatnonzero(flows[column] & ~flows["timer"])
    minutes = np.minimum(1 + flows["duration"][rows] / MINUTE, _SESSION)
    weights[rows] = np.where(flows["login"][rows], _SESSION, minutes)
    return weights


def _excess_alerts(flows: Rows) -> np.ndarray:
    """Other flows count against alerts, so that a busy host's scattered ones add up to nothing."""
    weights = -1.0 * _is_sampled(flows)
    alerts = np.flatnonzero(flows["alert"])
    weights[alerts] = np.where(flows["known_pair"][alerts], 0.5, 1)
    return weights


# Where behaviours share their flows, the one that comes first names the incident.
# fmt: off
BEHAVIOURS = (
    Behaviour(
        "ports_tried", "port-scan", PAIR, SCAN_WINDOW, floor=10, tail=2,
        involves=lambda flows: flows["probe"],
        weight=lambda flows: flows["probe"] & flows["first_try"],
        fans_out=True,
    ),
    Behaviour(
        "hosts_tried", "host-scan", ("source", "port"), SCAN_WINDOW, floor=20, tail=2,
        involves=_tries_host,
        weight=_hosts_tried,
        fans_out=True,
    ),
    Behaviour(
        "services_tried", "port-scan", ("source",), HOUR, floor=12, tail=2,
        involves=_probes_service,
        weight=lambda flows: _probes_service(flows) & flows["first_try"],
        fans_out=True, is_broad=True,
    ),
    Behaviour(
        "sources", "flood", ("destination",), FLOOD_WINDOW, floor=100, tail=2,
        involves=_is_forward,
        weight=lambda flows: _is_forward(flows) * np.where(flows["first_visit"], 1, 0.1),
    ),
    Behaviour(
        "logins", "password-guessing", CONVERSATION, 6 * HOUR, floor=20, tail=2,
        involves=_tries_login,
        weight=_tries_login,
        fans_out=True,
    ),
    Behaviour(
        "logins_from", "password-guessing", ("source", "port"), 6 * HOUR, floor=40, tail=2,
        involves=_tries_login,
        weight=_tries_login_again,
        is_broad=True, sums_pairs=True,
    ),
    Behaviour(
        "logins_to", "password-guessing", _SAME_SERVICE, 6 * HOUR, floor=60, tail=2,
        involves=_tries_login,
        weight=_tries_login_again,
        is_broad=True, sums_pairs=True,
    ),
    Behaviour(
        "megabytes_uploaded", "upload", PAIR, 12 * HOUR, floor=50, tail=1,
        involves=_uploads,
        weight=lambda flows: _uploads(flows) * _megabytes(flows),
        peers=(("destination",),),
    ),
    Behaviour(
        "megabytes_to_strangers", "upload", ("source",), 12 * HOUR, floor=150, tail=1,
        involves=_uploads_to_stranger,
        weight=lambda flows: _uploads_to_stranger(flows) * _megabytes(flows),
        is_broad=True, sums_pairs=True,
    ),
    Behaviour(
        "retries", "retries", CONVERSATION, DAY, floor=40, tail=2,
        involves=_unanswered,
        weight=_retries,
        peers=(_SAME_SERVICE,), is_steady=True,
    ),
    Behaviour(
        "regularity", "beacon", CONVERSATION, DAY, floor=40, tail=2,
        involves=_calls,
        weight=_regularity,
        peers=(_SAME_SERVICE, *_SAME_PROGRAM), is_steady=True,
    ),
    Behaviour(
        "regularity_by_size", "beacon", LIKE_FLOWS, DAY, floor=60, tail=2,
        involves=lambda flows: flows["size"] > 0,
        weight=_regularity_by_size,
        peers=(_SAME_SERVICE, ("port", "shape"), *_SAME_PROGRAM), is_steady=True,
        is_broad=True, sums_pairs=True,
    ),
    Behaviour(
        "hours_connected", "long-connection", CONVERSATION, DAY, floor=4, tail=2,
        involves=_lasts,
        weight=lambda flows: _lasts(flows) * flows["duration"] / HOUR,
        peers=(_SAME_SERVICE,), is_steady=True, apart=("source_port",),
    ),
    Behaviour(
        "connections", "burst", CONVERSATION, 10 * MINUTE, floor=150, tail=2,
        involves=_is_forward,
        weight=_is_forward,
        peers=(_SAME_SERVICE,),
    ),
    Behaviour(
        "sustained_connections", "burst", CONVERSATION, 6 * HOUR, floor=1500, tail=2,
        involves=_is_forward,
        weight=lambda flows: _SAMPLE * (_is_forward(flows) & _is_sampled(flows)),
        peers=(_SAME_SERVICE,),
    ),
    Behaviour(
        "new_use", "new-service", ("source", "port"), DAY, floor=0.1, tail=0.35,
        involves=lambda flows: flows["new_use"],
        weight=lambda flows: _novelty(flows, "new_use"),
        fans_out=True, is_broad=True,
    ),
    Behaviour(
        "new_offer", "new-service", _SAME_SERVICE, DAY, floor=0.1, tail=0.35,
        involves=lambda flows: flows["new_offer"],
        weight=lambda flows: _novelty(flows, "new_offer"),
        is_broad=True,
    ),
    Behaviour(
        "alerts_from", "flow-alerts", ("source",), 10 * MINUTE, floor=20, tail=1,
        involves=lambda flows: flows["alert"],
        weight=_excess_alerts,
        is_broad=True,
    ),
    Behaviour(
        "alerts_to", "flow-alerts", ("destination",), 10 * MINUTE, floor=20, tail=1,
        involves=lambda flows: flows["alert"],
        weight=_excess_alerts,
        is_broad=True,
    ),
)
# fmt: on
