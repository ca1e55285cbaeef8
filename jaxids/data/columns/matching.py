"""The columns of a batch, matched to a layout and to the features that a schema asks for."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from jaxids.data.columns import layouts, locating, roles, times, values
from jaxids.data.columns.batch import NO_FLOW, Batch
from jaxids.data.columns.layouts import DURATION, TABLE, Layout
from jaxids.data.columns.names import certain_role, key, listed, lookup, role_by_name
from jaxids.data.columns.schema import Kind, Schema
from jaxids.data.columns.times import Convention
from jaxids.errors import InputError


class Mismatch(InputError):
    """Rows whose columns are not the schema's. The message is a predicate, without the file."""


def column_names(batch: Batch) -> tuple[str, ...]:
    """The batch's names, with a known layout's in place of those that only number the columns."""
    numbered = _numbered(batch.names)
    if not numbered:
        return batch.names
    held = [roles.held_in("", column, batch.decimal) for column in batch.columns[:numbered]]
    for start in (0, 1):  # someone may have put a row number in front
        if known := layouts.headerless_names(held[start:]):
            return (*batch.names[:start], *known, *batch.names[start + len(known) :])
    return batch.names


@lru_cache(maxsize=256)
def _numbered(names: tuple[str, ...]) -> int:
    """How many names only number their columns. A few that were added after them may not."""
    lengths = range(len(names), max(0, len(names) - 4), -1)
    return next((length for length in lengths if layouts.are_placeholders(names[:length])), 0)


def with_duration(batch: Batch) -> Batch:
    """The batch with a column of durations, if its meter writes only the start and the end."""
    layout = layouts.identify(batch.names)
    if not layout.adds_duration:
        return batch
    found = locating.by_names(batch.names, layout)
    if found["duration"] or not (found["start"] and found["end"]):
        return batch
    start, end = (batch.columns[batch.names.index(found[field][0])] for field in ("start", "end"))

    def span(convention: Convention) -> np.ndarray:
        return np.abs(times.seconds(end, convention) - times.seconds(start, convention))

    durations = span(Convention())
    if np.isnan(durations).any():  # of two readings of 05/03/2024, the wrong one adds weeks
        durations = np.fmin(span(Convention(first="day")), span(Convention(first="month")))
    columns = [*batch.columns, durations.round(6)]
    return replace(batch, names=(*batch.names, DURATION), columns=columns)


def only_flows(batch: Batch, wanted: Layout) -> Batch:
    """The batch less the records that are marked as something other than the wanted flows."""
    layout = layouts.identify(batch.names)
    if wanted.flows and lookup(wanted.flows[0], batch.names):
        if layout.flows and layout is not wanted:
            is_theirs = _marked(batch, layout.flows)
            batch = batch.without(is_theirs, f"{layout.title}, where {wanted.title} are needed")
        layout = wanted
    if layout.flows and lookup(layout.flows[0], batch.names):
        batch = batch.without(~_marked(batch, [*layout.flows, values.UNSET]), NO_FLOW)
    if layout.not_flows and lookup(layout.not_flows[0], batch.names):
        batch = batch.without(_marked(batch, layout.not_flows), NO_FLOW)
    return batch


def _marked(batch: Batch, mark: list[str]) -> np.ndarray:
    """The rows in which the column `mark[0]` has one of the values that follow."""
    name = lookup(mark[0], batch.names)
    if name is None:
        return np.zeros(len(batch.rows), bool)
    return values.categories(batch.columns[batch.names.index(name)]).isin(mark[1:])


def match(batch: Batch, schema: Schema) -> tuple[list[int], dict[str, str]]:
    """The position in `batch` of each of the schema's columns, and the role of every column."""
    wanted, carried = tuple(schema.columns.items()), tuple(schema.carried.items())
    return _matched(batch.names, schema.layout, wanted, carried)


@lru_cache(maxsize=256)
def _matched(
    names: tuple[str, ...],
    layout: str,
    wanted: tuple[tuple[str, Kind], ...],
    carried: tuple[tuple[str, str], ...],
) -> tuple[list[int], dict[str, str]]:
    ours, theirs = layouts.named(layout), layouts.identify(names)
    positions = {name: at for at, name in reversed(list(enumerate(names)))}
    present = dict.fromkeys(names)
    found = {name: lookup(name, present) for name, _ in wanted}
    # A table cut down to the detector's own columns may have lost what marks its meter.
    if ours.signs or theirs.signs:
        is_cut_down = all(name in found or certain_role(name) == "label" for name in names)
    else:
        is_cut_down = all(name in found for name in names if key(name) in theirs.roles)
    if TABLE not in (ours, theirs) and ours is not theirs and not is_cut_down:
        raise Mismatch(
            f"comes from another flow meter: it is {theirs.title}, where {ours.title} is needed"
        )
    if missing := [name for name, match in found.items() if match is None]:
        raise Mismatch(
            f"lacks {len(missing)} of the {len(found)} columns needed: {listed(missing)}"
        )
    known = {lookup(name, present): role for name, role in carried}
    known |= {name: "other" for name in names if theirs.roles.get(key(name)) == "other"}
    known |= {found[name]: kind for name, kind in wanted}
    roles = {name: known.get(name) or certain_role(name) or "other" for name in names}
    return [positions[str(match)] for match in found.values()], roles


def misfits(batch: Batch) -> list[str]:
    """What is wrong with each column whose values belie its name, as under a wrong header."""
    layout, found = layouts.identify(batch.names), []
    for name, column in zip(batch.names, batch.columns, strict=True):
        expected = layout.roles.get(key(name)) or role_by_name(name)
        held = roles.content(name, column, batch.decimal)
        if expected in ("number", "identifier", "index") and held == "address":
            found.append(f"{name!r} holds addresses")
        elif expected == "number" and held in ("text", "time"):
            found.append(f"{name!r} holds text")
        elif expected == "category" and held == "number":
            found.append(f"{name!r} holds numbers")
        elif key(name) == "label" and held == "number" and set(values.sample(column)) - {"0", "1"}:
            found.append(f"{name!r} holds a count")
    return found
