"""From flows and a config to a detector: hold out, select, encode, fit and calibrate.

Every kind of scorer goes through these steps, and they see training rows only.
"""

import hashlib
import os
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import msgspec
import numpy as np
import pandas as pd
from jax import Array

from jaxids import behaviour
from jaxids.behaviour.allow import AllowList, Source
from jaxids.config.components import build, by_content
from jaxids.config.loading import ConfigSource, load_config
from jaxids.config.schema import Config
from jaxids.data import NORMAL, Flows, Schema, read, splits
from jaxids.data.columns.names import find
from jaxids.data.encoder import Encoder
from jaxids.detector import calibration, holdout, recalibration
from jaxids.detector.detector import Detector, Run, check_threshold, has_counts
from jaxids.detector.evasion import check_additions, with_disguises
from jaxids.detector.profile import Profile
from jaxids.detector.reasons import Sample
from jaxids.errors import InputError
from jaxids.scorers import Fitted, Rows, Stages, need_for_attacks, scorer_for
from jaxids.scorers.inputs import Inputs
from jaxids.scorers.stages import Watch
from jaxids.scorers.weights import row_weights
from jaxids.signatures import signature_of

if TYPE_CHECKING:
    from jaxids.selection import Selection, Selector


def train(
    data: Any,
    config: ConfigSource = "default",
    seed: int = 0,
    *,
    far: float | None = None,
    settings: Mapping[str, Any] | None = None,
    label: str | None = None,
    normal: str | None = None,
    all_normal: bool = False,
    allow: Source | AllowList = (),
    habits: bool = True,
    watch: Watch | None = None,
    checkpoints: str | os.PathLike | None = None,
    selector: "Selector | None" = None,  # noqa: UP037, so that inspect.signature works
) -> Detector:
    """Train a detector on all labelled rows of `data`.

    Args:
        data: Whatever `jaxids.read` accepts.
        config: The name of a config, a TOML file, or a dict with the same keys.
        seed: Decides every random draw.
        far: The false-alarm rate to set the threshold for, on normal rows kept out of learning.
        settings: Changes to the config, such as {"model.hidden": 21}. A model, optimizer, optax
            rule, loss, selector or scorer may be given as a Python object.
        label: The label column, where that is not evident.
        normal: Its value for normal traffic.
        all_normal: Take every row as normal traffic.
        allow: Rules for expected traffic, or their file. The detector keeps them.
        habits: Learn what hosts usually do, which only incidents need.
        watch: Called with a stage's name and its `Progress`, about a hundred times a stage.
        checkpoints: A folder for progress. The same call then resumes where it stopped.
        selector: Stands in for the selector that the config names.

    Returns:
        The detector. After Ctrl-C it is the best so far, and its `run.interrupted` is true. If
        there is none yet, KeyboardInterrupt is raised.

    Example:
        >>> detector = jaxids.train(jaxids.simulate(2000), far=0.01)
        >>> is_attack = detector.predict(jaxids.simulate(100, seed=1))
    """
    config = settled(config, settings, far)
    keep, allow = config.data.identifiers, AllowList(allow)
    flows = read(data, label=label, normal=normal, all_normal=all_normal, keep=keep)
    stages = Stages(watch, checkpoints)
    trainer = Trainer(flows, config, seed, stages, allow=allow, habits=habits, selector=selector)
    return trainer.train()


def settled(config: ConfigSource, settings: Mapping[str, Any] | None, far: float | None) -> Config:
    """The config with the settings and the rate laid over it, checked before any data is read."""
    calibration.check_rate(far)
    config = load_config(config, {**(settings or {})} | ({"far": float(far)} if far else {}))
    scorer_for(config)
    return config


def with_features(flows: Flows, config: Config) -> Flows:
    """The flows with the config's features: less those it drops, and with any counts it adds."""
    if config.data.behaviour and not has_counts(flows):
        flows = behaviour.with_counts(flows)
    return without_dropped(flows, config)


def without_dropped(flows: Flows, config: Config) -> Flows:
    dropped = {find(name, flows.features) for name in config.data.drop}
    return _with_columns(flows, [name for name in flows.features if name not in dropped])


class Tested(NamedTuple):
    final: Detector  # the one to keep
    tested: Detector  # the same, unless the test rows held flows that `final` had to learn
    test: Flows


