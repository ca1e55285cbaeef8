"""Fitting a config's network: structure search, training and fine-tuning."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import msgspec
import numpy as np

from jaxids.config.components import build
from jaxids.config.schema import Config, StructureSettings
from jaxids.core import Model, Params, cost_of
from jaxids.data import Flows, splits
from jaxids.data.encoder import Encoder
from jaxids.errors import InputError
from jaxids.problems.structure import structure
from jaxids.problems.training import Training, training
from jaxids.scorers.inputs import Inputs
from jaxids.scorers.search import Search, check_not_diverged

ProblemOn = Callable[[Model, np.ndarray, int | None], Training]  # model, rows, batch


class Fitted(NamedTuple):
    config: Config  # with the number of hidden nodes that were kept
    params: Params
    loss: float


def fit_network(
    config: Config,
    flows: Flows,
    targets: np.ndarray,
    rows: np.ndarray,
    encoder: Encoder,
    search: Search,
) -> Fitted:
    """Train on the `rows` of `flows`, whose classes are `targets`."""
    settings, classes = config.training, int(targets.max()) + 1
    if config.sequence and not build("model", config.model).sequences:
        raise InputError(f"the model {config.model['name']} takes no sequences; use elman")

    def problem_on(model: Model, rows: np.ndarray, batch: int | None) -> Training:
        x = Inputs(encoder, flows, config.sequence, rows)
        # Skipping zero columns needs the whole matrix. Otherwise it is encoded tile by tile.
        is_whole = model.narrow and not batch and jax.process_count() == 1
        return training(
            model,
            x[:] if is_whole else x,
            targets[rows],
            settings.loss,
            batch=batch,
            classes=classes,
        )

    params = None
    if config.structure:
        params, hidden = _choose_nodes(config, config.structure, flows, rows, problem_on, search)
        config = msgspec.structs.replace(config, model=config.model | {"hidden": hidden})

    model, optimizer = build("model", config.model), build("optimizer", config.optimizer)
    problem = problem_on(model, rows, settings.batch)
    budget = settings.evaluations
    if settings.epochs:
        steps = settings.epochs * -(-len(rows) // (settings.batch or len(rows)))
        budget = cost_of(problem, optimizer, steps)
    if search.interrupted:
        budget = cost_of(problem, optimizer, 0)
    start = None if params is None else problem.position(params)
    result = search.stage("training", problem, optimizer, budget, start, settings.patience)

    if (tuning := config.finetune) and not search.interrupted:
        problem = problem_on(model, rows, tuning.batch)
        optimizer = build("optimizer", tuning.optimizer)
        tuned = search.stage("fine-tuning", problem, optimizer, tuning.evaluations, result.position)
        result = min(result, tuned, key=lambda outcome: float(outcome.fitness))
    check_not_diverged(result)
    params = jax.device_put(problem.params(np.asarray(result.position)))
    return Fitted(config, params, float(result.fitness))


def _choose_nodes(
    config: Config,
    settings: StructureSettings,
    flows: Flows,
    rows: np.ndarray,
    problem_on: ProblemOn,
    search: Search,
) -> tuple[Params, int]:
    model = build("model", config.model)
    kept, held = splits.holdout(flows.take(rows), settings.validation, search.seed)
    if not (len(kept) and len(held)):
        raise InputError(f"{len(rows)} rows are too few to hold some out for a structure search")
    problem = structure(
        problem_on(model, rows[kept], config.training.batch),
        problem_on(model, rows[held], None),
        build("optimizer", config.optimizer),
        search.key(),
        settings.evaluations,
        settings.beta,
    )
    outer = build("optimizer", settings.optimizer)
    budget = cost_of(problem, outer, settings.steps)
    result = search.stage("structure", problem, outer, budget, is_on_curve=False)
    search.evaluations += problem.cost  # the winner is trained again, for its weights
    return problem.pruned(result.position)
