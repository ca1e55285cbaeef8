"""Fitting the parts of the default scorer, each on a bounded sample of the training rows."""

from functools import partial

import jax
import numpy as np
import pandas as pd
from jax import Array

from jaxids.config.components import build
from jaxids.config.loading import loss_of
from jaxids.config.schema import Config
from jaxids.core import Model, Params
from jaxids.data.splits import seed_of
from jaxids.scorers.joint import joining, mixture, ramps, rarity, recoding, trees
from jaxids.scorers.joint.contrast import contrast
from jaxids.scorers.joint.parts import Parts
from jaxids.scorers.protocol import Rows
from jaxids.scorers.stages import Stages, Task
from jaxids.scorers.weights import by_rule

MOST_ROWS = 65_536  # normal rows for the trees, and as many attacks
MOST_NOVELTY_ROWS, MOST_NOVELTY_CELLS = 32_768, 2**22
MOST_RAMPS = 2_048  # a wide table has fewer for each column, but at least one
MOST_DONORS, MOST_NAMING_ROWS = 4_096, 8_192
NAMING_SIZE = 30, 0.4  # trees and their rate
BLEND_WEIGHT = 0.2
REFERENCE_SHARE, MOST_REFERENCE = 0.15, 8_192  # of the normal rows, to measure rarity on


