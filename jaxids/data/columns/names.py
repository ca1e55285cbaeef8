"""Column names: what their spellings have in common, and what they suggest."""

import re
import tomllib
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from importlib import resources

from jaxids.data.columns import limits
from jaxids.errors import unknown

KNOWN = tomllib.loads(resources.files(__package__).joinpath("names.toml").read_text("utf-8"))
_ENDPOINTS = {"src_ip": "address", "dest_ip": "address", "src_port": "identifier"}
_HINTS = {"start": "time", "end": "time", "src_port": "port"}
FIELDS = {field: list(map(re.compile, patterns)) for field, patterns in KNOWN["fields"].items()}
VOLUMES = tuple(field for field in FIELDS if field.startswith(("bytes", "packets")))


def _any_of(patterns: Mapping[str, str]) -> re.Pattern[str]:
    """One pattern whose `lastgroup` names the first of these that matches."""
    return re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in patterns.items()))


_LONG_WORDS = _any_of(KNOWN["abbreviations"])
_ANY_FIELD = _any_of({field: "|".join(patterns) for field, patterns in KNOWN["fields"].items()})
_CERTAIN, _SUGGESTED = _any_of(KNOWN["certain"]), _any_of(KNOWN["suggested"])


@lru_cache(maxsize=8192)
def words(name: str) -> str:
    """`name` as lower-case words: "SrcAddr" and "src_addr" give "src addr"."""
    name = re.sub(KNOWN["prefixes"], "", name[: limits.CELL_CHARACTERS])
    name = unicodedata.normalize("NFKC", name)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


@lru_cache(maxsize=8192)
def squeezed(name: str) -> str:
    """`name` abbreviated, as one word: "Source Packets" gives "srcpkt"."""
    return _LONG_WORDS.sub(lambda word: str(word.lastgroup), words(name).replace(" ", ""))


@lru_cache(maxsize=8192)
def core(name: str) -> str:
    """`squeezed`, without the record that the column lies in and without its type."""
    return squeezed(re.sub(KNOWN["wrappings"], "", name[: limits.CELL_CHARACTERS]))


_USUAL = {
    squeezed(spelling): usual
    for usual, others in KNOWN["spellings"].items()
    for spelling in (usual, *others)
}


@lru_cache(maxsize=8192)
def key(name: str) -> str:
    """What all spellings of a column's name have in common."""
    short = squeezed(name)
    return _USUAL.get(short, short)


def lookup(name: str, names: Collection[str]) -> str | None:
    """The one of `names` that is `name`, or else the first that is another spelling of it."""
    return name if name in names else next((n for n in names if key(n) == key(name)), None)


def find(name: str, names: Collection[str]) -> str:
    """The same, with an error that lists the names if there is none."""
    found = lookup(str(name), names)
    if found is None:
        raise unknown("column", name, list(names))
    return found


def find_all(wanted: str | Iterable[str], names: Collection[str]) -> set[str]:
    """`find` for one name or several."""
    return {find(name, names) for name in ([wanted] if isinstance(wanted, str) else wanted)}


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(name[:60]) for name in names[:most]) + more


def _matching(roles: re.Pattern[str], name: str) -> str | None:
    spellings = {words(name), words(name.lower()), words(_USUAL.get(squeezed(name), name))}
    matches = filter(None, map(roles.fullmatch, spellings))
    first = min(matches, key=lambda match: match.lastindex or 0, default=None)
    return first.lastgroup if first else None


@lru_cache(maxsize=8192)
def field_of(name: str) -> str | None:
    """The standard field that a column called `name` usually holds, if any."""
    match = _ANY_FIELD.fullmatch(squeezed(name)) or _ANY_FIELD.fullmatch(core(name))
    if match is None or (match.lastgroup in VOLUMES and re.search(KNOWN["derived"], words(name))):
        return None  # without their wrappings, mean.bytes and fwd_pkts_s look like totals
    return match.lastgroup


@lru_cache(maxsize=8192)
def is_measure(name: str) -> bool:
    """Whether `name` is that of a count, a size or a length of time."""
    return field_of(name) in (*VOLUMES, "duration") or bool(
        re.search(KNOWN["measures"], words(name))
    )


@lru_cache(maxsize=8192)
def certain_role(name: str) -> str | None:
    """The role that keeps a column called `name` out of the features, whatever it holds."""
    if is_measure(name):
        return None
    for field, role in _ENDPOINTS.items():
        if field_of(name) == field and any(
            map(FIELDS[field][0].fullmatch, (squeezed(name), core(name)))
        ):
            return role
    return _matching(_CERTAIN, name)


@lru_cache(maxsize=8192)
def role_by_name(name: str) -> str | None:
    """The role other than a feature's that `name` settles or only suggests."""
    return certain_role(name) or _matching(_SUGGESTED, name) or _HINTS.get(field_of(name) or "")
