import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxids.models import elman


def reference(params, sequence):
    p = jax.tree.map(lambda leaf: np.asarray(leaf, float), params)
    alpha, context = 0.95 * (p["feedback"] + 10) / 20, p["first_context"]
    for u in sequence:
        h = 1 / (1 + np.exp(-(p["input"] @ u + p["context"] @ context)))
        context = alpha * context + h
    return p["output"] @ h


@pytest.mark.parametrize("steps", [1, 2, 7])
def test_records_and_sequences_match_a_plain_loop(steps):
    model, x = elman(5, steps), np.random.default_rng(0).normal(size=(6, steps, 4))
    params = jax.jit(model.init, static_argnums=(1, 2))(jax.random.key(steps), 4, 3)
    assert sum(leaf.size for leaf in jax.tree.leaves(params)) == 5 * 4 + 5 * 5 + 5 * 3 + 5 + 1
    apply = jax.jit(model.apply)
    assert_allclose(apply(params, x), [reference(params, row) for row in x], 1e-4, 1e-5)
    records = [reference(params, [row] * steps) for row in x[:, 0]]
    assert_allclose(apply(params, x[:, 0]), records, 1e-4, 1e-5)


def test_a_pruned_network_equals_the_masked_one():
    model, x = elman(6, 3), np.random.default_rng(0).normal(size=(9, 4))
    mask = np.array([1, 0, 0, 1, 1, 0], "f4")

    @jax.jit
    def both_ways(key):
        params = model.init(key, 4, 1)
        masked = model.apply(model.prune(params, np.arange(6), mask), x)
        return masked, model.prune(params, np.flatnonzero(mask), 1.0)

    masked, pruned = both_ways(jax.random.key(0))
    assert pruned["context"].shape == (3, 3)
    assert_allclose(jax.jit(elman(3, 3).apply)(pruned, x), masked, 1e-5, 1e-6)
