"""Allow lists: traffic that is expected, one rule a line.

10.0.0.9                                  # all that this host sends or receives
from 10.0.0.0/24 to 192.0.2.7 port 873    # every part of a rule must hold
beacon, retries to 192.0.2.1:123          # only these kinds of incident
"""

import ipaddress
import json
import os
import re
import socket
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from jaxids.behaviour.table import KINDS
from jaxids.errors import InputError

Span = tuple[bytes, bytes]  # the first and last of some addresses, in the form of `_packed`
Source = str | os.PathLike | Iterable[str]

MOST_BYTES = 1 << 20
_IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"
_NO_ADDRESS = b"\xff" * 17  # sorts after every address
_MARKERS = {
    **dict.fromkeys(["from", "src", "source"], "sources"),
    **dict.fromkeys(["to", "dst", "dest", "destination", "->"], "destinations"),
    **dict.fromkeys(["host", "net", "network"], "hosts"),
}
_FILLERS = {"allow", "ip", "address", "port", "kind", "on", "and", "or", "-", ":"}
_ADDRESS_AND_PORT = re.compile(r"\[(.+)\](?::(.+))?|([\d*]+\.[^:]+):(.+)")
_PORTS = re.compile(r"(?:(?:tcp|udp)/)?(\d{1,9})(?:-(\d{1,9}))?(?:/(?:tcp|udp))?")


@dataclass
class _Rule:
    """An empty part holds for every flow."""

    hosts: list[Span] = field(default_factory=list)  # at either end
    sources: list[Span] = field(default_factory=list)
    destinations: list[Span] = field(default_factory=list)
    ports: list[tuple[int, int]] = field(default_factory=list)
    kinds: set[str] = field(default_factory=set)


class AllowList:
    """Rules for traffic that is expected, and so is no incident.

    Args:
        source: The path of a file with one rule a line, or a list of rules. A rule names any of:
            kinds of incident, addresses or networks (after `from` or `to` for one end only), and
            destination ports. It allows the flows that fit all of its parts.

    Raises:
        InputError: A rule cannot be read. The message names its line.

    Example:
        >>> allow = AllowList(["port-scan from 10.0.0.9", "to 192.0.2.0/24 port 873"])
        >>> len(allow.lines)
        2
    """

    lines: tuple[str, ...]  # the rules, without comments

    def __init__(self, source: Source | AllowList = ()) -> None:
        place = "the allow list"
        if isinstance(source, AllowList):
            source = source.lines
        elif isinstance(source, str | os.PathLike):
            place, source = str(source), _text_of(Path(source)).splitlines()
        numbered = [(n, line.partition("#")[0].strip()) for n, line in enumerate(source, 1)]
        self.lines = tuple(line for _, line in numbered if line)
        self._rules = _joined(_rule(line, f"{place}, line {n}") for n, line in numbered if line)

    def __repr__(self) -> str:
        return f"AllowList({list(self.lines)})"

    def __call__(self, kind: str, flows: pa.Table) -> np.ndarray:
        """Apply the rules.

        Args:
            kind: A kind of incident, such as "beacon".
            flows: A table with the columns src_ip, dest_ip and dest_port.

        Returns:
            For each row, whether that kind is expected of it.
        """
        is_allowed = np.zeros(len(flows), bool)
        rules = [rule for rule in self._rules if kind in rule.kinds or not rule.kinds]
        if not rules:
            return is_allowed
        source, destination = _Addresses(flows["src_ip"]), _Addresses(flows["dest_ip"])
        port = flows["dest_port"].cast(pa.int64()).fill_null(-1).to_numpy()
        for rule in rules:
            holds = np.ones(len(flows), bool)
            if rule.hosts:
                holds &= source.within(rule.hosts) | destination.within(rule.hosts)
            if rule.sources:
                holds &= source.within(rule.sources)
            if rule.destinations:
                holds &= destination.within(rule.destinations)
            if rule.ports:
                holds &= _within(port, np.array(rule.ports))
            is_allowed |= holds
        return is_allowed


