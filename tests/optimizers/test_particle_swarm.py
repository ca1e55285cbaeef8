import numpy as np

from jaxids.core import Record, State
from jaxids.optimizers.particle_swarm import Particles, fly
from jaxids.problems import function
from tests.compiling import quick_jit


def test_a_flight_equals_a_plain_loop():
    random = np.random.default_rng(0)
    position, velocity, own_best = random.uniform(-5, 5, (3, 20, 4))
    r1, r2 = random.uniform(size=(2, 20, 4))
    record = Record(own_best[7], 0.0, 0, (), 0.0)
    state = State(None, 0, 1, own_best, None, record, Particles(position, velocity))
    problem = function(np.sum, np.full(4, -5), 5)
    flown = quick_jit(fly)(state, problem, 0.7, 1.5 * r1, 2 * r2, 0.4)
    bounces = 0
    for at, x in np.ndenumerate(position):
        pulls = 1.5 * r1[at] * (own_best[at] - x) + 2 * r2[at] * (own_best[7, at[1]] - x)
        v = max(-4, min(4, 0.7 * velocity[at] + pulls))
        has_bounced = abs(x + v) > 5
        bounces += has_bounced
        expected = x + v, -v / 2 if has_bounced else v
        np.testing.assert_allclose([np.asarray(part)[at] for part in flown], expected, atol=1e-5)
    assert bounces
