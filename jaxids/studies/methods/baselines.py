"""Ordinary estimators as configs: `jaxids.train` runs them like any other method.

They see categories one-hot, and numbers standardised after a logarithm.
"""

from importlib.util import find_spec

from msgspec import Struct

from jaxids.config.imports import is_import_path
from jaxids.config.loading import load_config, nested
from jaxids.config.schema import Config, Settings
from jaxids.detector.calibration import DEFAULT_RATE
from jaxids.errors import InputError, choose
from jaxids.scorers.outliers import is_outlier_detector

# These keys of a baseline's `set` change the config, and the others go to the estimator.
OF_THE_CONFIG = ("select", "classes", "far", "data", "training.class_weight")
INPUTS = {"categories": "one-hot", "scaling": "log-standard"}


class Baseline(Struct, frozen=True):
    estimator: str
    settings: Settings = {}
    for_families: Settings = {}


BASELINES = {
    # Without a floor on the variances, a column that is constant in one class decides alone.
    "naive-bayes": Baseline("sklearn.naive_bayes:GaussianNB", {"var_smoothing": 1e-3}),
    # A kernel machine's time grows with the square of the rows.
    "svm": Baseline("sklearn.svm:SVC", {"rows": 5_000}),
    "random-forest": Baseline("sklearn.ensemble:RandomForestClassifier"),
    # Without a penalty on its leaves, boosting diverges on classes of a few rows.
    "boosted-trees": Baseline(
        "sklearn.ensemble:HistGradientBoostingClassifier", for_families={"l2_regularization": 1.0}
    ),
    "lightgbm": Baseline(
        "lightgbm:LGBMClassifier", {"verbose": -1, "deterministic": True}, {"reg_lambda": 1.0}
    ),
    # Its default of 256 rows a tree suits data that holds outliers; clean data gains by more.
    "isolation-forest": Baseline(
        "sklearn.ensemble:IsolationForest", {"max_samples": 1.0, "rows": 4_096}
    ),
    # These two compare each flow with the rows that they keep, so those are bounded.
    "nearest-neighbours": Baseline("sklearn.neighbors:NearestNeighbors", {"rows": 10_000}),
    # By default it takes half of the normal rows for outliers, and its kernel is too wide.
    "one-class-svm": Baseline("sklearn.svm:OneClassSVM", {"nu": 0.05, "gamma": 0.3, "rows": 5_000}),
}


def baseline(name: str, settings: Settings) -> Config:
    """The config of a baseline by name or import path, with dotted `settings` on top."""
    known = Baseline(name) if is_import_path(name) else choose("baseline", name, BASELINES)
    if name == "lightgbm" and not find_spec(name):
        raise InputError("the baseline lightgbm needs: pip install lightgbm")
    prefixes = tuple(f"{key}." for key in OF_THE_CONFIG)
    of_config = {key: value for key, value in settings.items() if f"{key}.".startswith(prefixes)}
    own = known.settings | nested({k: v for k, v in settings.items() if k not in of_config})
    if settings.get("classes") == "families":
        own = known.for_families | own
    rows = own.pop("rows", None)
    scorer = {
        "name": "classifier",
        "estimator": known.estimator,
        "rows": None if rows == "none" else rows,
        "settings": own,
    }
    table: Settings = {"name": title_of(name), "scorer": scorer, "data": INPUTS}
    if is_outlier_detector(known.estimator):
        table |= {
            "scorer": scorer | {"name": "outliers"},
            "data": INPUTS | {"train_on": "normal"},
            "far": DEFAULT_RATE,
        }
    return load_config(table, of_config)


def title_of(name: str) -> str:
    """An estimator that is given by import path goes by the name of its class."""
    return name.rpartition(":")[2]
