import jax
import numpy as np
import pytest
from flax import linen, nnx

import jaxids
from jaxids.models import from_flax
from jaxids.problems import training

KEY = jax.random.key(0)
X = np.random.default_rng(0).normal(size=(64, 2)).astype("f4")
Y = X[:, 0] * X[:, 1] > 0


def nnx_layers(*last):
    return nnx.Sequential(nnx.Linear(2, 8, rngs=nnx.Rngs(0)), nnx.tanh, *last)


def in_evaluation(module):
    module.eval()
    return module


@pytest.mark.parametrize(
    "model",
    [
        from_flax(linen.Sequential([linen.Dense(8), linen.tanh])),
        from_flax(in_evaluation(nnx_layers(nnx.Dropout(0.5, rngs=nnx.Rngs(0))))),
        from_flax(nnx_layers(nnx.Linear(8, 1, rngs=nnx.Rngs(1))), output_layer=False),
    ],
    ids=["linen", "nnx", "nnx with its own output"],
)
def test_every_weight_of_a_module_trains(model):
    problem = training(model, X, Y, "cross-entropy")
    start = np.asarray(jax.jit(lambda key: problem.sample(key, 2))(KEY))
    assert start.shape == (2, 2 * 8 + 8 + 8 + 1) and not np.array_equal(*start)
    adam = jaxids.optimizers.gradient(rate=0.1)
    result = jax.jit(lambda problem: jaxids.core.run(problem, adam, KEY, 400, start[0]))(problem)
    assert np.all(np.asarray(result.position) != start[0])
    assert float(result.fitness) < 0.1


HIDDEN = nnx_layers()


@pytest.mark.parametrize(
    ("module", "reason"),
    [
        (nnx_layers(nnx.Dropout(0.5, rngs=nnx.Rngs(0))), r"eval\(\)"),
        (nnx_layers(nnx.BatchNorm(8, rngs=nnx.Rngs(0))), "batch statistics"),
        (linen.BatchNorm(use_running_average=False), "keeps batch_stats"),
        (linen.Dropout(0.5, deterministic=False), "random numbers"),
        (linen.Dropout(0.5), "deterministic"),
        (lambda x: HIDDEN(x), "give the module itself"),
        (nnx.Linear(3, 1, rngs=nnx.Rngs(0)), "rows of 2 inputs"),
        (linen.Dense, "instance"),
        (linen.Dense(4), "gives 4 logits a row, and needs 1"),
    ],
)
def test_what_cannot_be_a_model_is_refused_with_the_reason(module, reason):
    with pytest.raises(jaxids.InputError, match=reason):
        training(from_flax(module, output_layer=False), X, Y)
