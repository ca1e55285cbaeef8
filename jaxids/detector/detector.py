"""A trained detector: it scores flows, gives verdicts, and is saved and loaded."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import msgspec
import numpy as np
import pandas as pd

from jaxids.behaviour import COUNTS, Counts, Habits, with_counts
from jaxids.config.components import Spec, build, names_in, resolve
from jaxids.config.imports import is_import_path
from jaxids.config.objects import is_object
from jaxids.config.schema import Config
from jaxids.core import Model, Params
from jaxids.data import Flows, Schema, read, stream
from jaxids.data.encoder import Encoder
from jaxids.detector import calibration, metrics, migration, recalibration, storage
from jaxids.detector.calibration import Calibration
from jaxids.detector.contamination import without_attacks
from jaxids.detector.profile import Profile
from jaxids.detector.reasons import Sample, Wording
from jaxids.errors import InputError
from jaxids.scorers import Scorer, scorer_for
from jaxids.scorers.attributions import Strongest
from jaxids.scorers.inputs import Inputs
from jaxids.scorers.protocol import named_arrays

UNKNOWN = "unknown"  # the family of an alert that is like no attack in training
PROBES = 1024  # flows on which a doubtful threshold is tried


class Verdicts(NamedTuple):
    """What `Detector.assess` says of some flows, with one entry for each.

    Attributes:
        score: Higher is more suspect.
        attack: True where the score is above the threshold.
        family: "normal", the kind of attack, or "unknown" for an alert like no attack in training.
    """

    score: np.ndarray
    attack: np.ndarray
    family: pd.Categorical


class Run(msgspec.Struct, frozen=True):
    """How a detector came to be.

    Attributes:
        seed: That of the run.
        rows: How many it learnt from, without those that set the threshold.
        train_loss: Over those rows. The default detector's is over a random 65,536 at most.
        loss: The name of that loss.
        evaluations: Spent by all stages.
        seconds: That training took.
        device: What it ran on.
        curve: Evaluations, seconds and best loss so far, at each report of progress.
        data: A short name for the training files.
        feature_scores: The selector's score of each column, if there was one.
        notes: What the user should know, such as that rows were too few for the rate.
        interrupted: Whether Ctrl-C ended it early.
    """

    seed: int
    rows: int
    train_loss: float | None
    loss: str | None
    evaluations: int
    seconds: float
    device: str
    curve: list[tuple[int, float, float | None]]
    data: str = ""
    feature_scores: dict[str, float] = {}
    notes: list[str] = []
    interrupted: bool = False


class Description(msgspec.Struct, frozen=True):
    """All of a detector but its arrays."""

    config: Config
    schema: Schema
    encoder: Encoder
    classes: tuple[str, ...]
    seen: tuple[str, ...]
    threshold: float
    calibration: Calibration | None
    profile: Profile
    run: Run
    allow: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Detector:
    """A trained detector, as `jaxids.train` and `jaxids.load` give it.

    A detector scores each flow, and raises an alert where that is above its threshold. Its methods
    take as `data` whatever `jaxids.read` does: paths, a DataFrame or flows.

    Attributes:
        config: The settings that it was trained with.
        schema: The columns that a source must have.
        encoder: What turns those columns into the scorer's inputs.
        classes: The names that it can give, "normal" first.
        seen: The labels of the attacks among the training rows.
        threshold: A score above it is an alert.
        calibration: If the threshold was set for a false-alarm rate: the rate `asked`, the rate
            that `holds`, the normal `rows` that it was set on, and any `notes`.
        profile: What each column usually holds in normal traffic.
        run: How it came to be: its `seed`, `rows`, `train_loss`, `seconds`, `notes` and more.
        params: What the scorer has learnt.
        learnt: Fingerprints by which `calibrate` knows the training rows.
        habits: What hosts usually do, if the flows had addresses and times.
        allow: Rules for expected traffic, which `jaxids.detect` uses by default.
        sample: Some training rows, coarsely binned, for reasons. Format 1 has none.

    Example:
        >>> detector = jaxids.train(jaxids.simulate(2000))
        >>> flows = jaxids.simulate(1000, seed=1)
        >>> alerts = flows[detector.predict(flows)]
    """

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
    learnt: np.ndarray
    habits: Habits | None = None
    allow: tuple[str, ...] = ()
    sample: Sample | None = None

    def __repr__(self) -> str:
        return f"<Detector {self.config.name}: {len(self.features)} {self.schema.layout} features>"

    def __getstate__(self) -> dict[str, Any]:
        """The fields alone, as compiled functions cannot be copied or sent to another process."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def features(self) -> list[str]:
        """The columns that it judges by."""
        return list(self._feature_schema.columns)

    @cached_property
    def model(self) -> Model:
        """The config's network."""
        return build("model", self.config.model)

    @cached_property
    def scorer(self) -> Scorer:
        """Its pure functions of `params` and encoded rows."""
        return scorer_for(self.config)

    @cached_property
    def wording(self) -> Wording:
        """What puts its `reasons` into words."""
        return Wording(self.profile, self.sample)

    def score(self, data: Any) -> np.ndarray:
        """How suspect each flow is.

        Args:
            data: Flows.

        Returns:
            One real number a flow, higher being more suspect. A network's is its log-odds.

        Example:
            >>> most_suspect = flows.iloc[detector.score(flows).argmax()]
        """
        return self._map(self.scorer.score, data)

    def probability(self, data: Any) -> np.ndarray:
        """A network's probability that each flow is an attack.

        Args:
            data: Flows.

        Returns:
            One number a flow, from 0 to 1.

        Raises:
            InputError: Its scores are no probabilities, as the default detector's are not.

        Example:
            >>> network = jaxids.train(flows, "rnn-gd", settings={"training.evaluations": 900})
            >>> probabilities = network.probability(flows)
        """
        return self._map(self.scorer.probability, data)

    def predict(self, data: Any) -> np.ndarray:
        """Which flows raise an alert.

        Args:
            data: Flows.

        Returns:
            True for each flow whose score is above the threshold.

        Example:
            >>> alerts = flows[detector.predict(flows)]
        """
        return self.score(data) > self.threshold

    def assess(self, data: Any) -> Verdicts:
        """Score flows, and name the kind of attack of each alert.

        Args:
            data: Flows.

        Returns:
            Three arrays with an entry for each flow: its `score`, whether it is an `attack`, and
            its `family`, which is one of `classes` or "unknown".

        Example:
            >>> counts = detector.assess(flows).family.value_counts()
        """
        flows = self.read(data)
        score = self.score(flows)
        attack = score > self.threshold
        classes = np.zeros(len(score), int)
        if attack.any():
            classes[attack] = 1 + self.family_scores(flows, attack).argmax(axis=1)
        codes, names = pd.factorize(np.array([*self.classes, UNKNOWN]))
        return Verdicts(score, attack, pd.Categorical.from_codes(codes[classes], names))

    def family_scores(self, data: Any, rows: Any = slice(None)) -> np.ndarray:
        """How much each flow is like each kind of attack, whether or not it raises an alert.

        Args:
            data: Flows.
            rows: Only these flows, by position or by a mask.

        Returns:
            [rows, families] on a log scale, for `classes[1:]`. If the detector can call an attack
            unknown, one more column stands for that.

        Example:
            >>> likeliest = detector.family_scores(flows).argmax(axis=1)
        """
        return self._map(self.scorer.families, data, rows)

    def reasons(self, data: Any, count: int = 3, rows: Any = slice(None)) -> np.ndarray:
        """The columns that raised each flow's score most. `explain` puts them into words.

        Args:
            data: Flows.
            count: The most columns for one flow.
            rows: Only these flows, by position or by a mask.

        Returns:
            [rows, count]: positions in `features`, the strongest first, and −1 where there is none.

        Example:
            >>> detector.reasons(flows, count=2, rows=[0, 1, 2]).shape
            (3, 2)
        """
        if count < 1:
            raise InputError(f"the number of reasons must be at least 1; got {count}")
        strongest = Strongest(self.scorer.attributions, count)
        arguments = (self.params, *self._for_reasons)
        return self.scorer.map_rows(strongest, arguments, self._inputs(data).take(rows))

    def explain(self, data: Any, count: int = 3) -> pd.DataFrame:
        """Why each flow that raises an alert does so.

        Args:
            data: Flows.
            count: The most reasons that one alert gets.

        Returns:
            A line for each reason, an alert's strongest first: the flow's position as `row`, the
            `column`, its `value`, what is `usual` in that column, and the `reason` in the words
            of `jaxids detect`.

        Example:
            >>> detector.explain(flows).columns.tolist()
            ['row', 'column', 'value', 'usual', 'reason']
        """
        flows = self.read(data)
        rows = np.flatnonzero(self.predict(flows))
        positions = self.reasons(flows, count, rows)
        usual = {name: self.profile.usual(name) for name in self.features}
        lines = [
            (row, name, flows.features[name][row], usual[name])
            for row, named in zip(rows, positions, strict=True)
            for name in np.array(self.features)[named[named >= 0]].tolist()
        ]
        reasons = self.wording.reasons(flows, rows, positions).flatten().to_pylist()
        return pd.DataFrame(lines, columns=["row", "column", "value", "usual"]).assign(
            reason=reasons
        )

    def calibrate(self, data: Any, far: float | None = None, *, keep_all: bool = False) -> Detector:
        """The same detector, with its threshold set on the normal traffic in `data`.

        Args:
            data: Flows. Rows labelled as attacks and rows that it was trained on are left out,
                and so is a burst or a scan that would decide the threshold alone.
            far: The false-alarm rate; by default the detector's own, or else 1%.
            keep_all: Take those for normal traffic, as a nightly backup or your own scanner is.

        Returns:
            A new detector, whose `calibration` says which rate holds and what was left out.

        Raises:
            InputError: There is no normal flow that it was not trained on, or nothing could pass
                the threshold.

        Example:
            >>> detector.calibrate(flows, far=0.05).calibration.asked
            0.05
        """
        calibration.check_rate(far)
        far = far or self.config.far or calibration.DEFAULT_RATE
        flows = self.read(data)
        is_normal = recalibration.normal_rows(flows)
        normal, inputs = flows.take(is_normal), self._inputs(flows)

        def scored(trusted: np.ndarray) -> tuple[Params, np.ndarray]:
            params = self.scorer.with_normal(self.params, normal, self.encoder, trusted)
            return params, self.scorer.map_rows(self.scorer.score, params, inputs.take(is_normal))

        is_kept, notes = np.ones(len(normal), bool), list[str]()
        params, scores = scored(np.flatnonzero(is_kept))
        if not keep_all:
            is_kept, notes = without_attacks(normal, scores, far)
        if not is_kept.all():  # the volumes of what was left out must not pass for normal
            params, scores = scored(np.flatnonzero(is_kept))
        threshold, outcome = recalibration.recalibrate(
            normal.fingerprints[is_kept], scores[is_kept], self.learnt, far, notes
        )
        config = msgspec.structs.replace(self.config, far=float(far))
        detector = replace(
            self, config=config, params=params, threshold=threshold, calibration=outcome
        )
        check_threshold(detector, scores, inputs.take(~is_normal))
        return detector

    def evaluate(self, data: Any) -> dict[str, Any]:
        """Compare its verdicts with the labels. Rows without a label are left out.

        Args:
            data: Flows.

        Returns:
            Figures by name, such as "recall", "far" (the false-alarm rate), "f1" and "auc", with
            each kind of attack's recall under "families". A detector that names families also has
            "macro_f1" and "confusion". A rate with no rows to count is None.

        Example:
            >>> recall = detector.evaluate(flows)["recall"]
        """
        flows = self.read(data).labelled()
        is_many_class = self.config.classes == "families"
        return metrics.of_verdicts(flows, self.assess(flows), self.seen, is_many_class)

    def save(self, path: str | os.PathLike, overwrite: bool = False) -> None:
        """Write it to a folder, for `jaxids.load` and the commands.

        Args:
            path: The folder, which must be new or empty.
            overwrite: Replace a detector that is there.

        Raises:
            InputError: The folder is taken, or the scorer is one that cannot be saved.

        Example:
            >>> detector.save("ids")
        """
        fields = Description(*(getattr(self, name) for name in Description.__struct_fields__))
        arrays = {
            "params": self._storable_params(),
            "learnt": {"rows": self.learnt},
            "habits": self.habits.arrays if self.habits else {},
            "sample": vars(self.sample) if self.sample else {},
        }
        storage.write(path, fields, arrays, overwrite)

    def read(self, data: Any) -> Flows:
        """Read flows once, to give them to several methods.

        Args:
            data: Flows.

        Returns:
            The flows with this detector's `features`, and labels read as in its training.

        Example:
            >>> len(detector.read(flows))
            1000
        """
        if self.config.data.behaviour and not has_counts(data):
            data = with_counts(read(data, schema=self.schema))
        return read(data, schema=self._feature_schema)

    def stream(self, source: Any, zone: str | None = None) -> Iterator[Flows]:
        """Read flows without labels, in parts of bounded size, and from a pipe as they arrive.

        Args:
            source: Whatever `jaxids.read` accepts.
            zone: The zone of times that are written without one, such as "Europe/Prague".

        Returns:
            An iterator of parts, each of which the other methods take as `data`.

        Example:
            >>> flows.to_csv("today.csv", index=False)
            >>> alerts = sum(detector.predict(part).sum() for part in detector.stream("today.csv"))
        """
        parts = stream(source, schema=self.schema, zone=zone)
        if self.config.data.behaviour:
            return map(self.read, map(Counts().add, parts))
        return parts

    @cached_property
    def _feature_schema(self) -> Schema:
        if not self.config.data.behaviour:
            return self.schema
        counts = dict.fromkeys((name for name in COUNTS if name in self.encoder.owners), "number")
        return msgspec.structs.replace(self.schema, columns=self.schema.columns | counts)

    def _inputs(self, data: Any) -> Inputs:
        return Inputs.of(self.read(data), self.encoder, self.config.sequence)

    def _encoded(self, features: pd.DataFrame) -> np.ndarray:
        return self.encoder.transform(read(features, schema=self._feature_schema))

    def _map(self, method: Any, data: Any, rows: Any = slice(None)) -> np.ndarray:
        return self.scorer.map_rows(method, self.params, self._inputs(data).take(rows))

    @cached_property
    def _for_reasons(self) -> tuple[Any, Any]:
        """A typical normal row, encoded, and which inputs [columns, inputs] each column has."""
        (typical,) = self._encoded(self.profile.typical())
        belongs = np.equal.outer(self.features, self.encoder.owners).astype(np.float32)
        return jax.device_put((typical, belongs))

    def _storable_params(self) -> dict[str, np.ndarray]:
        arrays = {name: np.asarray(leaf) for name, leaf in named_arrays(self.params).items()}
        if any(array.dtype.kind not in "biuf" for array in arrays.values()):
            raise InputError("this detector cannot be saved: what it has learnt is not arrays")
        restored = self.scorer.restore(arrays, len(self.encoder.owners), len(self.classes))
        if jax.tree.structure(restored) != jax.tree.structure(self.params):  # type: ignore[operator]
            raise InputError(
                "this detector would not open again: its scorer needs a `restore` method, or "
                "parameters that are a flat dict of arrays"
            )
        return arrays


