"""The rows that every trial trains and is measured on, and one trial on them."""

import hashlib
from typing import TYPE_CHECKING, Any

import jax
import msgspec
import numpy as np
import pandas as pd

import jaxids
from jaxids.config.components import Spec, build, by_content
from jaxids.config.schema import Config
from jaxids.data import Flows, splits
from jaxids.detector import calibration, holdout, metrics
from jaxids.detector.training import train, with_features
from jaxids.errors import InputError

if TYPE_CHECKING:
    from jaxids.selection import Selection, Selector

MEASURES = metrics.MEASURES | {
    "recall_at_far": metrics.Measure("recall at a fixed false-alarm rate")
}
Figures = dict[str, float | None]  # by the keys of MEASURES


class Validation:
    """Training rows cut in two, as `jaxids train` cuts test rows from them."""

    def __init__(
        self, flows: Flows, config: Config, seed: int, share: float, rows: int | None, spare: bool
    ) -> None:
        self.seed, self.far = seed, config.far or calibration.DEFAULT_RATE
        self.names_families = config.classes == "families"
        flows = with_features(flows, config).labelled()
        if spare:
            flows, _ = holdout.hold_out(flows, config, seed)
        if rows is not None:
            if config.sequence:
                raise InputError("a sample of rows would break up the config's sequences")
            flows = flows.take(splits.sample(flows, rows, seed))
        self.training, self.held = holdout.hold_out(flows, _with_data(config, holdout=share), seed)
        if self.held.attack.all() or not self.held.attack.any():
            found = "attacks" if self.held.attack.any() else "normal"
            raise InputError(
                "tuning needs both normal flows and attacks to measure on, and all "
                f"{len(self.held):,} validation rows are {found}"
            )
        self._contents = [splits.content_hash(part) for part in (self.training, self.held)]
        self._selections: dict[bytes, Selection] = {}

    def measures(self) -> dict[str, metrics.Measure]:
        """Those for which these rows give a figure."""
        attack, seen = self.held.attack, tuple(pd.Categorical(self.training.labels).unique())
        perfect = self._figures((attack * 1.0, attack, pd.Categorical(self.held.families)), seen)
        return {name: MEASURES[name] for name, figure in perfect.items() if figure is not None}

    def identity(self, config: Config) -> str:
        """A hash of all that decides a trial of `config`."""
        settings = msgspec.to_builtins(config) | {"name": None, "description": None}
        causes = by_content(settings), self._contents, self.seed, self.far, jaxids.__version__
        return hashlib.sha256(msgspec.json.encode(causes, order="sorted")).hexdigest()[:24]

    def measure(self, config: Config) -> Figures:
        """Train with `config`, and give every figure of the validation rows."""
        selector = self._remembering(config.select) if config.select else None
        config = _with_data(config, drop=())  # the rows lack those columns already
        detector = train(self.training, config, self.seed, habits=False, selector=selector)
        return self._figures(detector.assess(self.held), detector.seen)

    def _figures(self, verdicts: tuple[Any, Any, Any], seen: tuple[str, ...]) -> Figures:
        figures = metrics.of_verdicts(self.held, verdicts, seen, self.names_families)
        figures["recall_at_far"] = metrics.recall_at(self.held.attack, verdicts[0], self.far)
        return {name: figures.get(name) for name in MEASURES}

    def _remembering(self, spec: Spec) -> Selector:
        """A selector that searches once, however many trials differ only in what follows it."""

        def select(
            flows: Flows, targets: np.ndarray, key: jax.Array, *more: Any, **named: Any
        ) -> Any:
            arrays = flows.fingerprints, targets, np.asarray(jax.random.key_data(key))
            causes = b"".join([msgspec.json.encode(spec), *(array.tobytes() for array in arrays)])
            name = hashlib.sha256(causes).digest()
            if name not in self._selections:
                self._selections[name] = build("selector", spec)(
                    flows, targets, key, *more, **named
                )
            return self._selections[name]

        return select


def _with_data(config: Config, **changes: Any) -> Config:
    return msgspec.structs.replace(config, data=msgspec.structs.replace(config.data, **changes))
