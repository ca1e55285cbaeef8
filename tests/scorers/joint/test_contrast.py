import jax
import numpy as np

from jaxids.core import minimize
from jaxids.models.mlp import mlp
from jaxids.optimizers import gradient
from jaxids.problems.losses import LOSSES
from jaxids.scorers.joint.contrast import ATTACK_SHARE, KEPT, contrast

MODEL, KEY, LOSS = mlp(8), jax.random.key(1), LOSSES["cross-entropy"]
PAIRS = np.random.default_rng(0).choice(np.float32([-1, 1]), (500, 1)).repeat(2, axis=1)


def scores(attacks, rows):
    problem = contrast(MODEL, PAIRS, attacks, np.arange(2), KEY, 0.2, LOSS, 64)
    result = minimize(problem, gradient(rate=0.05), jax.random.key(0), 900)
    return MODEL.apply(problem.params(result.position), np.float32(rows))


def test_the_inputs_of_one_owner_are_swapped_together():
    normal, attacks = np.zeros((10, 3), np.float32), np.ones((2, 3), np.float32)
    problem = contrast(MODEL, normal, attacks, np.array([0, 0, 1]), KEY, 0.2, LOSS, None)
    patches = np.asarray(problem.tiles.x).reshape(-1, 6)[:, 3:]
    swapped = patches != KEPT
    assert (swapped[:, 0] == swapped[:, 1]).all() and (swapped[:, 0] != swapped[:, 2]).any()
    assert abs(swapped.mean() - 0.2) < 0.02
    assert abs(patches[swapped].mean() - ATTACK_SHARE) < 0.03


def test_it_learns_which_values_go_together():
    found = scores(PAIRS[:0], [[1, 1], [-1, -1], [1, -1]])
    assert found[:2].max() < -3 and found[2] > 3


def test_it_learns_each_column_in_which_attacks_differ():
    found = scores(np.float32([[2, 2]]), [[1, 1], [2, 1], [1, 2]])
    assert found[0] < -2 and found[1:].min() > 2