class Trainer:
    """One run on some flows, which may fit several detectors in turn."""

    def __init__(
        self,
        flows: Flows,
        config: Config,
        seed: int,
        stages: Stages,
        *,
        allow: AllowList | None = None,
        habits: bool = False,
        selector: Selector | None = None,
    ) -> None:
        if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**32):
            raise InputError(f"the seed must be from 0 to {2**32 - 1}; got {seed!r}")
        self.config, self.seed, self.stages, self.selector = config, int(seed), stages, selector
        self.scorer, self.allow = scorer_for(config), allow or AllowList(())
        self.flows = with_features(flows, config).labelled()
        self._check_classes(self.flows)
        if config.adversarial:
            check_additions(self.flows, config.adversarial.add)
        words = np.array([0, seed], np.uint32)
        self._key = jax.random.wrap_key_data(jax.device_put(words), impl="threefry2x32")
        self._habits = _learning_habits(flows, self.allow) if habits else None

    def train(self) -> Detector:
        """A detector from all rows."""
        self.stages.begin(partial(self._identity, holds_out=False))
        return self._finished(self._train_on(self.flows))

    def train_and_hold_out(self) -> Tested:
        """A detector, and rows that it has not seen."""
        self.stages.begin(partial(self._identity, holds_out=True))
        training, test = holdout.hold_out(self.flows, self.config, self.seed)
        must_train_again = holdout.lacks_recurring_flows(training, test)
        tested = self._finished(self._train_on(training))
        if not must_train_again:
            return Tested(tested, tested, test)
        if self.stages.interrupted:
            raise KeyboardInterrupt  # the best so far lacks flows that it must know
        return Tested(self._finished(self._train_on(self.flows)), tested, test)

    def _train_on(self, flows: Flows) -> Detector:
        try:
            detector = self._fit(flows)
            return self._hardened(detector, flows) if self.config.adversarial else detector
        finally:
            if not self.stages.temporary:
                self.stages.save()

    def _finished(self, detector: Detector) -> Detector:
        with self.stages.finishing():
            habits = self._habits.result() if self._habits else None
        run = msgspec.structs.replace(detector.run, interrupted=self.stages.interrupted)
        return replace(detector, run=run, habits=habits, allow=self.allow.lines)

    def _hardened(self, detector: Detector, flows: Flows) -> Detector:
        """After Ctrl-C, the detector of the last round that was completed."""
        assert self.config.adversarial
        try:
            order = splits.sample(flows, None, splits.seed_of(self._next_key()))
            attacks = order[flows.attack[order]][: self.config.adversarial.rows]
            for _ in range(self.config.adversarial.rounds):
                if self.stages.interrupted:
                    break
                flows = with_disguises(detector, flows, attacks, splits.seed_of(self._next_key()))
                hardened = self._fit(flows)
                if not self.stages.interrupted:
                    detector = hardened
        except KeyboardInterrupt:
            self.stages.interrupted = True
        return detector

    def _fit(self, flows: Flows) -> Detector:
        config = self.config
        split_key, balance_key, selection_key, scorer_key = jax.random.split(self._next_key(), 4)
        if config.data.train_on == "normal":
            self._check_classes(flows)
            flows = flows.take(~flows.attack)
        rows, held = self._split(flows, split_key, balance_key)
        seen = flows.take(rows)
        self._check_classes(seen)
        classes, targets = _classes(seen, config)

        selection = self._select(seen, targets, selection_key) if config.select else None
        if selection:
            flows, seen = (_with_columns(each, selection.features) for each in (flows, seen))
        prints = flows.fingerprints
        holdout.check_varied(prints)

        encoder = Encoder.fit(seen, config.data.categories, config.data.scaling)
        x = Inputs.of(flows, encoder, config.sequence)
        weights = row_weights(config.training.class_weight, classes, targets, seen.weights)
        if weights is not None and not self.scorer.takes_weights:
            raise InputError(f"the scorer of {config.name} takes no weights for its rows")
        training = Rows(x.take(rows), targets, len(classes), seen, weights)
        fitted = self.scorer.fit(training, config, scorer_key, self.stages)

        with self.stages.finishing():
            is_rare = ~holdout.is_recurring(prints, ~flows.attack)
            profile = Profile.of(flows, ~flows.attack)
            detector = Detector(
                config=fitted.config or config,
                schema=_without_counts(flows.schema) if config.data.behaviour else flows.schema,
                encoder=encoder,
                classes=classes,
                seen=tuple(n for n in pd.Categorical(seen.labels).categories if n != NORMAL),
                threshold=0.0,
                calibration=None,
                profile=profile,
                sample=Sample.of(seen, targets == 0, profile),
                run=self._describe_run(seen, fitted, selection),
                params=fitted.params,
                learnt=recalibration.remember(prints[rows[(targets == 0) & is_rare[rows]]]),
            )
            if not config.far:
                return detector
            params = self.scorer.with_normal(fitted.params, flows, encoder, held)
            detector = replace(detector, params=params)
            return self._calibrated(detector, x.take(held), training.x.take(targets > 0))

    def _split(
        self, flows: Flows, split_key: Array, balance_key: Array
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows to learn from, in random order, and those to set the threshold on."""
        self._check_classes(flows)
        rows, held = holdout.set_aside(flows, self.config, splits.seed_of(split_key))
        if most := self.config.data.balance:
            chosen = splits.balanced(flows.take(rows), most, splits.seed_of(balance_key))
            rows = rows[np.sort(chosen)]
        return rows, held

    def _select(self, flows: Flows, targets: np.ndarray, key: Array) -> Selection:
        selector = self.selector or build("selector", self.config.select)
        callback, saved = self.stages.open("selection")
        if saved and "resume" in signature_of(selector).parameters:
            selection = selector(flows, targets, key, callback, resume=saved)
        else:
            selection = selector(flows, targets, key, callback)
        self.stages.evaluations += selection.evaluations
        return selection

    def _calibrated(self, detector: Detector, normal: Inputs, attacks: Inputs) -> Detector:
        assert self.config.far
        scores = detector.scorer.map_rows(detector.scorer.score, detector.params, normal)
        threshold, outcome = calibration.calibrate(scores, self.config.far)
        run = msgspec.structs.replace(detector.run, notes=detector.run.notes + outcome.shortfall())
        detector = replace(detector, threshold=threshold, calibration=outcome, run=run)
        if not self.stages.interrupted:
            check_threshold(detector, scores, attacks)
        return detector

    def _describe_run(self, seen: Flows, fitted: Fitted, selection: Selection | None) -> Run:
        scores = selection.scores if selection else {}
        return Run(
            seed=self.seed,
            rows=fitted.rows or len(seen),
            train_loss=None if fitted.loss is None else float(fitted.loss),
            loss=fitted.loss_name,
            evaluations=self.stages.evaluations,
            seconds=self.stages.seconds,
            device=_describe_devices(),
            curve=list(self.stages.curve),
            data=name_of(list(seen.files.unique())),
            feature_scores={name: float(s) for name, s in scores.items() if np.isfinite(s)},
            notes=list(selection.notes) if selection else [],
        )

    def _check_classes(self, flows: Flows) -> None:
        attack, config = flows.attack, self.config
        needs_attacks = need_for_attacks(config)
        if attack.all() or (needs_attacks and not attack.any()):
            needed = "both normal rows and attacks" if needs_attacks else "normal rows"
            found = "attacks" if attack.any() else "normal"
            raise InputError(
                f"only one class: all {len(flows):,} training rows are {found}, and the config "
                f"{config.name} needs {needed}"
            )

    def _next_key(self) -> Array:
        self._key, key = jax.random.split(self._key)
        return key

    def _identity(self, holds_out: bool) -> str:
        """A hash of all that decides the run, whatever the order of the rows."""
        settings = msgspec.to_builtins(self.config)
        causes = {key: by_content(value) for key, value in settings.items()} | {
            "rows": splits.content_hash(self.flows),
            "holds out": holds_out,
            "seed": self.seed,
        }
        return hashlib.sha256(msgspec.json.encode(causes)).hexdigest()


def _learning_habits(flows: Flows, allow: AllowList) -> Future[behaviour.Habits | None]:
    """On a thread, beside the fitting. From all flows, as holding some out thins every count."""
    pool = ThreadPoolExecutor(1)
    habits = pool.submit(behaviour.learn, flows, allow if allow.lines else None)
    pool.shutdown(wait=False)
    return habits


def _describe_devices() -> str:
    text = jax.devices()[0].device_kind
    if jax.device_count() > 1:
        text = f"{jax.device_count()} × {text}"
    if jax.process_count() > 1:
        text += f" in {jax.process_count()} processes"
    return text


def name_of(paths: list[str]) -> str:
    """A short name for some files, which tells a reader nothing of the author's folders."""
    first = Path(min(paths)).name
    return first if len(paths) == 1 else f"{first} and {len(paths) - 1} more"


def _classes(flows: Flows, config: Config) -> tuple[tuple[str, ...], np.ndarray]:
    """The names of the classes among `flows`, NORMAL first, and each row's number among them."""
    attack = flows.attack
    if config.classes == "binary" or not attack.any():
        return (NORMAL, "attack") if attack.any() else (NORMAL,), attack.astype(np.int32)
    families = pd.Categorical(flows.families).remove_unused_categories()
    names = (NORMAL, *sorted(set(families.categories) - {NORMAL}))
    return names, families.set_categories(names).codes.astype(np.int32)


def _without_counts(schema: Schema) -> Schema:
    return schema.keep(name for name in schema.columns if name not in behaviour.COUNTS)


def _with_columns(flows: Flows, names: list[str]) -> Flows:
    if not names:
        raise InputError("no feature column is left to train on")
    return flows.keep(names)
