import numpy as np
import pytest

from jaxids.core import State
from jaxids.optimizers.grey_wolf import Chase, hunt
from tests.compiling import quick_jit

RANDOM = np.random.default_rng(0)
PACK, FITNESS = RANDOM.uniform(-5, 5, (8, 4)), RANDOM.normal(size=8)
CHASE = Chase(*RANDOM.uniform(size=(2, 3, 8, 4)))
STATE = State(None, 3, 10, PACK, FITNESS, None)


@pytest.mark.parametrize("anchor", [None, np.array([1.0, 2, 3, 4])])
def test_a_hunt_equals_the_published_equations_in_a_plain_loop(anchor):
    """The published |C·L − x|, with the origin moved to `anchor` short of the leader."""
    a, expected = 2 - 2 * 3 / 10, np.zeros_like(PACK)
    for rank, leader in enumerate(PACK[np.argsort(FITNESS)[:3]]):
        origin = 0 * leader if anchor is None else leader - anchor
        for (wolf, d), x in np.ndenumerate(PACK):
            A, C = 2 * a * CHASE.stride[rank, wolf, d] - a, 2 * CHASE.aim[rank, wolf, d]
            distance = abs(C * (leader[d] - origin[d]) - (x - origin[d]))
            expected[wolf, d] += (leader[d] - A * distance) / 3
    np.testing.assert_allclose(quick_jit(hunt)(STATE, CHASE, anchor), expected, atol=1e-5)
