"""The known flow layouts, read from layouts.toml."""

import itertools
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from importlib import resources
from typing import Any, Literal

from jaxids.data.columns.names import certain_role, key, role_by_name, squeezed, words
from jaxids.data.columns.schema import Reading
from jaxids.data.columns.times import Convention

_ENTRIES = tomllib.loads(resources.files(__package__).joinpath("layouts.toml").read_text("utf-8"))
_PLACEHOLDER = re.compile(r"(column|col|field|var|[cfvx])? ?(\d+)")
_HELD = {"number": "number", "category": "text", "address": "address", "time": "time"}
DURATION = "duration"  # the column that some layouts add
_FEWEST_MATCHES = 6
_MOST_ADDED = 3  # columns after those of a file without a header


@dataclass(frozen=True, eq=False)
class Layout:
    """One flow meter's columns. layouts.toml explains the fields."""

    name: str
    title: str
    features: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    carried: tuple[str, ...] = ()
    cased: tuple[str, ...] = ()
    sets: tuple[str, ...] = ()
    protocols: tuple[str, ...] = ()
    repeats: tuple[str, ...] = ()
    dirty: tuple[str, ...] = ()
    signs: tuple[tuple[str, ...], ...] = ()
    headerless: tuple[str, ...] = ()
    optional: int = 0
    extras: Literal["all", "numbers", "measures", "none"] = "numbers"
    sparse: bool = False
    flows: list[str] = field(default_factory=list)
    not_flows: list[str] = field(default_factory=list)
    families: dict[str, str] = field(default_factory=dict)
    fields: dict[str, tuple[str, ...]] = field(default_factory=dict)
    one_way: bool = False
    duration_unit: float | None = None
    adds_duration: bool = False
    day_first: bool = False
    hexadecimal_flags: bool = False
    undated: bool = False
    marks: tuple[str, ...] = ()
    unlike: tuple[str, ...] = ()

    def convention(self, zone: str | None) -> Convention:
        """How the meter writes times, on a machine in `zone`."""
        return Convention(zone, "day", twelve_hours=True) if self.day_first else Convention(zone)

    @cached_property
    def roles(self) -> dict[str, str]:
        """The role of each listed column, by key."""
        return (
            dict.fromkeys(map(key, self.features), "number")
            | ({key(DURATION): "number"} if self.adds_duration else {})
            | dict.fromkeys(map(key, self.categories), "category")
            | dict.fromkeys(map(key, self.carried), "other")
        )

    @cached_property
    def readings(self) -> dict[str, Reading]:
        """How each feature is read that is not read as its kind usually is, by key."""
        listings: dict[Reading, Sequence[str]] = {
            "first": self.repeats,
            "cased": self.cased,
            "set": self.sets,
            "protocol": self.protocols,
            "words-unset": self.dirty,
        }
        return {key(name): reading for reading, names in listings.items() for name in names}


def _names(listing: str) -> tuple[str, ...]:
    """The names in "a, b_{x,y}", with braces expanded as a shell does."""
    names = []
    for pattern in filter(None, re.split(r",\s+", listing)):
        choices = [part.split(",") for part in re.split(r"[{}]", pattern)]
        names += ["".join(parts) for parts in itertools.product(*choices)]
    return tuple(names)


def _layout(name: str, entry: dict[str, Any]) -> Layout:
    fields = _ENTRIES["layouts"].get(entry.get("like"), {}) | entry
    fields.pop("like", None)
    if "more" in fields:
        fields["features"] += ", " + fields.pop("more")
    if "headerless" in fields:
        fields["headerless"] = fields["headerless"].replace("*", fields["features"])
    listings = {"features", "categories", "carried", "headerless", "marks", "unlike"}
    listings |= {"cased", "sets", "protocols", "repeats", "dirty"}
    lists = {part: _names(fields[part]) for part in listings & set(fields)}
    named = {part: _names(listing) for part, listing in fields.get("fields", {}).items()}
    signs = tuple(map(_names, fields.get("signs", ())))
    return replace(Layout(name, ""), **(fields | lists | {"fields": named, "signs": signs}))


TABLE = Layout("table", "a table of no known layout", extras="all")
LAYOUTS = {name: _layout(name, entry) for name, entry in _ENTRIES["layouts"].items()}


def named(name: str) -> Layout:
    """The layout that a schema names. One that this version lacks counts as a plain table."""
    return LAYOUTS.get(name, TABLE)


def _has_marks(layout: Layout, names: Sequence[str]) -> bool:
    written = {re.sub(r"[ -]", "_", name.strip().lower()) for name in names}
    neighbours = set(itertools.pairwise(map(key, names)))
    return written.issuperset(layout.marks) and tuple(map(key, layout.unlike)) not in neighbours


@lru_cache(maxsize=256)
def identify(names: tuple[str, ...]) -> Layout:
    """The layout whose signs these columns bear, or that explains most of them, or else TABLE."""
    measured = {key(name) for name in names if not role_by_name(name)}
    written = set(map(squeezed, names))
    best, best_rank = TABLE, (False, 0, 0)
    for layout in LAYOUTS.values():
        matches = len(measured.intersection(layout.roles))
        if layout.signs:
            is_met = matches >= 2 and any(written >= set(map(squeezed, s)) for s in layout.signs)
        else:
            is_met = matches >= max(_FEWEST_MATCHES, 0.6 * min(len(measured), len(layout.features)))
        rank = (bool(layout.signs), matches, len(layout.marks))
        if is_met and rank > best_rank and _has_marks(layout, names):
            best, best_rank = layout, rank
    return best


def are_placeholders(names: Sequence[str]) -> bool:
    """Whether the names only number the columns, as 0, 1, 2 or Column1, Column2 do."""
    numbers = []
    for name in names:
        if numbered := _PLACEHOLDER.fullmatch(words(name)):
            numbers.append(int(numbered[2]))
        elif certain_role(name) != "index":
            return False
    return any(numbers == list(range(first, first + max(1, len(numbers)))) for first in (0, 1))


def headerless_names(held: Sequence[str]) -> tuple[str, ...] | None:
    """The names of the layout whose first columns hold these kinds of cell, in this order."""
    for layout in LAYOUTS.values():
        absent = len(layout.headerless) - len(held)
        if layout.headerless and -_MOST_ADDED <= absent <= layout.optional:
            names = layout.headerless[: len(held)]
            expected = [layout.roles.get(key(name)) or role_by_name(name) for name in names]
            misfits = [
                role
                for role, kind in zip(expected, held, strict=False)
                if role in _HELD and kind not in (_HELD[role], "empty")
            ]
            if len(misfits) <= 1 and "address" not in misfits and set(held) - {"number", "empty"}:
                return names
    return None
