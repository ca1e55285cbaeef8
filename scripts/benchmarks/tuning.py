"""`tune` beside random search and Optuna's default sampler, at equal trials on real flows.

    python scripts/bench.py tuning -- [--trials 50] [--seeds 10]
    python scripts/bench.py tuning -- --optimizers

All three start from the untuned config, and train and measure on the same rows. --optimizers is
how the default optimizer was chosen. It uses other datasets, and in place of each trial a forest
that has been fitted to real ones, so that it can afford many seeds. Needs optuna and lightgbm.
"""

import argparse
import functools
import math
from pathlib import Path

import numpy as np
import optuna
from benchmark import cicids2017, row
from scipy.stats import qmc, sem
from sklearn.ensemble import ExtraTreesRegressor

import jaxids
from jaxids.config.loading import load_config
from jaxids.core.host import HostProblem
from jaxids.problems.black_box import Trial
from jaxids.problems.spaces import Choice
from jaxids.tuning.search import SMALL_SEARCHES, small_search, spend_trials
from jaxids.tuning.space import setting_of, space_for
from jaxids.tuning.validation import Validation

ROWS, SHARE = 2_000, 0.5
FEW = 20  # trials, after which the best so far is also shown
BUDGETS = (24, 72)  # of trials, in --optimizers
TABULATED = 256  # real trials behind each forest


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
COMPARED = [("tree", "nsl-kdd:train-20"), ("SVM", "unsw-nb15:test"), ("LightGBM", "unsw-nb15:test")]


def by_tune(task, flows, seed, trials):
    options = {"metric": task.metric, "validation": SHARE, "rows": ROWS, "workers": 1}
    tuned = jaxids.tune(
        flows, task.config, task.space.dimensions, trials=trials, seed=seed, **options
    )
    return [trial.value for trial in tuned.trials]


def by_chance(task, flows, seed, trials):
    rows = task.rows(flows, seed)
    points = np.random.default_rng(seed).random((trials - 1, len(task.untuned)))
    return [task.value(rows, settings) for settings in [{}, *map(task.space.settings, points)]]


def by_optuna(task, flows, seed, trials):
    rows = task.rows(flows, seed)

    def suggest(trial, name, searched):
        if isinstance(searched, Choice):
            return trial.suggest_categorical(name, searched.values)
        number = trial.suggest_int if searched.is_whole else trial.suggest_float
        return number(name, searched.low, searched.high, log=searched.is_logarithmic)

    def objective(trial):
        dimensions = task.space.dimensions.items()
        return task.value(rows, {name: suggest(trial, name, each) for name, each in dimensions})

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, trials - 1)
    return [task.value(rows, {}), *(trial.value for trial in study.trials)]


def compare(trials, seeds):
    """The best validation figure in per cent, and paired differences with their standard error."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    header = "task", "trials", "untuned", "tune", "random", "Optuna"
    row(*header, "tune − random", "tune − Optuna")
    for name, dataset in COMPARED:
        task, flows = TASKS[name], jaxids.read(dataset)
        runs = [
            [search(task, flows, seed, trials) for seed in range(seeds)]
            for search in (by_tune, by_chance, by_optuna)
        ]
        best_so_far = 100 * np.maximum.accumulate(runs, axis=2)  # [search, seed, trial]
        for count in sorted({min(FEW, trials), trials}):
            best = best_so_far[:, :, count - 1]
            means = [f"{mean:.2f}" for mean in (best_so_far[0, :, 0].mean(), *best.mean(axis=1))]
            leads = [f"{lead.mean():+.2f} ± {sem(lead):.2f}" for lead in best[0] - best[1:]]
            row(f"{name}, {dataset}, {task.metric}", count, *means, *leads)


class Imitation(HostProblem):
    """In place of `jaxids.tuning.trials.Trials`: a forest says what each trial would score."""

    def __init__(self, task, forest, budget):
        self.space, self.untuned = task.space, task.untuned
        self.forest, self.budget = forest, budget
        self.lower, self.upper, self.tried = task.space.lower, task.space.upper, {}

    @property
    def left(self):
        return self.budget - len(self.tried)

    def finished(self):
        return list(self.tried.values())

    def error(self, trial):
        return 1 - trial.value if trial else math.inf

    def score(self, points):
        asked = [self.space.settings(point) for point in points]
        positions = np.array([self.space.position(settings) for settings in asked], np.float32)
        values = np.mean([tree.tree_.predict(positions)[:, 0] for tree in self.forest], axis=0)
        for settings, value in zip(asked, values, strict=True):
            if self.left:
                self.tried.setdefault(str(settings), Trial(settings, value))
        return (self.error(self.tried.get(str(settings))) for settings in asked)


def tabulate(task, flows):
    """Points all over the space, and what real trials score there."""
    rows = task.rows(flows, 0)
    asked = list(map(task.space.settings, qmc.Sobol(len(task.untuned), rng=0).random(TABULATED)))
    return [task.space.position(each) for each in asked], [task.value(rows, s) for s in asked]


def choose_optimizer(seeds):
    """How far each ends from the best that there is, as a share of how far random search does."""
    datasets = jaxids.read(cicids2017()), jaxids.read(Path(cicids2017()).with_name("iotid20"))
    forests = [
        (task, ExtraTreesRegressor(20, random_state=0).fit(*tabulate(task, flows)))
        for task in TASKS.values()
        for flows in datasets
    ]
    row("optimizer", *(f"{trials} trials" for trials in BUDGETS))
    for name in (*SMALL_SEARCHES, "whale"):
        optimizer, cells = small_search(name), []
        for trials in BUDGETS:
            shares = [shortfalls(*pair, optimizer, trials, seeds) for pair in forests]
            cells.append(f"{np.mean(shares):.2f} ± {sem(shares, axis=None):.2f}")
        row(name, *cells)


def shortfalls(task, forest, optimizer, trials, seeds):
    untuned, anywhere = predictions(task, forest)
    drawn = np.random.default_rng(0).choice(anywhere, (1000, trials - 1)).max(axis=1)
    best, by_chance = max(untuned, anywhere.max()), np.maximum(drawn, untuned).mean()
    found = []
    for seed in range(seeds):
        problem = Imitation(task, forest, trials)
        spend_trials(problem, optimizer, seed)
        found.append(max(trial.value for trial in problem.finished()))
    return (best - np.array(found)) / (best - by_chance)


@functools.cache
def predictions(task, forest):
    """For the untuned settings, and for many random ones."""
    points = np.random.default_rng(0).random((4000, len(task.untuned)))
    asked = [task.untuned, *map(task.space.settings, points)]
    values = forest.predict([task.space.position(settings) for settings in asked])
    return values[0], values[1:]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--optimizers", action="store_true")
    arguments = parser.parse_args()
    jaxids.cache_compilations()
    if arguments.optimizers:
        choose_optimizer(arguments.seeds)
    else:
        compare(arguments.trials, arguments.seeds)
