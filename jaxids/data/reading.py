"""`read`: batches of any format become Flows of one schema."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from jaxids.data import labelling, sources
from jaxids.data.columns import layouts, limits, matching, roles, times, values
from jaxids.data.columns.batch import Batch, Column, Skipped, joined, tally
from jaxids.data.columns.layouts import TABLE, Layout
from jaxids.data.columns.names import find, find_all, listed, lookup, role_by_name
from jaxids.data.columns.schema import Schema
from jaxids.data.conversion import convert_all
from jaxids.data.flows import Flows, concatenate
from jaxids.data.formats.streams import STANDARD_INPUT
from jaxids.errors import InputError


def read(
    source: Any,
    *,
    label: str | None = None,
    normal: str | None = None,
    all_normal: bool = False,
    schema: Schema | None = None,
    keep: Sequence[str] = (),
    zone: str | None = None,
) -> Flows:
    """Read flows into memory, and decide which columns are features and which is the label.

    Args:
        source: A path or several, a folder, "-" for standard input, a dataset's name, a DataFrame,
            a matrix or other Flows.
        label: The column that holds the labels, where that is not evident.
        normal: Its values for normal traffic, joined by commas, where those are not evident.
        all_normal: Take every row as normal. Refused if the source labels some as attacks.
        schema: Read the columns and labels as these earlier flows or this detector had them. A
            source that lacks one of its features is refused.
        keep: Columns to take as features that would be left out, such as the source port.
        zone: The zone of times that are written without one, such as "Europe/Prague" or "+01:00".
            Without it they are in UTC.

    Returns:
        The flows. `flows.roles` says what became of each column, and `flows.skipped` which lines
        gave no flow.

    Raises:
        InputError: If the source is missing, damaged or unclear. The message says what to do.

    Example:
        >>> jaxids.simulate(1000).to_csv("monday.csv")
        >>> training = jaxids.read("monday.csv")
        >>> jaxids.read(jaxids.simulate(200, seed=1), schema=training.schema)
        <Flows: 200 rows, 15 features, table>
    """
    label, normal = (None if given is None else str(given) for given in (label, normal))
    times.check_zone(zone)
    if isinstance(source, Flows):
        flows = _with_schema(source, schema or _schema_with(source, label, keep))
    else:
        flows = _from_batches(source, schema, label, keep)
    if zone is not None:
        flows = replace(flows, zone=zone)
    if all_normal:
        return labelling.all_normal(flows, label, normal)
    if isinstance(source, Flows) and label is None and normal is None:
        return flows
    if schema is not None:
        return labelling.for_scoring(flows, label, normal)
    chosen = flows.features if _is_matrix(source, flows.features) else keep
    return labelling.for_training(flows, label, normal, keep=chosen)


def named_batches(source: Any, schema: Schema | None, lenient: bool) -> Iterator[Batch | Skipped]:
    """The source's batches, with a layout's names for columns that are only numbered."""
    needed = tuple(schema.columns) if schema else ()
    if schema and layouts.named(schema.layout).adds_duration:
        needed = tuple(name for name in needed if name != layouts.DURATION)
    names: dict[tuple[str, ...], tuple[str, ...]] = {}
    for batch in sources.batches(source, lenient=lenient, needed=needed):
        if isinstance(batch, Skipped):
            yield batch
            continue
        if len(batch.rows) and batch.names not in names:
            is_own = bool(needed) and needed[0] in batch.names
            names[batch.names] = batch.names if is_own else matching.column_names(batch)
        if names.get(batch.names, batch.names) is not batch.names:
            batch = replace(batch, names=names[batch.names])
        yield matching.with_duration(batch)


def no_flows(source: Any, skipped: Iterable[Skipped]) -> InputError:
    parts = source if isinstance(source, list | tuple) else [source]
    titles = ", ".join(_title(part) for part in parts if not isinstance(part, Skipped))
    return InputError(
        "; ".join([f"{titles or '[]'} holds no flows", *map(str, tally(skipped)[:3])])
    )


def _title(source: Any) -> str:
    if isinstance(source, pd.DataFrame | np.ndarray):
        return "the DataFrame"
    return STANDARD_INPUT if str(source) == "-" else str(source)


def _from_batches(
    source: Any, schema: Schema | None, label: str | None, keep: Sequence[str]
) -> Flows:
    skipped: list[Skipped] = []
    found = named_batches(source, schema, lenient=False)
    if schema is None:
        batches = deque(_flows_among(found, TABLE, skipped))
        if not batches:
            raise no_flows(source, skipped)
        # A log may hold each flow twice: once whole, and once for each direction.
        kinds = [layouts.identify(batch.names) for batch in batches]
        layout = min(
            (kind for kind in kinds if kind.flows), key=attrgetter("one_way"), default=kinds[0]
        )
        batches = _with_late_columns(deque(_flows_among(_drained(batches), layout, skipped)))
        schema = _inferred(source, batches, label, keep)
        parts = [convert_all(batch, schema) for batch in _drained(batches)]
    elif isinstance(source, pd.DataFrame) and not len(source):
        parts = [convert_all(batch, schema) for batch in found if isinstance(batch, Batch)]
    else:
        wanted = _flows_among(found, layouts.named(schema.layout), skipped)
        parts = [convert_all(batch, schema) for batch in wanted]
    if not parts:
        raise no_flows(source, skipped)
    flows = concatenate(parts)
    for name, column in flows.features.items():
        if isinstance(column, pd.Categorical):
            what = f"distinct values in column {name!r}"
            limits.check(len(column.categories), limits.CATEGORIES, what)
    return replace(flows, skipped=tally([*skipped, *flows.skipped])) if skipped else flows


def _drained(batches: deque[Batch]) -> Iterator[Batch]:
    """Lets go of each batch as it is handed on."""
    while batches:
        yield batches.popleft()


def _flows_among(
    batches: Iterable[Batch | Skipped], layout: Layout, skipped: list[Skipped]
) -> Iterator[Batch]:
    """The rows that are flows. The records of all other lines are added to `skipped`."""
    for batch in batches:
        if isinstance(batch, Skipped):
            skipped.append(batch)
            continue
        batch = matching.only_flows(batch, layout)
        skipped.extend(batch.skipped)
        if len(batch.rows):
            yield replace(batch, skipped=()) if batch.skipped else batch


def _with_late_columns(batches: deque[Batch]) -> deque[Batch]:
    """The batches, where a column that the first file gains on its way is unset before that."""
    file = batches[0].file
    headers = {batch.names: None for batch in batches if batch.file == file}
    first, *later = headers
    added = {name: None for names in later for name in names if lookup(name, first) is None}
    if not added:
        return batches
    for position, batch in enumerate(list(batches)):
        if batch.file == file:
            absent = [name for name in added if name not in batch.names]
            columns = [*batch.columns, *(pa.nulls(len(batch.rows)) for _ in absent)]
            batches[position] = replace(batch, names=(*batch.names, *absent), columns=columns)
    return batches


def _inferred(
    source: Any, batches: Sequence[Batch], label: str | None, keep: Sequence[str]
) -> Schema:
    """The schema for the columns of the first file, by their cells in all of the files."""
    first = batches[0]
    parts: dict[str, list[Column]] = {name: [] for name in first.names}
    for batch in batches:
        own = batch.by_name()
        for name, cells in parts.items():
            match = lookup(name, own)
            cells.append(pa.nulls(len(batch.rows)) if match is None else own[match])
    columns = {name: joined(cells) if len(cells) > 1 else cells[0] for name, cells in parts.items()}
    label = None if label is None else find(label, columns)
    kept = find_all(keep, columns)
    bare = [name for name in columns if name != label and role_by_name(name) != "label"]
    if _is_matrix(source, bare):
        kept |= {name for name in bare if name and values.is_numeric(columns[name])}
    files = pd.factorize(np.array([batch.file for batch in batches]))[0].astype(np.int32)
    schema = roles.infer(
        columns,
        files.repeat([len(batch.rows) for batch in batches]),
        layouts.identify(first.names),
        decimal="," if any(batch.decimal == "," for batch in batches) else ".",
        label=label,
        keep=kept,
    )
    if not schema.columns:
        names = listed(list(columns))
        raise InputError(f"{first.file} has no column that can be a feature: {names}")
    return schema


def _is_matrix(source: Any, names: Iterable[str]) -> bool:
    """Whether these are the numbered columns of an array, which the user has chosen."""
    return isinstance(source, pd.DataFrame | np.ndarray) and layouts.are_placeholders(list(names))


def _cells(flows: Flows) -> dict[str, Column]:
    features = {name: values.as_column(column) for name, column in flows.features.items()}
    return flows.context | features | flows.written


def _schema_with(flows: Flows, label: str | None, keep: Sequence[str]) -> Schema:
    """The flows' schema with the columns `keep` as features, and without the column `label`."""
    if label is None and not keep:
        return flows.schema
    cells, schema = _cells(flows), flows.schema
    label = schema.label if label is None else find(label, cells)
    kept = find_all(keep, cells)
    columns = {
        name: schema.columns.get(name) or roles.kind_of(name, column, ".")
        for name, column in cells.items()
        if name != label and (name in kept or name in schema.columns)
    }
    carried = {name: role for name, role in schema.carried.items() if name not in columns}
    if label in cells:
        carried[str(label)] = "label"
    return msgspec.structs.replace(schema, columns=columns, label=label, carried=carried)


def _with_schema(flows: Flows, schema: Schema) -> Flows:
    """Flows that were read before, under another schema."""
    if schema == flows.schema:
        return flows
    if flows.schema.includes(schema):
        fresh = flows.keep(schema.columns)
    else:
        cells = _cells(flows)
        batch = Batch("the data", tuple(cells), list(cells.values()), flows.rows, unit="row")
        fresh = convert_all(batch, schema)
    known = flows.roles | schema.carried
    carried = {name: known[name] for name in fresh.context if name in known}
    return replace(
        flows,
        features=fresh.features,
        context=fresh.context,
        written=fresh.written,
        schema=schema,
        roles=fresh.roles | carried,
    )
