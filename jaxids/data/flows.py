"""Flows in memory, and the schema by which a detector asks for the same columns again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import union_categoricals

from jaxids.data.columns import times
from jaxids.data.columns.batch import Column, Skipped, arrow, joined, tally
from jaxids.data.columns.layouts import key
from jaxids.errors import InputError, unknown

NORMAL = "normal"
Kind = Literal["number", "category"]


class Schema(msgspec.Struct, frozen=True):
    """The feature columns in order, with the label options that the user gave, if any."""

    layout: str
    columns: dict[str, Kind]
    label: str | None = None
    normal: str | None = None

    def keep(self, names: Iterable[str]) -> "Schema":
        """The schema that requires only these columns. They stay in their present order."""
        wanted = {find(name, self.columns) for name in names}
        columns = {name: kind for name, kind in self.columns.items() if name in wanted}
        return msgspec.structs.replace(self, columns=columns)


def lookup(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that is `name`, or else the first that is another spelling of it."""
    names = list(names)
    return name if name in names else next((n for n in names if key(n) == key(name)), None)


def find(name: str, names: Iterable[str]) -> str:
    names = list(names)
    found = lookup(str(name), names)
    if found is None:
        raise unknown("column", name, names)
    return found


@dataclass(frozen=True, repr=False, eq=False)
class Flows:
    """Rows of flows: what a model may see, what is only carried along, and the truth if known."""

    features: dict[str, Any]  # float32 arrays and pd.Categorical, in the schema's order
    context: dict[str, Column]  # every other column, as the source has it
    schema: Schema
    files: pd.Categorical  # the source of each row
    rows: np.ndarray  # its line or record there, from 1
    labels: pd.Categorical | None = None  # NORMAL, an attack's name, or NaN if not known
    families: pd.Categorical | None = None
    skipped: tuple[Skipped, ...] = ()
    roles: dict[str, str] = field(default_factory=dict)  # of every column, in the source's order
    unlabelled_because: str = "no label column was found"

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Flows: {len(self):,} rows, {len(self.features)} features, {self.schema.layout}>"

    @property
    def attack(self) -> np.ndarray:
        """True for the rows that are labelled as attacks."""
        labels = self._labels()
        return np.asarray(labels.notna() & (labels != NORMAL))

    def _labels(self) -> pd.Categorical:
        if self.labels is None:
            source = self.files[0] if len(self) else "the data"
            raise InputError(
                f"{source} has no usable labels: {self.unlabelled_because}. Use --label COLUMN "
                "and --normal VALUE, or --all-normal if all of the traffic is normal"
            )
        return self.labels

    def labelled(self) -> "Flows":
        """The rows that are known to be normal or attacks."""
        known = self._labels().notna()
        if not known.any():
            raise InputError("none of these flows is labelled as normal or as an attack")
        return self if known.all() else self.take(known)

    def take(self, indices: Any) -> "Flows":
        """The rows at `indices`: positions, a mask or a slice."""
        at = np.arange(len(self))[indices]
        labels, families = (
            None if classes is None else classes[at].remove_unused_categories()
            for classes in (self.labels, self.families)
        )
        return replace(
            self,
            features={name: values[at] for name, values in self.features.items()},
            context={name: values.take(at) for name, values in self.context.items()},
            files=self.files[at],
            rows=self.rows[at],
            labels=labels,
            families=families,
        )

    def column(self, name: str) -> Any:
        """Any column, feature or not, by any spelling of its name."""
        name = find(name, [*self.features, *self.context])
        if name in self.features:
            return self.features[name]
        return arrow(self.context[name]).to_pandas().to_numpy()

    def times(self, name: str) -> np.ndarray:
        """A column as seconds since 1970. Refuses times that can be read in two ways."""
        name = find(name, [*self.features, *self.context])
        column = self.context[name] if name in self.context else np.asarray(self.features[name])
        return times.seconds(column, name)

    def frame(self) -> pd.DataFrame:
        """The flows as a table that `read` reads back the same."""
        carried = [name for name in self.context if self.roles.get(name) not in ("label", "other")]
        columns = {name: self.column(name) for name in carried} | self.features
        if self.labels is not None:
            columns |= {"label": self.labels, "family": self.families}
        return pd.DataFrame(columns)


def _end_to_end(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], pd.Categorical):
        return union_categoricals(parts, sort_categories=True)
    return np.concatenate(parts)


def concatenate(parts: Sequence[Flows]) -> Flows:
    """Unlabelled flows of one schema, end to end. A carried column that a part lacks is unset."""
    first = parts[0]
    if len(parts) == 1:
        return first
    titles: dict[str, str] = {}
    carried: list[dict[str, Column]] = []
    roles = dict(first.roles)
    for part in parts:
        columns: dict[str, Column] = {}
        for name, column in part.context.items():
            title = titles.setdefault(key(name), name)
            title = name if title in columns or title in first.features else title
            columns[title] = column
            roles.setdefault(title, part.roles[name])
        carried.append(columns)
    unset = [pa.nulls(len(part)) for part in parts]
    context = {
        name: joined([has.get(name, none) for has, none in zip(carried, unset, strict=True)])
        for name in {name: None for columns in carried for name in columns}
    }
    return replace(
        first,
        features={name: _end_to_end([p.features[name] for p in parts]) for name in first.features},
        context=context,
        files=_end_to_end([part.files for part in parts]),
        rows=_end_to_end([part.rows for part in parts]),
        skipped=tally(record for part in parts for record in part.skipped),
        roles=roles,
    )
