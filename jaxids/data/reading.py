"""`read` and `stream`: batches of any format become Flows of one schema."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxids.data.columns import labels, limits, roles, times, values
from jaxids.data.columns.batch import Batch, Skipped, arrow, tally
from jaxids.data.flows import Flows, Schema, concatenate, lookup
from jaxids.data.formats import sources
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
    """Read flows from paths, folders, "-", a dataset name, a DataFrame or other Flows.

    `label` names the label column and `normal` its values for normal traffic (several are joined
    by commas), where those are not evident. `keep` lets identifiers in as features. With `schema`,
    its columns are found by name, and a source that lacks one is refused.
    """
    label, normal = (None if given is None else str(given) for given in (label, normal))
    times.check_zone(zone)
    if isinstance(source, Flows):
        flows = _again(source, schema, label, keep)
        flows = flows if zone is None else replace(flows, zone=zone)
        if label is None and normal is None and not all_normal:
            return flows
    else:
        flows = concatenate(list(_parts(source, schema, label, keep, strict=True)))
        flows = replace(flows, zone=zone)
        for name, column in flows.features.items():
            if isinstance(column, pd.Categorical):
                _check_categories(name, column)
    if all_normal:
        return labels.all_normal(flows, label, normal)
    if schema is None:
        return labels.attach(flows, label, normal)
    if label is None and schema.label is not None:
        label = lookup(schema.label, flows.context)
    return labels.attach_if_clear(flows, label, schema.normal if normal is None else normal)


def stream(source: Any, *, schema: Schema, zone: str | None = None) -> Iterator[Flows]:
    """Unlabelled flows in bounded memory, and from a pipe as they arrive. A part may be empty.

    Where `read` refuses a file for one cell that is no number, this skips and counts the line, so
    that one bad record cannot end the watch.
    """
    if isinstance(source, Flows):
        return iter([read(source, schema=schema, zone=zone)])
    times.check_zone(zone)
    return (replace(part, zone=zone) for part in _parts(source, schema, None, (), strict=False))


def _parts(
    source: Any, schema: Schema | None, label: str | None, keep: Sequence[str], strict: bool
) -> Iterator[Flows]:
    pending: tuple[Skipped, ...] = ()
    inferred: dict[str, str] = {}
    last: Flows | None = None
    names: dict[tuple[str, ...], tuple[str, ...]] = {}
    for batch in sources.batches(source):
        if isinstance(batch, Skipped):
            pending += (batch,)
            continue
        if len(batch.rows) and batch.names not in names:
            is_own = schema is not None and next(iter(schema.columns)) in batch.names
            names[batch.names] = batch.names if is_own else roles.named(batch)
        batch = roles.only_flows(replace(batch, names=names.get(batch.names, batch.names)))
        pending = tally(pending + batch.skipped)
        if not len(batch.rows) and (schema is None or not isinstance(source, pd.DataFrame)):
            continue
        if schema is None:
            schema, inferred = roles.infer(batch, label, keep)
        last = _converted(replace(batch, skipped=pending), schema, strict)
        if inferred:
            last = replace(last, roles={n: inferred.get(n, role) for n, role in last.roles.items()})
        pending = ()
        yield last
    if last is None:
        where = "the DataFrame" if isinstance(source, pd.DataFrame) else _titled(source)
        raise InputError("; ".join([f"{where} holds no flows", *map(str, pending[:3])]))
    if pending:
        yield replace(last.take(slice(0)), skipped=pending)


def _titled(source: Any) -> str:
    parts = source if isinstance(source, list | tuple) else [source]
    return ", ".join(sources.STANDARD_INPUT if str(p) == "-" else str(p) for p in parts) or "[]"


def _check_categories(name: str, column: pd.Categorical) -> None:
    limits.check(len(column.categories), limits.CATEGORIES, f"distinct values in column {name!r}")


def _converted(batch: Batch, schema: Schema, strict: bool) -> Flows:
    positions, column_roles = roles.match(batch, schema)
    if len(column_roles) < len(batch.names):
        _check_doubles(batch, positions)
    features: dict[str, Any] = {}
    unreadable: dict[int, np.ndarray] = {}
    with np.errstate(over="ignore"):
        for (name, kind), position in zip(schema.columns.items(), positions, strict=True):
            if kind == "category":
                features[name] = values.categories(batch.columns[position])
                _check_categories(name, features[name])
                continue
            numbers, bad = values.numbers(batch.columns[position], batch.decimal)
            features[name] = numbers.astype(np.float32)
            if bad is not None:
                unreadable[position] = bad
    if unreadable:
        bad = np.logical_or.reduce(list(unreadable.values()))
        if strict or batch.unit != "line":
            raise _misfit(batch, unreadable)
        return _converted(batch.without(bad, "text where a number belongs"), schema, strict)
    used = {batch.names[position] for position in positions}
    pairs = zip(batch.names, batch.columns, strict=True)
    return Flows(
        features=features,
        context={name: column for name, column in pairs if name not in used},
        schema=schema,
        files=values.categorical(np.zeros(len(batch.rows), np.int8), [batch.file]),
        rows=batch.rows,
        skipped=batch.skipped,
        roles=column_roles,
    )


def _check_doubles(batch: Batch, positions: Sequence[int]) -> None:
    """CIC-IDS2017 has one column twice. That is harmless only while the two agree."""
    first = {batch.names[position]: batch.columns[position] for position in positions}
    for name, column in zip(batch.names, batch.columns, strict=True):
        if name in first and column is not first[name]:
            one, other = (arrow(c).to_pandas() for c in (first[name], column))
            if not one.equals(other):
                raise InputError(f"{batch.file} has two columns {name!r} that differ; rename one")


def _misfit(batch: Batch, unreadable: dict[int, np.ndarray]) -> InputError:
    position, bad = min(unreadable.items(), key=lambda item: item[1].argmax())
    row = int(bad.argmax())
    cell = str(arrow(batch.columns[position])[row].as_py())[:40]
    mark = " with a decimal comma" if batch.decimal == "," else ""
    message = (
        f"{batch.place(row)}: column {batch.names[position]!r} holds {cell!r}, which is not a "
        f"plain number{mark}"
    )
    if len(misfits := roles.misfits(batch)) > 1:
        message += f". The header does not fit the rows: {', '.join(misfits[:12])}"
    return InputError(message)


def _again(flows: Flows, schema: Schema | None, label: str | None, keep: Sequence[str]) -> Flows:
    """Flows that were read before, under another schema."""
    if schema == flows.schema or (schema is None and label is None and not keep):
        return flows
    columns = flows.context | {
        name: pa.array(column) if isinstance(column, pd.Categorical) else column
        for name, column in flows.features.items()
    }
    batch = Batch("the data", tuple(columns), list(columns.values()), flows.rows, unit="row")
    if schema is None:
        kept = [name for name in flows.features if name != lookup(label or "", flows.features)]
        added = roles.infer(batch, label, [*kept, *keep])[0]
        wanted = [*kept, *(lookup(name, columns) for name in keep)]
        kinds = added.columns | flows.schema.columns
        schema = Schema(
            flows.schema.layout,
            {name: kinds[name] for name in columns if name in wanted},
            added.label or flows.schema.label,
            flows.schema.normal,
        )
    fresh = _converted(batch, schema, strict=True)
    carried = {name: role for name, role in flows.roles.items() if name in flows.context}
    new_roles = fresh.roles | {name: carried[name] for name in carried if name in fresh.context}
    return replace(
        flows, features=fresh.features, context=fresh.context, schema=schema, roles=new_roles
    )
