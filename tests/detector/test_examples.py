"""The examples in docstrings. A method's may use the names that its class's example defines."""

import doctest
import importlib

import jax
import numpy as np
import pytest

import jaxids
from jaxids.detector import training

QUICK = {"joint.trees": 20, "training.evaluations": 90}
MODULES = [
    *(f"jaxids.detector.{name}" for name in ("detector", "training", "estimator", "evasion")),
    *(f"jaxids.scorers.{name}" for name in ("protocol", "stages", "checkpoint")),
    *(f"jaxids.scorers.{name}" for name in ("classifier", "outliers")),
    "jaxids.scorers",
]


@pytest.fixture(scope="module")
def names():
    """What the examples take as given."""
    frame, flows = jaxids.simulate(2000), jaxids.simulate(1000, seed=1)
    given = {"jaxids": jaxids, "jax": jax, "np": np, "flows": flows}
    return given | {"detector": jaxids.train(frame, settings=QUICK)}


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_run(name, names, monkeypatch, tmp_path):
    def quick(*arguments, settled=training.settled):
        config = settled(*arguments)
        return settled(config, QUICK, None) if config.joint else config

    monkeypatch.setattr(training, "settled", quick)
    module, runner = importlib.import_module(name), doctest.DocTestRunner()
    tests = [test for test in doctest.DocTestFinder().find(module) if test.examples]
    known = dict(names)
    for test in tests:
        (tmp_path / test.name).mkdir()
        monkeypatch.chdir(tmp_path / test.name)
        test.globs = known
        runner.run(test, clear_globs=False)
    assert runner.tries and not runner.failures
