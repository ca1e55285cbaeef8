"""The parts of the default scorer, and how their scores are joined.

Three parts score a flow: trees trained on the labels, a network that tells normal rows from
forged ones, and a mixture fitted to normal rows. Each score becomes a rarity, and

    novelty = GAIN × mean rarity + REACH × overshoot² − OFFSET, or log(1 + that) if positive
    score = log(exp(trees' log-odds) + exp(novelty))

where the overshoot is how far any one column lies outside the range of normal traffic.

The score adds the odds of a known attack to those of an unknown one. Where known attacks
look like normal traffic, the first term uses up the false alarms and the trees decide. Where they
are easy to tell apart, the false alarms are left for novelty.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import Model, Params
from jaxids.problems.losses import log_odds
from jaxids.scorers.joint import mixture, ramps, rarity, trees

GAIN = 1.2
REACH = 1.5
OFFSET = 5.0
ATTRIBUTED_TREES = 48  # the first ones take the large steps, and the rest only refine them


class Parts(NamedTuple):
    ramps: ramps.Ramps
    network: Params
    mixture: mixture.Mixture
    rarity: rarity.Rarity
    forest: trees.Forest | None = None  # None if no attack was trained on
    families: trees.Forest | None = None  # a forest for each, along a leading axis


def scores(network: Model, parts: Parts, x: Array) -> tuple[Array, Array]:
    """[rows, parts] from the network, the mixture and any trees, and the overshoot [rows]."""
    features = ramps.apply(parts.ramps, x.T)
    each = [_forgery_odds(network, parts, features), mixture.surprise(parts.mixture, features)]
    if parts.forest is not None:
        each.append(trees.log_odds(parts.forest, x.T))
    return jnp.stack(each).T, ramps.overshoot(parts.ramps, features).max(axis=0)


def fuse(parts: Parts, each: Array, overshoot: Array) -> Array:
    """One score a row, from the two results of `scores`."""
    novelty = GAIN * rarity.apply(parts.rarity, each).mean(axis=0) + REACH * overshoot**2 - OFFSET
    # Normal traffic has its outliers, which must not lift the threshold above the known attacks.
    novelty = jnp.minimum(novelty, 0) + jnp.log1p(jnp.maximum(novelty, 0))
    return novelty if parts.forest is None else jnp.logaddexp(each[:, -1], novelty)


def families(parts: Parts, x: Array) -> Array:
    """[rows, families + 1], the highest being the one to name. The last is the unknown."""
    if parts.forest is None or parts.families is None:
        return jnp.zeros((len(x), 1))
    odds = trees.log_odds(parts.families, x.T)
    is_claimed = jax.nn.sigmoid(odds).sum(axis=0) > 0.5
    is_known = is_claimed & (trees.log_odds(parts.forest, x.T) > 0)
    return jnp.vstack([jax.nn.log_sigmoid(odds), jnp.where(is_known, -jnp.inf, 1)]).T


def attributions(network: Model, parts: Parts, x: Array) -> Array:
    """[rows, inputs]: each input's share in each part, weighted by that part's in the score."""
    features = ramps.apply(parts.ramps, x.T)
    usual, distances = mixture.nearest(parts.mixture, features)
    halfway = (features + usual) / 2
    gradient = jax.grad(lambda at: _forgery_odds(network, parts, at).sum())(halfway)
    by_input = partial(jax.ops.segment_sum, segment_ids=parts.ramps.owner, num_segments=x.shape[1])
    by_part = [by_input(gradient * (features - usual)), by_input(distances)]
    if parts.forest is not None:
        first_trees = jax.tree.map(lambda field: field[:ATTRIBUTED_TREES], parts.forest)
        by_part.append(trees.attributions(first_trees, x.T))
    shares = jnp.maximum(jnp.stack(by_part), 0)
    shares /= shares.sum(axis=1, keepdims=True) + 1e-30
    rarities = rarity.apply(parts.rarity, scores(network, parts, x)[0])
    from_overshoot = REACH * by_input(ramps.overshoot(parts.ramps, features) ** 2)
    return (GAIN * (rarities[:, None] * shares).mean(axis=0) + from_overshoot).T


def _forgery_odds(network: Model, parts: Parts, features: Array) -> Array:
    return log_odds(network, network.apply(parts.network, features.T)[:, 0])
