"""A part's score as a rarity: −log of the share of normal flows that score as high.

It is a line through quantiles of normal scores, and past the last of them an exponential tail.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

PIECES = 12
TAIL, TAIL_ROWS = 0.25, 5  # the tail is fitted to this share of the scores, and at least so many


class Rarity(NamedTuple):
    """Every field is [parts, pieces]."""

    start: Array
    width: Array
    slope: Array


def fit(scores: np.ndarray) -> Rarity:
    """From the `scores` [rows, parts] of normal flows."""
    tail = min(max(TAIL, TAIL_ROWS / len(scores)), 0.5)
    levels = np.linspace(0, -np.log(tail), PIECES + 1)
    shares_below = 1 - np.exp(-levels)
    knots = np.quantile(scores.T, shares_below, axis=1).T
    above_last = scores - knots[:, -1]
    mean_excess = above_last.clip(min=0).mean(axis=0) / tail
    # Scores that tie would make a step, on which a rounding error could decide a verdict.
    least_width = 1e-3 * np.maximum(np.abs(knots).max(axis=1, keepdims=True), 1)
    width = np.maximum(np.c_[np.diff(knots), mean_excess], least_width)
    slope = np.r_[np.diff(levels), 1] / width
    width[:, -1] = np.inf
    return Rarity(*np.array([knots, width, slope], np.float32))


def apply(rarity: Rarity, scores: Array) -> Array:
    """[rows, parts] -> [parts, rows]."""
    start, width, slope = (field[..., None] for field in rarity)
    return (slope * jnp.clip(scores.T[:, None] - start, 0, width)).sum(axis=1)
