import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxids.core import minimize
from jaxids.optimizers import cma_es
from jaxids.problems import function

KEY = jax.random.key(0)
pytestmark = pytest.mark.usefixtures("quick_compilation")


def valley(x, axes):
    """A thousand times as steep along its last axis as along its first."""
    return jnp.sum((np.geomspace(1, 1000, 6) * (axes @ (x - 1))) ** 2)


@pytest.mark.parametrize("is_diagonal", [False, True])
def test_it_learns_the_shape_of_a_narrow_valley(is_diagonal):
    turned = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0]
    problem = function(valley, np.full(6, -5), 5, np.eye(6) if is_diagonal else turned)
    assert minimize(problem, cma_es(diagonal_above=6 - is_diagonal), KEY, 4000).fitness < 1e-4


def test_a_large_problem_holds_no_matrix():
    problem = function(jnp.sum, np.zeros(5000), 1)
    state = jax.eval_shape(lambda: cma_es().init(KEY, problem, 9))
    assert max(leaf.size for leaf in jax.tree.leaves(state.extra)) == 5000
