"""Detectors as each format saved them, trained on simulated flows. Never save these again."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxids
from jaxids.detector.storage import FORMAT

SAVED = Path(__file__).parent / "saved"
FOLDERS = sorted(index.parent for index in SAVED.glob("*/detector.json"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_saved_detector_gives_the_verdicts_that_it_gave(folder):
    expected = json.loads((SAVED / "verdicts.json").read_text())[folder.name]
    verdicts = jaxids.load(folder).assess(pd.read_csv(SAVED / "simulated.csv"))
    assert_allclose(verdicts.score, expected["score"], 1e-3, 1e-4)
    assert list(verdicts.family) == expected["family"]


def test_the_current_format_has_examples():
    assert f"format-{FORMAT}-default" in [folder.name for folder in FOLDERS]
