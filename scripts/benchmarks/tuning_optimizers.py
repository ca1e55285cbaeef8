"""Which optimizer suits the few trials of `tune`.

In place of each trial stands a forest that has been fitted to real ones, so that many seeds can be
afforded. The datasets are others than those on which `tune` is compared with its peers.
"""

import functools
import math

import numpy as np
from benchmark import CICIDS2017, IOTID20, header, row
from scipy.stats import qmc, sem
from sklearn.ensemble import ExtraTreesRegressor
from tuning_tasks import TASKS

import jaxids
from jaxids.core.host import HostProblem
from jaxids.problems.black_box import Trial
from jaxids.tuning.search import SMALL_SEARCHES, small_search, spend_trials

BUDGETS = (24, 72)  # of trials
TABULATED = 256  # real trials behind each forest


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
    datasets = jaxids.read(CICIDS2017), jaxids.read(IOTID20)
    forests = [
        (task, ExtraTreesRegressor(20, random_state=0).fit(*tabulate(task, flows)))
        for task in TASKS.values()
        for flows in datasets
    ]
    header("optimizer", *(f"{trials} trials" for trials in BUDGETS))
    for name in (*SMALL_SEARCHES, "whale"):
        optimizer, cells = small_search(name), []
        for trials in BUDGETS:
            shares = [shortfalls(*pair, optimizer, trials, seeds) for pair in forests]
            cells.append(f"{np.mean(shares):.2f} ± {sem(shares, axis=None):.2f}")
        row(f"`{name}`", *cells)


def shortfalls(task, forest, optimizer, trials, seeds):
    untuned, anywhere = predictions(task, forest)
    drawn = np.random.default_rng(0).choice(anywhere, (1000, trials - 1)).max(axis=1)
    best, at_random = max(untuned, anywhere.max()), np.maximum(drawn, untuned).mean()
    found = []
    for seed in range(seeds):
        problem = Imitation(task, forest, trials)
        spend_trials(problem, optimizer, seed)
        found.append(max(trial.value for trial in problem.finished()))
    return (best - np.array(found)) / (best - at_random)


@functools.cache
def predictions(task, forest):
    """For the untuned settings, and for many random ones."""
    points = np.random.default_rng(0).random((4000, len(task.untuned)))
    asked = [task.untuned, *map(task.space.settings, points)]
    values = forest.predict([task.space.position(settings) for settings in asked])
    return values[0], values[1:]
