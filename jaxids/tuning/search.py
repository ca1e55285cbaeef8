"""`tune`: an optimizer searches a config's settings, through `minimize` like any other problem."""

import logging
import math
import os
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import jax
from msgspec import Meta

from jaxids.atomic import check_writable
from jaxids.config.components import build
from jaxids.config.loading import ConfigSource, load_config
from jaxids.config.schema import Fraction
from jaxids.core import DivergenceError, Optimizer, cost_of, minimize
from jaxids.core.settings import Count, convert
from jaxids.data import read
from jaxids.detector.training import settled
from jaxids.errors import InputError, choose
from jaxids.problems.black_box import Trial
from jaxids.tuning.result import Tuned
from jaxids.tuning.space import SpaceSource, space_for
from jaxids.tuning.trials import Trials, Watch
from jaxids.tuning.validation import MEASURES, Validation
from jaxids.workers import Workers, workers_for

# It asks for a whole generation at once, so no worker waits for a single trial.
DEFAULT_OPTIMIZER = "differential_evolution"
DEFAULT_STEPS = 11  # of one search, after its first population
GROWTH, GROWS_AFTER = 4, 10  # its population grows fourfold once the trials are ten times as many
# An optimizer's own defaults are for thousands of evaluations. These are for a few dozen.
SMALL_SEARCHES: dict[str, dict[str, Any]] = {
    "cma_es": {"population": 6, "spread": 0.3},
    "grey_wolf": {"wolves": 8},
    "differential_evolution": {"population": 6, "weight": 0.8, "crossover": 0.7},
    "particle_swarm": {"particles": 8, "rate": 0.4, "modification": 0.4},
    "genetic": {"population": 6, "modification": 0.4, "rate": 1.0},
    "improved_chicken_swarm": {"birds": 10, "modification": 0.6},
    "chicken_swarm": {"birds": 10},
    "bee_colony": {"sources": 4, "modification": 0.6},
    "annealing": {"moves": 4, "modification": 0.6, "rate": 1.0},
}
MOST_EMPTY_SEARCHES = 50  # searches in a row that find nothing new to try
Seed = Annotated[int, Meta(ge=0, lt=2**32)]

_log = logging.getLogger("jaxids")


def tune(
    data: Any,
    config: ConfigSource = "default",
    space: SpaceSource | None = None,
    *,
    trials: int = 30,
    metric: str = "f1",
    optimizer: str | Mapping[str, Any] | Optimizer | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    validation: float = 0.2,
    rows: int | None = None,
    spare_test_rows: bool = False,
    label: str | None = None,
    normal: str | None = None,
    workers: int | Workers | None = None,
    cluster: str | Executor | None = None,
    checkpoints: str | os.PathLike | None = None,
    watch: Watch | None = None,
) -> Tuned:
    """Search for the settings of a config that do best on validation rows cut from `data`.

    Args:
        data: Training rows, as `jaxids.read` accepts them. A dataset's test file is never read.
        config: The name of a config, a TOML file, or a dict with the same keys.
        space: For each setting to search, named as in `settings`, a list of values or a range such
            as "log:0.001..0.1" or `jaxids.problems.whole(8, 64)`; or a TOML file of those. By
            default it is the config's sizes and rates, around their own values.
        trials: How many different configs to train. The first is the untuned one.
        metric: What to improve, such as "f1", "auc" or "macro_f1".
        optimizer: What searches: any that needs no gradient, as an object, a name or a table. By
            default it is differential evolution, whose population grows as the trials go on.
        seed: Decides the validation rows, the search and each training.
        settings: Changes to the config that hold in every trial.
        validation: The share of the rows that trials are measured on.
        rows: Use a stratified sample of at most this many, to be quicker.
        spare_test_rows: First leave out the rows that the `train` command tests on at this seed.
        label: The label column, where that is not evident.
        normal: Its value for normal traffic.
        workers: The most trials to run side by side, by default one a core; or open `Workers`.
        cluster: The address of a Dask or Ray cluster, or any executor, in place of this machine.
        checkpoints: A folder for finished trials. The same call then resumes where it stopped.
        watch: Called with the number of each new trial and the `Trial`, as it finishes.

    Returns:
        The best config and every trial. After Ctrl-C it is the best so far, with `interrupted`
        set. If there is none yet, KeyboardInterrupt is raised.

    Example:
        >>> flows = jaxids.simulate(5000)
        >>> tuned = jaxids.tune(flows, "rnn-gd", {"optimizer.rate": "log:0.001..0.1"}, trials=20)
        >>> detector = jaxids.train(flows, tuned.config)
    """
    config = settled(config, settings, None)
    searched = space_for(config, space)
    searcher = small_search(optimizer) if optimizer else None
    choose("metric", metric, MEASURES)
    trials, rows = convert(trials, Count, "trials"), convert(rows, Count | None, "rows")
    seed, share = convert(seed, Seed, "seed"), convert(validation, Fraction, "validation")
    folder = None if checkpoints is None else Path(checkpoints)
    if folder:
        check_writable(folder, overwrite=True)

    with workers_for(workers, cluster) as team:
        flows = read(data, label=label, normal=normal, keep=config.data.identifiers)
        split = Validation(flows, config, seed, share, rows, spare_test_rows)
        if metric not in (measures := split.measures()):
            raise InputError(
                f"this config has no {metric} on these rows; choose from: {', '.join(measures)}"
            )
        problem = Trials(config, searched, split, metric, trials, team, folder, watch)
        interrupted = False
        try:
            spend_trials(problem, searcher, seed)
        except KeyboardInterrupt:
            interrupted = True
    return _conclude(problem, interrupted)


