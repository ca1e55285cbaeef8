"""Attacks disguised by an attacker who can only add to some columns, such as bytes or delay.

Each flow is a small problem of its own, and a tile of them is one `vmap` of `run`. The search
sees the encoder through a table of its values. What it finds is then added to the raw flows, so
every verdict is the detector's own.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxids.config.components import Spec, build
from jaxids.core import Optimizer, run
from jaxids.data import Flows, read
from jaxids.data.columns.names import find, lookup
from jaxids.detector.detector import Detector
from jaxids.errors import InputError
from jaxids.problems.evasion import evasion

KNOTS = 17
CURVE = 3  # position t adds t³ of the limit, so that small additions get their share of the search


def disguise(
    detector: Detector,
    data: Any,
    add: Mapping[str, float],
    optimizer: Spec | str | Optimizer = "bee_colony",
    evaluations: int = 200,
    seed: int = 0,
) -> Flows:
    """Pad or delay each flow in the way that lowers its score most.

    Args:
        detector: The one to evade. It must judge single flows, not sequences or behaviour.
        data: The attacks, as whatever `jaxids.read` accepts.
        add: For each column, the most that may be added to it. A column that the detector does
            not use is left as it is.
        optimizer: The search: a name, a table with its settings, or an `Optimizer`.
        evaluations: Its budget for each flow.
        seed: Decides every random draw.

    Returns:
        The flows with the additions made. One whose score could not be lowered is unchanged.

    Example:
        >>> frame = jaxids.simulate(2000)
        >>> detector = jaxids.train(frame)
        >>> padded = jaxids.disguise(detector, frame[frame.label == "scan"], {"bytes_sent": 500})
        >>> recall = detector.predict(padded).mean()
    """
    if detector.config.sequence or detector.config.data.behaviour:
        raise InputError("evasion changes single flows, and this detector judges sequences of them")
    flows = data if isinstance(data, Flows) else detector.read(data)
    limits = _limits(flows, add, detector)
    if not limits or not len(flows):
        return flows

    def encoded(position: float) -> np.ndarray:
        moved = _added(flows, {name: most * position**CURVE for name, most in limits.items()})
        return detector.encoder.transform(read(moved, schema=detector.schema))

    owners = detector.encoder.owners
    places = np.array([owners.index(find(name, detector.features)) for name in limits])
    paths = np.stack([encoded(knot)[:, places] for knot in np.linspace(0, 1, KNOTS)], axis=2)
    search = _Search(detector.scorer.score, build("optimizer", optimizer), evaluations)
    key = jax.random.key(seed % 2**32)
    rows = np.c_[encoded(0), paths.reshape(len(flows), -1)]
    found = detector.scorer.map_rows(search, (detector.params, places, key), rows) ** CURVE

    def amounts(is_used: Any) -> dict[str, Any]:
        return {name: most * found[:, n] * is_used for n, (name, most) in enumerate(limits.items())}

    is_lower = detector.score(_added(flows, amounts(True))) < detector.score(flows)
    return _added(flows, amounts(is_lower))


def with_disguises(detector: Detector, flows: Flows, attacks: np.ndarray, seed: int) -> Flows:
    """`flows`, and after them a disguised copy of the rows `attacks`, to train on again."""
    settings = detector.config.adversarial
    assert settings
    copies = disguise(
        detector, flows.take(attacks), settings.add, settings.optimizer, settings.evaluations, seed
    )
    longer = flows.take(np.r_[np.arange(len(flows)), attacks])
    for name in settings.add:
        column = find(name, flows.features)
        longer.features[column][len(flows) :] = copies.features[column]
    return longer


@dataclass(frozen=True)
class _Search:
    score: Callable[[Any, Array], Array]
    optimizer: Optimizer
    evaluations: int

    def __call__(self, shared: tuple, rows: Array) -> Array:
        params, places, key = shared

        def best_for(row: Array) -> Array:
            x, paths = row[: -len(places) * KNOTS], row[-len(places) * KNOTS :]
            problem = evasion(self.score, params, x, places, paths.reshape(-1, KNOTS))
            return run(problem, self.optimizer, key, self.evaluations, problem.lower).position

        return jax.vmap(best_for)(rows)


def check_additions(flows: Flows, add: Mapping[str, float]) -> dict[str, float]:
    """`add` by the flows' own spelling of each column."""
    limits = {find(name, flows.features): most for name, most in add.items()}
    for name, most in limits.items():
        if flows.schema.columns[name] != "number":
            raise InputError(f"nothing can be added to {name!r}, which holds categories")
        if not (isinstance(most, int | float | np.number) and 0 <= most < np.inf):
            raise InputError(f"the most added to {name!r} must be a number from 0; got {most!r}")
    return limits


def _limits(flows: Flows, add: Mapping[str, float], detector: Detector) -> dict[str, float]:
    """`add` for the columns that the detector uses. The others must at least exist."""
    named = {find(name, [*flows.features, *flows.context]): most for name, most in add.items()}
    used = {name: most for name, most in named.items() if lookup(name, detector.features)}
    return check_additions(flows, used)


def _added(flows: Flows, amounts: Mapping[str, Any]) -> Flows:
    sums = {name: np.float32(flows.features[name] + extra) for name, extra in amounts.items()}
    return replace(flows, features=flows.features | sums)
