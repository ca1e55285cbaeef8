"""The moves, with their draws fixed, against a plain loop."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxids.optimizers import chicken_swarm
from jaxids.optimizers.chicken_swarm import (
    draw_flock,
    draw_moves,
    improved_moves,
    plain_moves,
    ranks,
)
from jaxids.optimizers.invariants import SIZE, bowl

BIRDS, ROOSTERS, HENS = 20, 3, 14


@jax.jit
def drawn(problem, seed, modification):
    keys = jax.random.split(jax.random.key(seed), 3)
    state = chicken_swarm(BIRDS).init(keys[0], problem, 10)
    state = state._replace(extra=draw_flock(keys[1], BIRDS), step=seed)
    return state, draw_moves(keys[2], state.extra, BIRDS, SIZE, modification)


def set_up(seed, modification=1.0):
    return jax.device_get(drawn(bowl(seed), seed, modification))


def reference(state, draws, form):
    x, f, (rooster_of, mother_of) = state.population, state.fitness, state.extra
    w = 1 if form == "plain" else 0.9 - (0.9 - 0.4) * state.step / state.steps
    moved = []
    for i in range(ROOSTERS):
        rival = f[draws.rival[i]]
        variance = 1 if f[i] <= rival else np.exp((rival - f[i]) / abs(f[i]))
        moved.append(x[i] * (1 + np.sqrt(variance) * draws.noise[i]))
    for hen, (r1, r2) in enumerate(zip(rooster_of, draws.other, strict=True)):
        i = ROOSTERS + hen
        s1, s2 = np.exp(min(2, (f[i] - f[r1]) / abs(f[i]))), np.exp(min(2, f[r2] - f[i]))
        kept = w * x[i] + (1 - w) * state.record.position * (form == "best")
        u, v = draws.u[:, hen]
        moved.append(kept + s1 * u * (x[r1] - x[i]) + s2 * v * (x[r2] - x[i]))
    for chick, (mother, u) in enumerate(zip(mother_of, draws.follow, strict=True)):
        i = ROOSTERS + HENS + chick
        factor = 0.5 + 0.4 * u if form == "plain" else 0.1 * u + 0.4 * w
        moved.append(x[i] + factor * (x[mother] - x[i]))
    return moved


@pytest.mark.parametrize("form", ["plain", "origin", "best"])
def test_moves(form):
    for seed in range(8):
        state, draws = set_up(seed)
        if form == "plain":
            moved = jax.jit(plain_moves)(state, draws)
        else:
            moved = jax.jit(improved_moves)(state, draws, state.record.position * (form == "best"))
        assert_allclose(moved, reference(state, draws, form), 1e-4, 1e-5)


def test_each_bird_follows_the_right_kind():
    assert ranks(BIRDS) == (ROOSTERS, HENS, 3)
    for seed in range(20):
        state, draws = set_up(seed, modification=0.0)
        rooster_of, mother_of = state.extra
        assert np.all((draws.rival != np.arange(ROOSTERS)) & (draws.rival < ROOSTERS))
        assert np.all(rooster_of < ROOSTERS)
        assert np.all((mother_of >= ROOSTERS) & (mother_of < ROOSTERS + HENS))
        assert np.all((draws.other != rooster_of) & (draws.other != ROOSTERS + np.arange(HENS)))
        assert np.all(draws.other < ROOSTERS + HENS)
        assert np.all(np.count_nonzero(draws.noise, axis=1) == 1)


def test_the_best_become_roosters_and_moves_are_greedy():
    problem, swarm = bowl(0), chicken_swarm(BIRDS)
    before = jax.jit(swarm.init)(jax.random.key(0), problem, 10)
    after = jax.jit(swarm.step)(before, problem)
    assert np.all(after.fitness <= np.sort(before.fitness))