def small_search(optimizer: str | Mapping[str, Any] | Optimizer) -> Optimizer:
    """The optimizer, with settings for few trials wherever a name or a table leaves them open."""
    if isinstance(optimizer, Optimizer):
        return optimizer
    if isinstance(optimizer, str):
        optimizer = {"name": optimizer}
    stated = {"name": DEFAULT_OPTIMIZER, **optimizer}
    return build("optimizer", SMALL_SEARCHES.get(stated["name"], {}) | stated)


def default_search(trials_so_far: int) -> Optimizer:
    """Small at first, to learn from few trials, and then large enough to keep many workers busy.

    It depends on neither the workers nor the budget, so more trials only make a search longer.
    """
    population = SMALL_SEARCHES[DEFAULT_OPTIMIZER]["population"]
    while trials_so_far >= GROWS_AFTER * population:
        population *= GROWTH
    return small_search({"population": population})


def spend_trials(problem: Trials, chosen: Optimizer | None, seed: int) -> None:
    """Search until no trial is left, each time starting again from the best so far."""
    if chosen and chosen.population >= problem.budget:
        _log.warning(
            "the optimizer's first %d points take all the trials, so this is a random search; "
            "give it a smaller population, or more trials",
            chosen.population,
        )
    key, best, empty_searches = jax.random.key(seed), problem.untuned, 0
    while empty_searches < MOST_EMPTY_SEARCHES:
        key, search_key = jax.random.split(key)
        left = problem.left
        optimizer = chosen or default_search(problem.budget - left)
        if empty_searches:  # the neighbours of the best have all been tried, so only sample
            steps = 0
        elif chosen:  # its schedule, if it has one, is to end with the trials
            steps = max(math.ceil((left + 1 - chosen.population) / chosen.evaluations), 1)
        else:
            steps = DEFAULT_STEPS
        with suppress(DivergenceError):  # every point of this search failed
            result = minimize(
                problem,
                optimizer,
                search_key,
                cost_of(problem, optimizer, steps),
                start=problem.space.position(best),  # type: ignore[arg-type]
                callbacks=[lambda _: problem.left == 0],
            )
            if result.interrupted:
                raise KeyboardInterrupt
        if problem.left == 0:
            return
        best = min(problem.finished(), key=problem.error).settings
        empty_searches = empty_searches + 1 if problem.left == left else 0


def _conclude(problem: Trials, interrupted: bool) -> Tuned:
    trials = problem.finished()
    if all(trial.value is None for trial in trials):
        if interrupted:
            raise KeyboardInterrupt
        raise InputError(f"every trial failed; the untuned one with: {trials[0].error}")
    best = min(trials, key=problem.error)  # of equals the earliest, so the untuned one if it ties
    untuned = trials[0]
    if untuned.settings is not problem.untuned:  # Ctrl-C came before it had finished
        untuned = Trial(problem.untuned, None)
    return Tuned(
        config=problem.config if best is untuned else load_config(problem.config, best.settings),
        metric=problem.metric,
        best=best,
        untuned=untuned,
        trials=trials,
        resumed=problem.resumed,
        training_rows=len(problem.validation.training),
        validation_rows=len(problem.validation.held),
        interrupted=interrupted,
    )
