"""A trained detector: it scores flows, gives verdicts, and is saved and loaded."""

import os
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import jax
import msgspec
import numpy as np
import pandas as pd

from jaxids.config.components import build, is_imported
from jaxids.config.schema import Config
from jaxids.core import Model, Params
from jaxids.data import Schema, read
from jaxids.data.encoder import Encoder
from jaxids.detector import calibration, metrics, storage
from jaxids.detector.calibration import Calibration
from jaxids.detector.profile import Profile
from jaxids.errors import InputError
from jaxids.scorers.inputs import Inputs
from jaxids.scorers.joint.scorer import Joint
from jaxids.scorers.network import Network
from jaxids.scorers.reasons import Strongest
from jaxids.scorers.scoring import map_rows

UNKNOWN = "unknown"  # the family of an alert that is like no attack in training


class Verdicts(NamedTuple):
    score: np.ndarray  # higher is more suspect
    attack: np.ndarray  # True above the threshold
    family: pd.Categorical  # NORMAL, or what kind of attack


class Run(msgspec.Struct, frozen=True):
    """How a detector came to be."""

    seed: int
    rows: int
    train_loss: float  # over all training rows
    evaluations: int  # of every stage
    seconds: float
    device: str
    curve: list[tuple[int, float, float | None]]  # evaluations, seconds and best loss so far
    feature_scores: dict[str, float] = {}  # from the selector
    notes: list[str] = []
    interrupted: bool = False


class Description(msgspec.Struct, frozen=True):
    """All of a detector but its arrays."""

    config: Config
    schema: Schema
    encoder: Encoder
    classes: tuple[str, ...]  # NORMAL first
    seen: tuple[str, ...]  # the attacks among the training rows
    threshold: float
    calibration: Calibration | None  # if the threshold was set for a false-alarm rate
    profile: Profile
    run: Run


