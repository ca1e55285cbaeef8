"""The scorer that is a scikit-learn classifier, or any other that follows its conventions.

Its parameters are the fitted estimator, so it runs on NumPy, outside JAX, and cannot be saved.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from jax import Array

from jaxids.config.imports import object_at
from jaxids.config.schema import Config
from jaxids.core.settings import Count
from jaxids.data import splits
from jaxids.errors import InputError, choose
from jaxids.scorers.protocol import Fitted, Rows, Scorer
from jaxids.scorers.stages import Stages

BLOCK = 65_536  # rows that are encoded and scored at once
MOST_ESTIMATORS = 100_000
# LightGBM takes any keyword, misspelt or not, and some of them name files. Only these may pass.
UNLISTED = ("verbose", "deterministic")
LEAST_PROBABILITY = 1e-30  # keeps the logarithm finite where no tree votes for a class


def classifier(
    estimator: str, rows: Count | None = None, settings: dict[str, Any] | None = None
) -> Scorer:
    """A scikit-learn classifier, behind the same pipeline as any other scorer.

    Args:
        estimator: its class, such as "sklearn.ensemble:ExtraTreesClassifier". Anything but a
            subclass of `BaseEstimator` and `ClassifierMixin` is refused without being called.
        rows: train on a stratified sample of at most this many.
        settings: the estimator's own parameters.

    Returns:
        A scorer whose score is the log-odds of an attack, or else the estimator's margin.

    Example:
        >>> scorer = {"name": "classifier", "estimator": "sklearn.naive_bayes:GaussianNB"}
        >>> detector = jaxids.train(jaxids.simulate(2000), {"scorer": scorer})
    """
    from sklearn.base import BaseEstimator, ClassifierMixin

    try:
        kind, settings = object_at(estimator), settings or {}
    except InputError:
        raise
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import {estimator}: {error!r}") from None
    if not {BaseEstimator, ClassifierMixin} <= set(getattr(kind, "__mro__", ())):
        raise InputError(f"{estimator} was not called: it is no scikit-learn classifier")
    try:
        unfitted = kind()
    except TypeError as error:
        raise InputError(f"{estimator} cannot be made without arguments: {error}") from None
    known = unfitted.get_params()
    if inspect.getfullargspec(kind).varkw:
        known |= dict.fromkeys(UNLISTED)
    for name in settings:
        choose(f"{kind.__name__} setting", name, known)
    if isinstance(count := settings.get("n_estimators"), int) and count > MOST_ESTIMATORS:
        raise InputError(f"n_estimators cannot be {count:,}; the most is {MOST_ESTIMATORS:,}")
    return Classifier(unfitted.set_params(**settings), frozenset(settings), rows)


@dataclass(frozen=True, eq=False)
class Classifier(Scorer):
    unfitted: Any
    stated: frozenset[str]  # the settings that the user gave
    rows: int | None

    can_be_saved = False

    @property
    def has_probability(self) -> bool:  # type: ignore[override]
        return hasattr(self.unfitted, "predict_proba")

    def check(self, config: Config) -> None:
        for name in ("sequence", "adversarial", "structure", "finetune"):
            if getattr(config, name):
                raise InputError(f"a scikit-learn classifier takes no [{name}] table")

    def fit(self, rows: Rows, config: Config, key: Array, stages: Stages) -> Fitted:
        from sklearn.base import clone

        seed = splits.seed_of(key) % 2**31
        chosen = splits.sample(rows.flows, self.rows, seed)
        targets = rows.targets[chosen]
        if targets.all() or not targets.any():
            raise InputError(f"a sample of {len(chosen):,} rows lacks normal rows or attacks")
        estimator = clone(self.unfitted)
        offered = {"random_state": seed, "n_jobs": -1}
        _set_if_known(estimator, {k: v for k, v in offered.items() if k not in self.stated})
        # Some estimators need classes without gaps, and the sample may lack a rare one.
        present, dense_targets = np.unique(targets, return_inverse=True)
        estimator.fit(np.ascontiguousarray(rows.x[chosen]), dense_targets)
        _set_if_known(estimator, {"n_jobs": 1})  # threads would add the trees' votes in any order
        return Fitted(Trained(estimator, present, rows.classes), rows=len(chosen))

    def score(self, params: "Trained", x: Any) -> Any:
        evidence = params.evidence(x)
        if self.has_probability:
            return np.logaddexp.reduce(evidence[:, 1:], axis=1) - evidence[:, 0]
        return evidence[:, 1:].max(axis=1) - evidence[:, 0]

    def probability(self, params: "Trained", x: Any) -> Any:
        if not self.has_probability:
            return super().probability(params, x)
        return 1 - params.estimator.predict_proba(x)[:, 0]

    def families(self, params: "Trained", x: Any) -> Any:
        return params.evidence(x)[:, 1:] if params.classes > 2 else np.zeros((len(x), 1))

    def attributions(self, params: "Trained", typical: Any, x: Any) -> Any:
        raise InputError("a scikit-learn classifier gives no reasons for its alerts")

    def map_rows(self, method: Callable[[Any, Any], Any], params: Any, x: Any) -> Any:
        blocks = (x[first : first + BLOCK] for first in range(0, x.shape[0], BLOCK))
        scores = [method(params, np.ascontiguousarray(block)) for block in blocks]
        return np.concatenate(scores) if scores else np.zeros(0)


@dataclass(frozen=True, eq=False)
class Trained:
    estimator: Any
    present: np.ndarray  # the classes that it was trained on
    classes: int

    def evidence(self, x: np.ndarray) -> np.ndarray:
        """[rows, classes]: log-probabilities up to a constant, or else margins."""
        estimator = self.estimator
        if hasattr(estimator, "predict_joint_log_proba"):  # its probabilities round to 0 and 1
            known = estimator.predict_joint_log_proba(x)
        elif hasattr(estimator, "predict_proba"):
            known = np.log(np.maximum(estimator.predict_proba(x), LEAST_PROBABILITY))
        elif hasattr(estimator, "decision_function"):
            known = estimator.decision_function(x)
            if known.ndim == 1:
                known = np.column_stack([np.zeros_like(known), known])
        else:
            known = np.eye(len(self.present))[estimator.predict(x)]
        evidence = np.full((len(x), self.classes), -np.inf)
        evidence[:, self.present] = known
        return evidence


def _set_if_known(estimator: Any, settings: dict[str, Any]) -> None:
    estimator.set_params(**{k: v for k, v in settings.items() if k in estimator.get_params()})