def check_threshold(detector: Detector, normal_scores: np.ndarray, attacks: Inputs) -> None:
    """Refuse a threshold at which the scores level off, so that nothing can pass it."""
    is_level = (normal_scores == normal_scores.max()).sum() > 1 or np.isinf(detector.threshold)
    if normal_scores.max() > detector.threshold or not is_level:
        return
    wild = detector._encoded(detector.profile.wild(PROBES))
    if detector.config.sequence:
        wild = wild[:, None].repeat(detector.config.sequence.window, axis=1)
    probes = np.concatenate([wild, attacks[:PROBES]])
    scores = detector.scorer.map_rows(detector.scorer.score, detector.params, probes)
    if not (scores > detector.threshold).any():
        raise InputError(
            f"nothing could pass the threshold: {(normal_scores == detector.threshold).sum():,} of "
            f"the {len(normal_scores):,} normal flows already get the highest score that this "
            "detector gives. Train it on traffic like theirs, or ask for a higher rate"
        )


def has_counts(data: Any) -> bool:
    """Whether these flows' behaviour was counted already, as it must be before any split."""
    return isinstance(data, Flows) and set(COUNTS) <= {*data.features, *data.context}


def load(
    path: str | os.PathLike,
    trust: bool = False,
    *,
    model: Any = None,
    scorer: Scorer | None = None,
) -> Detector:
    """Open a saved detector, of this release or an earlier one.

    Args:
        path: Its folder.
        trust: Allow it to run the code of a model or scorer that it names by import path.
        model: The model, if that was given to `train` as a Python object of your own.
        scorer: Likewise the scorer.

    Returns:
        The detector, which gives the verdicts that it gave when it was saved.

    Raises:
        InputError: It is damaged, is of a later format, or would run code that is not trusted.

    Example:
        >>> detector.save("ids")
        >>> is_attack = jaxids.load("ids").predict(flows)
    """
    version, stored, arrays = storage.read(path)
    config = storage.converted(path, stored.get("config"), Config)
    for kind, value in (("model", model), ("scorer", scorer)):
        if value is None:
            _check_runs_no_code(path, kind, getattr(config, kind), trust)
        else:
            config = msgspec.structs.replace(config, **{kind: resolve(kind, value)})
    if version == 1:
        stored = migration.from_format_1(config, stored)
    fields = msgspec.structs.replace(storage.converted(path, stored, Description), config=config)
    restore, inputs = scorer_for(config).restore, len(fields.encoder.owners)
    if version == 1:
        arrays["params"] = migration.params_from_format_1(config, arrays["params"], inputs)
    try:
        params = restore(arrays["params"], inputs, len(fields.classes))
    except InputError as error:
        raise storage.damaged(path, str(error)) from None
    return Detector(
        **msgspec.structs.asdict(fields),
        params=jax.device_put(params),
        learnt=arrays["learnt"].get("rows", np.zeros(0, np.uint64)),
        habits=Habits(arrays["habits"]) if arrays["habits"] else None,
        sample=Sample(**arrays["sample"]) if arrays["sample"] else None,
    )


def _check_runs_no_code(path: str | os.PathLike, kind: str, spec: Spec | None, trust: bool) -> None:
    for name in names_in(spec):
        if is_object(name):
            raise InputError(
                f"the {kind} of {path} was a Python object; open it with "
                f"jaxids.load(path, {kind}=...)"
            )
        if is_import_path(name) and not trust:
            raise InputError(
                f"{path} would run the code {name!r}; if you trust it, open it with "
                "jaxids.load(path, trust=True)"
            )
