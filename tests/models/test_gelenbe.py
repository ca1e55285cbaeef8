"""The network against the equations on one full matrix of neurons, in float64."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxids.models import gelenbe

INPUTS, OUTPUTS = 4, 2
SHAPES = [((), False), ((3,), False), ((5, 3), False), ((3,), True), ((3, 4), True)]


def blocks(hidden, recurrent):
    """Where each array of parameters lies in the full matrix, in the order of their leaves."""
    edges = np.cumsum([0, INPUTS, *hidden, OUTPUTS])
    groups = [slice(*edges[n : n + 2]) for n in range(len(edges) - 1)]
    layers = [(slice(None), groups[n], groups[n + 1]) for n in range(len(groups) - 1)]
    return layers + [(slice(None), group, group) for group in groups[1:-1] if recurrent]


def solve(params, x, hidden, recurrent):
    size = INPUTS + sum(hidden) + OUTPUTS
    w = np.zeros((2, size, size))
    for block, leaf in zip(blocks(hidden, recurrent), jax.tree.leaves(params), strict=True):
        w[block] = leaf
    rate = w.sum(axis=(0, 2))
    is_constant = (np.arange(size) >= size - OUTPUTS) | ((np.arange(size) < INPUTS) & (rate < 1))
    rate[:INPUTS], rate[-OUTPUTS:] = np.maximum(1, rate[:INPUTS]), 0.1
    q = np.zeros(size)
    for _ in range(300):
        q = np.minimum(1, (np.pad(x, (0, size - INPUTS)) + q @ w[0]) / (rate + q @ w[1]))
    return q, w, rate, is_constant


@pytest.mark.parametrize(("hidden", "recurrent"), SHAPES)
def test_outputs_and_gradients_match_the_equations(hidden, recurrent):
    model = gelenbe(hidden, recurrent, weights="linear")
    apply = jax.jit(model.apply)
    gradient = jax.jit(jax.grad(lambda params, x: (model.apply(params, x[None]) ** 2).sum()))
    for seed in range(4):
        params = model.init(jax.random.key(seed), INPUTS, OUTPUTS)
        params["layers"][0] *= 0.3 if seed % 2 else 1  # rates on both sides of 1
        x = np.random.default_rng(seed).random(INPUTS) / 3
        q, w, rate, is_constant = solve(params, x, hidden, recurrent)
        assert q.max() < 1
        assert_allclose(apply(params, x[None])[0], q[-OUTPUTS:], 1e-4)

        denominator = rate + q @ w[1]
        coupling = (w[0] - q * w[1]) / denominator
        g = 2 * q * (np.arange(len(q)) >= len(q) - OUTPUTS)
        b = np.linalg.solve(np.eye(len(q)) - coupling, g) / denominator
        own = (b * ~is_constant)[:, None]
        analytic = q[:, None] * np.array([b - own, -(q * b + own)])
        found = jax.tree.leaves(gradient(params, x))
        for block, leaf in zip(blocks(hidden, recurrent), found, strict=True):
            assert_allclose(leaf, analytic[block], 1e-3, 1e-6)


def test_a_saturated_neuron_stops_at_one_and_a_bare_one_is_silent():
    model = gelenbe(1, weights="linear")
    first, second = np.array([[[1.0]], [[0.0]]]), np.array([[[0.05]], [[0.0]]])
    assert_allclose(model.apply({"layers": [first, second]}, np.ones((1, 1))), 0.5)
    assert model.apply({"layers": [0 * first, 0 * second]}, np.ones((1, 1))) == 0


@pytest.mark.parametrize(("inputs", "hidden", "count"), [(29, 21, 1260), (41, 41, 3444)])
def test_the_published_sizes(inputs, hidden, count):
    params = gelenbe(hidden).init(jax.random.key(0), inputs, 1)
    assert sum(leaf.size for leaf in jax.tree.leaves(params)) == count


@pytest.mark.parametrize("weights", ["log", "linear"])
def test_no_output_starts_saturated(weights):
    model = gelenbe(41, weights=weights)
    params = jax.vmap(lambda key: model.init(key, 122, 1))(jax.random.split(jax.random.key(0), 50))
    assert jax.vmap(model.apply, (0, None))(params, np.ones((1, 122))).max() < 1


def test_saturated_outputs_keep_their_order_before_the_cap():
    model = gelenbe(hidden=(), weights="linear")
    params = {"layers": [np.array([[[1.0]], [[0.0]]])], "loops": []}
    x = np.array([[0.05], [0.5], [0.9]])
    assert_allclose(model.probabilities(params, x)[:, 0], [0.5, 1, 1], 1e-6)
    assert_allclose(model.uncapped(params, x)[:, 0], [0.5, 5, 9], 1e-6)
