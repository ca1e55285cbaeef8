import functools

import jax
import numpy as np
import pytest

from jaxids.core import cost_of, run
from jaxids.models import MODELS
from jaxids.optimizers import OPTIMIZERS
from jaxids.problems import training

# Compiling is nearly all of this test's time, and unoptimised code is quick enough for 24 rows.
QUICKLY = {"xla_backend_optimization_level": 0}
if jax.__version_info__ < (0, 11):  # later versions have no such option
    QUICKLY["xla_cpu_use_fusion_emitters"] = False


@functools.cache
def problem_for(model, classes):
    y = np.arange(24) % classes
    x = 0.7 * np.eye(3)[y] + np.random.default_rng(0).uniform(0, 0.3, (24, 3))
    return training(MODELS[model](hidden=6), x, y, "cross-entropy")


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_the_loss_falls(name, model, classes):
    if name == "evosax":
        pytest.importorskip("evosax")
    problem, optimizer = problem_for(model, classes), OPTIMIZERS[name]()
    budget = cost_of(problem, optimizer, 100)
    train = jax.jit(
        lambda problem, key: run(problem, optimizer, key, budget), compiler_options=QUICKLY
    )
    result = train(problem, jax.random.key(0, impl="rbg"))
    assert float(result.fitness) < 0.95 * np.asarray(result.history)[0]
