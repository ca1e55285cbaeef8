"""What tuning found, and the config file that it is written to."""

import os
from dataclasses import dataclass
from typing import Any

import msgspec
import pandas as pd
import tomli_w

from jaxids.atomic import writing_file
from jaxids.config.components import names_in
from jaxids.config.loading import load_config
from jaxids.config.objects import is_object
from jaxids.config.schema import Config
from jaxids.errors import InputError
from jaxids.problems.black_box import Trial
from jaxids.tuning.validation import MEASURES


@dataclass(frozen=True)
class Tuned:
    """The result of `jaxids.tune`.

    Attributes:
        config: The best, as `jaxids.train` takes it.
        metric: What the value of a trial is.
        best: Its trial, with the `settings` by name and their `value` on the validation rows.
        untuned: The trial of the config as it was given.
        trials: All that finished, in the order in which the optimizer asked for them.
        resumed: How many of them an earlier call had stored.
        training_rows: How many each trial was given to train on.
        validation_rows: How many it was measured on.
        interrupted: Whether Ctrl-C ended the search.

    Example:
        >>> tuned = jaxids.tune(jaxids.simulate(5000), "rnn-gd", trials=12)
        >>> tuned.best.settings, tuned.frame().sort_values("value")
    """

    config: Config
    metric: str
    best: Trial
    untuned: Trial
    trials: list[Trial]
    resumed: int
    training_rows: int
    validation_rows: int
    interrupted: bool

    def __repr__(self) -> str:
        return f"<Tuned {self.config.name}: {self.summary}>"

    @property
    def summary(self) -> str:
        """What tuning gained, in words."""
        measure = MEASURES[self.metric]
        untuned = "not measured" if self.untuned.value is None else measure.text(self.untuned.value)
        return (
            f"validation {measure.title} {measure.text(self.best.value)} in the best of "
            f"{len(self.trials):,} trials, and {untuned} untuned"
        )

    def frame(self) -> pd.DataFrame:
        """The trials as a table.

        Returns:
            A row for each, numbered from 1, with its settings, its `value` and any `error`.
        """
        rows = [t.settings | {"value": t.value, "error": t.error} for t in self.trials]
        return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="trial"))

    def toml(self) -> str:
        """The text that `save` writes.

        Returns:
            The whole config, so that it means the same if the one that it came from changes.
        """
        table = _as_toml_holds_it(self.config)
        if objects := list(filter(is_object, names_in(table))):
            raise InputError(f"a config file cannot hold {objects[0]}; name it as file.py:function")
        table["description"] = f"{table.pop('name')}, tuned: {self.summary}"
        return tomli_w.dumps(table)

    def save(self, path: str | os.PathLike, overwrite: bool = False) -> None:
        """Write the best config to a file, which `jaxids train --config` takes.

        Args:
            path: A TOML file.
            overwrite: Replace the file if it exists.

        Example:
            >>> jaxids.tune(jaxids.simulate(5000), "rnn-gd", trials=12).save("tuned.toml")
        """
        if os.path.lexists(path) and not overwrite:
            raise InputError(f"{path} already exists; choose another name, or ask to overwrite it")
        text = self.toml()
        with writing_file(path) as draft:
            draft.write_text(text, encoding="utf-8")


def _as_toml_holds_it(config: Config) -> dict[str, Any]:
    """TOML has no null. Those are left out, or written as "none" if a default would step in."""
    for null in (None, "none"):
        table = _with_nulls_as(null, msgspec.to_builtins(config))
        if _as_json(load_config(table)) == _as_json(config):
            return table
    raise InputError(f"a config file cannot hold the None among the settings of {config.name}")


def _with_nulls_as(null: str | None, table: dict[str, Any]) -> dict[str, Any]:
    written: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            written[key] = _with_nulls_as(null, value)
        elif value is not None:
            written[key] = value
        elif null:
            written[key] = null
    return written


def _as_json(config: Config) -> bytes:
    return msgspec.json.encode(config, order="sorted")
