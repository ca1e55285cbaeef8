"""The classifiers whose settings the benchmarks of `tune` search."""

from jaxids.config.loading import load_config
from jaxids.tuning.space import setting_of, space_for
from jaxids.tuning.validation import Validation

ROWS, SHARE = 2_000, 0.5  # the rows of a trial, and the share of them that it is measured on


class Task:
    """A classifier with five settings to search. Untuned, they are its library's defaults."""

    def __init__(self, estimator, classes, untuned, searched, encoding=None):
        scorer = {"name": "classifier", "estimator": estimator, "settings": untuned}
        data = {"scaling": "log-standard", "categories": "ranked"}
        self.config = load_config({"scorer": scorer, "classes": classes, "data": data})
        self.metric = "macro_f1" if classes == "families" else "f1"
        self.space = space_for(self.config, {"scorer.settings": searched, "data": encoding or {}})
        self.untuned = {name: setting_of(self.config, name) for name in self.space.dimensions}

    def rows(self, flows, seed):
        return Validation(flows, self.config, seed, SHARE, ROWS, spare=False)

    def value(self, rows, settings):
        return rows.measure(load_config(self.config, settings))[self.metric]


TASKS = {
    "tree": Task(
        "sklearn.tree:DecisionTreeClassifier",
        "families",
        {"criterion": "gini", "min_samples_leaf": 1},
        {
            "criterion": ["gini", "entropy"],
            "max_depth": "whole:2..30",
            "min_samples_leaf": "whole-log:1..50",
            "max_features": "real:0.1..1",
            "ccp_alpha": "log:1e-5..0.1",
        },
    ),
    "SVM": Task(
        "sklearn.svm:SVC",
        "binary",
        {"C": 1.0},
        {"C": "log:0.01..1000", "gamma": "log:1e-4..10", "class_weight": [None, "balanced"]},
        {"scaling": ["log-standard", "log", "min-max"], "categories": ["codes", "ranked"]},
    ),
    "LightGBM": Task(
        "lightgbm:LGBMClassifier",
        "binary",
        {"n_estimators": 15, "n_jobs": 1, "verbose": -1, "learning_rate": 0.1, "num_leaves": 31},
        {
            "learning_rate": "log:0.01..1",
            "num_leaves": "whole-log:4..64",
            "min_child_samples": "whole-log:2..100",
            "colsample_bytree": "real:0.2..1",
            "reg_lambda": "log:0.001..100",
        },
    ),
}
