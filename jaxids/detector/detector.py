"""A trained detector: it scores flows, gives verdicts, and is saved and loaded."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import msgspec
import numpy as np
import pandas as pd

from jaxids.core import Model, Params
from jaxids.data import Flows, Schema, read
from jaxids.data.encoder import Encoder
from jaxids.detector import metrics, storage
from jaxids.detector.components import build, is_imported
from jaxids.detector.config import Config
from jaxids.detector.inputs import Inputs
from jaxids.detector.scoring import map_rows
from jaxids.errors import InputError
from jaxids.problems.training import outputs_for, parameter_shapes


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
    run: Run
    params: Params

    def __repr__(self) -> str:
        return f"<Detector {self.config.name}: {len(self.features)} {self.schema.layout} features>"

    @property
    def features(self) -> list[str]:
        return list(self.schema.columns)

    @cached_property
    def model(self) -> Model:
        return build("model", self.config.model)

    def score(self, data: Any) -> np.ndarray:
        """One number a row; higher is more suspect."""
        return self._judge(read(data, schema=self.schema))[0]

    def predict(self, data: Any) -> np.ndarray:
        """True for an attack."""
        return self.score(data) > self.threshold

    def assess(self, data: Any) -> Verdicts:
        """Scores, verdicts and families."""
        score, likeliest = self._judge(read(data, schema=self.schema))
        attack = score > self.threshold
        return Verdicts(score, attack, pd.Categorical.from_codes(attack * likeliest, self.classes))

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

    def _judge(self, flows: Flows) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score, and its likeliest class among the attacks."""
        x = Inputs(self.encoder, flows, self.config.sequence)
        chances = map_rows(self.model.probabilities, self.params, x)
        if chances.shape[1] == 1:
            return chances[:, 0], np.ones(len(chances), int)
        chances = np.maximum(chances, 0)  # a linear output can stray below
        score = chances[:, 1:].sum(axis=1) / np.maximum(chances.sum(axis=1), 1e-30)
        return score, 1 + chances[:, 1:].argmax(axis=1)


def load(path: str | os.PathLike, trust: bool = False) -> Detector:
    """Open a saved detector. One whose model is named by import path needs `trust`."""
    fields, arrays = storage.read(path, Description)
    if is_imported(fields.config.model) and not trust:
        raise InputError(
            f"{path} would run the code {fields.config.model['name']!r}; if you trust it, open it "
            "with jaxids.load(path, trust=True)"
        )
    model = build("model", fields.config.model)
    shapes = parameter_shapes(model, len(fields.encoder.owners), outputs_for(len(fields.classes)))
    wanted = _by_name(shapes)
    if any(name not in arrays or arrays[name].shape != wanted[name].shape for name in wanted):
        raise storage.damaged(path, "its arrays do not fit its model")
    params = jax.tree.structure(shapes).unflatten(arrays[name] for name in wanted)
    return Detector(**msgspec.structs.asdict(fields), params=jax.device_put(params))


def _by_name(tree: Any) -> dict[str, Any]:
    return {
        "params." + jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }
