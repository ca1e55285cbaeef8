"""The known flow layouts, read from layouts.toml."""

import itertools
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from importlib import resources
from typing import Any

from jaxids.data.columns.names import key, role_by_name, words
from jaxids.data.columns.times import Convention

_ENTRIES = tomllib.loads(resources.files(__package__).joinpath("layouts.toml").read_text("utf-8"))
_PLACEHOLDER = re.compile(r"(column|col|field|var|[cfvx])? ?\d+")
_FEWEST_MATCHES = 6


@dataclass(frozen=True, eq=False)
class Layout:
    """One flow meter's columns. layouts.toml explains the fields."""

    name: str
    title: str
    features: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    carried: tuple[str, ...] = ()
    headerless: tuple[str, ...] = ()
    optional: int = 0
    only: bool = False
    sparse: bool = False
    flows: Sequence[str] = ()
    not_flows: Sequence[str] = ()
    families: dict[str, str] = field(default_factory=dict)
    fields: dict[str, tuple[str, ...]] = field(default_factory=dict)
    one_way: bool = False
    duration_unit: float | None = None
    day_first: bool = False
    hexadecimal_flags: bool = False
    start: str = "time"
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
            | dict.fromkeys(map(key, self.categories), "category")
            | dict.fromkeys(map(key, self.carried), "other")
        )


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
    if "headerless" in fields:
        fields["headerless"] = fields["headerless"].replace("*", fields["features"])
    listings = {"features", "categories", "carried", "headerless", "marks", "unlike"}
    lists = {part: _names(fields[part]) for part in listings & set(fields)}
    named = {part: _names(listing) for part, listing in fields.get("fields", {}).items()}
    return replace(Layout(name, ""), **(fields | lists | {"fields": named}))


TABLE = Layout("table", "a table of no known layout")
LAYOUTS = {name: _layout(name, entry) for name, entry in _ENTRIES["layouts"].items()}


def _bears_marks(layout: Layout, names: Sequence[str]) -> bool:
    written = {re.sub(r"[ -]", "_", name.strip().lower()) for name in names}
    neighbours = set(itertools.pairwise(map(key, names)))
    return written.issuperset(layout.marks) and tuple(map(key, layout.unlike)) not in neighbours


@lru_cache(maxsize=256)
def identify(names: tuple[str, ...]) -> Layout:
    """The layout that explains most of these columns, or TABLE if none explains enough."""
    measured = {key(name) for name in names if not role_by_name(name)}
    best, best_rank = TABLE, (0, 0)
    for layout in LAYOUTS.values():
        matches = len(measured.intersection(layout.roles))
        needed = max(_FEWEST_MATCHES, 0.6 * min(len(measured), len(layout.features)))
        rank = (matches, len(layout.marks))
        if matches >= needed and rank > best_rank and _bears_marks(layout, names):
            best, best_rank = layout, rank
    return best


def are_placeholders(names: Sequence[str]) -> bool:
    """Whether the names only number the columns, as 0, 1, 2 or Column1, Column2 do."""
    named = [words(name) for name in names if role_by_name(name) != "index" or name == "c0"]
    if not named or not all(map(_PLACEHOLDER.fullmatch, named)):
        return False
    numbers = [int(re.sub(r"\D", "", name)) for name in named]
    return numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def headerless_names(is_text: Sequence[bool]) -> tuple[str, ...] | None:
    """The names of the layout that has this many columns, with text in these places."""
    for layout in LAYOUTS.values():
        if not 0 <= len(layout.headerless) - len(is_text) <= layout.optional:
            continue
        names = layout.headerless[: len(is_text)]
        roles = [layout.roles.get(key(name)) for name in names]
        misfits = sum(
            text != (role == "category") for text, role in zip(is_text, roles, strict=True) if role
        )
        if misfits <= 1:  # a category may be unset in every row seen so far
            return names
    return None
