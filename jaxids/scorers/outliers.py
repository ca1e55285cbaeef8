"""The scorer that is a scikit-learn outlier detector, fitted on the normal rows alone."""

from typing import Any

import numpy as np
from jax import Array

from jaxids.config.schema import Config
from jaxids.core.settings import Count
from jaxids.data import splits
from jaxids.errors import InputError
from jaxids.scorers.estimator import Estimator, is_estimator, unfitted_estimator
from jaxids.scorers.protocol import Fitted, Rows, Scorer, check_anomaly_config
from jaxids.scorers.stages import Stages


def outliers(
    estimator: str, rows: Count | None = None, settings: dict[str, Any] | None = None
) -> Scorer:
    """A scikit-learn outlier detector, behind the same pipeline as any other scorer.

    Args:
        estimator: Its class, such as "sklearn.ensemble:IsolationForest". Anything but
            `NearestNeighbors` or a subclass of `BaseEstimator` and `OutlierMixin` is refused
            without being called.
        rows: Train on a sample of at most this many normal rows.
        settings: The estimator's own parameters.

    Returns:
        A scorer whose score is minus the estimator's `score_samples`, or the mean distance to
        the nearest neighbours.

    Example:
        >>> scorer = {"name": "outliers", "estimator": "sklearn.neighbors:LocalOutlierFactor"}
        >>> detector = jaxids.train(jaxids.simulate(2000), {"scorer": scorer}, far=0.01)
    """
    if not is_outlier_detector(estimator):
        raise InputError(f"{estimator} was not called: it is no scikit-learn outlier detector")
    settings = settings or {}
    return Outliers(unfitted_estimator(estimator, settings), frozenset(settings), rows)


def is_outlier_detector(path: str) -> bool:
    from sklearn.base import OutlierMixin
    from sklearn.neighbors import NearestNeighbors

    return is_estimator(path, OutlierMixin, NearestNeighbors)


class Outliers(Estimator):
    needs_attacks = False

    def check(self, config: Config) -> None:
        super().check(config)
        check_anomaly_config(config)

    def fit(self, rows: Rows, config: Config, key: Array, stages: Stages) -> Fitted:
        sample = rows.take(np.flatnonzero(rows.targets == 0)[: self.rows])
        try:
            # Without `novelty`, the local outlier factor scores only the rows that it was given.
            estimator = self.fitted(sample, None, splits.seed_of(key) % 2**31, novelty=True)
            # Neighbours find that they have too few rows only when they score one.
            self.map_rows(self.score, estimator, sample.take(np.arange(1)).x)
        except ValueError as error:
            raise InputError(
                f"{config.name} cannot learn from {len(sample.targets):,} normal rows: {error}"
            ) from None
        return Fitted(estimator, rows=len(sample.targets))

    def score(self, params: Any, x: Any) -> Any:
        if _has_a_stated_gaussian_kernel(params):
            return -_log_kernel_sum(params, x)
        if hasattr(params, "score_samples"):
            return -params.score_samples(x)
        return params.kneighbors(x)[0].mean(axis=1)

    def families(self, params: Any, x: Any) -> Any:
        return np.zeros((len(x), 1))


def _has_a_stated_gaussian_kernel(estimator: Any) -> bool:
    from sklearn.svm import OneClassSVM

    is_svm = type(estimator) is OneClassSVM
    return is_svm and estimator.kernel == "rbf" and not isinstance(estimator.gamma, str)


def _log_kernel_sum(svm: Any, x: np.ndarray) -> np.ndarray:
    """The logarithm of `score_samples`, which itself rounds to 0 for all rows that are far out."""
    from scipy.special import logsumexp
    from sklearn.metrics import pairwise_distances_chunked

    def of_block(squares: np.ndarray, _first: int) -> np.ndarray:
        return logsumexp(np.log(svm.dual_coef_) - svm.gamma * squares, axis=1)

    blocks = pairwise_distances_chunked(
        x.astype(float), svm.support_vectors_, reduce_func=of_block, working_memory=8, squared=True
    )
    return np.concatenate(list(blocks))
