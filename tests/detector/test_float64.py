import jax
import numpy as np
import pytest

import jaxids
from jaxids.config.loading import load_config, shipped
from jaxids.scorers.scoring import map_rows

FRAME = jaxids.simulate(600)


def shortened(name):
    config, settings = load_config(name), {"training.evaluations": 300}
    if config.joint:
        settings["joint.trees"] = 5
    if config.structure:
        settings |= {"structure.steps": 1, "structure.evaluations": 100}
    if config.select and "iterations" in config.select:
        settings["select.iterations"] = 1
    return settings


@pytest.fixture
def float64():
    with jax.enable_x64():
        yield


@pytest.mark.filterwarnings("error:.*dtype")
@pytest.mark.parametrize("name", [name for name in shipped() if not name.endswith("-paper")])
def test_every_config_trains_and_scores_in_float64(float64, name, tmp_path):
    detector = jaxids.train(FRAME, name, settings=shortened(name))
    detector.save(tmp_path)
    score = jaxids.load(tmp_path).score(FRAME)
    assert score.dtype == np.float64 and np.isfinite(score).all()
    assert (score == detector.score(FRAME)).all()
    assert detector.reasons(FRAME[:5]).shape == (5, 3)


def test_float64_in_one_thread_reaches_every_block_of_rows():
    with jax.enable_x64():
        sums = map_rows(lambda tiny, x: 1 + tiny * x[:, 0], np.float64(1e-12), np.ones((20_000, 1)))
    assert (sums > 1).all()
