"""Detectors as each format saved them, trained on simulated flows. Never save these again."""

import hashlib
import json
import shutil
from pathlib import Path

import jax
import msgspec
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import jaxids
from jaxids.config.loading import load_config
from jaxids.detector.migration import from_format_1, params_from_format_1
from jaxids.scorers.joint import recoding

SAVED = Path(__file__).parent / "saved"
FOLDERS = sorted(index.parent for index in SAVED.rglob("detector.json"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: str(folder.relative_to(SAVED)))
def test_a_saved_detector_gives_the_verdicts_that_it_gave(folder):
    expected = json.loads((folder.parent / "verdicts.json").read_text())[folder.name]
    verdicts = jaxids.load(folder).assess(pd.read_csv(SAVED / "simulated.csv"))
    was_probability = folder.name.startswith("format-1") and not folder.name.endswith("default")
    score = expit(verdicts.score) if was_probability else verdicts.score
    assert_allclose(score, expected["score"], 1e-3, 1e-4)
    assert list(verdicts.family) == expected["family"]


def test_a_migrated_detector_is_saved_in_the_present_format(tmp_path):
    flows, old = (
        pd.read_csv(SAVED / "simulated.csv"),
        jaxids.load(SAVED / "calibrated/format-1-mlp"),
    )
    old.save(tmp_path)
    assert json.loads((tmp_path / "detector.json").read_text())["format"] == 2
    new = jaxids.load(tmp_path)
    assert (new.threshold, new.run) == (old.threshold, old.run)
    assert (new.score(flows) == old.score(flows)).all()


@pytest.mark.parametrize("threshold", [1e-9, 0.3, 0.999, 1 - 2**-23, 1])
def test_a_migrated_threshold_passes_what_the_probability_passed(threshold):
    stored = json.loads((SAVED / "calibrated/format-1-mlp/detector.json").read_text())["detector"]
    threshold = float(np.float32(threshold))
    migrated = from_format_1(
        jaxids.load(SAVED / "calibrated/format-1-mlp").config, stored | {"threshold": threshold}
    )["threshold"]
    logits = np.linspace(-30, 30, 200_001, dtype=np.float32)
    assert ((logits > migrated) == (jax.nn.sigmoid(logits) > threshold)).all()


def test_only_the_network_of_a_default_detector_changes_its_layout():
    shapes = {"network.Dense_0.kernel": (5, 3), "network.Dense_0.bias": (3,), "ramps.start": (5,)}
    stored = {name: np.zeros(shape) for name, shape in shapes.items()}
    migrated = params_from_format_1(load_config("default", {"model": "dnn"}), stored, 5)
    assert {name: array.shape for name, array in migrated.items()} == {
        "network.hidden.weights": (3, 5),
        "network.hidden.bias": (3, 1),
        "ramps.start": (5,),
    }


def test_a_default_detector_of_format_1_recodes_nothing():
    """Its categories keep their codes, which may be larger than any number's logarithm."""
    detector = jaxids.load(SAVED / "format-1-default")
    infinity = np.log1p(np.finfo(np.float32).max)
    values = np.array([-infinity, -3, 0, 7.5, infinity, 89, 500], np.float32)
    x = np.tile(values, (len(detector.features), 1))
    assert (recoding.for_novelty(detector.params.recoding, x) == x).all()


def with_config(folder, copy, **changes):
    """A copy whose config is changed, with a checksum to match."""
    shutil.copytree(folder, copy)
    index = json.loads((copy / "detector.json").read_text())
    index["detector"]["config"] |= changes
    index["checksum"] = hashlib.sha256(msgspec.json.encode(index["detector"])).hexdigest()
    (copy / "detector.json").write_text(json.dumps(index))
    return copy


def test_a_saved_detector_runs_no_code_unless_it_is_trusted(tmp_path, monkeypatch):
    code = f"import jaxids\nopen(r'{tmp_path}/ran', 'w').close()\ndef model(): ..."
    (tmp_path / "theirs.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    saved = SAVED / "calibrated/format-1-mlp"
    scorer = {"name": "classifier", "estimator": "theirs:Classifier"}
    with pytest.raises(jaxids.InputError, match="would run the code"):
        jaxids.load(with_config(saved, tmp_path / "scorer", scorer=scorer))
    named = with_config(saved, tmp_path / "model", model={"name": f"{tmp_path}/theirs.py:model"})
    jaxids.load(named, model=jaxids.load(saved).model)
    assert not (tmp_path / "ran").exists()
