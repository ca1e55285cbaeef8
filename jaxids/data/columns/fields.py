"""The standard fields of flows, whatever their meter calls them and whichever units it uses."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from jaxids.data.columns import locating, times, values
from jaxids.data.columns.batch import Column, text
from jaxids.data.columns.layouts import TABLE, Layout
from jaxids.data.columns.names import KNOWN, field_of, lookup, words

_IDS = ("uid", "flow_id", "community_id")
_WITH_PORT = r"^(?:(?P<ipv4>\d+\.\d+\.\d+\.\d+)|\[(?P<ipv6>.*)\]):(?P<port>\d+)$"
_NO_CLOCKS = ("number", "category", "index")
_YEAR = 365 * 86_400
_YEAR_1990, _YEAR_2040 = 20 * _YEAR, 70 * _YEAR
_SYN, _RST, _ACK = 0x02, 0x04, 0x10


@dataclass(frozen=True, eq=False)
class Fields:
    """When flows took place, between whom, and how much they carried: `flows.fields`.

    Each field has a value for every row, or is None if the source has no such column. It is worked
    out when first asked for, from each row alone. Numbers are float arrays with NaN for an unset
    cell, and addresses and ids are Arrow strings with nulls.

    Example:
        >>> fields = jaxids.read(jaxids.simulate(1000)).fields
        >>> unanswered = fields.take(fields.answered == 0)
        >>> int(unanswered.bytes_received.sum())
        0
    """

    columns: Mapping[str, Any]
    roles: Mapping[str, str]
    layout: Layout
    zone: str | None
    located: Mapping[str, str]  # as `Schema.fields`
    rows: np.ndarray | None = None

    def take(self, rows: ArrayLike) -> Fields:
        """The fields of these rows, given as positions or as a mask. No other row is worked out."""
        rows = np.asarray(rows)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    @property
    def one_way(self) -> bool:
        """Whether a record is one direction of a connection, so that the reply is another."""
        return self.layout.one_way

    @cached_property
    def start(self) -> np.ndarray | None:
        """Seconds since 1970, and NaN where the time cannot be known."""
        return self._seconds("start")

    @cached_property
    def start_text(self) -> pa.Array | None:
        """The start as the source writes it."""
        names = self.sources["start"]
        return self._written(names[0]) if names else None

    @cached_property
    def end(self) -> np.ndarray | None:
        """Seconds since 1970: the start plus the duration, or else as written."""
        if self.start is not None and self.sources["duration"]:
            return self.start + self.duration
        return self._seconds("end")

    @cached_property
    def duration(self) -> np.ndarray | None:
        """Seconds: as written, or else from the start to the end."""
        if self.sources["duration"]:
            name = self.sources["duration"][0]
            unit = self.layout.duration_unit or _unit_in_name(name)
            return self._read(name, "duration").astype(float) * unit
        return None if self.start is None or self.end is None else self.end - self.start

    @cached_property
    def src_ip(self) -> pa.Array | None:
        """The address that opened the connection."""
        return self._address("src")

    @cached_property
    def dest_ip(self) -> pa.Array | None:
        """The address that it was opened to."""
        return self._address("dest")

    @cached_property
    def src_port(self) -> np.ndarray | None:
        """A number, also where the source gives a name or writes it after the address."""
        return self._port("src")

    @cached_property
    def dest_port(self) -> np.ndarray | None:
        """A number, as `src_port` is."""
        return self._port("dest")

    @cached_property
    def proto(self) -> pd.Categorical | None:
        """In lower case and by name, such as "tcp" for 6. Unset is "-"."""
        return self._categories("proto", "protocol")

    @cached_property
    def service(self) -> pd.Categorical | None:
        """The application protocol in lower case. Unset is "-"."""
        return self._categories("service", "set")

    @cached_property
    def bytes_sent(self) -> np.ndarray | None:
        """From the source to the destination, or both ways if the meter gives only that."""
        return self._sent("bytes")

    @cached_property
    def bytes_received(self) -> np.ndarray | None:
        """From the destination back to the source."""
        return self._received("bytes")

    @cached_property
    def packets_sent(self) -> np.ndarray | None:
        """From the source to the destination, or both ways if the meter gives only that."""
        return self._sent("packets")

    @cached_property
    def packets_received(self) -> np.ndarray | None:
        """From the destination back to the source."""
        return self._received("packets")

    @cached_property
    def ids(self) -> dict[str, pa.Array]:
        """Those of "uid", "flow_id" and "community_id" that the source has, as text."""
        return {field: self._text(field) for field in _IDS if self.sources[field]}

    @cached_property
    def answered(self) -> np.ndarray | None:
        """1 if the destination took the connection up, 0 if it was silent or refused, else NaN.

        The meter's own state decides where it can, then the replies, the TCP flags and the ending.
        """
        evidence = [self._by_state(), self._by_replies(), self._by_flags(), self._by_ending()]
        return _coalesced([each for each in evidence if each is not None])

    @cached_property
    def sources(self) -> dict[str, tuple[str, ...]]:
        """The names of the columns that each field comes from, best first."""
        found = dict(locating.by_names(tuple(self.columns), self.layout))
        for field in ("start", "end"):
            found[field] = tuple(n for n in found[field] if self.roles.get(n) not in _NO_CLOCKS)
        for field, name in self.located.items():
            if not found[field] and name in self.columns:
                found[field] = (name,)
        if not found["start"] or self.layout is TABLE:
            named = found["start"] + found["end"]
            found["start"] += tuple(
                name for name, role in self.roles.items() if role == "time" and name not in named
            )
        return found

    def _address(self, side: str) -> pa.Array | None:
        addresses = self._text(f"{side}_ip")
        if addresses is None:
            return None
        addresses = _dotted(addresses)
        if self.sources[f"{side}_port"]:
            return addresses
        return pc.replace_substring_regex(addresses, _WITH_PORT, r"\1\2")

    def _port(self, side: str) -> np.ndarray | None:
        if self.sources[f"{side}_port"] or not self.sources[f"{side}_ip"]:
            return self._numbers(f"{side}_port")
        written = pc.struct_field(pc.extract_regex(self._text(f"{side}_ip"), _WITH_PORT), "port")
        return None if written.null_count == len(written) else values.numbers(written)[0]

    def _column(self, name: str) -> Column:
        column = self.columns[name]
        if self.rows is not None:
            column = column.take(self.rows)
        return values.as_column(column)

    def _written(self, name: str) -> pa.Array:
        return values.without_unset(pc.ascii_trim_whitespace(values.whole_text(self._column(name))))

    def _text(self, field: str) -> pa.Array | None:
        columns = [self._written(name) for name in self.sources[field]]
        if self.layout.repeats:
            columns = [pc.replace_substring_regex(column, ",.*", "") for column in columns]
        return reduce(pc.coalesce, columns) if columns else None

    def _read(self, name: str, field: str) -> np.ndarray:
        read = values.reader(field, "first" if self.layout.repeats else None)
        return values.numbers(self._column(name), read=read)[0]

    def _numbers(self, field: str) -> np.ndarray | None:
        return _coalesced([self._read(name, field) for name in self.sources[field]])

    def _categories(self, field: str, reading: str | None = None) -> pd.Categorical | None:
        if not self.sources[field]:
            return None
        is_plain = len(self.sources[field]) == 1 and not self.layout.repeats
        column = self._column(self.sources[field][0]) if is_plain else self._text(field)
        return values.categories(column, reading)

    def _seconds(self, field: str) -> np.ndarray | None:
        """By the first column, or in a plain table the first that has a date for the row."""
        names = self.sources[field][: 4 if self.layout is TABLE else 1]
        if not names:
            return None
        seconds = self._clock(names[0], field)
        for name in names[1:]:
            if not (is_undated := ~(seconds > _YEAR_1990)).any():
                break
            other = self._clock(name, field)
            seconds = np.where(is_undated & (other > _YEAR_1990), other, seconds)
        return seconds

    def _clock(self, name: str, field: str) -> np.ndarray:
        date = lookup("date", self.columns)
        if date is None or date == name:
            cells = self._column(name)
        else:
            cells = times.dated(self._column(name), self._column(date))
        seconds = times.seconds(cells, self.layout.convention(self.zone))
        if not (field_of(name) or field in self.layout.fields):
            # A clock that was known only by its values may count anything, from anywhere.
            return np.where((seconds > _YEAR_1990) & (seconds < _YEAR_2040), seconds, np.nan)
        return np.where(seconds < _YEAR, np.nan, seconds) if self.layout.undated else seconds

    def _sent(self, what: str) -> np.ndarray | None:
        return self._numbers(f"{what}_sent" if self.sources[f"{what}_sent"] else what)

    def _received(self, what: str) -> np.ndarray | None:
        if not self.sources[f"{what}_sent"] and not self.sources[what]:
            return None
        if self.sources[f"{what}_received"]:
            return self._numbers(f"{what}_received")
        if self.one_way:
            return None
        both, sent = self._numbers(what), self._numbers(f"{what}_sent")
        return None if both is None or sent is None else both - sent

    @cached_property
    def _states(self) -> pd.Categorical | None:
        return self._categories("state")

    def _state_is(self, meaning: str) -> np.ndarray | None:
        states = self._states
        if states is None:
            return None
        pattern = re.compile(KNOWN["states"][meaning])
        return np.array([bool(pattern.fullmatch(s)) for s in states.categories], bool)[states.codes]

    def _by_state(self) -> np.ndarray | None:
        yes, no = self._state_is("answered"), self._state_is("unanswered")
        return None if yes is None or no is None else np.where(yes | no, yes, np.nan)

    def _by_replies(self) -> np.ndarray | None:
        replies = self.packets_received
        if replies is None:
            replies = self.bytes_received
        if replies is None:
            return None
        is_reset = np.zeros(len(replies), bool)
        for resets in (self._state_is("reset"), self._numbers("resets"), self._flag(_RST)):
            if resets is not None:
                is_reset |= resets > 0
        is_answered = (replies > 0) & ~(is_reset & (replies == 1))
        # A record of one direction counts no replies, even where there were some.
        is_known = replies > 0 if self.one_way else ~np.isnan(replies)
        return np.where(is_known, is_answered, np.nan)

    def _by_flags(self) -> np.ndarray | None:
        """A SYN that no ACK followed was not answered, and nor was a lone reset."""
        syn, ack, reset = self._flag(_SYN), self._flag(_ACK), self._flag(_RST)
        if syn is None or ack is None or reset is None:
            return None
        return np.where(syn | (ack & ~reset), ack, np.nan)

    def _by_ending(self) -> np.ndarray | None:
        """Argus's default columns count packets only both ways: a refusal is two of them."""
        is_orderly, is_reset = self._state_is("orderly"), self._state_is("reset")
        packets = self._numbers("packets")
        if is_orderly is None or is_reset is None or packets is None:
            return None
        return np.where(is_orderly | is_reset, packets > np.where(is_reset, 2, 1), np.nan)

    def _flag(self, bit: int) -> np.ndarray | None:
        return None if self._tcp_flags is None else self._tcp_flags & bit > 0

    @cached_property
    def _tcp_flags(self) -> np.ndarray | None:
        if not self.sources["tcp_flags"]:
            return None
        codes, written = values.distinct(self._column(self.sources["tcp_flags"][0]))
        return np.array([_flag_bits(cell, self.layout) for cell in written], np.uint8)[codes]


