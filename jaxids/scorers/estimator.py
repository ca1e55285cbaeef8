"""What the scorers that are scikit-learn estimators share.

Their parameters are the fitted estimator, so they run on NumPy, outside JAX, and cannot be saved.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxids.config.imports import object_at
from jaxids.config.schema import Config
from jaxids.errors import InputError, choose
from jaxids.scorers.protocol import Rows, Scorer

BLOCK = 65_536  # rows that are encoded and scored at once
MOST_ESTIMATORS = 100_000
# LightGBM takes any keyword, misspelt or not, and some of them name files. Only these may pass.
UNLISTED = ("verbose", "deterministic")


def is_estimator(path: str, *kinds: type) -> bool:
    """Whether `path` names an estimator's class of one of these kinds. Nothing is called."""
    from sklearn.base import BaseEstimator

    try:
        bases = set(getattr(object_at(path), "__mro__", ()))
    except InputError:
        raise
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import {path}: {error!r}") from None
    return BaseEstimator in bases and not bases.isdisjoint(kinds)


def unfitted_estimator(path: str, settings: dict[str, Any]) -> Any:
    """An instance of the class at `path`, which `is_estimator` has passed."""
    kind = object_at(path)
    try:
        unfitted = kind()
    except TypeError as error:
        raise InputError(f"{path} cannot be made without arguments: {error}") from None
    known = unfitted.get_params()
    if inspect.getfullargspec(kind).varkw:
        known |= dict.fromkeys(UNLISTED)
    for name in settings:
        choose(f"{kind.__name__} setting", name, known)
    if isinstance(count := settings.get("n_estimators"), int) and count > MOST_ESTIMATORS:
        raise InputError(f"n_estimators cannot be {count:,}; the most is {MOST_ESTIMATORS:,}")
    return unfitted.set_params(**settings)


@dataclass(frozen=True, eq=False)
class Estimator(Scorer):
    unfitted: Any
    stated: frozenset[str]  # the settings that the user gave
    rows: int | None  # the most that it learns from

    can_be_saved = False

    @property
    def takes_weights(self) -> bool:  # type: ignore[override]
        from sklearn.utils.validation import has_fit_parameter

        return has_fit_parameter(self.unfitted, "sample_weight")

    def check(self, config: Config) -> None:
        for name in ("sequence", "adversarial", "structure", "finetune"):
            if getattr(config, name):
                raise InputError(f"a scikit-learn estimator takes no [{name}] table")

    def fitted(self, rows: Rows, targets: np.ndarray | None, seed: int, **defaults: Any) -> Any:
        """A fitted copy. It gets those `defaults` that it knows and the user left open."""
        from joblib import parallel_config
        from sklearn.base import clone

        estimator = clone(self.unfitted)
        defaults |= {"random_state": seed}
        _set_if_known(estimator, {k: v for k, v in defaults.items() if k not in self.stated})
        weights = {} if rows.weights is None else {"sample_weight": rows.weights}
        with parallel_config(n_jobs=-1):
            estimator.fit(np.ascontiguousarray(rows.x[:]), targets, **weights)
        _set_if_known(estimator, {"n_jobs": 1})  # threads would add the trees' votes in any order
        return estimator

    def attributions(self, params: Any, typical: Any, x: Any) -> Any:
        raise InputError("a scikit-learn estimator gives no reasons for its alerts")

    def map_rows(self, method: Callable[[Any, Any], Any], params: Any, x: Any) -> Any:
        blocks = (x[first : first + BLOCK] for first in range(0, x.shape[0], BLOCK))
        scores = [method(params, np.ascontiguousarray(block)) for block in blocks]
        return np.concatenate(scores) if scores else np.zeros(0)


def _set_if_known(estimator: Any, settings: dict[str, Any]) -> None:
    estimator.set_params(**{k: v for k, v in settings.items() if k in estimator.get_params()})
