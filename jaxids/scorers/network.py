"""The scorer that is one network, and its fitting: structure search, training and fine-tuning.

Its score is the log-odds of an attack. A probability would round to 1 in float32 wherever the
network is sure, and the most suspect flows could then not be told apart.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from jax import Array

from jaxids.config.components import build
from jaxids.config.loading import loss_of
from jaxids.config.objects import is_object
from jaxids.config.schema import Config
from jaxids.core import Model, Params, cost_of
from jaxids.data import splits
from jaxids.errors import InputError
from jaxids.problems.losses import Loss
from jaxids.problems.structure import structure
from jaxids.problems.training import Training, outputs_for, parameter_shapes, training
from jaxids.scorers.attributions import integrated_gradients
from jaxids.scorers.protocol import Fitted, Rows, Scorer, filled
from jaxids.scorers.stages import Stages

TINY = 1e-12


def network(model: Model) -> Scorer:
    """The config's model, trained by its optimizer."""
    return Network(model)


def log_ratio(attack: Array, normal: Array) -> Array:
    """log(attack / normal), which goes on rising where `normal` reaches 0 and falls below it."""
    return jnp.arcsinh(attack / TINY) - jnp.arcsinh(normal / TINY)


@dataclass(frozen=True)
class Trainable(Scorer):
    """A scorer whose parameters are one model's, fitted by the config's optimizers."""

    model: Model

    has_budget = True
    takes_weights = True

    def objective(self, model: Model, config: Config) -> tuple[Model, Loss]:
        """The form in which `model` is trained, and its loss."""
        raise NotImplementedError

    def check(self, config: Config) -> None:
        if config.optimizer is None:
            raise InputError("the config must also set optimizer")
        if config.sequence and not self.model.sequences:
            raise InputError("this model takes no sequences; use elman")
        if config.structure and config.model and is_object(config.model["name"]):
            raise InputError("a structure search shrinks the model, so it needs it by name")
        if config.data.scaling == "log-only":
            raise InputError("data.scaling cannot be log-only for a network")

    def fit(self, rows: Rows, config: Config, key: Array, stages: Stages) -> Fitted:
        assert config.model and config.optimizer
        structure_key, training_key, tuning_key = jax.random.split(key, 3)
        model, start = self.model, None
        if config.structure:
            start, hidden = self._choose_nodes(rows, config, structure_key, stages)
            pruned = config.model | {"hidden": hidden}
            config, model = msgspec.structs.replace(config, model=pruned), build("model", pruned)

        settings, optimizer = config.training, build("optimizer", config.optimizer)
        problem = self._problem(model, rows, config, settings.batch)
        budget = settings.evaluations
        if settings.epochs:
            batches = -(-len(rows.targets) // (settings.batch or len(rows.targets)))
            budget = cost_of(problem, optimizer, settings.epochs * batches)
        result = stages.minimize(
            "training",
            problem,
            optimizer,
            training_key,
            budget,
            start=None if start is None else problem.position(start),
            patience=settings.patience,
        )

        if (tuning := config.finetune) and not stages.interrupted:
            problem = self._problem(model, rows, config, tuning.batch)
            tuner = build("optimizer", tuning.optimizer)
            tuned = stages.minimize(
                "fine-tuning", problem, tuner, tuning_key, tuning.evaluations, start=result.position
            )
            result = min(result, tuned, key=lambda outcome: float(outcome.fitness))
        params = jax.device_put(problem.params(np.asarray(result.position)))
        loss_name = settings.loss if rows.weights is None else f"weighted {settings.loss}"
        return Fitted(params, float(result.fitness), loss_name, config, len(rows.targets))

    def _problem(self, model: Model, rows: Rows, config: Config, batch: int | None) -> Training:
        model, loss = self.objective(model, config)
        # Skipping zero columns needs the whole matrix. Otherwise it is encoded tile by tile.
        is_whole = model.narrow and not batch and jax.process_count() == 1
        x, classes = rows.x[:] if is_whole else rows.x, max(rows.classes, 2)
        return training(
            model, x, rows.targets, loss, batch=batch, classes=classes, weights=rows.weights
        )

    def _choose_nodes(
        self, rows: Rows, config: Config, key: Array, stages: Stages
    ) -> tuple[Params, int]:
        """The parameters of the network on the best hidden nodes, and how many those are."""
        assert config.structure and config.optimizer
        settings = config.structure
        split_key, inner_key, outer_key = jax.random.split(key, 3)
        kept, held = splits.holdout(rows.flows, settings.validation, splits.seed_of(split_key))
        if not (len(kept) and len(held)):
            raise InputError(
                f"{len(rows.flows)} rows are too few to hold some out for a structure search"
            )
        problem = structure(
            self._problem(self.model, rows.take(kept), config, config.training.batch),
            self._problem(self.model, rows.take(held), config, None),
            build("optimizer", config.optimizer),
            inner_key,
            settings.evaluations,
            settings.beta,
        )
        outer = build("optimizer", settings.optimizer)
        budget = cost_of(problem, outer, settings.steps)
        result = stages.minimize("structure", problem, outer, outer_key, budget, is_on_curve=False)
        stages.evaluations += problem.cost  # the winner is trained again, for its weights
        return problem.pruned(result.position)


@dataclass(frozen=True)
class Network(Trainable):
    has_probability = True

    def objective(self, model: Model, config: Config) -> tuple[Model, Loss]:
        return model, loss_of(config.training)

    def score(self, params: Params, x: Array) -> Array:
        outputs = self.model.uncapped(params, x).T
        if len(outputs) == 1:
            return outputs[0] if self.model.logits else log_ratio(outputs[0], 1 - outputs[0])
        if self.model.logits:
            return jax.nn.logsumexp(outputs[1:], axis=0) - outputs[0]
        # Several outputs are trained with their caps on, so only those compare with each other.
        outputs = self.model.apply(params, x).T
        attack = jnp.maximum(outputs[1:], 0).sum(axis=0)
        return log_ratio(attack, jnp.where(attack > 0, outputs[0], jnp.maximum(outputs[0], 1)))

    def probability(self, params: Params, x: Array) -> Array:
        return jax.nn.sigmoid(self.score(params, x))

    def families(self, params: Params, x: Array) -> Array:
        outputs = self.model.apply(params, x)
        if outputs.shape[1] == 1:
            return jnp.zeros_like(outputs)
        if self.model.logits:
            return jax.nn.log_softmax(outputs)[:, 1:]
        return jnp.log(jnp.maximum(outputs[:, 1:], 1e-30))

    def attributions(self, params: Params, typical: Array, x: Array) -> Array:
        return integrated_gradients(self._margin, params, typical, x)

    def restore(self, arrays: dict[str, np.ndarray], inputs: int, classes: int) -> Params:
        return filled(parameter_shapes(self.model, inputs, outputs_for(classes)), arrays)

    def _margin(self, params: Params, x: Array) -> Array:
        # Smoother than the score, whose logarithm is steep where an output nears 0 or 1.
        outputs = self.model.uncapped(params, x).T
        return outputs[0] if len(outputs) == 1 else outputs[1:].max(axis=0) - outputs[0]
