"""`tune`: an optimizer searches a config's settings, through `minimize` like any other problem."""

import logging
import math
import os
from collections.abc import Mapping
from contextlib import nullcontext, suppress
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
from jaxids.workers import Workers

DEFAULT_OPTIMIZER = "cma_es"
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
MOST_EMPTY_ROUNDS = 20  # searches in a row that find nothing new to try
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
        optimizer: What searches: any that needs no gradient, as an object, a name or a table.
        seed: Decides the validation rows, the search and each training.
        settings: Changes to the config that hold in every trial.
        validation: The share of the rows that trials are measured on.
        rows: Use a stratified sample of at most this many, to be quicker.
        spare_test_rows: First leave out the rows that the `train` command tests on at this seed.
        label: The label column, where that is not evident.
        normal: Its value for normal traffic.
        workers: The most trials to run side by side, by default one a core; or open `Workers`.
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
    searcher = small_search(optimizer)
    choose("metric", metric, MEASURES)
    trials, rows = convert(trials, Count, "trials"), convert(rows, Count | None, "rows")
    seed, share = convert(seed, Seed, "seed"), convert(validation, Fraction, "validation")
    folder = None if checkpoints is None else Path(checkpoints)
    if folder:
        check_writable(folder, overwrite=True)

    with nullcontext(workers) if isinstance(workers, Workers) else Workers(workers) as team:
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


def small_search(optimizer: str | Mapping[str, Any] | Optimizer | None) -> Optimizer:
    """The optimizer, with settings for few trials wherever a name or a table leaves them open."""
    if isinstance(optimizer, Optimizer):
        return optimizer
    if isinstance(optimizer, str):
        optimizer = {"name": optimizer}
    stated = {"name": DEFAULT_OPTIMIZER, **(optimizer or {})}
    return build("optimizer", SMALL_SEARCHES.get(stated["name"], {}) | stated)


def spend_trials(problem: Trials, optimizer: Optimizer, seed: int) -> None:
    """Points that repeat a trial leave some over, for another search from the best so far."""
    if optimizer.population >= problem.budget:
        _log.warning(
            "the optimizer's first %d points take all the trials, so this is a random search; "
            "give it a smaller population, or more trials",
            optimizer.population,
        )
    key, best, empty_rounds = jax.random.key(seed), problem.untuned, 0
    while empty_rounds < MOST_EMPTY_ROUNDS:
        key, round_key = jax.random.split(key)
        left = problem.left
        steps = max(math.ceil((left + 1 - optimizer.population) / optimizer.evaluations), 1)
        with suppress(DivergenceError):  # every point of this round failed
            result = minimize(
                problem,
                optimizer,
                round_key,
                cost_of(problem, optimizer, steps),
                start=problem.space.position(best),  # type: ignore[arg-type]
                callbacks=[lambda _: problem.left == 0],
            )
            if result.interrupted:
                raise KeyboardInterrupt
        if problem.left == 0:
            return
        best = min(problem.finished(), key=problem.error).settings
        empty_rounds = empty_rounds + 1 if problem.left == left else 0


def _conclude(problem: Trials, interrupted: bool) -> Tuned:
    trials = problem.finished()
    if all(trial.value is None for trial in trials):
        if interrupted:
            raise KeyboardInterrupt
        raise InputError(f"every trial failed, and the untuned config so: {trials[0].error}")
    best = min(trials, key=problem.error)  # of equals the earliest, so the untuned one if it ties
    is_untuned = best.settings is problem.untuned
    return Tuned(
        config=problem.config if is_untuned else load_config(problem.config, best.settings),
        metric=problem.metric,
        best=best,
        untuned=trials[0]
        if trials[0].settings is problem.untuned
        else Trial(problem.untuned, None),
        trials=trials,
        resumed=problem.resumed,
        training_rows=len(problem.validation.training),
        validation_rows=len(problem.validation.held),
        interrupted=interrupted,
    )
