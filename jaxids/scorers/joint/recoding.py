"""Encoded rows as the parts of the default scorer should see them.

A port is a name, not a quantity, so ports and categories get new codes by how often normal traffic
has each value. The commonest have a code each. The others share one for each doubling of their
count, and the last code stands for a value that was seen once or never.

A volume (bytes or packets) stops at the largest in normal traffic. What lies beyond that is its
excess, which is scored apart, so that more of it can never lower a score.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxids.data import Flows
from jaxids.data.encoder import Encoder
from jaxids.scorers.protocol import Rows

COMMON = 32  # values of a column that have a code of their own
DOUBLINGS = 8
NEW = COMMON + DOUBLINGS  # the code of a value that was seen once or never
PORTS = 65_536
ENOUGH_ROWS = 1_000  # to take their largest volume as the limit of what is normal
EXTREME = 88.7  # on the encoder's log scale, a missing number lies below minus this, infinity above


class Recoding(NamedTuple):
    missing: Array  # [inputs]: what stands for a missing number, a little below all others
    infinite: Array  # [inputs]: likewise above
    largest: Array  # [inputs]: of a volume in the normal rows learnt, and infinite for others
    margin: Array  # above `largest`, if those rows were few
    limit: Array  # [inputs]: where the excess begins; the rows that set the threshold count too
    named: Array  # [names]: the inputs that are ports or categories
    is_port: Array  # [names]
    first: Array  # [names]: where each one's values start in `codes`
    last: Array  # [names]: the highest value that it has there, which stands for all others
    codes: Array  # by value, for one named input after the other


def fit(rows: Rows, sample: np.ndarray) -> Recoding:
    """From all normal `rows`, and the encoded `sample` of them that novelty is learnt from."""
    rules, ports = rows.x.encoder.scaled, rows.flows.port_features
    is_ordinary = np.abs(sample) < EXTREME
    least = np.min(sample, axis=0, where=is_ordinary, initial=EXTREME)
    most = np.max(sample, axis=0, where=is_ordinary, initial=-EXTREME)
    least, most = np.where(is_ordinary.any(axis=0), [least, most], 0)

    named = [i for i, rule in enumerate(rules) if rule.categories or rule.column in ports]
    is_port = np.array([rules[i].column in ports for i in named], bool)
    last = np.array([len(rules[i].categories or ()) or PORTS for i in named], np.int32)
    values = _values(sample.T[named], is_port, last)
    tables = [
        _codes(np.bincount(own, minlength=end + 1)) for own, end in zip(values, last, strict=True)
    ]
    first = (np.cumsum(last + 1) - last - 1).astype(np.int32)
    codes = np.concatenate([*tables, [NEW]]).astype(np.uint8)  # never empty, so that it can be read
    (normal,) = np.nonzero(rows.targets == 0)
    largest, margin = _largest(rows.flows, rows.x.encoder, normal), _margin(len(normal))
    fields = {
        "missing": least - 1,
        "infinite": most + 1,
        "largest": largest,
        "margin": margin,
        "limit": largest + margin,
        "named": np.array(named, np.int32),
        "is_port": is_port,
        "first": first,
        "last": last,
        "codes": codes,
    }
    return Recoding(**jax.device_put(fields))


def widened(recoding: Recoding, flows: Flows, encoder: Encoder, normal: np.ndarray) -> Recoding:
    """So that none of these `normal` rows has an excess. It undoes any earlier widening."""
    largest = _largest(flows, encoder, normal) + _margin(len(normal))
    of_learnt = np.add(recoding.largest, recoding.margin)
    limit = np.maximum(of_learnt, np.where(np.isinf(largest), -np.inf, largest))
    return recoding._replace(limit=jax.device_put(limit))


def for_trees(recoding: Recoding, x: Array | np.ndarray) -> Array:
    """[inputs + names, rows]: the inputs without the excess, and then the new codes.

    By its code the trees know a port that is rare in normal traffic, whichever it is. Given NumPy
    arrays, as in fitting, this compiles nothing.
    """
    xp = x.__array_namespace__()
    return xp.vstack([xp.minimum(x, recoding.largest[:, None]), _new_codes(recoding, x)])


def owners_for_trees(recoding: Recoding) -> Array:
    """The input that each row of `for_trees` comes from."""
    return jnp.concatenate([jnp.arange(len(recoding.largest)), recoding.named])


@jax.jit
def for_novelty(recoding: Recoding, x: Array | np.ndarray) -> Array:
    """[inputs, rows]: no excess, the new codes, and numbers for what is missing or infinite."""
    numbers = jnp.minimum(x, recoding.largest[:, None])
    numbers = jnp.where(numbers < -EXTREME, recoding.missing[:, None], numbers)
    finite = jnp.minimum(numbers, recoding.infinite[:, None])
    numbers = jnp.where(numbers > EXTREME, finite, numbers)
    return numbers.at[recoding.named].set(_new_codes(recoding, x))


def excess(recoding: Recoding, x: Array) -> Array:
    """[inputs, rows]: the logarithm of how many times a volume is the largest. At least 0."""
    return jnp.maximum(x - recoding.limit[:, None], 0)


def _new_codes(recoding: Recoding, x: Array | np.ndarray) -> Array:
    """[names, rows]."""
    values = _values(x[recoding.named], recoding.is_port, recoding.last)
    return recoding.codes.take(recoding.first[:, None] + values, mode="clip").astype(x.dtype)


def _values(x: Array | np.ndarray, is_port: Array | np.ndarray, last: Array | np.ndarray) -> Array:
    """[names, rows]: each category's number, and each port as it was before the logarithm."""
    xp = x.__array_namespace__()
    ports = xp.round(xp.expm1(xp.minimum(x, math.log(2 * PORTS))))
    values = xp.where(is_port[:, None], ports, x)
    return xp.where((x >= 0) & (values < last[:, None]), values, last[:, None]).astype(np.int32)


def _codes(counts: np.ndarray) -> np.ndarray:
    codes = NEW - np.minimum(np.log2(np.maximum(counts, 1)).astype(int), DOUBLINGS)
    (repeated,) = np.nonzero(counts > 1)
    commonest = repeated[np.argsort(-counts[repeated], kind="stable")[:COMMON]]
    codes[commonest] = np.arange(len(commonest))
    return codes


def _margin(rows: int) -> np.float32:
    """On the log scale. The largest of a few rows says little of how large normal flows get."""
    return np.log(np.float32(max(ENOUGH_ROWS / rows, 1)))


def _largest(flows: Flows, encoder: Encoder, rows: np.ndarray) -> np.ndarray:
    """[inputs]: each volume's largest in `rows`, encoded. Infinite where there is none."""
    largest, encode = np.full(len(encoder.owners), np.inf, np.float32), encoder.rows_of(flows)
    for name in flows.volume_features:
        volumes = flows.features[name][rows]
        if not np.isnan(volumes).all():
            place = encoder.owners.index(name)
            largest[place] = encode(rows[[np.nanargmax(volumes)]])[0, place]
    return largest
