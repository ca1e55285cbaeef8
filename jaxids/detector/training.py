"""From flows and a config to a detector: hold out, select, encode, fit and calibrate.

Every kind of scorer goes through these steps, and they see training rows only.
"""

import hashlib
import inspect
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import msgspec
import numpy as np
import pandas as pd
from jax import Array

from jaxids import behaviour
from jaxids.behaviour.allow import AllowList, Source
from jaxids.config.components import build
from jaxids.config.loading import ConfigSource, load_config
from jaxids.config.schema import Config
from jaxids.data import NORMAL, Flows, Schema, read, splits
from jaxids.data.columns.names import find
from jaxids.data.encoder import Encoder
from jaxids.detector import calibration, holdout, recalibration
from jaxids.detector.detector import Detector, Run, has_counts
from jaxids.detector.evasion import check_additions, with_disguises
from jaxids.detector.profile import Profile
from jaxids.errors import InputError
from jaxids.scorers import Rows, Stages, scorer_for
from jaxids.scorers.inputs import Inputs
from jaxids.scorers.stages import Watch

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
    selector: "Selector | None" = None,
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
        >>> detector = jaxids.train(jaxids.simulate(5000), far=0.01)
        >>> detector.predict(jaxids.simulate(100, seed=1))
    """
    config = settled(config, settings, far)
    keep, allow = config.data.identifiers, AllowList(allow)
    flows = read(data, label=label, normal=normal, all_normal=all_normal, keep=keep)
    trainer = Trainer(flows, config, seed, Stages(watch, checkpoints), selector)
    detector = trainer.train(trainer.flows)
    return trainer.with_habits(detector, allow) if habits else detector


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
        selector: "Selector | None" = None,
    ) -> None:
        if not 0 <= seed < 2**32:
            raise InputError(f"the seed must be from 0 to {2**32 - 1}; got {seed}")
        self.config, self.seed, self.stages, self.selector = config, seed, stages, selector
        self.scorer, self.traffic = scorer_for(config), flows
        self.flows = with_features(flows, config).labelled()
        if config.adversarial:
            check_additions(self.flows, config.adversarial.add)
        words = np.array([0, seed], np.uint32)
        self._key = jax.random.wrap_key_data(jax.device_put(words), impl="threefry2x32")
        stages.begin(self._identity)

    def train(self, flows: Flows) -> Detector:
        """A detector from these rows."""
        try:
            return self._hardened(flows) if self.config.adversarial else self._fit(flows)
        finally:
            if not self.stages.temporary:
                self.stages.save()

    def train_and_hold_out(self) -> Tested:
        """A detector, and rows that it has not seen."""
        training, test = holdout.hold_out(self.flows, self.config, self.seed)
        final = tested = self.train(training)
        if holdout.lacks_recurring_flows(training, test):
            if self.stages.interrupted:
                raise KeyboardInterrupt  # the best so far lacks flows that it must know
            final = self.train(self.flows)
        return Tested(final, tested, test)

    def with_habits(self, detector: Detector, allow: AllowList) -> Detector:
        """Habits are learnt from the traffic whole: holding rows out would thin every count."""
        habits = behaviour.learn(self.traffic, allow if allow.lines else None)
        return replace(detector, habits=habits, allow=allow.lines)

    def _hardened(self, flows: Flows) -> Detector:
        assert self.config.adversarial
        detector = self._fit(flows)
        order = splits.sample(flows, None, splits.seed_of(self._next_key()))
        attacks = order[flows.attack[order]][: self.config.adversarial.rows]
        for _ in range(self.config.adversarial.rounds):
            if self.stages.interrupted:
                break
            flows = with_disguises(detector, flows, attacks, splits.seed_of(self._next_key()))
            detector = self._fit(flows)
        return detector

    def _fit(self, flows: Flows) -> Detector:
        config, stages = self.config, self.stages
        split_key, balance_key, selection_key, scorer_key = jax.random.split(self._next_key(), 4)
        self._check_classes(flows)
        rows, held = holdout.set_aside(flows, config, splits.seed_of(split_key))
        if config.data.balance:
            chosen = splits.balanced(
                flows.take(rows), config.data.balance, splits.seed_of(balance_key)
            )
            rows = rows[np.sort(chosen)]
        seen = flows.take(rows)
        self._check_classes(seen)
        classes, targets = _classes(seen, config)

        feature_scores: dict[str, float] = {}
        notes: list[str] = []
        if config.select:
            selection = self._select(seen, targets, selection_key)
            flows, seen = (_with_columns(each, selection.features) for each in (flows, seen))
            stages.evaluations += selection.evaluations
            feature_scores, notes = selection.scores, list(selection.notes)

        prints = splits.fingerprints(flows)
        holdout.check_varied(prints)
        encoder = Encoder.fit(seen, config.data.categories, config.data.scaling)
        x = Inputs.of(flows, encoder, config.sequence)
        fitted = self.scorer.fit(
            Rows(x.take(rows), targets, len(classes), seen), config, scorer_key, stages
        )
        config = fitted.config or config

        recurs = holdout.is_recurring(prints, ~flows.attack)
        learnt = prints[rows[(targets == 0) & ~recurs[rows]]]
        threshold, outcome, scorer = 0.0, None, scorer_for(config)
        if config.far:
            scores = scorer.map_rows(scorer.score, fitted.params, x.take(held))
            threshold, outcome = calibration.calibrate_with_duplicates(
                scores, recurs[held], np.isin(prints[held], learnt), config.far
            )
            notes += outcome.shortfall()
        run = Run(
            seed=self.seed,
            rows=fitted.rows or len(rows),
            train_loss=fitted.loss,
            loss=fitted.loss_name,
            evaluations=stages.evaluations,
            seconds=stages.seconds,
            device=describe_devices(),
            curve=list(stages.curve),
            data=name_of(list(flows.files.unique())),
            feature_scores=feature_scores,
            notes=notes,
            interrupted=stages.interrupted,
        )
        detector = Detector(
            config=config,
            schema=_without_counts(flows.schema) if config.data.behaviour else flows.schema,
            encoder=encoder,
            classes=classes,
            seen=tuple(n for n in pd.Categorical(seen.labels).categories if n != NORMAL),
            threshold=threshold,
            calibration=outcome,
            profile=Profile.of(seen.take(targets == 0)),
            run=run,
            params=fitted.params,
            learnt=recalibration.remember(learnt),
        )
        if config.far and not stages.interrupted:
            detector.check_threshold(scores, x.take(rows[targets > 0]))
        return detector

    def _select(self, flows: Flows, targets: np.ndarray, key: Array) -> "Selection":
        selector = self.selector or build("selector", self.config.select)
        callback, saved = self.stages.open("selection")
        if saved and "resume" in inspect.signature(selector).parameters:
            return selector(flows, targets, key, callback, resume=saved)
        return selector(flows, targets, key, callback)

    def _check_classes(self, flows: Flows) -> None:
        attack, config = flows.attack, self.config
        needs_attacks = self.scorer.needs_attacks or config.select or config.data.balance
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

    def _identity(self) -> str:
        """A hash of all that decides the run, whatever the order of the rows."""
        causes = splits.content_hash(self.flows), self.config, self.seed
        return hashlib.sha256(msgspec.json.encode(causes)).hexdigest()


def describe_devices() -> str:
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
