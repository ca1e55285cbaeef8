"""`stream`: flows a part at a time. Whether a row is skipped depends on that row alone."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxids.data import sources
from jaxids.data.columns import layouts, locating, matching, roles, times
from jaxids.data.columns.batch import Batch, Skipped, skip, tally
from jaxids.data.columns.layouts import TABLE
from jaxids.data.columns.schema import Schema
from jaxids.data.conversion import Fault, convert, convert_all, refusal
from jaxids.data.flows import Flows
from jaxids.data.reading import named_batches, no_flows, read
from jaxids.errors import InputError


def stream(source: Any, *, schema: Schema | None, zone: str | None = None) -> Iterator[Flows]:
    """Unlabelled flows in bounded memory, and from a pipe as they arrive.

    Where `read` refuses a file for one cell that is no number, this skips and counts the row, so
    that nothing can end a watch once it has begun.

    Args:
        source: Whatever `read` takes. "-" is standard input.
        schema: The features to read, such as `detector.schema`. With None the parts have no
            features, only their `fields`.
        zone: The zone of times that are written without one. Without it they are in UTC.

    Yields:
        Parts of the flows. One may be empty, and only say which lines were `skipped`.

    Example:
        >>> jaxids.simulate(1000).to_csv("today.csv")
        >>> parts = jaxids.data.stream("today.csv", schema=None)
        >>> sum(len(flows.fields.src_ip) for flows in parts if len(flows))
        1000
    """
    times.check_zone(zone)
    if isinstance(source, Flows) or (isinstance(source, pd.DataFrame) and not len(source)):
        return iter([read(source, schema=schema, zone=zone)])
    return (replace(part, zone=zone) for part in _parts(source, schema))


def _parts(source: Any, schema: Schema | None) -> Iterator[Flows]:
    converter = _Converter(schema, sources.is_live(source))
    rows = 0
    skipped: tuple[Skipped, ...] = ()  # up to the first flow, to say why there was none
    for batch in named_batches(source, schema, lenient=True):
        part = (
            _empty_part(schema, (batch,)) if isinstance(batch, Skipped) else converter.part(batch)
        )
        rows += len(part)
        skipped = () if rows else tally(skipped + part.skipped)
        if len(part) or part.skipped:
            yield part
    # So many bad cells mean a misread file, and not a few damaged lines.
    is_misread = converter.faulty > max(5, rows / 10) and not converter.is_live
    if converter.first_refusal and (is_misread or not rows):
        raise converter.first_refusal
    if not rows:
        raise no_flows(source, skipped)


class _Converter:
    """Turns batches into parts, and counts the rows with a cell that could not be read."""

    def __init__(self, schema: Schema | None, is_live: bool) -> None:
        self.schema, self.is_live = schema, is_live
        self.layout = layouts.named(schema.layout) if schema else TABLE
        self.begun: set[str] = set()  # the files in which the schema's columns have been found
        self.guessed: dict[tuple[str, ...], Schema] = {}  # for each header, if there is no schema
        self.faulty = 0
        self.first_refusal: InputError | None = None

    def part(self, batch: Batch) -> Flows:
        if self.schema is None and not self.layout.flows and len(batch.rows):
            self.layout = layouts.identify(batch.names)
        batch = matching.only_flows(batch, self.layout)
        if not len(batch.rows):
            return _empty_part(self.schema, batch.skipped)
        try:
            flows, faults = convert(batch, self.schema or self._without_features(batch))
        except matching.Mismatch as mismatch:
            # A watch that has joined a log below its header gets one at the next rotation.
            awaits_header = self.is_live and layouts.are_placeholders(batch.names)
            if batch.file not in self.begun and not awaits_header:
                raise InputError(f"{batch.file} {mismatch}") from None
            others = skip(batch.file, f"their table {mismatch}", batch.rows)
            return _empty_part(self.schema, batch.skipped + others)
        self.begun.add(batch.file)
        if faults:
            self.first_refusal = self.first_refusal or refusal(batch, faults)
            flows = _without_faults(flows, batch, faults)
            self.faulty += len(batch.rows) - len(flows)
        return flows

    def _without_features(self, batch: Batch) -> Schema:
        """A schema that only says which columns hold addresses and times, if no layout does."""
        layout = layouts.identify(batch.names)
        if layout is not TABLE:
            return Schema(layout.name, {})
        known = self.guessed.get(batch.names, Schema(layout.name, {}))
        top = {name: cells[:32] for name, cells in batch.by_name().items()}
        held = {name: roles.held_in(name, cells, batch.decimal) for name, cells in top.items()}
        carried = {n: kind for n, kind in held.items() if kind in ("address", "time")}
        carried |= known.carried
        fields = locating.by_values(top, carried, layout) | known.fields
        self.guessed[batch.names] = Schema(layout.name, {}, carried=carried, fields=fields)
        return self.guessed[batch.names]


def _without_faults(flows: Flows, batch: Batch, faults: list[Fault]) -> Flows:
    is_left, skipped = np.ones(len(flows), bool), flows.skipped
    for fault in faults:
        skipped += skip(batch.file, fault.reason, batch.rows[fault.rows & is_left])
        is_left &= ~fault.rows
    return replace(flows.take(is_left), skipped=skipped)


def _empty_part(schema: Schema | None, skipped: tuple[Skipped, ...]) -> Flows:
    """A part without rows."""
    schema = schema or Schema(TABLE.name, {})
    columns = [pa.nulls(0)] * len(schema.columns)
    batch = Batch("", tuple(schema.columns), columns, np.zeros(0, np.int64), skipped)
    return convert_all(batch, schema)
