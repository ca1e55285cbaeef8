"""The methods of a study: each [[methods]] table and baseline, as a named config."""

import re
from collections import Counter
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from jaxids.config.imports import is_import_path
from jaxids.config.loading import load_config, shipped
from jaxids.config.schema import Config, Settings
from jaxids.core.settings import Count
from jaxids.errors import InputError, unknown
from jaxids.scorers import scorer_for
from jaxids.studies.methods import grids
from jaxids.studies.methods.baselines import BASELINES, baseline, title_of
from jaxids.studies.methods.budgets import budget_of, has_budget, within

Budget = Count | Literal["own"]  # "own" leaves a config the budget that it names
ADAM = {"name": "gradient", "rule": "adam", "rate": 0.01, "schedule": "cosine"}
IN_A_FILE = re.compile(r".+\.py:\w+")


class Entry(Struct, frozen=True):
    """One [[methods]] table: a config or a baseline, once for each combination in `grid`."""

    name: str = ""
    config: str | None = None
    baseline: str | None = None
    set: Settings = {}
    grid: Settings = {}
    evaluations: Budget | None = None
    group: str = ""


class Method(Struct, frozen=True):
    name: str
    recipe: Config
    full_name: str  # with every setting of its grid; the study's file may use either
    group: str = ""  # a method without one is compared in every group


class Shared(NamedTuple):
    """What the study gives all of its methods."""

    budget: Budget
    reference: str
    classes: str | None  # if it says which
    folder: Path  # where paths start from


class Draft(NamedTuple):
    """A method whose config is still to be made."""

    name: str
    full_name: str
    entry: Entry
    settings: Settings


def expand(entries: list[Entry], baselines: list[str], shared: Shared) -> list[Method]:
    """Every method, in the file's order.

    Baselines follow the reference, or else the first config: they learn families if it is asked
    to, and "adam" trains its network.
    """
    drafts = _told_apart([draft for entry in entries for draft in _drafts(entry)])
    configs = {n: _method(draft, shared) for n, draft in enumerate(drafts) if draft.entry.config}
    order = sorted(
        configs, key=lambda n: shared.reference not in (drafts[n].name, drafts[n].full_name)
    )
    leaders = [configs[n] for n in order]
    if leaders and shared.classes is None and _is_asked_for_families(drafts[order[0]], leaders[0]):
        shared = shared._replace(classes="families")
    methods = [configs.get(n) or _method(draft, shared) for n, draft in enumerate(drafts)]
    for name in baselines:
        if name == "adam":
            methods.append(Method(name, _with_adam(leaders), name))
        elif name in BASELINES or is_import_path(name):
            methods += [_method(draft, shared) for draft in _drafts(Entry(baseline=name))]
        else:
            raise unknown("baseline", name, [*BASELINES, "adam", "package.module:Class"])
    return methods


def _drafts(entry: Entry) -> list[Draft]:
    if bool(entry.config) == bool(entry.baseline):
        raise InputError("each [[methods]] table sets either config or baseline")
    title = entry.name or title_of(entry.baseline or "") or Path(str(entry.config)).stem
    return [
        Draft(
            ", ".join([title, *(choice.caption for choice in choices.values())]),
            ", ".join([title, *(choice.description for choice in choices.values())]),
            entry,
            grids.dotted(entry.set) | {key: choice.value for key, choice in choices.items()},
        )
        for choices in grids.combinations(entry.grid)
    ]


def _told_apart(drafts: list[Draft]) -> list[Draft]:
    """A method goes by its full name where the short one could also mean another."""
    uses = Counter(name for draft in drafts for name in {draft.name, draft.full_name})
    return [d if uses[d.name] == 1 else d._replace(name=d.full_name) for d in drafts]


def _is_asked_for_families(draft: Draft, method: Method) -> bool:
    """The default detector names its alerts unasked, and a study of it may be of two classes."""
    config = method.recipe
    return config.classes == "families" and ("classes" in draft.settings or not config.joint)


def _method(draft: Draft, shared: Shared) -> Method:
    try:
        return Method(draft.name, _recipe(draft, shared), draft.full_name, draft.entry.group)
    except InputError as error:
        raise InputError(f"in the method {draft.name!r}: {error}") from None


def _recipe(draft: Draft, shared: Shared) -> Config:
    entry, settings = draft.entry, _from_folder(draft.settings, shared.folder)
    if shared.classes:
        settings = {"classes": shared.classes} | settings
    if not entry.config:
        config = baseline(str(entry.baseline), settings)
    elif entry.config not in shipped() and Path(entry.config).suffix:
        config = load_config(shared.folder / entry.config, settings)
    else:
        config = load_config(entry.config, settings)
    scorer = scorer_for(config)  # which refuses a config that it cannot follow
    budget = entry.evaluations or shared.budget
    sets_budget = settings.keys() & {"training.evaluations", "training.epochs"}
    if budget == "own" or sets_budget or not scorer.has_budget:
        return config
    return within(config, budget)


def _with_adam(leaders: list[Method]) -> Config:
    config = next((method.recipe for method in leaders if has_budget(method.recipe)), None)
    if config is None:
        raise InputError("the baseline adam trains the study's network, and this study has none")
    settings = {"optimizer": ADAM, "structure": None, "finetune": None, "training.patience": None}
    adam = load_config(config, settings)
    return adam if config.training.epochs else within(adam, budget_of(config))


def _from_folder(value: Any, folder: Path) -> Any:
    """The settings, with each `file.py:function` among them found from `folder`."""
    if isinstance(value, dict):
        return {key: _from_folder(inner, folder) for key, inner in value.items()}
    return str(folder / value) if isinstance(value, str) and IN_A_FILE.fullmatch(value) else value
