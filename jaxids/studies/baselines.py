"""Ordinary classifiers, untuned, under the same protocol as the networks.

They see every feature, categories one-hot and numbers standardised after a logarithm.
"""

import pkgutil
import time
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from jaxids.config.components import convert
from jaxids.core.settings import Count
from jaxids.data import Flows
from jaxids.data.encoder import Encoder
from jaxids.detector import calibration, metrics
from jaxids.detector.training import NONE_HELD
from jaxids.errors import InputError, choose
from jaxids.studies.outcome import Outcome, curves, squared_error
from jaxids.studies.protocols import sample


class Classifier(Struct, frozen=True):
    path: str
    settings: dict[str, Any] = {}
    rows: int | None = None


BASELINES = {
    # Without a floor on the variances, a column that is constant in one class decides alone.
    "naive-bayes": Classifier("sklearn.naive_bayes:GaussianNB", {"var_smoothing": 1e-3}),
    # A kernel machine's time grows with the square of the rows.
    "svm": Classifier("sklearn.svm:SVC", rows=5_000),
    "random-forest": Classifier("sklearn.ensemble:RandomForestClassifier"),
    "boosted-trees": Classifier("sklearn.ensemble:HistGradientBoostingClassifier"),
    "lightgbm": Classifier("lightgbm:LGBMClassifier", {"verbose": -1, "deterministic": True}),
}


class Baseline(Struct, frozen=True):
    baseline: str
    rows: Count | None  # it trains on a stratified sample of at most this many
    settings: dict[str, Any]
    far: float | None = None


class Scores(NamedTuple):
    score: np.ndarray
    even_odds: float
    chance: np.ndarray | None  # of an attack


def baseline(name: str, settings: dict[str, Any]) -> Baseline:
    """`settings` are `rows` and the classifier's own parameters."""
    kind = choose("baseline", name, BASELINES)
    given = dict(settings)
    rows = given.pop("rows", kind.rows)
    known = _classifier(name)().get_params()
    for key in given:
        choose(f"{name} setting", key, {"rows": None} | known)
    rows = convert(None if rows == "none" else rows, Count | None, "rows")
    return Baseline(name, rows, kind.settings | given)


def run_baseline(recipe: Baseline, flows: Flows, test: Flows, seed: int) -> Outcome:
    started = time.perf_counter()
    held, is_new = calibration.set_aside(flows, recipe.far, seed) if recipe.far else NONE_HELD
    train = flows.take(np.delete(np.arange(len(flows)), held))
    train = train.take(sample(train, recipe.rows, seed))
    if train.attack.all() or not train.attack.any():
        raise InputError(f"the {len(train):,} training rows are all of one class")
    encoder = Encoder.fit(train, "one-hot", "log-standard")

    def inputs(rows: Flows) -> np.ndarray:
        return np.ascontiguousarray(encoder.transform(rows))

    classifier = _classifier(recipe.baseline)()
    _offer(classifier, random_state=seed, n_jobs=-1)
    classifier.set_params(**recipe.settings)
    classifier.fit(inputs(train), train.attack)
    _offer(classifier, n_jobs=1)  # threads would add the trees' votes in any order
    if recipe.far:
        normal = _scores(classifier, inputs(flows.take(held))).score
        calibrated = calibration.calibrate_held(normal, is_new, recipe.far)[0]
    seconds = time.perf_counter() - started

    score, even_odds, chance = _scores(classifier, inputs(test))
    threshold = calibrated if recipe.far else even_odds
    attack = score > threshold
    seen = tuple(np.unique(np.asarray(train.labels)))
    return Outcome(
        metrics=metrics.binary_metrics(test.attack, attack, score)
        | metrics.family_metrics(test, attack, seen),
        curves=curves(test.attack, score),
        test_mse=None if chance is None else squared_error(test.attack, chance),
        threshold=threshold,
        rows=len(train),
        features=list(train.features),
        seconds=seconds,
        device="cpu",
    )


def _scores(classifier: Any, x: np.ndarray) -> Scores:
    if not hasattr(classifier, "predict_proba"):
        return Scores(classifier.decision_function(x), 0.0, None)
    chance = classifier.predict_proba(x)[:, 1]
    if hasattr(classifier, "predict_joint_log_proba"):  # its chances round to 0 and 1, and tie
        return Scores(np.diff(classifier.predict_joint_log_proba(x))[:, 0], 0.0, chance)
    return Scores(chance, 0.5, chance)


def _offer(classifier: Any, **settings: Any) -> None:
    classifier.set_params(**{k: v for k, v in settings.items() if k in classifier.get_params()})


def _classifier(name: str) -> Any:
    try:
        return pkgutil.resolve_name(BASELINES[name].path)
    except ImportError:
        raise InputError(f"the baseline {name} needs: pip install {name}") from None
