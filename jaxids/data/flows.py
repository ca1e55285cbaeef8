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
from jaxids.data.columns.labels import ALL_NORMAL, NO_LABELS
from jaxids.data.columns.labels import NORMAL as NORMAL
from jaxids.data.columns.layouts import LAYOUTS, Layout, identify
from jaxids.data.columns.names import VOLUMES, find, key
from jaxids.data.columns.schema import Schema
from jaxids.data.columns.values import as_column, categorical
from jaxids.errors import InputError

_ROLES_NOT_IN_FRAME = ("label", "copy", "other", "note")
_PORTS = ("src_port", "dest_port")


@dataclass(frozen=True, repr=False, eq=False)
class Flows:
    """Flows in memory, one a row: their features, their other columns, and their labels if known.

    `read` and `stream` make them. They never change: methods give new ones.

    Attributes:
        features: The columns that a model may see, in the schema's order. Numbers are float32
            arrays, and categories are `pd.Categorical`.
        context: Every other column, as the source has it. These are carried along for alerts.
        schema: What was decided about the columns. Give it to `read` for more flows of this kind.
        files: The file that each row came from.
        rows: Each row's line or record in that file, from 1.
        labels: For each row `NORMAL`, an attack's name, or NaN if that is not known. None if the
            source has no labels.
        families: The same, with the attack's family for its name, such as "DoS" for "smurf".
        skipped: The lines that gave no flow, as one record for each file and reason.
        roles: What each column was taken for, such as "number", "address" or "label".
        unlabelled_because: Why `labels` is None, if it is.
        zone: The zone of times that are written without one. None means UTC.
        written: The original cells of features that are sets, for a detector that was trained
            with their members in order.
        weights: How much each row counts in training, if that was given.

    Example:
        >>> flows = jaxids.read(jaxids.simulate(1000))
        >>> flows
        <Flows: 1,000 rows, 15 features, table>
        >>> flows.roles["src_ip"], flows.roles["duration"]
        ('address', 'number')
    """

    features: dict[str, Any]
    context: dict[str, Column]
    schema: Schema
    files: pd.Categorical
    rows: np.ndarray
    labels: pd.Categorical | None = None
    families: pd.Categorical | None = None
    skipped: tuple[Skipped, ...] = ()
    roles: dict[str, str] = field(default_factory=dict)
    unlabelled_because: str = NO_LABELS
    zone: str | None = None
    written: dict[str, Column] = field(default_factory=dict)
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Flows: {len(self):,} rows, {len(self.features)} features, {self.schema.layout}>"

    @property
    def attack(self) -> np.ndarray:
        """True for the rows that are labelled as attacks. Raises `InputError` without labels."""
        labels = self._labels()
        return np.asarray(labels.notna() & (labels != NORMAL))

    def _labels(self) -> pd.Categorical:
        if self.labels is None:
            source = self.files[0] if len(self) else "the data"
            raise InputError(
                f"{source} has no usable labels: {self.unlabelled_because}. Name them with "
                f"--label COLUMN and --normal VALUE. If all of the traffic is normal, {ALL_NORMAL}"
            )
        return self.labels

    def labelled(self) -> Flows:
        """The rows that are known to be normal or attacks.

        Returns:
            The flows, less those whose label says neither, such as "Background".

        Raises:
            InputError: If no row has a label.

        Example:
            >>> frame = jaxids.simulate(3).assign(label=["normal", "unknown", "scan"])
            >>> list(jaxids.read(frame).labelled().labels)
            ['normal', 'scan']
        """
        known = self._labels().notna()
        if not known.any():
            raise InputError("none of these flows is labelled as normal or as an attack")
        return self if known.all() else self.take(known)

    def take(self, indices: Any) -> Flows:
        """Some of the rows.

        Args:
            indices: Positions, as the splits give them, or a mask or a slice.

        Returns:
            Those flows in that order, with the same schema.

        Example:
            >>> flows = jaxids.read(jaxids.simulate(1000))
            >>> attacks = flows.take(flows.attack)
            >>> len(flows.take(slice(100)))
            100
        """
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

    def keep(self, names: Iterable[str]) -> Flows:
        """The same flows with only some of their features.

        Args:
            names: The features to keep, in any spelling. They stay in their present order.

        Returns:
            Flows whose other features are only carried along, and whose schema does not need them.

        Example:
            >>> flows = jaxids.read(jaxids.simulate(1000))
            >>> list(flows.keep(["ttl", "duration"]).features)
            ['duration', 'ttl']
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
        """The values of any column, feature or not.

        Args:
            name: The column's name, in any spelling: "Source IP" finds `src_ip`.

        Returns:
            An array with a value for each row, or a `pd.Categorical` for a categorical feature.

        Example:
            >>> jaxids.read(jaxids.simulate(1000)).column("Source IP")[0].startswith("192.0.2.")
            True
        """
        name = find(name, [*self.features, *self.context])
        if name in self.features:
            return self.features[name]
        return arrow(self.context[name]).to_pandas().to_numpy()

    def times(self, name: str) -> np.ndarray:
        """A column of times as numbers, by which rows can be ordered.

        Args:
            name: The column's name, in any spelling.

        Returns:
            Seconds since 1970 for each row, and NaN for an unset cell.

        Raises:
            InputError: If a cell is no time, or if the times can be read in two ways.

        Example:
            >>> int(jaxids.read(jaxids.simulate(1000)).times("time")[0])
            1709539200
        """
        name = find(name, [*self.features, *self.context])
        column = self.context[name] if name in self.context else np.asarray(self.features[name])
        return times.certain_seconds(column, self.layout.convention(self.zone), name)

    def frame(self) -> pd.DataFrame:
        """The flows as a DataFrame, which `read` reads back the same.

        Returns:
            Times, addresses and identifiers, then the features, then `label` and `family` if the
            flows have labels. Notes and the source's own label columns are left out.

        Example:
            >>> list(jaxids.read(jaxids.simulate(1000)).frame().columns[-3:])
            ['recent_failures', 'label', 'family']
        """
        carried = [name for name in self.context if self.roles.get(name) not in _ROLES_NOT_IN_FRAME]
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
