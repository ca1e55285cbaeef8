"""Which columns are features, judged by their names and by the values in all of their rows.

A layout's own columns and a few names, such as src_ip, settle a role alone. Other names only
suggest one, which the values must bear out. Columns with any other name are judged by their values.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from jaxids.data.columns import clocks, labels, locating, times, values
from jaxids.data.columns.batch import Column
from jaxids.data.columns.layouts import Layout
from jaxids.data.columns.names import certain_role, field_of, is_measure, key, role_by_name
from jaxids.data.columns.schema import Kind, Reading, Schema

FEATURES = ("number", "category")
_TIME = re.compile(
    r"(\d{4}[/.-]\w{1,3}[/.-]\d\d?|\d\d?[/.-]\w{1,3}[/.-]\d{2,4})([ t_:].*)?"
    r"|(\d\d?[/-]\d\d?[ .t])?\d\d?:\d\d(:\d\d.*)?"
    r"|([a-z]{3},? )?([a-z]{3,9} \d\d?|\d\d? [a-z]{3,9}),? (\d{4}|\d\d:\d\d).*|\d{4} \d\d:\d\d.*"
    r"|.{6,20}[ t]\d\d?:\d\d:\d\d.{0,20}"
)
# A number with its thousands set off, say, which is refused later and never taken for a category.
_NUMBER_LIKE = re.compile(r"[(-]?\d+([., '’]\d+)?([., '’]\d{3})*([.,]\d+)?[)%-]?")
_SENTENCE = re.compile(r"([^\W\d]+[,.:;]? ){5}")
_FEW_VALUES = 50
_FIRST_ROWS = 5000


def content(name: str, column: Column, decimal: str) -> str:
    """What most of the cells that are set hold: "number", "address", "time", "text" or "empty"."""
    if values.is_numeric(column):
        return "empty" if values.is_empty(column) else "number"
    cells = values.sample(column)
    if not cells:
        return "empty"
    if cells.share(values.ADDRESS.fullmatch) > 0.5:
        return "address"
    read = values.reader(name)
    numbers = {c for c in cells if read(c, decimal) is not None or _NUMBER_LIKE.fullmatch(c)}
    if field_of(name) != "duration" and cells.share(lambda c: _TIME.fullmatch(c.lower())) > 0.5:
        return "time"
    is_numeric = cells.share(numbers.__contains__) >= 0.8 or len(numbers) >= 0.8 * len(cells)
    return "number" if is_numeric else "text"


def held_in(name: str, column: Column, decimal: str) -> str:
    """`content`, with numbers that are dates as "time"."""
    held = content(name, column, decimal)
    if held == "number" and clocks.is_epoch(values.numbers(column[:100], decimal)[0], ticks=False):
        return "time"
    return held


def kind_of(name: str, column: Column, decimal: str) -> Kind:
    """How a column is read that the user has chosen as a feature."""
    return "number" if content(name, column, decimal) in ("number", "empty") else "category"


def infer(
    columns: Mapping[str, Column],
    files: np.ndarray,
    layout: Layout,
    *,
    decimal: str,
    label: str | None,
    keep: Collection[str],
) -> Schema:
    """The schema of a source with these columns. `files` has a number for each row's file."""
    roles: dict[str, str] = {}
    numbers: list[str] = []  # that neither the user nor a layout vouches for
    for name, column in columns.items():
        if name == label:
            roles[name] = "label"
        elif name in keep:
            roles[name] = kind_of(name, column, decimal)
        elif role := layout.roles.get(key(name)) or certain_role(name):
            roles[name] = role
        else:
            roles[name] = _role(name, column, layout, decimal)
            if roles[name] == "number":
                numbers.append(name)
    roles |= _roles_of_numbers(numbers, roles, columns, clocks.Sample.of(files), layout, decimal)
    fields = locating.by_values(columns, roles, layout)
    if fields.get("src_port") in numbers:
        roles[fields["src_port"]] = "identifier"
    if fields.get("dest_port") in numbers:
        roles[fields["dest_port"]] = "number"
    kinds: dict[str, Kind] = {
        name: "number" if role == "number" else "category"
        for name, role in roles.items()
        if role in FEATURES
    }
    readings = {name: layout.readings[key(name)] for name in kinds if key(name) in layout.readings}
    for name in kinds.keys() & numbers:
        if reading := _reading(name, columns[name], layout, decimal):
            readings[name] = reading
    return Schema(
        layout.name,
        kinds,
        label,
        readings={name: readings[name] for name in kinds if name in readings},
        carried={name: role for name, role in roles.items() if role not in FEATURES},
        fields=fields,
    )


