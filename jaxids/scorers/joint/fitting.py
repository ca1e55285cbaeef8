"""Fitting the parts of the default detector, each on a bounded sample of the training rows."""

import jax
import numpy as np
import pandas as pd

from jaxids.config.components import build
from jaxids.config.schema import Config, JointSettings
from jaxids.core import Params
from jaxids.data import Flows
from jaxids.data.encoder import Encoder
from jaxids.problems.losses import LOSSES
from jaxids.scorers.inputs import Inputs
from jaxids.scorers.joint import mixture, ramps, trees
from jaxids.scorers.joint.contrast import contrast
from jaxids.scorers.joint.scorer import Joint, Parts, Rarity
from jaxids.scorers.scoring import map_rows
from jaxids.scorers.search import Search, check_not_diverged

MOST_ROWS = 65_536  # normal rows for the trees, and as many attacks
MOST_NOVELTY_ROWS, MOST_NOVELTY_CELLS = 32_768, 2**22
MOST_NAMING_ROWS = 8_192
NAMING_TREES, NAMING_RATE = 30, 0.4
REFERENCE_SHARE, MOST_REFERENCE = 0.15, 8_192  # of the normal rows, to measure rarity on
TAIL, TAIL_ROWS, PIECES = 0.02, 5, 12


def fit_joint(
    config: Config, flows: Flows, targets: np.ndarray, encoder: Encoder, search: Search
) -> tuple[Parts, float]:
    """The parts and their log loss. `targets` are the classes of `flows`, 0 being normal."""
    assert config.joint
    settings, encode = config.joint, encoder.rows_of(flows)
    order = np.random.default_rng(search.seed).permutation(len(flows))
    normal, attacks = order[targets[order] == 0], order[targets[order] > 0]
    count = min(int(REFERENCE_SHARE * len(normal)), MOST_REFERENCE)
    reference, normal = normal[:count], normal[count:]
    if count < 2 * TAIL_ROWS:
        reference = normal = np.r_[reference, normal]

    forest = families = None
    if len(attacks):
        labels = pd.Categorical(flows.labels).codes
        chosen = np.r_[normal[:MOST_ROWS], _evenly(attacks, labels, MOST_ROWS)]
        forest = _known_attacks(encode(chosen), targets[chosen] > 0, settings, search)
        chosen = _evenly(attacks, targets, MOST_NAMING_ROWS)
        families = _families(encode(chosen), targets[chosen], encode(normal[:MOST_ROWS]), search)

    x = encode(normal[: min(MOST_NOVELTY_ROWS, MOST_NOVELTY_CELLS // len(encoder.owners))])
    is_category = np.array([rule.categories is not None for rule in encoder.scaled])
    fitted = ramps.fit(x, is_category, settings.ramps)
    features = ramps.apply(fitted, x.T)
    density = mixture.fit(features, settings.components, settings.least_variance)
    network = _network(config, np.asarray(features).T, np.asarray(fitted.owner), search)

    parts = jax.device_put(Parts(fitted, network, density, None, forest, families))  # type: ignore[arg-type]
    joint = Joint(build("model", config.model))
    rarity = fit_rarity(map_rows(joint.scores, parts, encode(reference))[0])
    parts = parts._replace(rarity=jax.device_put(rarity))
    odds = map_rows(joint.score, parts, Inputs(encoder, flows, None))
    return parts, float(np.logaddexp(0, np.where(targets, -odds, odds)).mean(dtype=float))


def fit_rarity(scores: np.ndarray) -> Rarity:
    """From normal `scores` [rows, parts]. The top few give the scale of an exponential tail."""
    tail = min(max(TAIL, TAIL_ROWS / len(scores)), 0.5)
    levels = np.linspace(0, -np.log(tail), PIECES + 1)
    knots = np.quantile(scores.T, 1 - np.exp(-levels), axis=1).T
    excess = np.maximum(scores - knots[:, -1], 0).mean(axis=0) / tail
    # Scores that tie would make a step, on which a rounding error could decide a verdict.
    least = 1e-3 * np.maximum(np.abs(knots).max(axis=1, keepdims=True), 1)
    width = np.maximum(np.c_[np.diff(knots), excess], least)
    slope = np.r_[np.diff(levels), 1] / width
    width[:, -1] = np.inf
    return Rarity(*np.array([knots, width, slope], np.float32))


def _evenly(rows: np.ndarray, classes: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of `rows`, thinning the commonest classes first."""
    turn = pd.Series(rows).groupby(classes[rows]).cumcount().to_numpy()
    return rows[np.sort(np.argsort(turn, kind="stable")[:most])]


def _known_attacks(
    x: np.ndarray, is_attack: np.ndarray, settings: JointSettings, search: Search
) -> trees.Forest:
    # The classes weigh the same, so that the odds mean the same at any imbalance.
    weights = 0.5 / np.where(is_attack, is_attack.mean(), 1 - is_attack.mean())
    data = trees.binned(x)
    return trees.boost(search.key(), data, is_attack, weights, settings.trees, settings.rate)


def _families(
    attacks: np.ndarray, targets: np.ndarray, normal: np.ndarray, search: Search
) -> trees.Forest:
    """Each family against the others and against blends, so that none claims what is unlike it."""
    random = np.random.default_rng(search.seed)
    donors = np.r_[attacks, normal[random.integers(len(normal), size=len(attacks))]]
    donors = random.permutation(donors)[: len(attacks)]
    blends = np.where(random.random(attacks.shape) < 0.5, attacks, donors)
    data, targets = trees.binned(np.r_[attacks, blends]), np.pad(targets, (0, len(blends)))
    weights = np.where(targets, 1, 0.2)
    forests = [
        trees.boost(search.key(), data, targets == family, weights, NAMING_TREES, NAMING_RATE)
        for family in range(1, targets.max() + 1)
    ]
    return jax.tree.map(lambda *fields: np.stack(fields), *forests)


def _network(config: Config, x: np.ndarray, owners: np.ndarray, search: Search) -> Params:
    assert config.joint
    training, model = config.training, build("model", config.model)
    loss = LOSSES[training.loss]
    problem = contrast(model, x, owners, search.seed, config.joint.swapped, loss, training.batch)
    optimizer = build("optimizer", config.optimizer)
    result = search.stage(
        "training", problem, optimizer, training.evaluations, patience=training.patience
    )
    check_not_diverged(result)
    return problem.params(result.position)
