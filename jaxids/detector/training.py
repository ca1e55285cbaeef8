"""From flows and a config to a detector. Everything here sees training rows only."""

import hashlib
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import msgspec
import numpy as np
import pandas as pd

from jaxids.config.components import build
from jaxids.config.loading import ConfigSource, load_config
from jaxids.config.schema import Config
from jaxids.data import NORMAL, Flows, read, splits
from jaxids.data.encoder import Encoder
from jaxids.data.flows import find
from jaxids.detector import calibration
from jaxids.detector.detector import Detector, Run, scorer_for
from jaxids.detector.evasion import check_additions, with_disguises
from jaxids.detector.profile import Profile
from jaxids.errors import InputError
from jaxids.scorers.inputs import Inputs
from jaxids.scorers.joint.fitting import fit_joint
from jaxids.scorers.network_fitting import fit_network
from jaxids.scorers.scoring import map_rows
from jaxids.scorers.search import Search, Watch

if TYPE_CHECKING:
    from jaxids.selection import Selector

NONE_HELD = np.zeros(0, int), np.zeros(0, bool)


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
    watch: Watch | None = None,
    checkpoints: str | os.PathLike | None = None,
    selector: "Selector | None" = None,
) -> Detector:
    """Train on all labelled rows of `data`, which is whatever `jaxids.read` accepts.

    `far` is the false-alarm rate to set the threshold for, on normal rows kept out of training.
    `settings` override the config, as in {"model.hidden": 21}. With a folder for `checkpoints`,
    the same call resumes where it stopped. After Ctrl-C the detector is the best so far, and its
    `run.interrupted` is true. A `selector` stands in for the one that the config names.
    """
    if not 0 <= seed < 2**32:
        raise InputError(f"the seed must be from 0 to {2**32 - 1}; got {seed}")
    search = Search(seed, watch)
    calibration.check_rate(far)
    config = load_config(config, {**(settings or {})} | ({"far": float(far)} if far else {}))
    keep = config.data.identifiers
    flows = read(data, label=label, normal=normal, all_normal=all_normal, keep=keep).labelled()
    dropped = {find(name, flows.features) for name in config.data.drop}
    flows = _with_columns(flows, [name for name in flows.features if name not in dropped])
    if checkpoints is not None:
        search.checkpoints, search.identity = Path(checkpoints), identity(flows, config, seed)
    if adversary := config.adversarial:
        check_additions(flows, adversary.add)
    detector = _fit(flows, config, search, selector)
    if adversary:
        order = splits.canonical(flows, seed)
        attacks = order[flows.attack[order]][: adversary.rows]
        for _ in range(adversary.rounds):
            if not search.interrupted:
                flows = with_disguises(detector, flows, attacks, seed)
                detector = _fit(flows, config, search, selector)
    return detector


def _fit(flows: Flows, config: Config, search: Search, selector: "Selector | None") -> Detector:
    seed = search.seed
    classes, targets = classes_of(flows, config)
    held, is_new = calibration.set_aside(flows, config.far, seed) if config.far else NONE_HELD
    rows = _training_rows(flows, held, config, seed)

    scores: dict[str, float] = {}
    notes: list[str] = []
    if config.select:
        selector = selector or build("selector", config.select)
        watching = [partial(search.watch, "selection")] if search.watch else []
        selection = selector(flows.take(rows), targets[rows], search.key(), *watching)
        flows = _with_columns(flows, selection.features)
        search.evaluations += selection.evaluations
        scores, notes = selection.scores, selection.notes

    seen = flows.take(rows)
    encoder = Encoder.fit(seen, config.data.categories, config.data.scaling)
    if config.joint:
        params, loss = fit_joint(config, seen, targets[rows], encoder, search)
    else:
        config, params, loss = fit_network(config, flows, targets, rows, encoder, search)
    profile = Profile.of(seen.take(~seen.attack))

    scorer = scorer_for(config)
    threshold, outcome = scorer.even_odds, None
    if config.far:
        normal_scores = map_rows(
            scorer.score, params, Inputs(encoder, flows, config.sequence, held)
        )
        threshold, outcome = calibration.calibrate_held(normal_scores, is_new, config.far)
        notes = notes + outcome.shortfall()
    run = Run(
        seed=seed,
        rows=len(rows),
        train_loss=loss,
        evaluations=search.evaluations,
        seconds=search.seconds,
        device=describe_devices(),
        curve=search.curve,
        feature_scores=scores,
        notes=notes,
        interrupted=search.interrupted,
    )
    attacks = tuple(name for name in pd.Categorical(seen.labels).categories if name != NORMAL)
    return Detector(
        config, flows.schema, encoder, classes, attacks, threshold, outcome, profile, run, params
    )


def hold_out(flows: Flows, config: Config, seed: int) -> tuple[Flows, Flows]:
    """Training and test rows. Sequences are split by time, which keeps their windows whole."""
    flows, share = flows.labelled(), config.data.holdout
    if config.sequence:
        kept, held = splits.by_time(flows, config.sequence.time, share)
    else:
        kept, held = splits.holdout(flows, share, seed)
    if not (len(kept) and len(held)):
        raise InputError(f"{len(flows)} labelled rows are too few to both train and test on")
    return flows.take(kept), flows.take(held)


def classes_of(flows: Flows, config: Config) -> tuple[tuple[str, ...], np.ndarray]:
    """The names of the classes, NORMAL first, and each row's number among them."""
    attack = flows.attack
    needs_attacks = not config.joint or config.select or config.data.balance
    if not (needs_attacks or attack.any()):
        return (NORMAL,), attack.astype(np.int32)
    if attack.all() or not attack.any():
        needed = "both normal rows and attacks" if needs_attacks else "normal rows"
        found = "attacks" if attack.any() else "normal"
        raise InputError(
            f"only one class: all {len(flows):,} training rows are {found}, and the config "
            f"{config.name} needs {needed}"
        )
    if config.classes == "binary":
        return (NORMAL, "attack"), attack.astype(np.int32)
    families = pd.Categorical(flows.families).remove_unused_categories()
    names = (NORMAL, *sorted(set(families.categories) - {NORMAL}))
    return names, families.set_categories(names).codes.astype(np.int32)


def identity(flows: Flows, config: Config, seed: int) -> str:
    """A hash of all that decides a run, whatever the order of the rows."""
    order = splits.canonical(flows)
    labels = pd.util.hash_array(pd.Categorical(flows.labels))
    content = splits.fingerprints(flows)[order].tobytes() + labels[order].tobytes()
    return hashlib.sha256(content + msgspec.json.encode((config, flows.schema, seed))).hexdigest()


def describe_devices() -> str:
    count, processes = jax.device_count(), jax.process_count()
    kind = jax.devices()[0].device_kind
    return (f"{count} × {kind}" if count > 1 else kind) + f" in {processes} processes" * (
        processes > 1
    )


def _training_rows(flows: Flows, held: np.ndarray, config: Config, seed: int) -> np.ndarray:
    """In an order that owes nothing to the file's, and balanced if the config asks for it."""
    rows = splits.canonical(flows, seed)
    rows = rows[~np.isin(rows, held)]
    if config.data.balance is None:
        return rows
    attack = flows.attack[rows]
    each = min(config.data.balance, attack.sum(), (~attack).sum())
    return rows[np.where(attack, attack.cumsum(), (~attack).cumsum()) <= each]


def _with_columns(flows: Flows, names: list[str]) -> Flows:
    if not names:
        raise InputError("no feature column is left to train on")
    return read(flows, schema=flows.schema.keep(names))
