"""Which columns are features. Names decide first; values decide for names that say nothing."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from jaxids.data.columns import layouts, values
from jaxids.data.columns.batch import NO_FLOW, Batch, Column, arrow
from jaxids.data.columns.layouts import LAYOUTS, TABLE
from jaxids.data.columns.names import KNOWN, find, key, listed, lookup, role_by_name
from jaxids.data.columns.schema import Kind, Schema
from jaxids.errors import InputError

_SAMPLE = 2000
_ROLE_BY_TEXT = {
    "address": r"(\d{1,3}\.){3}\d{1,3}(:\d+)?|[0-9a-f]{0,4}(:[0-9a-f]{0,4}){3,7}|[0-9a-f]*::\S*",
    "time": r"\d{1,4}[/.-]\w{1,3}[/.-]\d{1,4}([ t].*)?|\d\d?:\d\d(:\d\d.*)?",
}


def _sample(column: Column) -> Column:
    return column.take(np.arange(0, len(column), len(column) // _SAMPLE + 1))


def _cells(column: Column) -> list[str]:
    """Cells from all over the column that are set, in lower case."""
    cells = (values.plain(cell).lower() for cell in arrow(_sample(column)).to_pylist())
    return [cell for cell in cells if cell not in values.MISSING]


def kind_of(column: Column, decimal: str) -> Kind:
    """Numbers if most cells look like one: a few bad cells must not turn counts into categories."""
    if values.is_numeric(column):
        return "number"
    cells = _cells(column)
    numeric = sum(
        values.number(cell, decimal) is not None
        or re.fullmatch(r"[(-]?\d+([., '’]\d+)?([., '’]\d{3})*([.,]\d+)?[)%-]?", cell) is not None
        for cell in cells
    )
    return "number" if numeric >= 0.8 * len(cells) else "category"


def _role_by_values(column: Column, decimal: str) -> str:
    if kind_of(column, decimal) == "number":
        sample = values.numbers(_sample(column), decimal)[0].astype(float)
        if len(sample) >= 20 and sample[0] >= 0 and _counts_rows(column, decimal):
            return "index"
        for unit in (1e9, 1e12, 1e15, 1e18):  # seconds to nanoseconds, in the years 2001 to 2039
            if unit < sample.min() < sample.max() < min(2.2 * unit, 1.05 * sample.min()):
                return "time"
        return "number"
    cells = _cells(column)
    for role, pattern in _ROLE_BY_TEXT.items():
        if sum(re.fullmatch(pattern, cell) is not None for cell in cells) > len(cells) / 2:
            return role
    if any(re.fullmatch(KNOWN["labels"]["normal"], cell.rstrip(".")) for cell in set(cells)):
        return "label"
    return "identifier" if len(set(cells)) > max(50, 0.9 * len(cells)) else "category"


def _counts_rows(column: Column, decimal: str) -> bool:
    with np.errstate(invalid="ignore"):
        return bool(np.mean(np.diff(values.numbers(column, decimal)[0].astype(float)) == 1) > 0.9)


def named(batch: Batch) -> tuple[str, ...]:
    """The batch's names, or a known layout's where they only number the columns."""
    if not _are_placeholders(batch.names):
        return batch.names
    start = int(batch.names[0] != "c0" and role_by_name(batch.names[0]) == "index")
    is_text = [kind_of(column, batch.decimal) == "category" for column in batch.columns[start:]]
    known = layouts.headerless_names(is_text)
    if known is None and not _cells(batch.columns[-1]):  # each row ends in a separator
        known = layouts.headerless_names(is_text[:-1])
    if known is None:
        return batch.names
    return (*batch.names[:start], *known, "")[: len(batch.names)]


_are_placeholders = lru_cache(maxsize=256)(layouts.are_placeholders)


def infer(batch: Batch, label: str | None, keep: Sequence[str]) -> tuple[Schema, dict[str, str]]:
    """The schema of a source that starts with `batch`, and the role of each of its columns."""
    layout = layouts.identify(batch.names)
    label = None if label is None else find(label, batch.names)
    kept = {find(name, batch.names) for name in keep}
    # In a bare matrix the user has chosen the columns, and no name marks one as an identifier.
    bare = [n for n in batch.names if n != label and role_by_name(n) != "label"]
    if layouts.are_placeholders(bare):
        kept |= {n for n in bare if n and values.is_numeric(batch.columns[batch.names.index(n)])}
    roles: dict[str, str] = {}
    for name, column in zip(batch.names, batch.columns, strict=True):
        role = layout.roles.get(key(name)) or role_by_name(name)
        if name in roles:
            continue
        if name == label:
            role = "label"
        elif name in kept:
            role = kind_of(column, batch.decimal)
        elif role is None:
            role = "other" if layout.only else _role_by_values(column, batch.decimal)
            if layout is not TABLE and (role == "category" or not _cells(column)):
                role = "other"  # text that no meter wrote is someone's note, or another label
        roles[name] = role
    columns: dict[str, Kind] = {
        name: "number" if role == "number" else "category"
        for name, role in roles.items()
        if role in ("number", "category")
    }
    if not columns:
        raise InputError(f"{batch.file} has no column that can be a feature: {listed(list(roles))}")
    return Schema(layout.name, columns, label), roles


def misfits(batch: Batch) -> list[str]:
    """What is wrong with each column whose values belie its name, as under a wrong header."""
    layout, found = layouts.identify(batch.names), []
    for name, column in zip(batch.names, batch.columns, strict=True):
        expected = layout.roles.get(key(name)) or role_by_name(name)
        held = _role_by_values(column, batch.decimal)
        if expected in ("number", "identifier", "index") and held == "address":
            found.append(f"{name!r} holds addresses")
        elif expected == "number" and kind_of(column, batch.decimal) == "category":
            found.append(f"{name!r} holds text")
        elif expected == "category" and held == "number":
            found.append(f"{name!r} holds numbers")
        elif key(name) == "label" and held == "number" and set(_cells(column)) - {"0", "1"}:
            found.append(f"{name!r} holds a count")
    return found


@lru_cache(maxsize=256)
def _matched(
    names: tuple[str, ...], layout: str, wanted: tuple[tuple[str, Kind], ...]
) -> tuple[list[int], dict[str, str]]:
    ours, theirs = LAYOUTS.get(layout, TABLE), layouts.identify(names)
    found = {name: lookup(name, names) for name, _ in wanted}
    # A table cut down to the detector's own columns may have lost what marks its meter.
    is_cut_down = all(name in found for name in names if key(name) in theirs.roles)
    if TABLE not in (ours, theirs) and ours is not theirs and not is_cut_down:
        raise InputError(
            f"comes from another flow meter: it is {theirs.title}, where {ours.title} is needed"
        )
    if missing := [name for name, match in found.items() if match is None]:
        raise InputError(
            f"lacks {len(missing)} of the {len(found)} columns needed: {listed(missing)}"
        )
    kinds = {found[name]: kind for name, kind in wanted}
    roles = {name: kinds.get(name) or role_by_name(name) or "other" for name in names}
    return [names.index(str(match)) for match in found.values()], roles


def match(batch: Batch, schema: Schema) -> tuple[list[int], dict[str, str]]:
    """The position in `batch` of each of the schema's columns, and the role of every column."""
    try:
        return _matched(batch.names, schema.layout, tuple(schema.columns.items()))
    except InputError as error:
        raise InputError(f"{batch.file} {error}") from None


def only_flows(batch: Batch) -> Batch:
    """The batch less the records that its layout marks as something other than a flow."""
    layout = layouts.identify(batch.names)
    for rule, wanted in ((layout.flows, True), (layout.not_flows, False)):
        if rule and (name := lookup(rule[0], batch.names)):
            marked = values.categories(batch.columns[batch.names.index(name)]) == rule[1]
            batch = batch.without(marked != wanted, NO_FLOW)
    return batch
