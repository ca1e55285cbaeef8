"""The methods of a study: grids expanded into configs, with equal budgets."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from jaxids.config.components import build
from jaxids.config.loading import SPECS, load_config, shipped
from jaxids.config.schema import Config, Settings
from jaxids.core.settings import Count
from jaxids.errors import InputError, unknown
from jaxids.studies.baselines import BASELINES, Baseline, baseline

Budget = Count | Literal["own"]  # "own" leaves a config the budget that it names
ADAM = {"name": "gradient", "rule": "adam", "rate": 0.01, "schedule": "cosine"}
QUICK_EVALUATIONS = 3_000
MOST_IN_GRID = 1_000
IN_A_FILE = re.compile(r".+\.py:\w+")


class Entry(Struct, frozen=True):
    """One [[methods]] table: a config or a baseline, once for each combination in `grid`."""

    name: str = ""
    config: str | None = None
    baseline: str | None = None
    set: Settings = {}
    grid: Settings = {}
    evaluations: Budget | None = None


class Method(Struct, frozen=True):
    name: str
    recipe: Config | Baseline


def expand(
    entries: list[Entry], baselines: list[str], budget: Budget, reference: str, folder: Path
) -> list[Method]:
    """Every method. The baseline "adam" is the reference's network, or else the first network."""
    methods = [method for entry in entries for method in _grid(entry, budget, folder)]
    for name in baselines:
        if name not in (known := [*BASELINES, "adam"]):
            raise unknown("baseline", name, known)
        recipe = _with_adam(methods, reference) if name == "adam" else baseline(name, {})
        methods.append(Method(name, recipe))
    return methods


def is_network(recipe: Config | Baseline) -> bool:
    """Whether an optimizer trains all of it, so that a budget of evaluations says what it costs."""
    return isinstance(recipe, Config) and not recipe.joint


def shortened(method: Method) -> Method:
    """The method at a size that only shows whether it runs."""
    config: Any = method.recipe
    if not is_network(config):
        return method
    if config.structure:
        config = replace(config, structure=replace(config.structure, steps=1))
    if config.training.epochs is None:
        config = within(config, min(budget_of(config), QUICK_EVALUATIONS))
    return replace(method, recipe=config)


def budget_of(config: Config) -> int:
    """The most evaluations that all stages spend together, selection apart."""
    return config.training.evaluations + _beside_training(config)


def within(config: Config, budget: int) -> Config:
    """The config with all stages scaled alike, so that together they spend `budget` at most."""
    factor = budget / budget_of(config)
    least = build("optimizer", config.optimizer).population + 1
    for name, floor in (("structure", least), ("finetune", 1)):
        if stage := getattr(config, name):
            scaled = replace(stage, evaluations=max(int(factor * stage.evaluations), floor))
            config = replace(config, **{name: scaled})
    rest = budget - _beside_training(config)
    if rest < least:
        raise InputError(f"{budget:,} evaluations are too few for {config.name} to begin")
    return replace(config, training=replace(config.training, evaluations=rest, epochs=None))


def _beside_training(config: Config) -> int:
    spent = config.finetune.evaluations if config.finetune else 0
    if search := config.structure:
        outer = build("optimizer", search.optimizer)
        masks = outer.population + search.steps * outer.evaluations + 1  # the winner's second run
        spent += masks * (search.evaluations + 1)
    return spent


def _grid(entry: Entry, budget: Budget, folder: Path) -> Iterator[Method]:
    if (entry.config is None) == (entry.baseline is None):
        raise InputError("each [[methods]] table sets either config or baseline")
    axes = _dotted(entry.grid)
    for key, values in axes.items():
        if not (isinstance(values, list) and values):
            raise InputError(f"grid.{key} must be a list of values; got {values!r}")
    if (size := math.prod(map(len, axes.values()))) > MOST_IN_GRID:
        raise InputError(f"a grid has {size:,} methods, and at most {MOST_IN_GRID:,} are supported")
    title = entry.name or entry.baseline or Path(str(entry.config)).stem
    for values in itertools.product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        name = ", ".join([title, *itertools.starmap(_caption, point.items())])
        try:
            recipe = _recipe(entry, _dotted(entry.set) | point, budget, folder)
        except InputError as error:
            raise InputError(f"in the method {name!r}: {error}") from None
        yield Method(name, recipe)


def _recipe(entry: Entry, settings: Settings, budget: Budget, folder: Path) -> Config | Baseline:
    if entry.config is None:
        return baseline(str(entry.baseline), settings)
    is_file = entry.config not in shipped() and Path(entry.config).suffix
    config = load_config(
        folder / entry.config if is_file else entry.config, _from_folder(settings, folder)
    )
    budget = entry.evaluations or budget
    sets_budget = settings.keys() & {"training.evaluations", "training.epochs"}
    if budget == "own" or sets_budget or not is_network(config):
        return config
    return within(config, budget)


def _with_adam(methods: list[Method], reference: str) -> Config:
    networks = [method for method in methods if is_network(method.recipe)]
    if not networks:
        raise InputError("the baseline adam trains the study's network, and this study has none")
    config: Any = next((m for m in networks if m.name == reference), networks[0]).recipe
    settings = {"optimizer": ADAM, "structure": None, "finetune": None, "training.patience": None}
    adam = load_config(config, settings)
    return adam if config.training.epochs else within(adam, budget_of(config))


def _caption(key: str, value: Any) -> str:
    if isinstance(value, Mapping):
        return " ".join(str(v) if k == "name" else f"{k} {v}" for k, v in value.items())
    if key == "select" and value == "none":
        return "all features"
    return str(value) if key in SPECS else f"{key.rpartition('.')[2]} {value}"


def _dotted(table: Settings, prefix: str = "") -> Settings:
    """TOML's nested tables as the dotted keys that `--set` takes."""
    flat: Settings = {}
    for key, value in table.items():
        flat |= (
            _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _from_folder(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _from_folder(inner, folder) for key, inner in value.items()}
    return str(folder / value) if isinstance(value, str) and IN_A_FILE.fullmatch(value) else value
