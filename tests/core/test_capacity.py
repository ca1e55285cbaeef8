import jax
import numpy as np
import pytest

import jaxids
from jaxids.models import elman, mlp
from jaxids.optimizers import annealing, gradient, whale
from jaxids.problems import training


@pytest.mark.parametrize(
    ("model", "optimizer", "evaluations", "message"),
    [
        (mlp((60_000,) * 50), gradient(), 100, "parameters would need at least .* GiB"),
        (mlp(2000), whale(10**9), 2 * 10**9, "run would need at least .* GiB"),
        (elman(300, steps=10**6), whale(), 10**9, "would take at least .* days"),
        (mlp(2), annealing(moves=10**9), 1000, "one step takes 1,000,000,000"),
    ],
)
def test_what_could_never_fit_is_refused_before_it_starts(model, optimizer, evaluations, message):
    with pytest.raises(jaxids.InputError, match=message):
        problem = training(model, np.eye(50), np.arange(50) % 2)
        jaxids.minimize(problem, optimizer, jax.random.key(0), evaluations)
