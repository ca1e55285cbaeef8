"""A detector of format 1 as one of format 2, with the same verdicts.

Format 1 scored a network's flows by the probability of an attack, and format 2 by its log-odds.
It kept no fingerprints of the training rows and no habits of hosts, and those stay absent.
"""

import bisect
from typing import Any

import jax
import numpy as np

from jaxids.config.components import build
from jaxids.config.schema import Config
from jaxids.data.encoder import LARGEST
from jaxids.scorers.network import log_ratio


def from_format_1(config: Config, stored: dict[str, Any]) -> dict[str, Any]:
    """`stored` is the entry "detector" of its JSON, and `config` names only trusted code."""
    threshold, loss = stored["threshold"], "cross-entropy"
    if not config.joint:
        loss = config.training.loss
        is_single = len(stored["classes"]) == 2
        threshold = _log_odds(threshold, build("model", config.model).logits, is_single)
    schema = stored["schema"]
    if schema["layout"] == "nfstream":  # it also meant nfstream's own export, now another meter
        schema = schema | {"layout": "table"}
    return stored | {
        "threshold": threshold,
        "schema": schema,
        "run": stored["run"] | {"loss": loss},
    }


def params_from_format_1(config: Config, params: dict[str, Any], inputs: int) -> dict[str, Any]:
    """The arrays by name."""
    if config.joint and "rarity.start" in params:  # without that, it is refused as damaged
        params = _joint(params, inputs)
    return _dnn(params) if config.model and config.model["name"] == "dnn" else params


def _joint(params: dict[str, Any], inputs: int) -> dict[str, Any]:
    """Format 1 had one mixture, recoded nothing, capped nothing, and weighed its parts alike."""
    parts, no_names = len(params["rarity.start"]), np.zeros(0, np.int32)
    missing = np.full(inputs, -np.log1p(np.float32(LARGEST)))  # as the encoder gives it
    recoding: dict[str, Any] = {"missing": missing, "margin": np.zeros((), np.float32)}
    recoding |= dict.fromkeys(("infinite", "largest", "limit"), np.full_like(missing, np.inf))
    recoding |= dict.fromkeys(("named", "first", "last"), no_names)
    recoding |= {"is_port": np.zeros(0, bool), "codes": np.zeros(1, np.uint8)}
    joining: dict[str, Any] = {"weight": [1.2 / parts] * parts, "cap": [np.inf] * parts}
    joining |= {"overshoot_weight": 1.5, "overshoot_cap": np.inf, "offset": 5}
    joining |= {"knee": np.inf, "excess_weight": 0}
    migrated = {f"recoding.{name}": array for name, array in recoding.items()}
    migrated |= {f"joining.{name}": np.array(value, np.float32) for name, value in joining.items()}
    for name, array in params.items():
        if name.startswith("mixture."):
            migrated[name.replace("mixture", "mixtures")] = array[None]
        else:
            migrated[name] = array
    return migrated


def _dnn(params: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept the arrays as Flax names and shapes them."""
    migrated = {}
    for name, array in params.items():
        if name.endswith((".kernel", ".bias")):  # the default detector has other arrays too
            layer = name.replace("Dense_0", "hidden").replace("Dense", "hidden")
            migrated[layer.replace("kernel", "weights")] = np.atleast_2d(array).T
        else:
            migrated[name] = array
    return migrated


def _log_odds(threshold: float, has_logits: bool, is_single: bool) -> float:
    """The highest score whose probability, as float32 rounded it, is no more than `threshold`."""
    probability = np.float32(threshold)
    if threshold == 0.5:
        return 0.0
    if probability == 1:
        return LARGEST  # probabilities stopped at 1, so that nothing passed
    if is_single and not has_logits:
        return float(jax.jit(log_ratio)(probability, 1 - probability))
    if not is_single:  # sums of several outputs round in their own way, and a tie is no alert
        probability = min(probability + 2 * np.spacing(probability), np.nextafter(np.float32(1), 0))
    low, high = -110.0, 20.0
    for _ in range(3):  # each round narrows the range 65,536 times
        scores = np.linspace(low, high, 2**16, dtype=np.float32)
        passed = max(bisect.bisect_right(np.asarray(jax.nn.sigmoid(scores)), probability), 1)
        low, high = scores[[passed - 1, min(passed, len(scores) - 1)]]
    return float(low)
