import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxids.optimizers.whale import draw_dives, swim, whale
from jaxids.problems import function

PROBLEM = function(lambda x: jnp.sum((x - 1) ** 2), np.full(4, -5.0), 5.0)
POD = whale(40)
begun = jax.jit(POD.init)


@pytest.mark.parametrize(("step", "kinds"), [(1, 3), (8, 2)])
def test_a_move_equals_the_published_equations_in_a_plain_loop(step, kinds):
    state = begun(jax.random.key(0), PROBLEM, 10)._replace(step=step)
    dives = jax.jit(draw_dives, static_argnums=1)(jax.random.key(1), 40)
    pod, leader = np.asarray(state.population), np.asarray(state.record.position)
    a, expected, seen = 2 - 2 * step / 10, [], set()
    for x, r, r2, turn, p, partner in zip(pod, *map(np.asarray, dives), strict=True):
        A, C = 2 * a * r - a, 2 * r2
        if p >= 0.5:
            seen.add("spiral")
            curve = math.exp(0.7 * turn) * math.cos(2 * math.pi * turn)
            expected.append(abs(leader - x) * curve + leader)
        elif abs(A) < 1:
            seen.add("encircle")
            expected.append(leader - A * abs(C * leader - x))
        else:
            seen.add("explore")
            expected.append(pod[partner] - A * abs(C * pod[partner] - x))
    assert len(seen) == kinds  # nobody explores in the second half of a run
    np.testing.assert_allclose(jax.jit(swim)(state, dives, 0.7), expected, atol=1e-4)


def test_a_worse_move_is_accepted_too():
    before = begun(jax.random.key(0), PROBLEM, 10)
    assert (jax.jit(POD.step)(before, PROBLEM).fitness > before.fitness).any()
