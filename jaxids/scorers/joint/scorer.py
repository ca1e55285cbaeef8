"""The default detector's scorer: boosted trees for known attacks, joined with novelty.

Three parts score a flow: trees trained on the labels, a network that tells normal rows from
forged ones, and a mixture fitted to normal rows. Each score becomes a rarity, −log of the share
of normal flows that score as high, and

    novelty = GAIN × mean rarity + REACH × overshoot² − OFFSET, or log(1 + that) if positive
    score = log(exp(trees' log-odds) + exp(novelty))

where the overshoot is how far any one column lies outside the range of normal traffic.

The score adds the odds of a known attack to those of an unknown one. Where known attacks
look like normal traffic, the first term uses up the false alarms and the trees decide. Where they
are easy to tell apart, the false alarms are left for novelty.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import Model, Params
from jaxids.problems.losses import log_odds
from jaxids.problems.training import parameter_shapes
from jaxids.scorers.joint import mixture, ramps, trees

GAIN = 1.2
REACH = 1.5
OFFSET = 5.0
BLAMED_TREES = 48  # the first ones take the large steps, and the rest only refine them


class Rarity(NamedTuple):
    """For each part, −log p as a line through knots, which goes straight on past the last."""

    start: Array  # [parts, pieces]
    width: Array  # [parts, pieces]
    slope: Array  # [parts, pieces]


class Parts(NamedTuple):
    ramps: ramps.Ramps
    network: Params
    mixture: mixture.Mixture
    rarity: Rarity
    forest: trees.Forest | None = None  # None if no attack was trained on
    families: trees.Forest | None = None  # a forest for each, along a leading axis


@dataclass(frozen=True)
class Joint:
    """Pure functions of `Parts` and encoded rows [rows, inputs]."""

    network: Model
    even_odds = 0.0  # the threshold when no false-alarm rate is asked for

    def shapes(self, inputs: int, classes: int) -> Parts:
        """The network's shapes, and `...` for each array whose size depends on the data."""

        def unsized(kind: Any) -> Any:
            return kind(*[...] * len(kind._fields))

        network = parameter_shapes(self.network, inputs, 1)
        forests = [unsized(trees.Forest) if classes > 1 else None] * 2
        return Parts(
            unsized(ramps.Ramps), network, unsized(mixture.Mixture), unsized(Rarity), *forests
        )

    def scores(self, parts: Parts, x: Array) -> tuple[Array, Array]:
        """[rows, parts] from the network, the mixture and any trees, and the overshoot [rows]."""
        features = ramps.apply(parts.ramps, x.T)
        scores = [self._forged(parts, features), mixture.surprise(parts.mixture, features)]
        if parts.forest is not None:
            scores.append(trees.log_odds(parts.forest, x.T))
        return jnp.stack(scores).T, ramps.overshoot(parts.ramps, features).max(axis=0)

    def score(self, parts: Parts, x: Array) -> Array:
        return fuse(parts, *self.scores(parts, x))

    def families(self, parts: Parts, x: Array) -> Array:
        """[rows, families + 1], the highest being the one to name. The last is the unknown."""
        if parts.forest is None or parts.families is None:
            return jnp.zeros((len(x), 1))
        odds = jax.lax.map(lambda forest: trees.log_odds(forest, x.T), parts.families)
        is_claimed = jax.nn.sigmoid(odds).sum(axis=0) > 0.5
        is_known = is_claimed & (trees.log_odds(parts.forest, x.T) > 0)
        return jnp.vstack([jax.nn.log_sigmoid(odds), jnp.where(is_known, -jnp.inf, 1)]).T

    def blame(self, parts: Parts, typical: Array, x: Array) -> Array:
        """[rows, inputs]: each input's share in each part, weighted by that part's in the score."""
        scores = self.scores(parts, x)[0]
        features = ramps.apply(parts.ramps, x.T)
        usual, distances = mixture.nearest(parts.mixture, features)
        slopes = jax.grad(lambda at: self._forged(parts, at).sum())((features + usual) / 2)
        belongs = jax.nn.one_hot(parts.ramps.owner, x.shape[1], axis=0)
        shares = [belongs @ (slopes * (features - usual)), belongs @ distances]
        if parts.forest is not None:
            first = jax.tree.map(lambda field: field[:BLAMED_TREES], parts.forest)
            shares.append(trees.contributions(first, x.T))
        raising = jnp.maximum(jnp.stack(shares), 0)
        raising /= raising.sum(axis=1, keepdims=True) + 1e-30
        of_parts = GAIN * (_rarities(parts.rarity, scores)[:, None] * raising).mean(axis=0)
        return (of_parts + REACH * belongs @ ramps.overshoot(parts.ramps, features) ** 2).T

    def _forged(self, parts: Parts, features: Array) -> Array:
        return log_odds(self.network, self.network.apply(parts.network, features.T)[:, 0])


def fuse(parts: Parts, scores: Array, overshoot: Array) -> Array:
    """One score a row, from those of `Joint.scores`."""
    novelty = GAIN * _rarities(parts.rarity, scores).mean(axis=0) + REACH * overshoot**2 - OFFSET
    # Normal traffic has its freaks, which must not lift the threshold above the known attacks.
    novelty = jnp.minimum(novelty, 0) + jnp.log1p(jnp.maximum(novelty, 0))
    return novelty if parts.forest is None else jnp.logaddexp(scores[:, -1], novelty)


def _rarities(rarity: Rarity, scores: Array) -> Array:
    """[rows, parts] -> [parts, rows]."""
    start, width, slope = (field[..., None] for field in rarity)
    return (slope * jnp.clip(scores.T[:, None] - start, 0, width)).sum(axis=1)
