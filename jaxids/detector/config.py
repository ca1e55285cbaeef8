"""What a config can say, and how one is put together from TOML files and overrides."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct, field

from jaxids.core.settings import Count, NonNegative, Positive
from jaxids.data.encoder import Categories, Scaling
from jaxids.detector.components import Spec, convert, resolve
from jaxids.errors import InputError, choose

Fraction = Annotated[float, Meta(gt=0, lt=1)]
Table = dict[str, Any]

# A wheel holds the configs inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).parents[1]
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


class Data(Struct, frozen=True):
    categories: Categories = "codes"
    scaling: Scaling = "log"
    drop: tuple[str, ...] = ()  # columns that are no features here
    identifiers: tuple[str, ...] = ()  # identifier columns that are features here
    balance: Count | None = None  # train on as many normal rows as attacks, at most this many each
    holdout: Fraction = 0.2  # the share of rows tested on when no test rows are given


class Training(Struct, frozen=True):
    loss: Literal["mse", "cross-entropy"] = "mse"
    batch: Count | None = None  # rows; all of them if unset
    evaluations: Count = 20_000
    epochs: Count | None = None  # passes over the rows; if set, it decides the budget instead
    patience: Count | None = None  # stop after this many evaluations without gain


class Finetune(Struct, frozen=True):
    """A second optimizer, which starts where the first ended."""

    optimizer: Spec
    evaluations: Count = 1_000
    batch: Count | None = None


class Structure(Struct, frozen=True):
    """The search for hidden nodes. The config's own optimizer trains under each mask."""

    optimizer: Spec = field(default_factory=lambda: {"name": "chicken_swarm", "birds": 10})
    steps: Count = 3
    evaluations: Count = 2_000  # for each mask
    beta: NonNegative = 0.01
    validation: Fraction = 0.2


class Sequences(Struct, frozen=True):
    """Judge each flow together with its host's flows just before it."""

    host: str
    time: str
    window: Count = 8


class Adversarial(Struct, frozen=True):
    """Train again each round, with copies of attacks disguised against the last detector."""

    add: dict[str, NonNegative]  # column -> the most that an attacker may add
    rounds: Count = 2
    rows: Count = 10_000  # attacks disguised in each round
    optimizer: Spec = field(default_factory=lambda: {"name": "bee_colony"})
    evaluations: Count = 100  # for each of them


class JointSettings(Struct, frozen=True):
    """Trees joined with novelty. The config's model then tells normal rows from forged ones."""

    trees: Count = 300
    rate: Positive = 0.2  # of the boosting
    ramps: Count = 8  # at most, for each number
    components: Count = 128  # of the mixture
    least_variance: Positive = 0.002
    swapped: Fraction = 0.2  # the mean share of a forged row's columns that are another row's


class Config(Struct, frozen=True):
    model: Spec
    optimizer: Spec
    name: str = "custom"
    description: str = ""
    classes: Literal["binary", "families"] = "binary"
    data: Data = Data()
    training: Training = Training()
    select: Spec | None = None
    structure: Structure | None = None
    finetune: Finetune | None = None
    sequence: Sequences | None = None
    adversarial: Adversarial | None = None
    joint: JointSettings | None = None
    far: Fraction | None = None  # the false-alarm rate to set the threshold for

    def __post_init__(self) -> None:
        if (self.data.scaling == "log-only") != bool(self.joint):
            raise InputError("data.scaling must be log-only with a [joint] table, and only then")
        conflicts = {
            "structure": self.structure,
            "finetune": self.finetune,
            "sequence": self.sequence,
            "training.epochs": self.training.epochs,
            "one-hot categories": self.data.categories == "one-hot",
        }
        if self.joint and (used := [name for name, is_set in conflicts.items() if is_set]):
            raise InputError(
                f"the config {self.name} has a [joint] table, so it takes no {used[0]}"
            )


ConfigSource = str | os.PathLike | Mapping[str, Any] | Config
SPECS = {"model": "model", "optimizer": "optimizer", "select": "selector"}  # key -> kind


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(CONFIGS.glob("*.toml"), key=lambda p: p.stem)}


def load_config(source: ConfigSource, settings: Mapping[str, Any] | None = None) -> Config:
    """A config by name, file or table, with `settings` such as {"model.hidden": 21} on top."""
    overrides = nested(settings or {})
    table = _with_parents(source)
    methods = table.pop("methods", {})
    if method := overrides.pop("method", None) or table.get("method"):
        table = merge(table, choose("method", str(method), methods))
    table.pop("method", None)
    if "training.evaluations" in (settings or {}):  # or `epochs` would overrule it
        table = merge(table, {"training": {"epochs": None}})
    return checked(merge(table, overrides), Config)


def parse_settings(pairs: Iterable[str]) -> Table:
    """KEY=VALUE pairs. A value is read as TOML, or else as plain text."""
    settings = {}
    for pair in pairs:
        key, is_pair, text = (part.strip() for part in pair.partition("="))
        if not (key and is_pair):
            raise InputError(f"--set takes KEY=VALUE, such as model.hidden=21; got {pair!r}")
        try:
            settings[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = text
    return settings


def read_toml(path: Path) -> Table:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def merge(base: Table, changes: Mapping[str, Any]) -> Table:
    """Tables merge key by key, but one that names another component starts afresh."""
    merged = dict(base)
    for key, value in changes.items():
        if key in SPECS and isinstance(value, str) and value != "none":
            value = {"name": value}
        old = base.get(key)
        if isinstance(value, Mapping):
            is_same = isinstance(old, dict) and value.get("name") in (None, old.get("name"))
            value = merge(old if is_same else {}, value)  # type: ignore[arg-type]
        merged[key] = value
    return merged


def checked(table: Any, section: Any, prefix: str = "") -> Any:
    """`table` as the Struct `section`. A wrong key or value is refused with the valid ones."""
    fields = {entry.name: entry for entry in msgspec.structs.fields(section)}
    if not isinstance(table, dict):
        raise InputError(f"{prefix[:-1]} is a table, with the keys: {', '.join(fields)}")
    values: Table = {}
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
        else:
            values[key] = convert(value, kind, prefix + key)
    if missing := [prefix + k for k, entry in fields.items() if entry.required and k not in values]:
        raise InputError(f"the config must also set {' and '.join(missing)}")
    return section(**values)


def nested(settings: Mapping[str, Any]) -> Table:
    """Dotted keys as tables within tables."""
    table: Table = {}
    # A component's name goes first, or it would wipe the settings given before it.
    for key in sorted(settings, key=lambda key: key.removesuffix(".name").count(".")):
        value = settings[key]
        for part in reversed(key.split(".")):
            value = {part: value}
        table = merge(table, value)
    return table


def _with_parents(source: ConfigSource, children: tuple[Path, ...] = ()) -> Table:
    if isinstance(source, Config):
        return msgspec.to_builtins(source)
    if isinstance(source, Mapping):
        table = dict(source)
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
