"""How the scores of the default scorer's parts become one.

Each part's score is first a rarity. With damp(x, k) = x up to k, and k + log(1 + x − k) above,

    outside = damp(overshoot_weight × overshoot², overshoot_cap)
    novelty = damp(Σ weight × damp(rarity, cap) + outside − offset, 0)
    odds    = damp(log(exp(trees' log-odds) + exp(novelty)), knee), up to knee + HEADROOM
    score   = the larger of the odds and excess_weight × (excess − log 2) − offset

The odds are those of a known attack added to those of an unknown one. Where known attacks look like
normal traffic, the first use up the false alarms and the trees decide. Where they are easy to tell
apart, the false alarms are left for novelty.

The caps keep a flow that surprises one part greatly below a flow that surprises them all. Damping
the novelty keeps outliers of normal traffic from lifting the threshold above the known attacks. A
volume of `FAR_BEYOND` times the largest in normal traffic passes any odds.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

# The weight and the cap of each part. The network is the quickest to take slightly new normal
# traffic for an attack, so it counts for less where no trees can speak for that traffic.
WITH_TREES = {"network": (0.8, 4), "mixtures": (0.45, 4), "trees": (0.65, math.inf)}
WITHOUT_TREES = {"network": (0.35, 4), "mixtures": (0.55, 4), "prototypes": (0.7, math.inf)}
OVERSHOOT_WEIGHT, OVERSHOOT_CAP, OFFSET = 12.0, 5.0, 5.5
KNEE, HEADROOM = 7.0, 4.0
BEYOND, FAR_BEYOND = 2, 10  # times the largest normal volume: from the lowest score to the highest


class Joining(NamedTuple):
    """A detector keeps its constants, so that its verdicts never change."""

    weight: Array  # [parts]
    cap: Array  # [parts]
    overshoot_weight: Array
    overshoot_cap: Array
    offset: Array
    knee: Array
    excess_weight: Array


def constants(has_trees: bool) -> Joining:
    weight, cap = zip(*(WITH_TREES if has_trees else WITHOUT_TREES).values(), strict=True)
    excess_weight = (KNEE + HEADROOM + OFFSET) / math.log(FAR_BEYOND / BEYOND)
    fields = weight, cap, OVERSHOOT_WEIGHT, OVERSHOOT_CAP, OFFSET, KNEE, excess_weight
    return Joining(*(np.array(field, np.float32) for field in fields))  # type: ignore[arg-type]


def terms(joining: Joining, rarities: Array) -> Array:
    """[parts, rows]: what each part adds to the novelty."""
    return joining.weight[:, None] * _damped(rarities, joining.cap[:, None])


def of_overshoot(joining: Joining, overshoot: Array) -> Array:
    return _damped(joining.overshoot_weight * overshoot**2, joining.overshoot_cap)


def novelty(joining: Joining, rarities: Array, overshoot: Array) -> Array:
    total = terms(joining, rarities).sum(axis=0) + of_overshoot(joining, overshoot)
    return _damped(total - joining.offset, 0)


def odds(joining: Joining, of_unknown: Array, of_known: Array | None) -> Array:
    total = of_unknown if of_known is None else jnp.logaddexp(of_known, of_unknown)
    return jnp.minimum(_damped(total, joining.knee), joining.knee + HEADROOM)


def of_excess(joining: Joining, excess: Array) -> Array:
    return above_floor(joining, excess) - joining.offset


def above_floor(joining: Joining, excess: Array) -> Array:
    return joining.excess_weight * jnp.maximum(excess - math.log(BEYOND), 0)


def _damped(values: Array, knee: Array | float) -> Array:
    return jnp.minimum(values, knee) + jnp.log1p(jnp.maximum(values - knee, 0))
