"""The scorer that is a scikit-learn classifier, or any other that follows its conventions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jax import Array

from jaxids.config.schema import Config
from jaxids.core.settings import Count
from jaxids.data import splits
from jaxids.errors import InputError
from jaxids.scorers.estimator import Estimator, is_estimator, unfitted_estimator
from jaxids.scorers.protocol import Fitted, Rows, Scorer
from jaxids.scorers.stages import Stages

LEAST_PROBABILITY = 1e-30  # keeps the logarithm finite where no tree votes for a class


def classifier(
    estimator: str, rows: Count | None = None, settings: dict[str, Any] | None = None
) -> Scorer:
    """A scikit-learn classifier, behind the same pipeline as any other scorer.

    Args:
        estimator: Its class, such as "sklearn.ensemble:ExtraTreesClassifier". Anything but a
            subclass of `BaseEstimator` and `ClassifierMixin` is refused without being called.
        rows: Train on a stratified sample of at most this many.
        settings: The estimator's own parameters.

    Returns:
        A scorer whose score is the log-odds of an attack, or else the estimator's margin.

    Example:
        >>> scorer = {"name": "classifier", "estimator": "sklearn.naive_bayes:GaussianNB"}
        >>> detector = jaxids.train(jaxids.simulate(2000), {"scorer": scorer})
    """
    from sklearn.base import ClassifierMixin

    if not is_estimator(estimator, ClassifierMixin):
        raise InputError(f"{estimator} was not called: it is no scikit-learn classifier")
    settings = settings or {}
    return Classifier(unfitted_estimator(estimator, settings), frozenset(settings), rows)


class Classifier(Estimator):
    @property
    def has_probability(self) -> bool:  # type: ignore[override]
        return hasattr(self.unfitted, "predict_proba")

    def fit(self, rows: Rows, config: Config, key: Array, stages: Stages) -> Fitted:
        seed = splits.seed_of(key) % 2**31
        sample = rows.take(splits.sample(rows.flows, self.rows, seed))
        targets = sample.targets
        if targets.all() or not targets.any():
            raise InputError(f"a sample of {len(targets):,} rows lacks normal rows or attacks")
        # Some estimators need classes without gaps, and the sample may lack a rare one.
        present, dense_targets = np.unique(targets, return_inverse=True)
        estimator = self.fitted(sample, dense_targets, seed)
        return Fitted(Trained(estimator, present, rows.classes), rows=len(targets))

    def score(self, params: Trained, x: Any) -> Any:
        evidence = params.evidence(x)
        if self.has_probability:
            return np.logaddexp.reduce(evidence[:, 1:], axis=1) - evidence[:, 0]
        return evidence[:, 1:].max(axis=1) - evidence[:, 0]

    def probability(self, params: Trained, x: Any) -> Any:
        if not self.has_probability:
            return super().probability(params, x)
        return 1 - params.estimator.predict_proba(x)[:, 0]

    def families(self, params: Trained, x: Any) -> Any:
        return params.evidence(x)[:, 1:] if params.classes > 2 else np.zeros((len(x), 1))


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
