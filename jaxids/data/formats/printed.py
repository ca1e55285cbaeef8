"""Tables that a program prints for the eye, with spaces between the fields, given tabs instead.

A form is the names of the columns and a function that rewrites lines. A line that does not fit the
form comes out with another number of fields, and so is skipped like any other.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

_NFDUMP_NAME = re.compile(
    r"Date (?:first seen|last seen|flow \w+)|Event time|(?:In|Out) (?:Byte|Pkt)\w*"
    r"|\S+ IP Addr(?::Port)?|(?:X-)?(?:Src|Dst) (?:Pt|AS)|\S+"
)
_ENDPOINT = r"((?:\d+\.){3}\d+|\S*:[^.\s]*)[:.]([\d.]+)"  # 192.0.2.1:80 or 2001:db8::1.80
_ARGUS_NAMES = frozenset(["StartTime", "Flgs", "SrcAddr", "DstAddr", "TotPkts", "TotBytes"])
_TSHARK_LINE = (
    r"^ *(\d+) +(\d+\.\d+) +(\S+) (?:→|->) (\S+) +(\S+) (\d+) "
    r"((?:\[[^]]*\] )*(\d+) (?:→|->) (\d+))?[^\t]*$"
)
_TSHARK_NAMES = "No.,Time,Source,Destination,Protocol,Length,Src Port,Dst Port"
_VALUE = r'"[^"]*"|\[[^]]*\]|\S*'
_PAIR = rf"([\w.]+)=({_VALUE})"
BARE_DATE = r'(^|,)([A-Z][a-z]{2} +\d\d?, \d{4} [^,"]*)'
# What nfdump writes after its flows. In CSV, a line of numbers follows the totals' names.
NFDUMP_TOTALS = "flows,bytes,packets,avg_bps,avg_pps,avg_bpp"
NFDUMP_SUMMARY = r"^(No matching flows|Summary$|(Summary|Time window|Total \w+ processed|Sys): )"


class Form(NamedTuple):
    names: tuple[str, ...]
    rewrite: Callable[[pa.Array], pa.Array]


def spaced(lines: pa.Array) -> pa.Array:
    """Fields with one or more spaces between them, as in AWS's VPC flow logs."""
    return pc.binary_join(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines)), "\t")


def padded(lines: pa.Array) -> pa.Array:
    """Zeek's tab form with more fields added after three spaces, as in IoT-23."""
    return pc.replace_substring(lines, "   ", "\t")


def dated(lines: pa.Array) -> pa.Array:
    """CSV with dates such as Mar 6, 2024, which tshark does not quote unless it is asked to."""
    return pc.replace_substring_regex(lines, BARE_DATE, r'\1"\2"')


def titled(line: str) -> Form | None:
    """The form of a table by nfdump or Argus's `ra`, if `line` is its header."""
    if re.search(r"[,;|\t]", line):
        return None
    if " IP Addr" in line:
        names: list[str] = []
        for name in _NFDUMP_NAME.findall(line):
            side, has_port, _ = name.partition(" IP Addr:Port")
            names += [f"{side} IP Addr", f"{side} Pt"] if has_port else [name]
        return Form(tuple(names), _nfdump)
    if line.startswith(" ") and len(_ARGUS_NAMES.intersection(line.split())) > 1:
        edges = [0]
        for name in re.finditer(r"( +)(\S+)", line):  # all are set to the right, but Seq is centred
            edges.append(name.end() + (len(name[1]) if name[2] == "Seq" else 0))
        return Form(tuple(line.split()), partial(_argus, edges))
    return None


def untitled(lines: Sequence[str]) -> Form | None:
    """The form of a table that has no header, if these two lines are its first rows."""
    if re.match(_TSHARK_LINE, lines[0]):
        return Form(tuple(_TSHARK_NAMES.split(",")), _tshark)
    if len(lines) == 2 and re.fullmatch(rf"( *{_PAIR}){{4,}}+ *", lines[0]):
        names, next_names = (tuple(name for name, _ in re.findall(_PAIR, line)) for line in lines)
        if names == next_names:  # so neither line is torn
            return Form(names, partial(_pairs, names))
    return None


def _nfdump(lines: pa.Array) -> pa.Array:
    lines = pc.replace_substring_regex(lines, f"{_ENDPOINT} +<?-> +{_ENDPOINT}", r"\1 \2 \3 \4")
    lines = spaced(pc.replace_substring_regex(lines, "[,;|]", " "))
    # The spaces within a time and within a number such as 1.3 M are no separators.
    lines = pc.replace_substring_regex(lines, r"(\d{4}-\d\d-\d\d)\t", r"\1 ")
    return pc.replace_substring_regex(lines, r"(\d)\t([MGT])\b", r"\1 \2")


def _argus(edges: Sequence[int], lines: pa.Array) -> pa.Array:
    """Each field ends where its name does. A dot ties a port to the address before it."""
    stops = [*edges[1:-1], None]
    cells = [
        pc.utf8_trim(pc.utf8_slice_codeunits(lines, start, stop), " .")
        for start, stop in zip(edges, stops, strict=False)
    ]
    overhang = pc.subtract(pc.utf8_length(lines), edges[-1])
    is_whole = pc.and_(pc.greater_equal(overhang, 0), pc.less(overhang, 8))
    return pc.if_else(is_whole, pc.binary_join_element_wise(*cells, "\t"), lines)


def _pairs(names: Sequence[str], lines: pa.Array) -> pa.Array:
    """Fields such as bytes=64, as in goflow2's text, in lines that have just these names."""
    whole = " +".join(f"{re.escape(name)}=(?:{_VALUE})" for name in names)
    values = pc.replace_substring_regex(pc.ascii_trim_whitespace(lines), f" *{_PAIR}", "\t\\2")
    values = pc.utf8_slice_codeunits(pc.replace_substring(values, '"', ""), 1)
    return pc.if_else(pc.match_substring_regex(lines, f"^ *{whole} *$"), values, "?")


def _tshark(lines: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(lines, _TSHARK_LINE, "\t".join(rf"\{n}" for n in "12345689"))
