"""Budgets in evaluations, which make methods that an optimizer trains comparable."""

from msgspec.structs import replace

from jaxids.config.components import build
from jaxids.config.loading import load_config
from jaxids.config.schema import Config
from jaxids.errors import InputError
from jaxids.scorers import scorer_for

QUICK_EVALUATIONS = 3_000


def has_budget(config: Config) -> bool:
    """Whether an optimizer trains all of it, so that its evaluations say what it costs."""
    return scorer_for(config).has_budget


def budget_of(config: Config) -> int:
    """The most evaluations that all stages spend together, selection apart."""
    return config.training.evaluations + _beside_training(config)


def within(config: Config, budget: int) -> Config:
    """The config with all stages scaled alike, so that together they spend `budget` at most."""
    assert config.optimizer
    factor = budget / budget_of(config)
    least = build("optimizer", config.optimizer).population + 1
    for name, floor in (("structure", least), ("finetune", 1)):
        if stage := getattr(config, name):
            scaled = replace(stage, evaluations=max(int(factor * stage.evaluations), floor))
            config = replace(config, **{name: scaled})
    rest = budget - _beside_training(config)
    if rest < least:
        raise InputError(f"{budget:,} evaluations are too few for {config.name} to begin")
    return load_config(config, {"training.evaluations": rest})


def shortened(config: Config) -> Config:
    """The config at a size that only shows whether it runs."""
    if not has_budget(config):
        return config
    if config.structure:
        config = replace(config, structure=replace(config.structure, steps=1))
    if config.training.epochs:
        return config
    return within(config, min(budget_of(config), QUICK_EVALUATIONS))


def _beside_training(config: Config) -> int:
    spent = config.finetune.evaluations if config.finetune else 0
    if search := config.structure:
        outer = build("optimizer", search.optimizer)
        masks = outer.population + search.steps * outer.evaluations + 1  # the winner's second run
        spent += masks * (search.evaluations + 1)
    return spent
