import jax
import numpy as np

from jaxids.core import minimize
from jaxids.models.mlp import mlp
from jaxids.optimizers import gradient
from jaxids.problems.losses import LOSSES
from jaxids.scorers.joint.contrast import contrast

MODEL, KEY, LOSS = mlp(8), jax.random.key(1), LOSSES["cross-entropy"]


def test_the_inputs_of_one_owner_are_swapped_together():
    problem = contrast(
        MODEL, np.zeros((10, 3), np.float32), np.array([0, 0, 1]), KEY, 0.2, LOSS, None
    )
    swapped = np.asarray(problem.tiles.x).reshape(-1, 6)[:, 3:]
    assert (swapped[:, 0] == swapped[:, 1]).all() and (swapped[:, 0] != swapped[:, 2]).any()
    assert abs(swapped.mean() - 0.2) < 0.02


def test_it_learns_which_values_go_together():
    x = np.random.default_rng(0).choice(np.float32([-1, 1]), (500, 1)).repeat(2, axis=1)
    problem = contrast(MODEL, x, np.arange(2), KEY, 0.2, LOSS, 64)
    result = minimize(problem, gradient(rate=0.05), jax.random.key(0), 900)
    scores = MODEL.apply(problem.params(result.position), np.array([[1, 1], [-1, -1], [1, -1.0]]))
    assert scores[:2].max() < -3 and scores[2] > 3
