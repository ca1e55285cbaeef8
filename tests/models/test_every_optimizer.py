import functools

import jax
import numpy as np
import pytest

from jaxids.core import cost_of, run
from jaxids.models import MODELS
from jaxids.optimizers import OPTIMIZERS
from jaxids.problems import training
from tests.compiling import quick_jit

# A model and an optimizer meet only through the problem, so not every pair needs compiling. Each
# model trains by descent and by two other optimizers, with two classes and with three.
OTHERS = [name for name in OPTIMIZERS if name != "gradient"]
TRIALS = [
    trial
    for index, model in enumerate(MODELS)
    for trial in [
        ("gradient", model, 2 + index % 2),
        (OTHERS[2 * index % len(OTHERS)], model, 2),
        (OTHERS[(2 * index + 1) % len(OTHERS)], model, 3),
    ]
]


@functools.cache
def problem_for(model, classes):
    y = np.arange(24) % classes
    x = 0.7 * np.eye(3)[y] + np.random.default_rng(0).uniform(0, 0.3, (24, 3))
    return training(MODELS[model](hidden=6), x, y, "cross-entropy")


@pytest.mark.parametrize(("name", "model", "classes"), TRIALS)
def test_the_loss_falls(name, model, classes):
    problem, optimizer = problem_for(model, classes), OPTIMIZERS[name]()
    budget = cost_of(problem, optimizer, 100)
    train = quick_jit(lambda problem, key: run(problem, optimizer, key, budget))
    result = train(problem, jax.random.key(0, impl="rbg"))
    assert float(result.fitness) < 0.95 * np.asarray(result.history)[0]
