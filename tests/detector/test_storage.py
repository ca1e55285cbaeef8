"""Detectors as each format saved them, trained on simulated flows. Never save these again."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import jaxids

SAVED = Path(__file__).parent / "saved"
FOLDERS = sorted(index.parent for index in SAVED.glob("*/detector.json"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_saved_detector_gives_the_verdicts_that_it_gave(folder):
    expected = json.loads((SAVED / "verdicts.json").read_text())[folder.name]
    verdicts = jaxids.load(folder).assess(pd.read_csv(SAVED / "simulated.csv"))
    was_probability = folder.name.startswith("format-1") and not folder.name.endswith("default")
    score = expit(verdicts.score) if was_probability else verdicts.score
    assert_allclose(score, expected["score"], 1e-3, 1e-4)
    assert list(verdicts.family) == expected["family"]
