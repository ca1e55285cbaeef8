"""Python objects go wherever a name does."""

import optax
import pytest
from flax import linen, nnx
from numpy.testing import assert_array_equal

import jaxids
from jaxids.config.loading import load_config
from jaxids.models import dnn, elman, mlp
from jaxids.optimizers import gradient, whale
from jaxids.selection import ifmi, wrapper

FRAME = jaxids.simulate(600)
INPUTS = len(jaxids.read(FRAME).features)


def train(**settings):
    quick = {"training": {"evaluations": 600}, "data": {"scaling": "log-standard"}}
    return jaxids.train(FRAME, "rnn-gd", settings=quick | settings)


@pytest.mark.parametrize(
    ("objects", "names"),
    [
        ({"model": mlp(4)}, {"model": "mlp", "model.hidden": 4}),
        ({"model": dnn((5, 3))}, {"model": "dnn", "model.hidden": [5, 3]}),
        ({"model": elman(), "model.hidden": 3}, {"model": "elman", "model.hidden": 3}),
        ({"model": mlp}, {"model": "mlp"}),
        ({"select": ifmi(keep=4)}, {"select": "ifmi", "select.keep": 4}),
        (
            {"select": wrapper(whale(5))},
            {"select": {"name": "wrapper", "optimizer": {"name": "whale", "whales": 5}}},
        ),
        ({"finetune.optimizer": gradient()}, {"finetune.optimizer": "gradient"}),
    ],
)
def test_a_component_of_jaxids_is_the_same_as_its_name(objects, names):
    assert load_config("rnn-gd", objects) == load_config("rnn-gd", names)


def test_an_object_takes_no_settings_from_the_config_under_it():
    assert load_config("default", {"optimizer": gradient()}).optimizer["schedule"] == "constant"


def test_a_changed_object_gets_another_name():
    scorer = jaxids.Scorer()
    first = load_config({"scorer": scorer})
    assert load_config({"scorer": scorer}) == first
    scorer.neighbours = 5
    assert load_config({"scorer": scorer}) != first


@pytest.mark.parametrize("optimizer", [optax.lbfgs(), gradient(optax.adam(0.02))])
def test_our_model_trains_by_an_optax_rule_and_opens_as_it_is(optimizer, tmp_path):
    detector = train(model=mlp(4), optimizer=optimizer)
    assert detector.evaluate(FRAME)["accuracy"] > 0.9
    detector.save(tmp_path)
    assert_array_equal(jaxids.load(tmp_path).score(FRAME), detector.score(FRAME))


@pytest.mark.parametrize(
    "make",
    [
        lambda: linen.Sequential([linen.Dense(4), linen.tanh]),
        lambda: nnx.Linear(INPUTS, 4, rngs=nnx.Rngs(0)),
    ],
    ids=["linen", "nnx"],
)
def test_a_flax_module_trains_and_must_be_passed_again_to_open(make, tmp_path):
    detector = train(model=make())
    assert detector.evaluate(FRAME)["accuracy"] > 0.85
    detector.save(tmp_path)
    with pytest.raises(jaxids.InputError, match=r"jaxids.load\(path, model=...\)"):
        jaxids.load(tmp_path)
    assert_array_equal(jaxids.load(tmp_path, model=make()).score(FRAME), detector.score(FRAME))