class _Addresses:
    """A column of addresses, each distinct one read once."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        encoded = column.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
        self._codes = encoded.indices.to_numpy()
        self._distinct = np.array(list(map(_packed, encoded.dictionary.to_pylist())), "S17")

    def within(self, spans: list[Span]) -> np.ndarray:
        return _within(self._distinct, np.array(spans, "S17"))[self._codes]


def _within(values: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """A value lies in a span if more spans start at or before it than end before it."""
    started = np.searchsorted(np.sort(spans[:, 0]), values, side="right")
    return started > np.searchsorted(np.sort(spans[:, 1]), values, side="left")


def _packed(address: str) -> bytes:
    """Sixteen bytes that sort as addresses do."""
    try:
        if ":" in address:
            return socket.inet_pton(socket.AF_INET6, address.partition("%")[0])
        return _IPV4_IN_IPV6 + socket.inet_pton(socket.AF_INET, address)
    except OSError, ValueError:
        return _NO_ADDRESS


def _joined(rules: Iterable[_Rule]) -> list[_Rule]:
    """Rules that differ only in one list of addresses become one, so a long list is one pass."""
    joined: dict[tuple, _Rule] = {}
    for rule in rules:
        part = next((p for p in ("hosts", "destinations", "sources") if getattr(rule, p)), "ports")
        rest = (tuple(sorted(values)) for name, values in vars(rule).items() if name != part)
        first = joined.setdefault((part, bool(getattr(rule, part)), *rest), rule)
        if first is not rule:
            getattr(first, part).extend(getattr(rule, part))
    return list(joined.values())


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"the allow list {path} cannot be read: {error.strerror}") from None
    if len(content) > MOST_BYTES:
        raise InputError(f"the allow list {path} is larger than the limit, {MOST_BYTES:,} bytes")
    return content.decode(json.detect_encoding(content), "replace")  # UTF-8, -16 or -32


def _rule(line: str, place: str) -> _Rule:
    try:
        return _parsed(_words(line))
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None


def _words(line: str) -> list[str]:
    """The words of a rule, in one spelling."""
    line = re.sub(r"[\u2010-\u2015_]", "-", line.lower())
    line = re.sub(r"[-=]*>|→", " -> ", line)
    line = re.sub(r"(?<=\d)\s*([-/])\s*(?=\d)", r"\1", line)
    line = re.sub(r"\b(src|source|dst|dest|destination)[- ]?(?:ip|address|(port))", r"\1 \2", line)
    line = re.sub(r"\b(dst|dest|destination) port", "port", line)
    if re.search(r"\b(src|source) port", line):
        raise ValueError("only the destination port of a flow can be allowed")
    line = re.sub(r"\b([a-z]*[g-z][a-z]*):", r"\1 ", line)  # "host:", but no part of an address
    for kind in KINDS:
        line = re.sub(rf"\b{kind.removesuffix('s').replace('-', '[- ]?')}s?\b", kind, line)
    return re.findall(r"[^\s,;=\"'“”‘’]+", line)


def _parsed(words: list[str]) -> _Rule:
    rule = _Rule()
    unmarked: list[Span] = []
    addresses, marker = unmarked, None  # the list that an address joins, and the word that chose it
    for word in words:
        singular = word.removesuffix("s")
        if singular in _MARKERS:
            if marker and not addresses:
                if _MARKERS[singular] == "hosts":  # as in "from host 10.0.0.1"
                    continue
                raise ValueError(f"{marker!r} needs an address after it")
            if _MARKERS[singular] == "destinations" and not rule.sources:
                rule.sources, unmarked = unmarked, []  # as in "10.0.0.1 to 10.0.0.2"
            addresses, marker = getattr(rule, _MARKERS[singular]), word
        elif word in ("any", "*"):
            marker = None
        elif word in KINDS:
            rule.kinds.add(word)
        elif word in ("scan", "scans"):
            rule.kinds.update(kind for kind in KINDS if kind.endswith("-scan"))
        elif _PORTS.fullmatch(word):
            rule.ports.append(_ports(word))
        elif both := _ADDRESS_AND_PORT.fullmatch(word):
            addresses.append(_span(both[1] or both[3]))
            if port := both[2] or both[4]:
                rule.ports.append(_ports(port))
        elif word not in _FILLERS and singular not in _FILLERS:
            addresses.append(_span(word))
    if marker and not addresses:
        raise ValueError(f"{marker!r} needs an address after it")
    if len(unmarked) > 1 and any(vars(rule).values()):
        raise ValueError("write 'from A to B' for a pair of hosts, or 'hosts A, B' for either")
    rule.hosts += unmarked
    if not any(vars(rule).values()):
        raise ValueError("the rule names no host, network, port or kind")
    return rule


def _ports(word: str) -> tuple[int, int]:
    if numbers := _PORTS.fullmatch(word):
        first, last = int(numbers[1]), int(numbers[2] or numbers[1])
        if first <= last <= 65_535:
            return first, last
    raise ValueError(f"{word[:60]!r} is no port from 0 to 65535, or range such as 8000-8100")


def _span(word: str) -> Span:
    """One address, 10.0.0.0/24, 10.0.0.* or 10.0.0.1-10.0.0.9."""
    if "*" in word and re.fullmatch(r"(\d+\.){1,3}\*(\.\*){0,2}", word):
        octets = word.rstrip(".*").split(".")
        word = ".".join([*octets, "0", "0", "0"][:4]) + f"/{8 * len(octets)}"
    try:
        ends = [ipaddress.ip_network(end, strict=False) for end in word.split("-", 1)]
    except ValueError:
        ends = []
    if ends and ends[0].version == ends[-1].version:
        first, last = _packed(str(ends[0][0])), _packed(str(ends[-1][-1]))
        if first <= last:
            return first, last
    raise ValueError(
        f"{word[:60]!r} is no IP address, network, port or kind. Host names are not looked up, "
        f"a comment starts with #, and the kinds are {', '.join(KINDS)}"
    )
