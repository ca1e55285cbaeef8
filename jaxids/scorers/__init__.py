"""What a detector is made of. A config names a kind of scorer by its key in `SCORERS`."""

from collections.abc import Callable

from jaxids.config.components import build
from jaxids.config.schema import Config
from jaxids.errors import InputError
from jaxids.scorers.autoencoder import autoencoder
from jaxids.scorers.classifier import classifier
from jaxids.scorers.joint.scorer import joint
from jaxids.scorers.network import network
from jaxids.scorers.outliers import outliers
from jaxids.scorers.protocol import Fitted, Rows, Scorer
from jaxids.scorers.stages import Stages

SCORERS: dict[str, Callable[..., Scorer]] = {
    "network": network,
    "joint": joint,
    "autoencoder": autoencoder,
    "classifier": classifier,
    "outliers": outliers,
}
"""The function that makes each kind of scorer, by the name that a config gives it."""

__all__ = ["SCORERS", "Fitted", "Rows", "Scorer", "Stages", "need_for_attacks", "scorer_for"]


def scorer_for(config: Config) -> Scorer:
    """The config's scorer. Equal settings give the same object, so nothing compiles twice.

    Args:
        config: A loaded config, such as a detector's.

    Returns:
        The scorer, which has checked that it can follow the config.

    Raises:
        InputError: It cannot.

    Example:
        >>> jaxids.scorers.scorer_for(detector.config).needs_attacks
        False
    """
    scorer = _built(config)
    scorer.check(config)
    if config.training.class_weight and not scorer.takes_weights:
        raise InputError(f"the scorer of {config.name} takes no training.class_weight")
    if config.data.train_on == "normal" and (need := need_for_attacks(config)):
        raise InputError(f"{config.name} cannot train on normal rows alone: {need}")
    return scorer


def need_for_attacks(config: Config) -> str | None:
    """Why the config cannot be trained without labelled attacks, if it cannot.

    Args:
        config: A loaded config, such as a detector's.

    Returns:
        The cause in words, or None if normal rows are enough.

    Example:
        >>> jaxids.scorers.need_for_attacks(detector.config) is None
        True
    """
    if _built(config).needs_attacks:
        return "it learns to tell labelled attacks from normal rows"
    if config.select and getattr(build("selector", config.select), "needs_attacks", True):
        return f"the selector {config.select['name']} chooses columns by their labels"
    if config.training.class_weight:
        return "training.class_weight weighs attacks against other rows"
    if config.data.balance:
        return "data.balance takes as many attacks as normal rows"
    if config.adversarial:
        return "adversarial training disguises labelled attacks"
    return None


def _built(config: Config) -> Scorer:
    spec = config.scorer or {"name": "joint" if config.joint else "network"}
    return build("scorer", spec, model=config.model)
