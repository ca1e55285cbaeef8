"""The known flow layouts, read from layouts.toml, and the matching of column names."""

import itertools
import re
import tomllib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from importlib import resources
from typing import Any

from jaxids.data.columns import limits

KNOWN = tomllib.loads(resources.files(__package__).joinpath("layouts.toml").read_text("utf-8"))
_LONG_WORDS = re.compile("|".join(f"(?P<{s}>{w})" for s, w in KNOWN["abbreviations"].items()))
_PLACEHOLDER = re.compile(r"(column|col|field|var|[cfvx])? ?\d+")
_FEWEST_MATCHES = 6


def words(name: str) -> str:
    """`name` as lower-case words: "SrcAddr" and "src_addr" give "src addr"."""
    name = unicodedata.normalize("NFKC", name[: limits.CELL_CHARACTERS])
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def _abbreviated(name: str) -> str:
    return _LONG_WORDS.sub(lambda word: str(word.lastgroup), words(name).replace(" ", ""))


_USUAL = {
    _abbreviated(spelling): usual
    for usual, others in KNOWN["spellings"].items()
    for spelling in (usual, *others)
}


@lru_cache(maxsize=8192)
def key(name: str) -> str:
    """What all spellings of a column's name have in common."""
    short = _abbreviated(name)
    return _USUAL.get(short, short)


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
    start: str = "time"
    marks: tuple[str, ...] = ()
    unlike: tuple[str, ...] = ()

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
    for pattern in re.split(r",\s+", listing):
        choices = [part.split(",") for part in re.split(r"[{}]", pattern)]
        names += ["".join(parts) for parts in itertools.product(*choices)]
    return tuple(names)


def _layout(name: str, entry: dict[str, Any]) -> Layout:
    fields = KNOWN["layouts"].get(entry.get("like"), {}) | entry
    fields.pop("like", None)
    if "headerless" in fields:
        fields["headerless"] = fields["headerless"].replace("*", fields["features"])
    listings = {"features", "categories", "carried", "headerless", "marks", "unlike"}
    lists = {part: _names(fields[part]) for part in listings & set(fields)}
    return replace(Layout(name, ""), **(fields | lists))


TABLE = Layout("table", "a table of no known layout")
LAYOUTS = {name: _layout(name, entry) for name, entry in KNOWN["layouts"].items()}


@lru_cache(maxsize=8192)
def role_by_name(name: str) -> str | None:
    """The role that keeps a column called `name` out of the features, if any."""
    spellings = {words(name), words(name.lower()), words(_USUAL.get(_abbreviated(name), name))}
    for role, pattern in KNOWN["roles"].items():
        if any(re.fullmatch(pattern, spelling) for spelling in spellings):
            return role
    return None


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
