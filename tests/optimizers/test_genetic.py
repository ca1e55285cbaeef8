import numpy as np

from jaxids.optimizers.genetic import Matings, cross
from tests.compiling import quick_jit


def test_the_crossover_equals_a_plain_loop():
    random = np.random.default_rng(0)
    members, fitness = random.uniform(-5, 5, (12, 4)), random.normal(size=12)
    matings = Matings(random.integers(12, size=(2, 2, 12)), *random.uniform(size=(2, 12, 4)))
    expected = np.zeros_like(members)
    for (child, d), u in np.ndenumerate(matings.spread):
        winners = (min(rivals, key=fitness.item) for rivals in matings.contestants[:, :, child])
        mother, father = (members[winner, d] for winner in winners)
        beta = (2 * u) ** (1 / 3) if u < 0.5 else (1 / (2 * (1 - u))) ** (1 / 3)
        hers = ((1 + beta) * mother + (1 - beta) * father) / 2
        his = ((1 - beta) * mother + (1 + beta) * father) / 2
        expected[child, d] = [mother, mother, hers, his][int(4 * matings.side[child, d])]
    np.testing.assert_allclose(quick_jit(cross)(members, fitness, matings, 2), expected, atol=1e-4)
