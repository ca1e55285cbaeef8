"""`tune` beside random search and Optuna's default sampler, at equal trials on real flows.

    python scripts/bench.py tuning -- [--trials 50] [--seeds 10]
    python scripts/bench.py tuning -- --optimizers

All three start from the untuned config, and train and measure on the same rows. --optimizers runs
tuning_optimizers.py instead, by which the default optimizer was chosen.
"""

import argparse

import numpy as np
import optuna
from benchmark import header, row
from scipy.stats import sem
from tuning_optimizers import choose_optimizer
from tuning_tasks import ROWS, SHARE, TASKS

import jaxids
from jaxids.problems.spaces import Choice

FEW = 20  # trials, after which the best so far is also shown
COMPARED = [("tree", "nsl-kdd:train-20"), ("SVM", "unsw-nb15:test"), ("LightGBM", "unsw-nb15:test")]


def by_tune(task, flows, seed, trials):
    options = {"metric": task.metric, "validation": SHARE, "rows": ROWS, "workers": 1}
    tuned = jaxids.tune(
        flows, task.config, task.space.dimensions, trials=trials, seed=seed, **options
    )
    return [trial.value for trial in tuned.trials]


def by_random_search(task, flows, seed, trials):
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
    searches = "untuned", "`tune`", "random", "Optuna"
    header("task", "trials", *searches, "`tune` − random", "`tune` − Optuna")
    for name, dataset in COMPARED:
        task, flows = TASKS[name], jaxids.read(dataset)
        runs = [
            [search(task, flows, seed, trials) for seed in range(seeds)]
            for search in (by_tune, by_random_search, by_optuna)
        ]
        best_so_far = 100 * np.maximum.accumulate(runs, axis=2)  # [search, seed, trial]
        for count in sorted({min(FEW, trials), trials}):
            best = best_so_far[:, :, count - 1]
            means = [f"{mean:.2f}" for mean in (best_so_far[0, :, 0].mean(), *best.mean(axis=1))]
            leads = [f"{lead.mean():+.2f} ± {sem(lead):.2f}" for lead in best[0] - best[1:]]
            row(f"{name}, {dataset}, {task.metric}", count, *means, *leads)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--optimizers", action="store_true")
    asked = parser.parse_args()
    jaxids.cache_compilations()
    if asked.optimizers:
        choose_optimizer(asked.seeds)
    else:
        compare(asked.trials, asked.seeds)


if __name__ == "__main__":
    main()
