"""The default scorer: boosted trees for known attacks, joined with novelty."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxids.config.schema import Config
from jaxids.core import DivergenceError, Model
from jaxids.core.loop import BLOW_UP
from jaxids.data import Flows
from jaxids.data.encoder import Encoder
from jaxids.errors import InputError
from jaxids.problems.training import parameter_shapes
from jaxids.scorers.joint import fitting, parts, rarity, recoding
from jaxids.scorers.joint.joining import Joining
from jaxids.scorers.joint.mixture import Mixtures
from jaxids.scorers.joint.parts import Parts
from jaxids.scorers.joint.ramps import Ramps
from jaxids.scorers.joint.trees import Forest
from jaxids.scorers.protocol import Fitted, Rows, Scorer, filled
from jaxids.scorers.stages import Stages

MOST_LOSS_ROWS = 65_536  # on which the training loss is measured


def joint(model: Model) -> Scorer:
    """Trees joined with novelty, set by the [joint] table. The config's model finds forgeries."""
    return Joint(model)


@dataclass(frozen=True)
class Joint(Scorer):
    network: Model

    needs_attacks = False
    takes_weights = True  # in the trees

    def check(self, config: Config) -> None:
        if config.optimizer is None or config.joint is None:
            raise InputError("the scorer joint needs an optimizer and a [joint] table")
        if config.data.scaling != "log-only":
            raise InputError("data.scaling must be log-only with a [joint] table")
        unsupported = {
            "structure": config.structure,
            "finetune": config.finetune,
            "sequence": config.sequence,
            "training.epochs": config.training.epochs,
            "one-hot categories": config.data.categories == "one-hot",
        }
        for name, is_set in unsupported.items():
            if is_set:
                raise InputError(
                    f"the config {config.name} has a [joint] table, so it takes no {name}"
                )

    def fit(self, rows: Rows, config: Config, key: Array, stages: Stages) -> Fitted:
        fitted, reference = fitting.fit_parts(self.network, rows, config, key, stages)
        with stages.finishing(), np.errstate(invalid="ignore"):
            each = self.map_rows(self.scores, fitted, rows.x.take(reference)).each
            fitted = fitted._replace(rarity=jax.device_put(rarity.fit(each)))
            odds = self.map_rows(self.score, fitted, rows.x.take(slice(MOST_LOSS_ROWS)))
            odds_against_label = np.where(rows.targets[: len(odds)], -odds, odds)
            losses = np.logaddexp(0, odds_against_label)
            loss = float(losses.mean(dtype=float))
            # Joined scores have a ceiling, which would hide it if the trees ran away.
            worst = loss if fitted.forest is None else loss + np.abs(each[:, -1]).mean()
        if not worst < BLOW_UP:
            raise DivergenceError(
                f"the run diverged: its loss is {worst:.3g}; try a lower joint.rate, or a higher "
                "joint.least_variance"
            )
        return Fitted(fitted, loss, "cross-entropy")

    def with_normal(self, params: Parts, flows: Flows, encoder: Encoder, rows: np.ndarray) -> Parts:
        return params._replace(recoding=recoding.widened(params.recoding, flows, encoder, rows))

    def scores(self, params: Parts, x: Array) -> parts.Scores:
        """The parts' own scores, before they are joined."""
        return parts.scores(self.network, params, x)

    def score(self, params: Parts, x: Array) -> Array:
        return parts.joined(params, self.scores(params, x))

    def families(self, params: Parts, x: Array) -> Array:
        return parts.families(params, x)

    def attributions(self, params: Parts, typical: Array, x: Array) -> Array:
        return parts.attributions(self.network, params, x)

    def restore(self, arrays: dict[str, np.ndarray], inputs: int, classes: int) -> Parts:
        kinds: dict[str, Any] = {
            "recoding": recoding.Recoding,
            "ramps": Ramps,
            "mixtures": Mixtures,
            "joining": Joining,
            "rarity": rarity.Rarity,
        }
        if classes > 1:
            kinds |= {"forest": Forest, "families": Forest}
        elif "prototypes.mean" in arrays:  # format 1 had none
            kinds["prototypes"] = Mixtures
        any_shapes = {name: kind(*[...] * len(kind._fields)) for name, kind in kinds.items()}
        network = parameter_shapes(self.network, len(arrays.get("ramps.owner", [0])), 1)
        return filled(Parts(network=network, **any_shapes), arrays)
