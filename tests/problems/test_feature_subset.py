from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from jaxids.errors import InputError
from jaxids.problems import feature_subset
from jaxids.problems.feature_subset import EMPTY, REMEMBERED

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 6)).astype("f4")
Y = np.where(X[:, 1] * X[:, 4] > 0, "attack", "normal")
SIDES = X[:300], Y[:300], X[300:], Y[300:]


def plain_fitness(inputs, share):
    classifier = KNeighborsClassifier(5).fit(X[:300, inputs], Y[:300])
    return 0.99 * (1 - classifier.score(X[300:, inputs], Y[300:])) + 0.01 * share


def test_fitness_is_scikit_learns_error_plus_the_share_kept_and_the_empty_subset_is_worst():
    population = RNG.uniform(size=(5, 6)).astype("f4")
    population[:, 1], population[0] = 0.9, 0.5
    expected = [plain_fitness(row > 0.5, np.mean(row > 0.5)) for row in population[1:]]
    found = feature_subset(*SIDES).fitness(population)
    np.testing.assert_allclose(found, [EMPTY, *expected], atol=1e-6)


def test_a_cap_keeps_the_highest_features_with_all_of_their_inputs():
    problem = feature_subset(*SIDES, keep=2, owners=[0, 1, 1, 1, 2, 3])
    found = problem.fitness(jnp.array([[0.6, 0.9, 0.8, 0.7]]))
    np.testing.assert_allclose(found, [plain_fitness([1, 2, 3, 4], 2 / 4)], atol=1e-6)


def test_a_repeated_subset_is_scored_once_even_as_the_memory_wraps_round():
    problem = feature_subset(*SIDES)
    first, second = [0, 1, 0, 0, 1, 0], [1, 0, 0, 0, 0, 0]
    population = jnp.array([first, second, [0.4, 0.6, 0, 0, 0.7, 0], [0] * 6, second])
    memory = problem.blank_memory()._replace(scored=jnp.int32(REMEMBERED - 1))
    fitness, memory = jax.jit(type(problem).recall)(problem, population, memory)
    assert memory.scored == REMEMBERED + 1
    np.testing.assert_array_equal(fitness, problem.fitness(population))


def test_no_starting_point_is_empty():
    problem = feature_subset(X[:300, :1], Y[:300], X[300:, :1], Y[300:])
    assert (problem.sample(jax.random.key(0), 50) > 0.5).all()


def test_moves_are_symmetric_and_honour_the_cap():
    problem = feature_subset(*SIDES, keep=3)
    keys = jax.random.split(jax.random.key(0), 20_000)
    propose = jax.jit(jax.vmap(problem.neighbour, (0, None)))

    def reached_from(subset):
        points = np.asarray(propose(keys, np.isin(range(6), subset).astype("f4")))
        return Counter(tuple(np.flatnonzero(point > 0.5)) for point in points)

    full = reached_from((0, 1, 2))
    assert {len(subset) for subset in full} == {2, 3}
    for other in [(0, 1), (0, 1, 5)]:
        assert full[other] == pytest.approx(reached_from(other)[0, 1, 2], rel=0.12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k": 301}, "k must be from 1 to the 300"),
        ({"keep": 0}, "keep must be at least 1"),
        ({"penalty": 2}, "penalty"),
        ({"x_valid": X[300:, :2]}, "as many inputs"),
        ({"y": Y}, "a class for each row"),
        ({"x": X[:300] * np.nan}, "finite"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(InputError, match=message):
        feature_subset(**dict(zip(("x", "y", "x_valid", "y_valid"), SIDES, strict=True)) | change)
