"""Flows of any layout as the few columns that behaviours are made of. None is ever unset.

start, end, duration      seconds
source, destination       the keys of the addresses, which src_ip and dest_ip have as text
port                      the destination's, with the protocol; dest_port has the number, or −1
source_port, service      a number and a key, or 0
sent, received            bytes
forward                   it is no reply to another flow. Only these are any of the next three
failed                    nobody answered
probe                     it may be no more than a test of whether the port is open
payload                   it may have carried data
from_inside, to_inside    the address is private
to_group                  the destination is multicast or broadcast
login, common_port, timer the kind of service
alert                     it is a flow alert
position                  its place among the flows that it was made from
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxids.behaviour import keys
from jaxids.behaviour.rows import Rows
from jaxids.data.columns.fields import Fields

_INSIDE = r"^(10\.|192\.168\.|172\.(1[6-9]|2\d|3[01])\.|[fF]([cCdD]\w\w|[eE]80):)"
# Multicast and broadcast addresses of IPv4, IPv6 and Ethernet.
_GROUP = r"(?i)^(2(2[4-9]|3\d)\.|ff\w\w:|\w[13579bdf](:\w\w){5}$)|\.255$"
_LOGIN_PORTS = (
    *(21, 22, 23, 445, 2222, 2323, 3389, 5900, 5901, 5985, 5986),  # shells, desktops and files
    *(110, 143, 465, 587),  # mail
    *(1433, 1521, 3306, 5432),  # databases
)
_LOGIN_SERVICES = ("ftp", "ssh", "telnet", "rdp", "rfb", "mysql")
_COMMON_PORTS = (53, 80, 123, 443)
_TIMER_PORTS = (67, 68, 123, 137, 138, 547, 1900)  # DHCP, NTP, NetBIOS and SSDP
_FIRST_EPHEMERAL_PORT, _LAST_PORT = 32_768, 65_535
_ICMP_ERRORS = (3, 11)
_PROBE_BYTES, _PROBE_PACKETS = 300, 4  # each way: a handshake and a banner
_YEAR_9999, _MOST_BYTES = 2.5e11, 1e13


def traffic(fields: Fields) -> Rows | None:
    """The flows that have both addresses and a time, or None if none has."""
    if fields.src_ip is None or fields.dest_ip is None or fields.start is None:
        return None
    is_placed = is_time(fields.start)
    for addresses in (fields.src_ip, fields.dest_ip):
        if addresses.null_count:
            is_placed &= addresses.is_valid().to_numpy(zero_copy_only=False)
    position = np.flatnonzero(is_placed)
    if not len(position):
        return None
    return _columns(fields if is_placed.all() else fields.take(position), position)


def endpoints(flows: Rows, rows: np.ndarray) -> pa.Table:
    """Some flows as an allow list takes them."""
    ports = flows["dest_port"][rows]
    ends = {name: flows[name].take(rows) for name in ("src_ip", "dest_ip")}
    return pa.table(ends | {"dest_port": pa.array(ports, pa.int64(), mask=ports < 0)})


def is_time(seconds: np.ndarray) -> np.ndarray:
    return (seconds >= 0) & (seconds < _YEAR_9999)


def _columns(fields: Fields, position: np.ndarray) -> Rows:
    def number(column: np.ndarray | None, most: float, unset: float = 0) -> np.ndarray:
        if column is None:
            return np.full(len(position), float(unset))
        return np.where((column >= 0) & (column <= most), column, unset)

    def is_named(column: pd.Categorical | None, *names: str) -> np.ndarray:
        if column is None:
            return np.zeros(len(position), bool)
        return np.array([name in names for name in column.categories])[column.codes]

    start = number(fields.start, _YEAR_9999)
    duration = number(fields.duration, _YEAR_9999)
    flows = Rows({"start": start, "duration": duration, "position": position})
    flows["end"] = np.minimum(start + duration, _YEAR_9999)
    flows["alert"] = np.zeros(len(position), bool)
    _add_hosts(flows, fields)

    is_udp, is_icmp = is_named(fields.proto, "udp"), is_named(fields.proto, "icmp", "ipv6-icmp")
    source_port = number(fields.src_port, _LAST_PORT).astype(np.int32)
    port = number(fields.dest_port, _LAST_PORT, unset=-1).astype(np.int32)
    # Meters put ICMP's type in the source port, or in the destination port's high byte.
    is_reply = is_icmp & (_is_among(source_port, _ICMP_ERRORS) | _is_among(port >> 8, _ICMP_ERRORS))
    port[is_icmp] = -1
    flows["source_port"], flows["dest_port"] = source_port, port
    flows["port"] = 4 * port + is_udp + 2 * is_icmp
    flows["service"] = _service_keys(fields.service, len(position))
    flows["login"] = _is_among(port, _LOGIN_PORTS) | is_named(fields.service, *_LOGIN_SERVICES)
    flows["common_port"] = _is_among(port, _COMMON_PORTS) | ((port < 0) & ~is_icmp)
    flows["timer"] = _is_among(port, _TIMER_PORTS)

    flows["sent"] = number(fields.bytes_sent, _MOST_BYTES)
    flows["received"] = number(fields.bytes_received, _MOST_BYTES)
    answered = number(fields.answered, 1, unset=np.nan)
    is_reply |= _runs_backwards(source_port, port, fields.one_way & (answered != 0))
    requests = number(fields.packets_sent, np.inf, unset=1)
    is_reply |= requests == 0
    packets = np.maximum(requests, number(fields.packets_received, np.inf))
    is_small = np.maximum(flows["sent"], flows["received"]) <= _PROBE_BYTES
    is_small &= (packets <= _PROBE_PACKETS) & ~(is_udp & (answered == 1))
    is_empty = is_small & ~is_udp & (flows["service"] == 0) & (fields.bytes_sent is not None)
    is_failed = (answered == 0) | (np.isnan(answered) & is_empty)
    flows["forward"] = ~is_reply
    flows["failed"] = ~is_reply & is_failed
    flows["probe"] = ~is_reply & (is_failed | is_small)
    flows["payload"] = ~is_reply & ~is_failed & ~is_empty
    return flows


def as_string_array(text: pa.Array | pa.ChunkedArray) -> pa.Array:
    text = text.cast(pa.string())
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def _is_among(ports: np.ndarray, some: tuple[int, ...]) -> np.ndarray:
    table = np.zeros(1 + _LAST_PORT + 1, bool)  # the last place is that of −1
    table[list(some)] = True
    return table.take(ports)


def _add_hosts(flows: Rows, fields: Fields) -> None:
    def matches(addresses: pa.DictionaryArray, pattern: str) -> np.ndarray:
        found = pc.match_substring_regex(addresses.dictionary, pattern)
        return found.to_numpy(zero_copy_only=False)[addresses.indices.to_numpy()]

    flows["src_ip"], flows["dest_ip"] = (
        as_string_array(fields.src_ip),
        as_string_array(fields.dest_ip),
    )
    sources, destinations = (pc.dictionary_encode(flows[name]) for name in ("src_ip", "dest_ip"))
    for name, addresses in (("source", sources), ("destination", destinations)):
        flows[name] = keys.of_text(addresses.dictionary)[addresses.indices.to_numpy()]
    flows["from_inside"] = matches(sources, _INSIDE)
    flows["to_inside"] = matches(destinations, _INSIDE)
    flows["to_group"] = matches(destinations, _GROUP)


def _service_keys(services: pd.Categorical | None, count: int) -> np.ndarray:
    if services is None:
        return np.zeros(count, np.int64)
    names = ["" if name in ("-", "failed") else name for name in services.categories]
    return keys.of_text(pa.array(names, pa.string()))[services.codes]


def _runs_backwards(source_port: np.ndarray, port: np.ndarray, may_reply: np.ndarray) -> np.ndarray:
    """Whether a flow runs from a server to its client.

    Meters that join both directions get a few the wrong way round. Those that do not have one
    such flow for every connection, so weaker evidence counts where it `may_reply`.
    """
    from_system_port = (source_port > 0) & (source_port < 1024) & (port >= 1024)
    to_ephemeral_port = (port >= _FIRST_EPHEMERAL_PORT) & (source_port > 0)
    to_ephemeral_port &= source_port < _FIRST_EPHEMERAL_PORT
    return (from_system_port & to_ephemeral_port) | (
        may_reply & (from_system_port | to_ephemeral_port)
    )