def _role(name: str, column: Column, layout: Layout, decimal: str) -> str:
    """The role by the name and the kind of the cells. Numbers are looked at more closely later."""
    held, suggested = content(name, column, decimal), role_by_name(name)
    if held in ("address", "time"):
        return held
    if labels.is_label(name, column, layout):
        return "label"
    if held == "empty":
        return "empty"
    if layout.extras == "none" or (layout.extras == "measures" and not is_measure(name)):
        if held_in(name, column, decimal) == "time":
            return "time"
        return "identifier" if suggested in ("port", "identifier") else "other"
    if held == "number" and not _is_codes_and_words(name, column, decimal):
        return "number"
    cells = values.sample(column)
    # The commonest value may only fill the rows that have none.
    is_unique = len(cells) > 0.9 * (cells.total() - max(cells.values()) + 1)
    if suggested == "address":
        return "address"
    if suggested == "note" or cells.share(_SENTENCE.search) > 0.5:
        return "note"
    if (suggested == "identifier" and len(cells) > 0.9 * cells.total()) or (
        len(cells) > _FEW_VALUES and (is_unique or suggested == "identifier")
    ):
        return "identifier"
    return "category" if layout.extras == "all" else "other"


def _stray_words(name: str, column: Column, decimal: str) -> values.Cells:
    """The words among a column's numbers, in all of its rows."""
    unreadable = values.numbers(column, decimal, values.reader(name))[1]
    if unreadable is None:
        return values.Cells()
    cells = values.sample(column.take(np.flatnonzero(unreadable)))
    return values.Cells({cell: count for cell, count in cells.items() if values.is_word(cell)})


def _is_codes_and_words(name: str, column: Column, decimal: str) -> bool:
    if values.is_numeric(column) or is_measure(name) or not _stray_words(name, column, decimal):
        return False
    cells = values.sample(column)
    codes = [cell for cell in cells if values.number(cell, decimal) is not None]
    return len(codes) < min(20, cells.total() / 10)


def _reading(name: str, column: Column, layout: Layout, decimal: str) -> Reading | None:
    """Words may stand for a missing number. In a measure, a word that never recurs is damage."""
    if layout.repeats:
        return "first"
    if not is_measure(name):
        return "words-unset"
    recurs = any(count > 1 for count in _stray_words(name, column, decimal).values())
    return "words-unset" if recurs else None


def _roles_of_numbers(
    names: Sequence[str],
    roles: Mapping[str, str],
    columns: Mapping[str, Column],
    sample: clocks.Sample,
    layout: Layout,
    decimal: str,
) -> dict[str, str]:
    """The roles of those of the columns of numbers `names` that are no features."""

    def read(name: str, cells: Column) -> np.ndarray:
        return values.numbers(cells, decimal, values.reader(name))[0].astype(float)

    numbers = {name: read(name, values.every(columns[name], sample.step)) for name in names}
    found = {name: role for name in names if (role := _confirmed_role(name, numbers[name]))}
    undecided = [name for name in names if name not in found]
    if not undecided:
        return found
    timed = [columns[name] for name in columns if found.get(name, roles[name]) == "time"]
    sample = replace(
        sample,
        clocks=_seconds(timed, sample, layout),
        is_sorted=any(clocks.is_sort_key(numbers[name]) for name in undecided),
    )
    for name in undecided:
        if field_of(name) == "dest_port":
            continue  # a scan counts through the ports
        first = numbers[name] if sample.step == 1 else read(name, columns[name][:_FIRST_ROWS])
        if clocks.counts_rows(first):
            found[name] = "index"
        elif role := clocks.role_of(numbers[name], sample, is_measure(name)):
            found[name] = role
    return found


def _seconds(timed: Sequence[Column], sample: clocks.Sample, layout: Layout) -> list[np.ndarray]:
    """The sample's times, by the first two of these columns that give them."""
    convention = times.Convention(first=layout.convention(None).first)
    seconds = (times.seconds(values.every(cells, sample.step), convention) for cells in timed[:4])
    return [each for each in seconds if len(np.unique(each[~np.isnan(each)])) >= 20][:2]


def _confirmed_role(name: str, numbers: np.ndarray) -> str | None:
    """The role that the name suggests, if the numbers fit it. Dates need no name."""
    if clocks.is_epoch(numbers):
        return "time"
    if is_measure(name):
        return None
    if clocks.holds_addresses(numbers):
        return "address"
    suggested, numbers = role_by_name(name), numbers[np.isfinite(numbers)]
    if suggested is None or not len(numbers):
        return None
    distinct = np.unique(numbers)
    is_unique = len(distinct) > 0.9 * len(numbers)
    is_small_count = distinct[-1] < 256 and (distinct == distinct.round()).all() and not is_unique
    is_varied = not is_small_count and np.mean(numbers == distinct[0]) < 0.5
    fits = {
        "address": np.median(np.abs(numbers)) >= 2**24,
        "identifier": is_unique or (len(distinct) > _FEW_VALUES and not is_small_count),
        "index": is_unique or (len(distinct) > _FEW_VALUES and not is_small_count),
        "port": np.median(numbers) > 255 or distinct[-1] > 32_767,
        "time": distinct[0] > 1e9 or (is_varied and not clocks.thins_out(numbers)),
    }
    if not fits.get(suggested):
        return None
    return "identifier" if suggested == "port" else suggested