def fit_parts(
    network: Model, rows: Rows, config: Config, key: Array, stages: Stages
) -> tuple[Parts, np.ndarray]:
    """All parts but the rarity, and normal rows to measure that on, which they have not seen."""
    assert config.joint
    trees_key, families_key, network_key = jax.random.split(key, 3)
    normal, attacks = np.flatnonzero(rows.targets == 0), np.flatnonzero(rows.targets)
    count = min(int(REFERENCE_SHARE * len(normal)), MOST_REFERENCE)
    if count < 2 * rarity.TAIL_ROWS:  # too few to spare any
        reference = normal
    else:
        reference, normal = normal[:count], normal[count:]

    sample = rows.x[normal[: min(MOST_NOVELTY_ROWS, MOST_NOVELTY_CELLS // rows.x.shape[1])]]
    codes = recoding.fit(rows, sample)
    tasks: list[Task] = [partial(_novelty, network, rows, sample, codes, config, network_key)]
    if len(attacks):
        tasks.append(partial(_known_attacks, rows, normal, codes, config, trees_key))
        tasks.append(partial(_families, rows, normal, attacks, config, families_key))
    parts, *forests = stages.side_by_side(*tasks)
    if forests:
        parts = parts._replace(forest=forests[0], families=forests[1])
    return jax.device_put(parts), reference


def _novelty(
    network: Model,
    rows: Rows,
    sample: np.ndarray,
    codes: recoding.Recoding,
    config: Config,
    key: Array,
    stages: Stages,
) -> Parts:
    """The parts that model the `sample` of normal rows."""
    assert config.joint
    settings, inputs = config.joint, sample.shape[1]
    recoded = np.asarray(recoding.for_novelty(codes, sample.T))
    pieces = min(settings.ramps, max(MOST_RAMPS // inputs, 1))
    rules = ramps.fit(recoded, np.isin(np.arange(inputs), codes.named), pieces)
    features = ramps.apply(rules, recoded)
    mixtures = mixture.fit(
        features, settings.mixtures, settings.components, settings.least_variance
    )

    normal = np.asarray(features).T
    if has_attacks := rows.classes > 1:
        # As many as the sample, so that the same compiled code serves.
        donors = np.resize(rows.x[_attacks(rows, min(MOST_DONORS, len(sample)))], sample.shape)
        attacks = np.asarray(ramps.apply(rules, recoding.for_novelty(codes, donors.T))).T
        prototypes = None
    else:
        attacks, prototypes = normal[:0], mixture.prototypes(features, settings.prototypes)
    weights = _network(network, normal, attacks, np.asarray(rules.owner), config, key, stages)
    constants = joining.constants(has_trees=has_attacks)
    return Parts(codes, rules, weights, mixtures, constants, prototypes=prototypes)


def _attacks(rows: Rows, most: int) -> np.ndarray:
    return _evenly(np.flatnonzero(rows.targets), pd.Categorical(rows.flows.labels).codes, most)


def _evenly(rows: np.ndarray, classes: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of `rows`, thinning the commonest classes first."""
    place_in_class = pd.Series(rows).groupby(classes[rows]).cumcount().to_numpy()
    first = np.argsort(place_in_class, kind="stable")[:most]
    return rows[np.sort(first)]


def _weights(rows: Rows, chosen: np.ndarray, config: Config) -> np.ndarray:
    """How much each of the chosen rows counts, with a mean of 1."""
    weights, rule = rows.weights, config.training.class_weight
    if isinstance(rule, str):  # it goes by the sizes of the classes, which thinning has changed
        given = rows.flows.weights
        weights = by_rule(rule, rows.targets[chosen], None if given is None else given[chosen])
    else:
        weights = np.ones(len(chosen)) if weights is None else weights[chosen]
    return weights / weights.mean()


def _known_attacks(
    rows: Rows,
    normal: np.ndarray,
    codes: recoding.Recoding,
    config: Config,
    key: Array,
    stages: Stages,
) -> trees.Forest:
    assert config.joint
    settings, chosen = config.joint, np.r_[normal[:MOST_ROWS], _attacks(rows, MOST_ROWS)]
    is_attack = rows.targets[chosen] > 0
    # The classes weigh the same, so that the odds mean the same at any imbalance.
    weights = _weights(rows, chosen, config)
    attack_share = np.average(is_attack, weights=weights)
    weights = 0.5 * weights / np.where(is_attack, attack_share, 1 - attack_share)
    x = recoding.for_trees(jax.device_get(codes), rows.x[chosen].T)
    data = trees.binned(np.asarray(x).T)
    return trees.boost(
        "trees", key, data, is_attack, weights, settings.trees, settings.rate, stages
    )


def _families(
    rows: Rows, normal: np.ndarray, attacks: np.ndarray, config: Config, key: Array, stages: Stages
) -> trees.Forest:
    """Each family against the others and against blends, so that none claims what is unlike it.

    A blend is an attack with about half of its columns from another row, normal or not.
    """
    blend_key, *forest_keys = jax.random.split(key, rows.classes)
    chosen = _evenly(attacks, rows.targets, MOST_NAMING_ROWS)
    takes_normal = np.arange(len(chosen)) % 2 == 0
    donors = np.where(takes_normal, np.resize(normal, len(chosen)), np.roll(chosen, 1))
    x = rows.x[chosen]
    is_swapped = np.random.default_rng(seed_of(blend_key)).random(x.shape, np.float32) < 0.5
    blends = np.where(is_swapped, rows.x[donors], x)
    data, targets = trees.binned(np.r_[x, blends]), np.pad(rows.targets[chosen], (0, len(blends)))
    weights = np.r_[_weights(rows, chosen, config), np.full(len(blends), BLEND_WEIGHT)]
    tasks = [
        partial(trees.boost, "families", own_key, data, targets == family, weights, *NAMING_SIZE)
        for family, own_key in enumerate(forest_keys, 1)
    ]
    forests = stages.side_by_side(*tasks)
    return jax.tree.map(lambda *fields: np.stack(fields), *forests)


def _network(
    model: Model,
    normal: np.ndarray,
    attacks: np.ndarray,
    owners: np.ndarray,
    config: Config,
    key: Array,
    stages: Stages,
) -> Params:
    assert config.joint and config.optimizer
    training = config.training
    swap_key, training_key = jax.random.split(key)
    forging = swap_key, config.joint.swapped
    problem = contrast(model, normal, attacks, owners, *forging, loss_of(training), training.batch)
    optimizer = build("optimizer", config.optimizer)
    result = stages.minimize(
        "training",
        problem,
        optimizer,
        training_key,
        training.evaluations,
        patience=training.patience,
    )
    return problem.params(np.asarray(result.position))
