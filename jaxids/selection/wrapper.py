"""Wrapper selection: an optimizer searches for the subset on which nearest neighbours err least.

The training rows are split once more, into rows that vote and rows that are classified.
"""

from itertools import compress
from typing import Annotated, Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from msgspec import Meta, Struct

from jaxids.core import Callback, Optimizer, minimize
from jaxids.core.settings import Count, Share
from jaxids.data import Flows, splits
from jaxids.data.encoder import Encoder, Scaling
from jaxids.errors import InputError
from jaxids.optimizers import annealing, whale
from jaxids.problems.feature_subset import FeatureSubset, feature_subset
from jaxids.selection.selector import Selection, Selector, check_classes

RANDOM_SUBSETS = 5


class Judge(NamedTuple):
    """The neighbour problem on some flows, with names for its coordinates."""

    problem: FeatureSubset
    names: list[str]
    notes: list[str]

    def fitness(self, features: list[str]) -> float:
        position = np.isin(self.names, features).astype(np.float32)
        return float(self.problem.fitness(position[None])[0])

    def compare(self, features: list[str], key: jax.Array) -> dict[str, Any]:
        """The fitness of `features`, of all columns, and of random subsets of the same size."""
        keys = jax.random.split(key, RANDOM_SUBSETS)
        return {
            "fitness": self.fitness(features),
            "fitness_all": self.fitness(self.names),
            "fitness_random": [self.fitness(_draw(self.names, len(features), k)) for k in keys],
        }


class Neighbours(Struct, frozen=True, forbid_unknown_fields=True):
    """How subsets are judged. Of more than `rows` rows, a stratified sample is used."""

    k: Count = 5
    penalty: Share = 0.01
    rows: Count = 20_000
    validation: Annotated[float, Meta(gt=0, lt=1)] = 0.2  # the share that is classified
    scaling: Scaling = "standard"

    def judge(
        self, flows: Flows, targets: np.ndarray, key: jax.Array, keep: int | None = None
    ) -> Judge:
        check_classes(targets)
        sample_seed, split_seed = np.asarray(jax.random.bits(key, (2,))).tolist()
        notes = []
        if len(flows) > self.rows:
            sample = splits.holdout(flows, self.rows / len(flows), sample_seed)[1][: self.rows]
            notes.append(
                f"subsets are judged on a stratified sample of {len(sample):,} "
                f"of the {len(flows):,} rows"
            )
            flows, targets = flows.take(sample), targets[sample]
        voters, queries = splits.holdout(flows, self.validation, split_seed)
        if len(voters) < self.k or len(queries) == 0 or len(np.unique(targets[voters])) < 2:
            raise InputError(
                f"{len(flows):,} rows hold too few distinct ones of two classes "
                f"to judge subsets by {self.k} neighbours"
            )
        encoder = Encoder.fit(flows.take(voters), categories="one-hot", scaling=self.scaling)
        x = encoder.transform(flows)
        owners, names = pd.factorize(np.array(encoder.owners))
        sides = x[voters], targets[voters], x[queries], targets[queries]
        problem = feature_subset(*sides, self.k, keep=keep, penalty=self.penalty, owners=owners)
        return Judge(problem, names.tolist(), notes)


NEIGHBOURS = Neighbours()


def wrapper(
    optimizer: Optimizer,
    evaluations: Count = 2000,
    keep: Count | None = None,
    neighbours: Neighbours = NEIGHBOURS,
) -> Selector:
    """The best subset of at most `keep` columns that `optimizer` finds.

    A column's score is how much the fitness worsens without it.
    """

    def select(
        flows: Flows, targets: np.ndarray, key: jax.Array, *callbacks: Callback
    ) -> Selection:
        judge = neighbours.judge(flows, targets, key, keep)
        result = minimize(
            judge.problem, optimizer, jax.random.fold_in(key, 1), evaluations, callbacks=callbacks
        )
        if result.interrupted:
            raise KeyboardInterrupt
        kept = list(compress(judge.names, np.asarray(judge.problem.mask(result.position))))
        fitness = float(result.fitness)
        scores = {
            name: min(judge.fitness([other for other in kept if other != name]), 1) - fitness
            for name in kept
        }
        kept.sort(key=lambda name: -scores[name])
        history = list(zip(result.spent.tolist(), result.history.tolist(), strict=True))
        scores = {name: scores[name] for name in kept}
        return Selection(kept, scores, fitness, int(result.evaluations), history, judge.notes)

    return select


def woa_sa(
    keep: Count | None = None,
    whales: Count = 10,
    iterations: Count = 100,
    moves: Annotated[int, Meta(ge=0)] = 10,
    neighbours: Neighbours = NEIGHBOURS,
) -> Selector:
    """Whales, with `moves` annealing moves from their leader after each iteration."""
    optimizer = annealing(whale(whales), moves) if moves else whale(whales)
    return wrapper(optimizer, whales + iterations * optimizer.evaluations, keep, neighbours)


def random(keep: Count = 13) -> Selector:
    """Any `keep` columns: what a selector has to beat."""

    def select(flows: Flows, targets: np.ndarray, key: jax.Array, *_: object) -> Selection:
        kept = _draw(list(flows.features), keep, key)
        return Selection(kept, dict.fromkeys(kept, 0.0))

    return select


def _draw(names: list[str], count: int, key: jax.Array) -> list[str]:
    return [names[i] for i in np.asarray(jax.random.permutation(key, len(names)))[:count]]
