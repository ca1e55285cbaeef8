"""A grid of settings: each of its combinations, and a caption that tells it from the others."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from jaxids.config.loading import SPECS
from jaxids.config.schema import Settings
from jaxids.errors import InputError

MOST_IN_GRID = 1_000


class Choice(NamedTuple):
    """One value of one key."""

    value: Any
    caption: str  # less the settings that all of the key's values share
    description: str  # with every setting


def size_of(grid: Settings) -> int:
    size = math.prod(map(len, _axes(grid).values()))
    if size > MOST_IN_GRID:
        raise InputError(f"a grid has {size:,} methods, and at most {MOST_IN_GRID:,} are supported")
    return size


def combinations(grid: Settings) -> Iterator[dict[str, Choice]]:
    """Each combination, under dotted keys."""
    axes = {key: _choices(key, values) for key, values in _axes(grid).items()}
    for choices in itertools.product(*axes.values()):
        yield dict(zip(axes, choices, strict=True))


def dotted(table: Mapping[str, Any], prefix: str = "") -> Settings:
    """TOML's nested tables as the dotted keys that `--set` takes."""
    flat: Settings = {}
    for key, value in table.items():
        if isinstance(value, Mapping):
            flat |= dotted(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def _axes(grid: Settings) -> dict[str, list[Any]]:
    axes = dotted(grid)
    for key, values in axes.items():
        if not (isinstance(values, list) and values):
            raise InputError(f"grid.{key} must be a list of values; got {values!r}")
    return axes


def _choices(key: str, values: list[Any]) -> list[Choice]:
    """A table with a `label` goes by it, and holds its settings or a plain `value`."""
    common = _in_common(values)
    choices = []
    for value in values:
        if isinstance(value, Mapping) and "label" in value:
            rest = {name: inner for name, inner in value.items() if name != "label"}
            label = str(value["label"])
            choices.append(Choice(rest["value"] if set(rest) == {"value"} else rest, label, label))
        elif isinstance(value, Mapping):
            own = {name: inner for name, inner in dotted(value).items() if name not in common}
            caption = " ".join(itertools.starmap(_caption, own.items()))
            choices.append(Choice(value, caption, _description(key, value)))
        else:
            choices.append(Choice(value, _caption(key, value), _description(key, value)))
    return choices


def _in_common(values: list[Any]) -> set[str]:
    """The settings that every table here has alike. A component's name is always worth saying."""
    if len(values) < 2 or not all(isinstance(value, Mapping) for value in values):
        return set()
    first, *others = map(dotted, values)
    alike = {key for key in first if all(other.get(key) == first[key] for other in others)}
    return alike - {"name"}


def _caption(key: str, value: Any) -> str:
    if key == "select" and value == "none":
        return "all features"
    last = key.rpartition(".")[2]
    return _text(value) if last in (*SPECS, "name") else f"{last} {_text(value)}"


def _description(key: str, value: Any) -> str:
    if isinstance(value, Mapping):
        return " ".join(str(v) if k == "name" else f"{k} {v}" for k, v in value.items())
    return _caption(key, value) if key in SPECS else f"{key.rpartition('.')[2]} {value}"


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "+".join(map(_text, value)) or "none"
    if isinstance(value, str | int | float | None):
        return str(value)
    return getattr(value, "__name__", type(value).__name__)
