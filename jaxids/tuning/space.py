"""The space of a config's settings: as users write it, by default, and checked."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from jaxids.config.loading import parse_settings, read_toml
from jaxids.config.schema import Config
from jaxids.detector.training import settled
from jaxids.errors import InputError, choose
from jaxids.problems.spaces import (
    Dimension,
    Space,
    logarithmic,
    one_of,
    real,
    whole,
    whole_logarithmic,
)

SpaceSource = str | os.PathLike | Mapping[str, Any]

RANGES = {"real": real, "log": logarithmic, "whole": whole, "whole-log": whole_logarithmic}
_RANGE = re.compile(r"([\w-]+)\s*:(.+?)\.\.(.+)")
_ITEM = re.compile(r"\s*(\[.*?\]|\{.*?\}|[^,]+)")  # between commas, but for those in brackets
# These decide the rows or what is measured on them, so trials that differed would not compare.
FIXED = (
    *("name", "description", "extends", "method", "classes"),
    *("data.behaviour", "data.drop", "data.holdout", "data.identifiers"),
    *("sequence.host", "sequence.time"),
)


def space_for(config: Config, source: SpaceSource | None) -> Space:
    """The space in a file or a table, or else the default one, if the config can take all of it."""
    if source is None:
        return Space(_default(config))
    dimensions = {}
    for name, given in written(source).items():
        if any(f"{fixed}.".startswith(f"{name}.") for fixed in FIXED):
            raise InputError(f"{name} must be the same in every trial, so it cannot be tuned")
        is_written = isinstance(given, str | int | float)
        dimensions[name] = _dimension(name, str(given)) if is_written else given
    space = Space(dimensions)
    examples(config, space)
    return space


def examples(config: Config, space: Space) -> list[Config]:
    """A config for each listed value and each end of a range. One that is invalid is refused.

    The other settings take their first values, since one may exist only by another's choice.
    """
    values = {name: dimension.examples() for name, dimension in space.dimensions.items()}
    first = {name: values[name][0] for name in values}
    return [
        settled(config, first | {name: value}, None) for name in values for value in values[name]
    ]


def written(source: SpaceSource) -> dict[str, Any]:
    """What a file or a table says for each setting, by dotted name."""
    if isinstance(source, Mapping):
        return dict(_flattened(source))
    if not (isinstance(source, str | os.PathLike) and Path(source).is_file()):
        raise InputError(f"a space is a dict of settings or a TOML file; got {source!r}")
    return written(read_toml(Path(source)))


def setting_of(config: Config, name: str) -> Any:
    """The value of a setting as `--set` would give it: "none" if unset, and a component's name."""
    value = msgspec.json.decode(msgspec.json.encode(config))
    for part in name.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    if isinstance(value, dict):
        return value.get("name", value)
    return "none" if value is None else value


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _dimension(name: str, text: str) -> Dimension:
    """From `log:0.001..0.1`, `adam,sgd` or `16,[32,16]`."""

    def read(value: str) -> Any:
        return parse_settings([f"value={value}"])["value"]

    if parts := _RANGE.fullmatch(text):
        kind, low, high = parts.groups()
        try:
            return choose("kind of range", kind, RANGES)(read(low), read(high))
        except InputError as error:
            raise InputError(f"{name}={text}: {error}") from None
    items = _ITEM.findall(text.strip())
    if len(items) == 1 and text.startswith("["):  # a list whose names have no quotes
        items = _ITEM.findall(text.strip("[] "))
    if len(items) > 1:
        return one_of([read(item) for item in items])
    raise InputError(
        f"{name} cannot be searched over {text!r}; give values such as adam,sgd or a range such "
        f"as log:0.001..0.1, whose kind is one of: {', '.join(RANGES)}"
    )


def _half_to_double(size: int | list[int]) -> Dimension:
    """Only three sizes, since each is compiled anew."""
    if isinstance(size, list):
        return one_of([[max(n // 2, 1) for n in size], size, [2 * n for n in size]])
    return one_of([max(size // 2, 1), size, 2 * size])


def _within(factor: float, value: float) -> Dimension:
    return logarithmic(value / factor, value * factor)


# The settings that are searched by default where a config has them, given its own value.
DEFAULTS: dict[str, Callable[[Any], Dimension]] = {
    "model.hidden": _half_to_double,
    "training.batch": _half_to_double,
    "optimizer.rate": partial(_within, 10),
    "optimizer.modification": lambda _: logarithmic(0.005, 1),
    "optimizer.pull": lambda _: real(0, 3),
    "joint.trees": _half_to_double,
    "joint.rate": partial(_within, 4),
    "joint.components": _half_to_double,
    "joint.least_variance": partial(_within, 10),
    "joint.swapped": lambda _: real(0.05, 0.5),
}


def _default(config: Config) -> dict[str, Dimension]:
    values = {name: setting_of(config, name) for name in DEFAULTS}
    dimensions = {name: DEFAULTS[name](value) for name, value in values.items() if value != "none"}
    if not dimensions:
        raise InputError(
            f"the config {config.name} has no default space; name the settings to tune"
        )
    return dimensions
