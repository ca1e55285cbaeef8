"""Which columns hold the standard fields: by their names, or else by what they hold."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

import numpy as np

from jaxids.data.columns import values
from jaxids.data.columns.batch import Column
from jaxids.data.columns.layouts import TABLE, Layout
from jaxids.data.columns.names import FIELDS, core, field_of, is_measure, lookup, squeezed

_MAC = re.compile(r"([0-9a-f]{2}[:-]){5}[0-9a-f]{2}", re.IGNORECASE)
_TRANSPORTS = ("tcp", "udp", "icmp")
_ROWS = 200


@lru_cache(maxsize=256)
def by_names(names: tuple[str, ...], layout: Layout) -> dict[str, tuple[str, ...]]:
    """For each field, the columns that hold it: the layout's own, or those of the usual names."""
    found = {}
    usual = list(filter(field_of, names))
    for field, patterns in FIELDS.items():
        if field in layout.fields:
            matches = [match for name in layout.fields[field] if (match := lookup(name, names))]
        else:
            choices = (
                [name for name in usual if pattern.fullmatch(spelled(name))]
                for pattern in patterns
                for spelled in _spellings(layout)
            )
            matches = next(filter(None, choices), list[str]())
        found[field] = tuple(matches)
    return found


def is_named_as(field: str, name: str, layout: Layout) -> bool:
    """Whether `name` is a usual one for the field, even if another column holds it better."""
    return field_of(name) is not None and any(
        pattern.fullmatch(spelled(name))
        for pattern in FIELDS[field]
        for spelled in _spellings(layout)
    )


def by_values(
    columns: Mapping[str, Column], roles: Mapping[str, str], layout: Layout
) -> dict[str, str]:
    """The columns for those of the addresses, ports and protocol that no name gives.

    The source comes before the destination, and each port follows its address, or both follow both.
    """
    names = tuple(columns)
    named, found = by_names(names, layout), {}
    ends = [*named["src_ip"][:1], *named["dest_ip"][:1]]
    if not ends:
        ends = [n for n in names if roles.get(n) == "address" and not _holds_macs(columns[n])][:2]
        if len(ends) == 2:
            found["src_ip"], found["dest_ip"] = ends
    if len(ends) == 2 and not (named["src_port"] and named["dest_port"]):
        ports = _ports_beside(ends, columns)
        if all(named[field] in ((), (name,)) for field, name in ports.items()):
            found |= {field: name for field, name in ports.items() if not named[field]}
    if not named["proto"]:
        worded = (name for name in names if not values.is_numeric(columns[name]))
        if proto := next((name for name in worded if _holds_protocols(columns[name])), None):
            found["proto"] = proto
    return found


def _spellings(layout: Layout) -> tuple[Callable[[str], str], ...]:
    return (squeezed, core) if layout is TABLE else (squeezed,)


def _holds_macs(column: Column) -> bool:
    return any(map(_MAC.fullmatch, values.sample(column[:_ROWS])))


def _holds_protocols(column: Column) -> bool:
    cells = values.sample(column[:_ROWS])
    return bool(cells) and cells.share(lambda cell: cell.lower() in _TRANSPORTS) > 0.8


def _ports_beside(addresses: Sequence[str], columns: Mapping[str, Column]) -> dict[str, str]:
    """The two columns after these, if they hold ports: in most rows one is a client's, and high."""
    names = list(columns)
    source, destination = map(names.index, addresses)
    after = 2 if abs(source - destination) == 1 else 1
    pair = [names[at + after] for at in (source, destination) if at + after < len(names)]
    if len(pair) < 2 or any(map(is_measure, pair)):
        return {}
    both = np.nan_to_num([values.numbers(values.spread(columns[name]))[0] for name in pair])
    are_ports = np.all((both >= 0) & (both < 65_536) & (both == both.round()))
    if not are_ports or np.median(both.max(axis=0)) < 16_384:
        return {}
    return {"src_port": pair[0], "dest_port": pair[1]}
