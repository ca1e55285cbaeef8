"""How a config is put together from TOML files and overrides."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

import msgspec
from msgspec import Struct

from jaxids.config.components import resolve
from jaxids.config.objects import given, is_object, plain
from jaxids.config.schema import Config, Settings, TrainingSettings
from jaxids.core.settings import convert
from jaxids.errors import InputError, choose
from jaxids.problems.losses import LOSSES, Loss, focal

# A wheel holds the configs inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).parents[1]
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

ConfigSource = str | os.PathLike | Mapping[str, Any] | Config
# The keys that hold a component, and its kind.
SPECS = {
    "model": "model",
    "optimizer": "optimizer",
    "select": "selector",
    "scorer": "scorer",
}


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(CONFIGS.glob("*.toml"), key=lambda p: p.stem)}


def load_config(source: ConfigSource, settings: Mapping[str, Any] | None = None) -> Config:
    """Put a config together and check it.

    Args:
        source: The name of a shipped config, the path of a TOML file, a table of the same form, or
            a `Config`.
        settings: Changes to it, by dotted keys or as nested tables.

    Returns:
        The config, with the default of every setting written out.

    Raises:
        InputError: A key or a value is wrong. The message names the valid ones.

    Example:
        >>> load_config("rnn-gd", {"model.hidden": 21}).model["hidden"]
        21
    """
    overrides = nested(plain(settings or {}))
    table = _with_parents(source)
    methods = convert(table.pop("methods", {}), dict[str, Settings], "methods")
    if method := overrides.pop("method", None) or table.get("method"):
        table = merge(table, choose("method", str(method), methods))
    table.pop("method", None)
    config = checked(merge(table, overrides), Config)
    if not is_object(config.training.loss):
        loss_of(config.training)  # which refuses an unknown one
    return config


def loss_of(training: TrainingSettings) -> Loss:
    if is_object(training.loss):
        return given(training.loss)
    return choose("training.loss", training.loss, LOSSES | {"focal": focal(training.gamma)})


def parse_settings(
    pairs: Iterable[str], option: str = "--set", example: str = "model.hidden=21"
) -> Settings:
    """The KEY=VALUE pairs of an option. A value is read as TOML, or else as plain text."""
    settings = {}
    for pair in pairs:
        key, is_pair, text = (part.strip() for part in pair.partition("="))
        if not (key and is_pair):
            raise InputError(f"{option} takes KEY=VALUE, such as {example}; got {pair!r}")
        try:
            settings[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = text
    return settings


def read_toml(path: Path) -> Settings:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def merge(base: Settings, changes: Mapping[str, Any]) -> Settings:
    """`changes` laid over `base`. A budget in evaluations replaces an earlier one in epochs."""
    training = changes.get("training")
    if isinstance(training, Mapping) and "evaluations" in training:
        base = _overlaid(base, {"training": {"epochs": None}})
    return _overlaid(base, changes)


def _overlaid(base: Settings, changes: Mapping[str, Any]) -> Settings:
    """Tables merge key by key, but one that names another component starts afresh."""
    merged = dict(base)
    for key, value in changes.items():
        if key in SPECS and isinstance(value, str) and value != "none":
            value = {"name": value}
        old = base.get(key)
        if isinstance(value, Mapping):
            is_same = isinstance(old, dict) and _keeps_the_name(value, old)
            value = _overlaid(old if is_same else {}, value)  # type: ignore[arg-type]
        merged[key] = value
    return merged


def _keeps_the_name(new: Mapping[str, Any], old: Settings) -> bool:
    spellings = {str(table.get("name")).replace("-", "_") for table in (new, old)}
    return new.get("name") is None or len(spellings) == 1


def checked(table: Any, section: Any, prefix: str = "") -> Any:
    """`table` as the Struct `section`. A wrong key or value is refused with the valid ones."""
    fields = {entry.name: entry for entry in msgspec.structs.fields(section)}
    if not isinstance(table, dict):
        raise InputError(f"{prefix[:-1]} is a table, with the keys: {', '.join(fields)}")
    values: Settings = {}
    for key, value in table.items():
        kind = choose("setting", prefix + key, {prefix + k: f.type for k, f in fields.items()})
        options = (kind, *get_args(kind))
        inner = next((o for o in options if isinstance(o, type) and issubclass(o, Struct)), None)
        if value in (None, "none") and type(None) in options:  # TOML has no null
            values[key] = None
        elif inner:
            values[key] = checked(value, inner, f"{prefix}{key}.")
        elif key in SPECS:
            values[key] = resolve(SPECS[key], value)
        elif isinstance(value, dict):  # of a name or a table, the error must be about the table
            table_kind = next((o for o in options if get_origin(o) is dict), kind)
            values[key] = convert(value, table_kind, prefix + key)
        else:
            values[key] = convert(value, kind, prefix + key)
    if missing := [prefix + k for k, entry in fields.items() if entry.required and k not in values]:
        raise InputError(f"the config must also set {' and '.join(missing)}")
    return section(**values)


def nested(settings: Mapping[str, Any]) -> Settings:
    """Dotted keys as tables within tables."""
    table: Settings = {}
    # A component's name goes first, or it would wipe the settings given before it.
    for key in sorted(settings, key=lambda key: key.removesuffix(".name").count(".")):
        value = settings[key]
        for part in reversed(key.split(".")):
            value = {part: value}
        table = _overlaid(table, value)
    return table


def _with_parents(source: ConfigSource, children: tuple[Path, ...] = ()) -> Settings:
    if isinstance(source, Config):
        return msgspec.to_builtins(source)
    if isinstance(source, Mapping):
        table = plain(source)
    else:
        path = Path(children[-1].parent if children else "", source)
        if str(source) in shipped() or not (path.suffix or path.is_file()):
            path = choose("config", str(source), shipped())
        if not path.is_file() or path.resolve() in children:
            raise InputError(
                f"the config {path} {'extends itself' if path.is_file() else 'is missing'}"
            )
        table, children = {"name": path.stem} | read_toml(path), (*children, path.resolve())
    parent = table.pop("extends", None)
    return merge(_with_parents(str(parent), children) if parent else {}, table)
