import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxids.core import minimize
from jaxids.optimizers import cma_es
from jaxids.problems import function

KEY = jax.random.key(0)
FORMS = {"full": cma_es(), "diagonal": cma_es(diagonal_above=5)}


def valley(x, axes, centre):
    return jnp.sum((axes @ (x - centre)) ** 2)


@pytest.mark.parametrize("form", FORMS)
def test_it_learns_the_shape_of_a_narrow_valley(form):
    turned = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0]
    axes = np.geomspace(1, 1000, 6)[:, None] * (turned if form == "full" else np.eye(6))
    problem = function(valley, np.full(6, -5), 5, axes, np.ones(6))
    assert minimize(problem, FORMS[form], KEY, 4000).fitness < 1e-4


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("centre", [[9] * 6, [9, 1, -9, 2, 9, 3], [4.9, -4.9] * 3])
def test_it_finds_a_minimum_in_a_corner_on_a_wall_or_just_inside(form, centre):
    problem = function(valley, np.full(6, -5), 5, np.eye(6), np.array(centre, float))
    result = minimize(problem, FORMS[form], KEY, 3000)
    np.testing.assert_allclose(result.position, np.clip(centre, -5, 5), atol=0.01)


def test_it_stays_at_a_minimum_long_after_it_has_converged():
    problem, reports = function(valley, np.full(6, -5), 5, np.eye(6), np.ones(6)), []
    minimize(problem, FORMS["full"], KEY, 20_000, callbacks=[reports.append])
    np.testing.assert_allclose(reports[-1].state.population, 1, atol=1e-4)


def test_a_large_problem_holds_no_matrix():
    problem = function(jnp.sum, np.zeros(5000), 1)
    state = jax.eval_shape(lambda: cma_es().init(KEY, problem, 9))
    assert max(leaf.size for leaf in jax.tree.leaves(state.extra)) == 5000