def _dotted(addresses: pa.Array) -> pa.Array:
    """IPv4 addresses that a table holds as whole numbers, as people write them."""
    is_number = pc.ascii_is_decimal(addresses)
    if not pc.any(is_number).as_py():
        return addresses
    numbers = np.nan_to_num(values.numbers(pc.if_else(is_number, addresses, None))[0])
    is_address = (numbers >= 2**24) & (numbers < 2**32)
    packed = np.where(is_address, numbers, 0).astype(np.uint32)
    octets = (text(packed >> shift & 255) for shift in (24, 16, 8, 0))
    return pc.if_else(is_address, pc.binary_join_element_wise(*octets, "."), addresses)


def _unit_in_name(name: str) -> float:
    units = KNOWN["units"].items()
    return next((unit for word, unit in units if re.search(rf"\b({word})\b", words(name))), 1.0)


def _coalesced(columns: list[np.ndarray]) -> np.ndarray | None:
    """For each row, the first of these numbers that is set."""
    if not columns:
        return None
    merged = columns[0].astype(float)
    for column in columns[1:]:
        np.copyto(merged, column, where=np.isnan(merged))
    return merged


def _flag_bits(cell: object, layout: Layout) -> int:
    """TCP's flags from a number, or from letters such as nfdump's "...AP.SF"."""
    written = values.plain(cell).upper()
    number = values.number("0x" + written if layout.hexadecimal_flags else written)
    if number is not None and written not in ("F", "T"):
        return int(number) & 0xFF if np.isfinite(number) else 0
    return sum(bit for letter, bit in (("S", _SYN), ("R", _RST), ("A", _ACK)) if letter in written)
