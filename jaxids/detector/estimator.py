"""Any config as a scikit-learn classifier."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, check_X_y, validate_data

from jaxids.config.loading import ConfigSource, load_config
from jaxids.config.schema import Config
from jaxids.data import NORMAL, read
from jaxids.data.columns.labels import is_normal
from jaxids.detector.training import train
from jaxids.errors import InputError, unknown

LABEL = "label given to fit"
NEVER = -1e30  # the logarithm of a probability of 0, as a finite number


class FlowClassifier(ClassifierMixin, BaseEstimator):
    """A detector as a scikit-learn classifier, for `Pipeline`, `GridSearchCV` and the like.

    `X` is an array of numbers, or a DataFrame, which is read as `jaxids.read` does.

    Args:
        config: The name of a config, a TOML file, or a dict with the same keys.
        far: The false-alarm rate to set the threshold for; by default the config's.
        normal: The class of normal traffic; by default one named like "normal", or else the first.
        class_weight: "balanced", "square-root", or a weight for each class of `y`.
        settings: Changes to the config, as in `jaxids.train`.
        random_state: The seed, or a NumPy `RandomState` to draw one from.

    Attributes:
        detector_: The fitted `Detector`.
        classes_: The classes of `y`.
        normal_: The one of them that is taken for normal traffic.

    Example:
        >>> frame = jaxids.simulate(2000)
        >>> X, y = frame.drop(columns="label"), frame["label"]
        >>> classifier = jaxids.FlowClassifier(far=0.01).fit(X, y)
        >>> accuracy = classifier.score(X, y)
    """

    def __init__(
        self,
        config: ConfigSource = "default",
        *,
        far: float | None = None,
        normal: Any = None,
        class_weight: str | Mapping[Any, float] | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.config = config
        self.far = far
        self.normal = normal
        self.class_weight = class_weight
        self.settings = settings
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        # Where classes overlap, a threshold for few false alarms is far from the most accurate.
        tags.classifier_tags.poor_score = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> FlowClassifier:
        """Train a detector.

        Args:
            X: The flows.
            y: Their classes.
            sample_weight: How much each counts in the loss, times its `class_weight`. A flow of
                weight 0 is left out. The false-alarm rate counts every other flow once.

        Returns:
            Itself, with the trained detector as `detector_`.

        Example:
            >>> classifier = jaxids.FlowClassifier(class_weight="balanced").fit(X, y)
        """
        frame = self._frame(X, reset=True)
        y = check_X_y(np.zeros((len(frame), 1)), y, estimator=self)[1]
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = self._weights(y, sample_weight)
        if len(np.unique(codes[weights > 0])) < 2:
            raise InputError("y has only one class; to learn from normal flows, use jaxids.train")
        self.normal_ = self._normal_class()

        if not weights.all():
            frame, codes, weights = (part[weights > 0] for part in (frame, codes, weights))

        # The stand-in label keeps the reader from taking a column of X for the labels.
        flows = read(frame.assign(**{LABEL: 0}), label=LABEL)
        labels = pd.Categorical.from_codes(codes, self._names())
        flows = replace(flows, labels=labels, families=labels, weights=weights)
        config = self._config()
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        self.detector_ = train(flows, config, int(seed), far=self.far)
        if self.detector_.run.interrupted:
            raise KeyboardInterrupt
        for note in self.detector_.run.notes:
            warnings.warn(note, stacklevel=2)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Name each flow.

        Args:
            X: Flows, with the columns that `fit` was given.

        Returns:
            One of `classes_` for each: normal, or for an alert the likeliest attack.

        Example:
            >>> names = classifier.predict(X)
        """
        margins = self._margins(X)
        return self.classes_[margins.argmax(axis=1)]

    def decision_function(self, X: Any) -> np.ndarray:
        """The detector's scores, shifted so that its threshold lies at 0.

        Args:
            X: Flows, with the columns that `fit` was given.

        Returns:
            With two classes, one number a flow, which is above 0 for `classes_[1]`. With more,
            [rows, classes], where normal traffic has 0 and the highest is the class predicted.

        Example:
            >>> margins = classifier.decision_function(X)
        """
        margins = self._margins(X)
        return margins[:, 1] - margins[:, 0] if len(self.classes_) == 2 else margins

    def predict_proba(self, X: Any) -> np.ndarray:
        """The softmax of the shifted scores. These rank flows, and are not calibrated.

        Args:
            X: Flows, with the columns that `fit` was given.

        Returns:
            [rows, classes], in the order of `classes_`. Each row adds up to 1.

        Example:
            >>> probabilities = classifier.predict_proba(X)
        """
        return softmax(self._margins(X), axis=1)

    def _config(self) -> Config:
        config, settings = load_config(self.config, self.settings), {}
        if len(self.classes_) > 2:
            if config.data.train_on == "normal":
                raise InputError(
                    f"{config.name} learns from normal rows alone, so it cannot tell "
                    f"{len(self.classes_)} classes apart; give y as normal or attack"
                )
            settings["classes"] = "families"
        if isinstance(self.class_weight, str):  # a rule, counted on the rows that are learnt from
            settings["training.class_weight"] = self.class_weight
        return load_config(config, settings)

    def _margins(self, X: Any) -> np.ndarray:
        """[rows, classes]: 0 for normal, and for the likeliest attack how far it is an alert."""
        check_is_fitted(self)
        detector, names = self.detector_, self._names()
        flows = read(self._frame(X, reset=False), schema=detector.schema)
        above = detector.score(flows).astype(float) - detector.threshold
        above = np.where(above > 0, above, np.minimum(above, -1e-9))  # a tie is no alert
        margins = above[:, None].repeat(len(names), axis=1)
        if len(names) > 2:
            # Balancing may have left a rare class out of training.
            families = np.full(margins.shape, NEVER)
            places = [names.index(name) for name in detector.classes[1:]]
            families[:, places] = detector.family_scores(flows)[:, : len(places)]
            margins += families - families.max(axis=1, keepdims=True)
        margins[:, names.index(NORMAL)] = 0
        return margins

    def _weights(self, y: np.ndarray, sample_weight: Any) -> np.ndarray:
        by_class = None if isinstance(self.class_weight, str) else self.class_weight
        weights = compute_sample_weight(by_class, y)
        if sample_weight is not None:
            given = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
            if given.shape != y.shape:
                raise InputError(f"sample_weight must hold one number for each of {len(y)} rows")
            weights = weights * given
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise InputError("weights must be finite, not negative and not all zero")
        return weights

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            frame = validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            frame = pd.DataFrame(validate_data(self, X, reset=reset, ensure_all_finite=False))
        names = getattr(self, "feature_names_in_", range(frame.shape[1]))
        return frame.set_axis(names, axis=1)

    def _normal_class(self) -> Any:
        classes = self.classes_.tolist()
        if self.normal is not None:
            if self.normal not in classes:
                raise unknown("normal class", self.normal, map(repr, classes))
            return self.normal
        named = [name for name in classes if is_normal(name)]
        if len(named) != 1 and classes[0] != 0:
            chosen = (named or classes)[0]
            warnings.warn(f"taking {chosen!r} as normal traffic; set `normal` to say", stacklevel=3)
        return (named or classes)[0]

    def _names(self) -> list[str]:
        """What the detector calls each of `classes_`."""
        return [
            NORMAL if name == self.normal_ else repr(name) if name == NORMAL else str(name)
            for name in self.classes_.tolist()
        ]
