"""The parts of the default scorer, and what they say of a flow together.

Two parts model normal traffic: a network that tells its rows from forged ones, and mixtures of
Gaussians. The third is the trees, or prototypes of normal traffic if it learnt no attacks.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import Model, Params
from jaxids.problems.losses import log_odds
from jaxids.scorers.joint import joining, mixture, ramps, rarity, recoding, trees
from jaxids.scorers.joint.rarity import Rarity

ATTRIBUTED_TREES = 48  # the first ones take the large steps, and the rest only refine them


class Parts(NamedTuple):
    recoding: recoding.Recoding
    ramps: ramps.Ramps
    network: Params
    mixtures: mixture.Mixtures
    joining: joining.Joining
    rarity: Rarity | None = None  # None only until the others are fitted
    prototypes: mixture.Mixtures | None = None
    forest: trees.Forest | None = None
    families: trees.Forest | None = None  # a forest for each, along a leading axis


class Scores(NamedTuple):
    each: Array  # [rows, parts], in the order of `joining`'s weights
    overshoot: Array  # [rows]: how far any one column lies outside the range of normal traffic
    excess: Array  # [rows]: the largest of any volume


def scores(network: Model, parts: Parts, x: Array) -> Scores:
    """The parts' own scores of `x` [rows, inputs]."""
    features = ramps.apply(parts.ramps, recoding.for_novelty(parts.recoding, x.T))
    each = [_forgery_odds(network, parts, features), mixture.surprise(parts.mixtures, features)]
    if parts.prototypes is not None:
        each.append(jnp.sqrt(jnp.maximum(mixture.surprise(parts.prototypes, features), 0) + 1))
    if parts.forest is not None:
        each.append(trees.log_odds(parts.forest, recoding.for_trees(parts.recoding, x.T)))
    overshoot, excess = ramps.overshoot(parts.ramps, features), recoding.excess(parts.recoding, x.T)
    return Scores(jnp.stack(each).T, overshoot.max(axis=0), excess.max(axis=0))


def joined(parts: Parts, own: Scores) -> Array:
    """One score a row."""
    novelty = joining.novelty(parts.joining, _rarities(parts, own), own.overshoot)
    odds = joining.odds(parts.joining, novelty, None if parts.forest is None else own.each[:, -1])
    return jnp.maximum(odds, joining.of_excess(parts.joining, own.excess))


def families(parts: Parts, x: Array) -> Array:
    """[rows, families + 1], the highest being the one to name. The last is the unknown."""
    if parts.forest is None or parts.families is None:
        return jnp.zeros((len(x), 1))
    odds = trees.log_odds(parts.families, x.T)
    is_claimed = jax.nn.sigmoid(odds).sum(axis=0) > 0.5
    is_attack = trees.log_odds(parts.forest, recoding.for_trees(parts.recoding, x.T)) > 0
    return jnp.vstack([jax.nn.log_sigmoid(odds), jnp.where(is_claimed & is_attack, -jnp.inf, 1)]).T


def attributions(network: Model, parts: Parts, x: Array) -> Array:
    """[rows, inputs]: each input's share in each part, weighted by that part's in the score."""
    features = ramps.apply(parts.ramps, recoding.for_novelty(parts.recoding, x.T))
    usual, distances = mixture.nearest(parts.mixtures, features)
    gradient = jax.grad(lambda at: _forgery_odds(network, parts, at).sum())(features)
    by_input = partial(jax.ops.segment_sum, segment_ids=parts.ramps.owner, num_segments=x.shape[1])
    by_part = [by_input(gradient * (features - usual)), by_input(distances)]
    if parts.prototypes is not None:
        by_part.append(by_input(mixture.nearest(parts.prototypes, features)[1]))
    if parts.forest is not None:
        first_trees = jax.tree.map(lambda field: field[:ATTRIBUTED_TREES], parts.forest)
        by_column = trees.attributions(first_trees, recoding.for_trees(parts.recoding, x.T))
        by_part.append(by_input(by_column, segment_ids=recoding.owners_for_trees(parts.recoding)))
    shares = jnp.maximum(jnp.stack(by_part), 0)
    shares /= shares.sum(axis=1, keepdims=True) + 1e-30
    terms = joining.terms(parts.joining, _rarities(parts, scores(network, parts, x)))
    overshoot = ramps.overshoot(parts.ramps, features)
    from_overshoot = by_input(joining.of_overshoot(parts.joining, overshoot))
    from_excess = joining.above_floor(parts.joining, recoding.excess(parts.recoding, x.T))
    return ((terms[:, None] * shares).sum(axis=0) + from_overshoot + from_excess).T


def _rarities(parts: Parts, own: Scores) -> Array:
    assert parts.rarity is not None
    return rarity.apply(parts.rarity, own.each)


def _forgery_odds(network: Model, parts: Parts, features: Array) -> Array:
    return log_odds(network, network.apply(parts.network, features.T)[:, 0])
