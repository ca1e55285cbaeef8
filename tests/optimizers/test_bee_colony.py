"""Each phase, with its draws fixed, against a plain loop."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxids.optimizers import bee_colony
from jaxids.optimizers.bee_colony import appeal, draw_flights, employ, look_on
from jaxids.optimizers.invariants import SIZE, bowl

SOURCES = 5
begun = jax.jit(bee_colony(SOURCES).init)
drawn = jax.jit(draw_flights, static_argnums=(1, 2, 3))


def set_up(seed, moved, pull):
    problem = bowl(seed)
    state = begun(jax.random.key(seed), problem, 1)
    state = state._replace(extra=np.random.default_rng(seed).permutation(SOURCES).astype("i4"))
    return problem, state, drawn(jax.random.key(seed + 99), SOURCES, SIZE, moved, 1, pull)


def height(problem, point):
    return np.sum((point - np.asarray(problem.centre)) ** 2)


def landing(problem, state, flights, bee, source):
    x, best = np.asarray(state.population), np.asarray(state.record.position)
    partner, coordinates, theta, psi = (np.asarray(draw[bee]) for draw in flights)
    point, other = x[source].copy(), x[(source + partner) % SOURCES]
    for b, t, p in zip(coordinates, theta, psi, strict=True):
        point[b] = x[source, b] + t * (x[source, b] - other[b]) + p * (best[b] - x[source, b])
    return np.clip(point, np.asarray(problem.lower), np.asarray(problem.upper))


@pytest.mark.parametrize("limit", [2, 100])
@pytest.mark.parametrize(("moved", "pull"), [(1, 0.0), (3, 1.5)])
def test_employed_bees_and_the_scout(moved, pull, limit):
    for seed in range(8):
        problem, state, flights = set_up(seed, moved, pull)
        x, failures, key = np.array(state.population), state.extra.copy(), jax.random.key(7)
        for a in range(SOURCES):
            point = landing(problem, state, flights, a, a)
            if state.extra[a] == state.extra.max() > limit:
                x[a], failures[a] = problem.sample(key, 1)[0], 0
            elif height(problem, point) < height(problem, x[a]):
                x[a], failures[a] = point, 0
            else:
                failures[a] += 1
        after = jax.jit(employ)(state, problem, flights, key, limit)
        assert_allclose(after.population, x, 1e-5)
        assert_array_equal(after.extra, failures)


@pytest.mark.parametrize(("moved", "pull"), [(1, 0.0), (3, 1.5)])
def test_onlookers(moved, pull):
    for seed in range(8):
        problem, state, flights = set_up(seed, moved, pull)
        chosen = np.random.default_rng(seed).integers(0, SOURCES, SOURCES)
        x, failures, improved = np.array(state.population), state.extra.copy(), []
        for bee, a in enumerate(chosen):
            point = landing(problem, state, flights, bee, a)
            failures[a] += 1
            if height(problem, point) < height(problem, x[a]):
                x[a] = point
                improved.append(a)
        failures[improved] = 0
        after = jax.jit(look_on)(state, problem, flights, chosen)
        assert_allclose(after.population, x, 1e-5)
        assert_allclose(after.fitness, [height(problem, point) for point in x], 1e-4)
        assert_array_equal(after.extra, failures)


def test_onlookers_prefer_good_sources():
    quality = np.array([1, 1 / 4, 3, 0])
    assert_allclose(appeal(np.array([0, 3, -2, np.inf])), quality / quality.sum(), atol=1e-6)
    assert_allclose(appeal(np.full(4, np.inf)), 0.25)


def test_a_bee_moves_distinct_coordinates_with_another_source():
    flights = drawn(jax.random.key(0), 400, 23, 5, 0.4, 1.5)
    assert np.all(np.diff(flights.coordinates) > 0)
    assert set(np.ravel(flights.coordinates).tolist()) == set(range(23))
    assert 1 <= flights.partner.min() <= flights.partner.max() < 400
    assert_allclose([flights.theta.min(), flights.theta.max()], [-0.4, 0.4], atol=0.01)