@dataclass(frozen=True, eq=False, repr=False)
class Detector:
    """Methods that take `data` accept whatever `jaxids.read` does."""

    config: Config
    schema: Schema
    encoder: Encoder
    classes: tuple[str, ...]
    seen: tuple[str, ...]
    threshold: float
    calibration: Calibration | None
    profile: Profile
    run: Run
    params: Params

    def __repr__(self) -> str:
        return f"<Detector {self.config.name}: {len(self.features)} {self.schema.layout} features>"

    def __getstate__(self) -> dict[str, Any]:
        """The fields alone, as compiled functions cannot be copied or sent to another process."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def features(self) -> list[str]:
        return list(self.schema.columns)

    @cached_property
    def model(self) -> Model:
        return build("model", self.config.model)

    @cached_property
    def scorer(self) -> Joint | Network:
        return scorer_for(self.config)

    def score(self, data: Any) -> np.ndarray:
        """One number a row; higher is more suspect."""
        return map_rows(self.scorer.score, self.params, self._inputs(data))

    def predict(self, data: Any) -> np.ndarray:
        """True for an attack."""
        return self.score(data) > self.threshold

    def assess(self, data: Any) -> Verdicts:
        """Scores, verdicts and families."""
        flows = read(data, schema=self.schema)
        score = self.score(flows)
        attack = score > self.threshold
        classes = np.zeros(len(score), int)
        if attack.any():
            classes[attack] = 1 + self.family_scores(flows, attack).argmax(axis=1)
        codes, names = pd.factorize(np.array(self.classes + (UNKNOWN,) * bool(self.config.joint)))
        return Verdicts(score, attack, pd.Categorical.from_codes(codes[classes], names))

    def family_scores(self, data: Any, rows: Any = slice(None)) -> np.ndarray:
        """[rows, families] on a log scale, for `classes[1:]` and, if it can say so, the unknown."""
        return map_rows(self.scorer.families, self.params, self._inputs(data, rows))

    def reasons(self, data: Any, count: int = 3) -> np.ndarray:
        """[rows, count]: the `features` that raised each score most, by position; -1 for none."""
        if count < 1:
            raise InputError(f"the number of reasons must be at least 1; got {count}")
        strongest = Strongest(self.scorer.blame, count)
        return map_rows(strongest, (self.params, *self._for_reasons), self._inputs(data))

    def explain(self, data: Any, count: int = 3) -> pd.DataFrame:
        """Each alert's reasons, one a line: its row in `data`, column, value and usual range."""
        flows = read(data, schema=self.schema)
        rows = np.flatnonzero(self.predict(flows))
        usual = {name: self.profile.usual(name) for name in self.features}
        lines = [
            (row, name, flows.features[name][row], usual[name])
            for row, positions in zip(rows, self.reasons(flows.take(rows), count), strict=True)
            for name in np.array(self.features)[positions[positions >= 0]].tolist()
        ]
        return pd.DataFrame(lines, columns=["row", "column", "value", "usual"])

    def calibrate(self, data: Any, far: float | None = None) -> "Detector":
        """The same detector, with its threshold set on the normal traffic in `data`.

        That is the rows labelled as normal, or all rows if there are no labels. They should not
        have been trained on. Without `far`, the rate is the detector's own, or else 1%.
        """
        flows = read(data, schema=self.schema)
        is_normal = calibration.normal_rows(flows)
        far = (self.config.far or calibration.DEFAULT_RATE) if far is None else far
        threshold, outcome = calibration.calibrate(self.score(flows)[is_normal], far)
        config = msgspec.structs.replace(self.config, far=float(far))
        return replace(self, config=config, threshold=threshold, calibration=outcome)

    def evaluate(self, data: Any) -> dict[str, Any]:
        """Metrics on the labelled rows of `data`."""
        flows = read(data, schema=self.schema).labelled()
        score, attack, family = self.assess(flows)
        return (
            metrics.binary_metrics(flows.attack, attack, score)
            | metrics.family_metrics(flows, attack, self.seen)
            | (metrics.class_metrics(flows, family) if self.config.classes == "families" else {})
        )

    def save(self, path: str | os.PathLike, overwrite: bool = False) -> None:
        fields = Description(*(getattr(self, name) for name in Description.__struct_fields__))
        storage.write(path, fields, _by_name(self.params), overwrite)

    def _inputs(self, data: Any, rows: Any = slice(None)) -> Inputs:
        return Inputs(self.encoder, read(data, schema=self.schema), self.config.sequence, rows)

    @cached_property
    def _for_reasons(self) -> tuple[Any, Any]:
        """A typical normal row, encoded, and which inputs [columns, inputs] each column has."""
        typical = self.encoder.transform(read(self.profile.typical(), schema=self.schema))[0]
        belongs = np.equal.outer(self.features, self.encoder.owners).astype(np.float32)
        return jax.device_put((typical, belongs))


def scorer_for(config: Config) -> Joint | Network:
    return _scorer(Joint if config.joint else Network, build("model", config.model))


@cache
def _scorer(kind: type[Joint] | type[Network], model: Model) -> Joint | Network:
    """One object for each, as its methods are compiled anew for every new one."""
    return kind(model)


def load(path: str | os.PathLike, trust: bool = False) -> Detector:
    """Open a saved detector. One whose model is named by import path needs `trust`."""
    fields, arrays = storage.read(path, Description)
    if is_imported(fields.config.model) and not trust:
        raise InputError(
            f"{path} would run the code {fields.config.model['name']!r}; if you trust it, open it "
            "with jaxids.load(path, trust=True)"
        )
    # The default detector's network reads ramps, and any other reads the encoder's inputs.
    inputs = len(arrays.get("params.ramps.owner", fields.encoder.owners))
    shapes = scorer_for(fields.config).shapes(inputs, len(fields.classes))
    wanted = _by_name(shapes)
    fixed = {name: leaf.shape for name, leaf in wanted.items() if leaf is not ...}
    if set(arrays) != set(wanted) or any(arrays[name].shape != fixed[name] for name in fixed):
        raise storage.damaged(path, "its arrays do not fit its model")
    params = jax.tree.unflatten(jax.tree.structure(shapes), [arrays[name] for name in wanted])
    return Detector(**msgspec.structs.asdict(fields), params=jax.device_put(params))


def _by_name(tree: Any) -> dict[str, Any]:
    return {
        "params." + jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }
