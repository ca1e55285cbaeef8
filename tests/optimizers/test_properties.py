"""The invariants and each rule's own laws, on problems that Hypothesis makes up.

A new dimension, population or minibatching is a new compilation, so an example has one of each and
many problems. JAXIDS_EXAMPLES sets how many examples each rule gets.
"""

import dataclasses
import functools
import os

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from jax import Array, lax
from numpy.testing import assert_allclose, assert_array_equal

from jaxids.core import DivergenceError, Problem, cost_of, minimize, pytree, run, static
from jaxids.optimizers import OPTIMIZERS
from jaxids.optimizers.invariants import bowl

# The setting that sizes a rule's population or step, and its least value.
SIZES = {
    "gradient": ("refresh", 1),
    "bee_colony": ("sources", 2),
    "chicken_swarm": ("birds", 10),
    "improved_chicken_swarm": ("birds", 10),
    "whale": ("whales", 1),
    "annealing": ("moves", 1),
    "woa_sa": ("whales", 1),
    "grey_wolf": ("wolves", 3),
    "particle_swarm": ("particles", 1),
    "differential_evolution": ("population", 3),
    "genetic": ("population", 2),
    "cma_es": ("population", 4),
    "evosax": ("population", 4),
}
CHANGES = {"shift": {"shift": -64.0}, "scale": {"scale": 4.0}, "monotone": {"warp": 1.0}}
# The changes of the objective that leave a rule's every move as it was. It lacks the others.
LAWS = {
    "gradient": {"shift"},
    "bee_colony": set(),
    "chicken_swarm": set(),
    "improved_chicken_swarm": set(),
    "whale": {"shift", "scale", "monotone"},
    "annealing": {"shift", "scale"},
    "woa_sa": {"shift", "scale"},
    "grey_wolf": {"shift", "scale", "monotone"},
    "particle_swarm": {"shift", "scale", "monotone"},
    "differential_evolution": {"shift", "scale", "monotone"},
    "genetic": {"shift", "scale", "monotone"},
    "cma_es": {"shift", "scale", "monotone"},
    "evosax": {"shift", "scale", "monotone"},
}
SCORED = []


@pytree
class Terraces(Problem):
    """A bowl in steps of 1/64, on which every change in CHANGES is free of rounding."""

    lower: Array
    upper: Array
    centre: Array
    depth: Array  # 0 makes it flat
    floor: Array
    cliff: Array  # NaN where the first coordinate is above it
    shift: Array
    scale: Array
    warp: Array
    has_batches: bool = static()

    @property
    def minibatched(self):
        return self.has_batches

    def resample(self, key):
        noise = 0.3 * jax.random.normal(key, self.centre.shape)
        return dataclasses.replace(self, centre=self.centre + noise, has_batches=False)

    def fitness(self, population):
        distances = jnp.minimum(jnp.sum((population - self.centre) ** 2, axis=1), 30)
        smooth = self.floor + self.depth * distances
        heights = lax.stop_gradient(jnp.round(64 * smooth) / 64) + (
            smooth - lax.stop_gradient(smooth)
        )
        heights = jnp.where(self.warp > 0, heights * jnp.abs(heights), heights)
        heights = jnp.where(
            population[:, 0] > self.cliff, jnp.nan, self.scale * heights + self.shift
        )
        jax.debug.callback(
            lambda *scored: SCORED.append(jax.device_get(scored)), population, heights
        )
        return heights


SIDES = [(-1, 2), (0.5, np.inf), (-np.inf, -0.5), (-np.inf, np.inf), (0.25, 0.25)]
CASES = st.fixed_dictionaries(
    {
        "sides": st.lists(st.sampled_from(SIDES), min_size=9, max_size=9),
        "depth": st.sampled_from([1, 0, -1]),
        "floor": st.sampled_from([0, -20]),
        "cliff": st.sampled_from([np.inf, 0.8, -np.inf]),
        "steps": st.integers(0, 25),
        "spare": st.integers(0, 100),
        "seed": st.integers(0, 2**16),
    }
)


def terraces(dimension, has_batches, case, shift=0.0, scale=1.0, warp=0.0):
    lower, upper = np.array(case["sides"][:dimension], "f4").T
    centre = np.random.default_rng(case["seed"]).normal(size=dimension).astype("f4")
    numbers = np.array([case["depth"], case["floor"], case["cliff"], shift, scale, warp], "f4")
    return Terraces(lower, upper, centre, *numbers, has_batches)


def observe(problem, optimizer, case):
    """The result, or None if it diverged, and every point scored with its fitness."""
    SCORED.clear()
    budget = cost_of(problem, optimizer, case["steps"])
    if case["steps"]:
        budget += case["spare"] % optimizer.evaluations
    try:
        result = minimize(problem, optimizer, jax.random.key(case["seed"]), budget)
    except DivergenceError:
        result = None
    jax.effects_barrier()
    return result, *(np.concatenate(column) for column in zip(*SCORED, strict=True))


def assert_invariants(problem, optimizer, case):
    result, points, heights = observe(problem, optimizer, case)
    assert np.all(np.isfinite(points) & (problem.lower <= points) & (points <= problem.upper))
    gradients = 0 if optimizer.compares else case["steps"]
    assert len(points) + 2 * gradients == cost_of(problem, optimizer, case["steps"])
    if result is None:
        assert np.isnan(heights[-1] if problem.minibatched else heights).all()
        return
    assert result.evaluations == cost_of(problem, optimizer, case["steps"])
    assert result.fitness in heights[(points == result.position).all(axis=1)]
    if problem.minibatched:
        assert result.fitness == problem.fitness(result.position[None])[0]
    else:
        assert result.fitness == np.nanmin(heights)
        assert np.all(result.history[1:] <= result.history[:-1])


def points_scored(problem, optimizer, case):
    points = observe(problem, optimizer, case)[1]
    return points[np.lexsort(points.T)]  # the callbacks of one step come in any order


@functools.cache
def build(name, more):
    setting, least = SIZES[name]
    return OPTIMIZERS[name](**{setting: least + more})


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_invariants_and_laws(name):
    @settings(
        max_examples=int(os.environ.get("JAXIDS_EXAMPLES", 2)),
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(
        st.integers(1, 9), st.integers(0, 9), st.booleans(), st.lists(CASES, min_size=8, max_size=8)
    )
    def check(dimension, more, has_batches, cases):
        optimizer = build(name, more)
        for case in cases:
            problem = terraces(dimension, has_batches, case)
            assert_invariants(problem, optimizer, case)
        points = points_scored(problem, optimizer, case)
        for law in LAWS[name]:
            changed = terraces(dimension, has_batches, case, **CHANGES[law])
            assert_array_equal(points_scored(changed, optimizer, case), points, law)

    check()


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_rule_has_just_the_laws_that_are_stated(name):
    case = {"sides": SIDES[:1] * 5, "depth": 1, "floor": 0, "cliff": np.inf}
    case |= {"steps": 25, "spare": 0, "seed": 0}
    optimizer = build(name, 6)
    points = points_scored(terraces(5, False, case), optimizer, case)
    changed = {law: terraces(5, False, case, **change) for law, change in CHANGES.items()}
    kept = {
        law
        for law, problem in changed.items()
        if np.array_equal(points_scored(problem, optimizer, case), points)
    }
    assert kept == LAWS[name]


class TestRun(chex.TestCase):
    OPTIMIZER = OPTIMIZERS["whale"](3)

    @chex.variants(with_jit=True, without_jit=True, with_device=True)
    def test_it_equals_minimize(self):
        key = jax.random.key(0)
        found = self.variant(lambda problem: run(problem, self.OPTIMIZER, key, 30))(bowl(0))
        assert_allclose(found.history, minimize(bowl(0), self.OPTIMIZER, key, 30).history, 1e-4)

    def test_a_step_is_traced_once_for_all_seeds_budgets_and_data(self):
        chex.clear_trace_counter()
        optimizer = self.OPTIMIZER._replace(step=chex.assert_max_traces(self.OPTIMIZER.step, n=1))
        for seed in range(3):
            result = minimize(bowl(seed), optimizer, jax.random.key(seed), 30 * (seed + 1))
        chex.assert_shape(result.history, (30,))
