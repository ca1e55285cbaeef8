"""Flows in memory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxids.data import hashing
from jaxids.data.columns import locating, times
from jaxids.data.columns.batch import Column, Skipped, arrow, joined, tally
from jaxids.data.columns.fields import Fields
from jaxids.data.columns.labels import NO_LABELS
from jaxids.data.columns.labels import NORMAL as NORMAL
from jaxids.data.columns.layouts import LAYOUTS, Layout, identify
from jaxids.data.columns.names import VOLUMES, find, key
from jaxids.data.columns.schema import Schema
from jaxids.data.columns.values import as_column, categorical
from jaxids.errors import InputError

_UNFRAMED = ("label", "copy", "other", "note")
_PORTS = ("src_port", "dest_port")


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
    unlabelled_because: str = NO_LABELS
    zone: str | None = None  # of the times that are written without one; UTC if None
    # The cells of features that are sets, for a detector that was trained on them in order.
    written: dict[str, Column] = field(default_factory=dict)
    weights: np.ndarray | None = None  # how much each row counts in training, if that was given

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
        taken = replace(
            self,
            features={name: values[at] for name, values in self.features.items()},
            context={name: values.take(at) for name, values in self.context.items()},
            written={name: values.take(at) for name, values in self.written.items()},
            files=self.files[at],
            rows=self.rows[at],
            labels=labels,
            families=families,
            weights=None if self.weights is None else self.weights[at],
        )
        if "fingerprints" in vars(self):
            vars(taken)["fingerprints"] = self.fingerprints[at]
        return taken

    def keep(self, names: Iterable[str]) -> "Flows":
        """The same flows with only these features, in their present order.

        The other features are still carried along, and the schema no longer requires them.

        Example:
            >>> flows.keep(["duration", "src_bytes"])
        """
        schema = self.schema.keep(names)
        if schema == self.schema:
            return self
        others = {
            name: as_column(column)
            for name, column in self.features.items()
            if name not in schema.columns
        }
        features = {name: self.features[name] for name in schema.columns}
        return replace(self, features=features, context=self.context | others, schema=schema)

    @cached_property
    def fingerprints(self) -> np.ndarray:
        """A 64-bit hash of each row's features, whatever the order of the columns."""
        return hashing.of_rows(self.features, len(self))

    @cached_property
    def fields(self) -> Fields:
        """Times, endpoints and volumes under the same names and units for every flow meter."""
        columns = self.features | self.context
        return Fields(columns, self.roles, self.layout, self.zone, self.schema.fields)

    @property
    def port_features(self) -> list[str]:
        """The features that are port numbers: they name a service, and have no order."""
        return self._numbers_holding(_PORTS)

    @property
    def volume_features(self) -> list[str]:
        """The features that are totals of bytes or packets, in one direction or in both."""
        return self._numbers_holding(VOLUMES)

    def _numbers_holding(self, fields: Sequence[str]) -> list[str]:
        sources, layout = self.fields.sources, self.layout
        return [
            name
            for name, kind in self.schema.columns.items()
            if kind == "number"
            and any(name in sources[f] or locating.is_named_as(f, name, layout) for f in fields)
        ]

    @property
    def layout(self) -> Layout:
        """The flow meter's layout, also where the schema is that of a plain table."""
        return LAYOUTS.get(self.schema.layout) or identify(tuple(self.roles))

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
        return times.certain_seconds(column, self.layout.convention(self.zone), name)

    def frame(self) -> pd.DataFrame:
        """The flows as a table that `read` reads back the same."""
        carried = [name for name in self.context if self.roles.get(name) not in _UNFRAMED]
        columns = {name: self.column(name) for name in carried} | self.features
        if self.labels is not None:
            columns |= {"label": self.labels, "family": self.families}
        return pd.DataFrame(columns)


def _end_to_end(parts: Sequence[Any]) -> Any:
    if not isinstance(parts[0], pd.Categorical):
        return np.concatenate(parts)
    codes, names = [], list[str | None]()
    for part in parts:  # pandas's own union takes as long for a part as it took to read it
        codes.append(part.codes + np.int32(len(names) + 1))
        names += [None, *part.categories.tolist()]
    return categorical(np.concatenate(codes), names)


def concatenate(parts: Sequence[Flows]) -> Flows:
    """Unlabelled flows of one schema, end to end. A carried column that a part lacks is unset."""
    first = next((part for part in parts if len(part)), parts[0])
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
        written={name: joined([p.written[name] for p in parts]) for name in first.written},
        files=_end_to_end([part.files for part in parts]),
        rows=_end_to_end([part.rows for part in parts]),
        skipped=tally(record for part in parts for record in part.skipped),
        roles=roles,
    )
