"""The schema, by which a detector asks for the same columns again and reads them the same way."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from jaxids.data.columns.names import find_all

Kind = Literal["number", "category"]
Reading = Literal["cased", "set", "protocol", "first", "words-unset"]


class Schema(msgspec.Struct, frozen=True):
    """What was decided about the columns of some flows, once, when they were first read.

    Attributes:
        layout: The name of the flow meter's layout, or "table".
        columns: The feature columns in order, each a "number" or a "category".
        label: The column that held the labels, whether the user named it or not.
        normal: The labels of normal traffic, if the user gave them.
        readings: The features that are not read as their kind usually is. A "cased" category keeps
            its case, a "set" has members in no order, a "protocol" may be a number or a name,
            "first" takes the first of several numbers in a cell, and in a "words-unset" column
            of numbers any word means that the cell is unset.
        carried: The role of each column that was no feature.
        fields: The column of each standard field, such as "src_ip", that its values gave away.

    Example:
        >>> schema = jaxids.read(jaxids.simulate(1000)).schema
        >>> schema.label, schema.columns["proto"]
        ('label', 'category')
    """

    layout: str
    columns: dict[str, Kind]
    label: str | None = None
    normal: str | None = None
    readings: dict[str, Reading] = {}
    carried: dict[str, str] = {}
    fields: dict[str, str] = {}

    def keep(self, names: Iterable[str]) -> Schema:
        """The schema that needs only some of these features.

        Args:
            names: The features to keep, in any spelling. They stay in their present order.

        Returns:
            A schema by which `read` takes a source that lacks the others.

        Example:
            >>> jaxids.read(jaxids.simulate(1000)).schema.keep(["ttl", "proto"]).columns
            {'proto': 'category', 'ttl': 'number'}
        """
        wanted = find_all(names, self.columns)
        return msgspec.structs.replace(
            self,
            columns={name: kind for name, kind in self.columns.items() if name in wanted},
            readings={name: how for name, how in self.readings.items() if name in wanted},
        )

    def includes(self, other: Schema) -> bool:
        """Whether `other` asks for some of these features, read alike and in the same order."""
        shared = [name for name in self.columns if name in other.columns]
        ours = [(name, self.columns[name], self.readings.get(name)) for name in shared]
        theirs = [(name, kind, other.readings.get(name)) for name, kind in other.columns.items()]
        return self.layout == other.layout and ours == theirs
