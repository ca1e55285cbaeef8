"""What a detector is made of. A config names a kind of scorer by its key in `SCORERS`."""

from collections.abc import Callable

from jaxids.config.components import build
from jaxids.config.schema import Config
from jaxids.scorers.classifier import classifier
from jaxids.scorers.joint.scorer import joint
from jaxids.scorers.network import network
from jaxids.scorers.protocol import Fitted, Rows, Scorer
from jaxids.scorers.stages import Stages

SCORERS: dict[str, Callable[..., Scorer]] = {
    "network": network,
    "joint": joint,
    "classifier": classifier,
}

__all__ = ["SCORERS", "Fitted", "Rows", "Scorer", "Stages", "scorer_for"]


def scorer_for(config: Config) -> Scorer:
    """The config's scorer. Equal settings give the same object, so nothing compiles twice."""
    spec = config.scorer or {"name": "joint" if config.joint else "network"}
    scorer = build("scorer", spec, model=config.model)
    scorer.check(config)
    return scorer
