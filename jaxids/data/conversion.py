"""A batch of cells becomes Flows, as a schema says. Each row is judged alone."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from jaxids.data.columns import matching, values
from jaxids.data.columns.batch import Batch, Column, Skipped, arrow, text
from jaxids.data.columns.schema import Schema
from jaxids.data.flows import Flows
from jaxids.errors import InputError


class Fault(NamedTuple):
    """Rows that cannot be flows, because of one column."""

    rows: np.ndarray  # a mask
    name: str
    cells: Column | None = None  # if some are no numbers; None if a second column differs from it

    @property
    def reason(self) -> str:
        if self.cells is None:
            return f"the two columns {self.name!r} differ"
        return f"text where a number belongs, in column {self.name!r}"


@np.errstate(over="ignore")  # a number beyond float32 is infinite
def convert(batch: Batch, schema: Schema) -> tuple[Flows, list[Fault]]:
    """The flows, and which rows of them could not be read. Those hold NaN."""
    positions, roles = matching.match(batch, schema)
    faults = _differing_duplicates(batch, positions) if len(roles) < len(batch.names) else []
    features: dict[str, Any] = {}
    written: dict[str, Column] = {}
    skipped = batch.skipped
    for (name, kind), position in zip(schema.columns.items(), positions, strict=True):
        cells, reading = batch.columns[position], schema.readings.get(name)
        if kind == "category":
            features[name] = values.categories(cells, reading)
            if reading == "set":
                written[name] = cells
            continue
        numbers, unreadable = values.numbers(cells, batch.decimal, values.reader(name, reading))
        features[name] = numbers.astype(np.float32)
        if unreadable is not None and reading == "words-unset":
            codes, found = values.distinct(cells)
            is_word = unreadable & np.array([values.is_word(cell) for cell in found])[codes]
            unreadable &= ~is_word
            if is_word.any():
                reason = f"the words among the numbers of column {name!r}, which count as unset"
                skipped += (Skipped(batch.file, reason, 0),)
        if unreadable is not None and unreadable.any():
            faults.append(Fault(unreadable, batch.names[position], cells))
    used = {batch.names[position] for position in positions}
    flows = Flows(
        features=features,
        context={name: column for name, column in batch.by_name().items() if name not in used},
        schema=schema,
        files=values.categorical(np.zeros(len(batch.rows), np.int8), [batch.file]),
        rows=batch.rows,
        skipped=skipped,
        roles=roles,
        written=written,
    )
    return flows, faults


def convert_all(batch: Batch, schema: Schema) -> Flows:
    """The flows, or an error that names the first row that cannot be one."""
    try:
        flows, faults = convert(batch, schema)
    except matching.Mismatch as mismatch:
        raise InputError(f"{batch.file} {mismatch}") from None
    if faults:
        raise refusal(batch, faults)
    return flows


def refusal(batch: Batch, faults: list[Fault]) -> InputError:
    fault = min(faults, key=lambda fault: fault.rows.argmax())
    if fault.cells is None:
        return InputError(f"{batch.file} has two columns {fault.name!r} that differ; rename one")
    row = int(fault.rows.argmax())
    cell = str(arrow(fault.cells)[row].as_py())[:40]
    mark = " with a decimal comma" if batch.decimal == "," else ""
    message = (
        f"{batch.place(row)}: column {fault.name!r} holds {cell!r}, which is not a plain "
        f"number{mark}"
    )
    if len(misfits := matching.misfits(batch)) > 1:
        message += f". The header does not fit the rows: {', '.join(misfits[:12])}"
    return InputError(message)


def _differing_duplicates(batch: Batch, positions: list[int]) -> list[Fault]:
    """CIC-IDS2017 has one column twice. That is harmless only while the two agree."""
    first = {batch.names[position]: batch.columns[position] for position in positions}
    faults = []
    for name, column in zip(batch.names, batch.columns, strict=True):
        if name in first and column is not first[name]:
            one, other = (text(cells).fill_null("") for cells in (first[name], column))
            differs = pc.not_equal(one, other).to_numpy(zero_copy_only=False)
            if differs.any():
                faults.append(Fault(differs, name))
    return faults
