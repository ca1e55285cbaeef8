"""Wrapper selection: an optimizer searches for the subset on which nearest neighbours err least.

The training rows are split once more, into rows that vote and rows that are classified.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from msgspec import Meta, Struct

from jaxids.core import Callback, Optimizer, Result, minimize
from jaxids.core.precision import in_this_precision
from jaxids.core.settings import Count, Share, Whole, checked, convert
from jaxids.data import Flows, splits
from jaxids.data.encoder import Categories, Encoder, Scaling
from jaxids.errors import InputError
from jaxids.optimizers import woa_sa
from jaxids.problems.feature_subset import FeatureSubset, feature_subset
from jaxids.selection.selector import Selection, Selector, check_classes

RANDOM_SUBSETS = 5
ROUNDING = 64  # a sample is classified in whole multiples of this, so seeds share compilations


class Judge(NamedTuple):
    """The neighbour problem on some flows, with names for its coordinates."""

    problem: FeatureSubset
    names: list[str]
    notes: list[str]

    def features(self, position: jax.Array | np.ndarray) -> list[str]:
        return list(compress(self.names, np.asarray(self.problem.mask(jnp.asarray(position)))))

    def mask(self, features: list[str]) -> np.ndarray:
        return np.isin(self.names, features)

    def fitness(self, features: list[str]) -> float:
        position = self.mask(features).astype(np.float32)
        return float(self.problem.fitness(position[None])[0])

    def compile(self) -> None:
        """Make `fitness` ready, which takes seconds, without running anything on a device."""
        position = np.zeros((1, len(self.names)), np.float32)
        FeatureSubset.fitness.lower(self.problem, position).compile()  # type: ignore[attr-defined]

    def compare(self, features: list[str], key: jax.Array) -> dict[str, Any]:
        """The fitness of `features`, of all columns, and of random subsets of the same size."""
        keys = jax.random.split(key, RANDOM_SUBSETS)
        return {
            "fitness": self.fitness(features),
            "fitness_all": self.fitness(self.names),
            "fitness_random": [self.fitness(_draw(self.names, len(features), k)) for k in keys],
        }


class Neighbours(Struct, frozen=True, forbid_unknown_fields=True):
    """How a search judges subsets of columns.

    Attributes:
        k: How many neighbours vote.
        penalty: The weight in the fitness of the share of columns kept.
        rows: Of more rows than this, a stratified sample is used.
        validation: The share of the rows that the others classify.
        scaling: How numbers are scaled before distances are taken.
        categories: As in a config. Codes make a search much quicker to compile than "one-hot".

    Example:
        >>> quick = whale_search(neighbours=Neighbours(k=3, rows=2000))
    """

    k: Count = 5
    penalty: Share = 0.01
    rows: Count = 20_000
    validation: Annotated[float, Meta(gt=0, lt=1)] = 0.2
    scaling: Scaling = "standard"
    categories: Categories = "one-hot"

    def __post_init__(self) -> None:
        for name, annotation in type(self).__annotations__.items():
            convert(getattr(self, name), annotation, f"neighbours {name}")

    def judge(
        self, flows: Flows, targets: np.ndarray, key: jax.Array, keep: int | None = None
    ) -> Judge:
        check_classes(targets)
        sample_seed, split_seed = np.asarray(jax.random.bits(key, (2,))).tolist()
        notes = []
        if is_sample := len(flows) > self.rows:
            sample = splits.holdout(flows, self.rows / len(flows), sample_seed)[1][: self.rows]
            notes.append(
                f"subsets are judged on a stratified sample of {len(sample):,} "
                f"of the {len(flows):,} rows"
            )
            flows, targets = flows.take(sample), targets[sample]
        voters, queries = splits.holdout(flows, self.validation, split_seed)
        if is_sample and len(queries) > 8 * ROUNDING:
            queries = queries[: len(queries) // ROUNDING * ROUNDING]
        if len(voters) < self.k or len(queries) == 0 or len(np.unique(targets[voters])) < 2:
            raise InputError(
                f"{len(flows):,} rows hold too few distinct ones of two classes "
                f"to judge subsets by {self.k} neighbours"
            )
        encoder = Encoder.fit(flows.take(voters), self.categories, self.scaling)
        x = encoder.transform(flows)
        owners, names = pd.factorize(np.array(encoder.owners))
        sides = x[voters], targets[voters], x[queries], targets[queries]
        problem = feature_subset(*sides, self.k, keep=keep, penalty=self.penalty, owners=owners)
        return Judge(problem, names.tolist(), notes)


NEIGHBOURS = Neighbours()


def search(
    problem: FeatureSubset,
    optimizer: Optimizer,
    key: jax.Array,
    evaluations: int,
    callbacks: Sequence[Callback],
    resume: Sequence[np.ndarray] | None,
) -> Result:
    """`minimize`, with draws apart from the judge's. Half a search is no selection."""
    key = jax.random.fold_in(key, 1)
    result = minimize(problem, optimizer, key, evaluations, callbacks=callbacks, resume=resume)
    if result.interrupted:
        raise KeyboardInterrupt
    return result


def scores_of(features: list[str], fitness: Callable[[list[str]], float]) -> dict[str, float]:
    """How much the fitness worsens without each of `features`, the most useful first."""
    with_all, scores = fitness(features), {}
    for name in features:
        others = [other for other in features if other != name]
        scores[name] = (fitness(others) if others else 1) - with_all
    return dict(sorted(scores.items(), key=lambda entry: -entry[1]))


@checked
def wrapper(
    optimizer: Optimizer,
    evaluations: Count = 2000,
    keep: Count | None = None,
    neighbours: Neighbours = NEIGHBOURS,
) -> Selector:
    """Search with any optimizer for the subset on which nearest neighbours err least.

    Args:
        optimizer: What searches.
        evaluations: Its budget.
        keep: The most columns that a subset may have.
        neighbours: How subsets are judged.

    Returns:
        The selector. A column's score is how much the fitness worsens without it.

    Example:
        >>> from jaxids.optimizers import bee_colony
        >>> select = wrapper(bee_colony(), evaluations=500, keep=10)
    """

    def select(
        flows: Flows,
        targets: np.ndarray,
        key: jax.Array,
        *callbacks: Callback,
        resume: Sequence[np.ndarray] | None = None,
    ) -> Selection:
        judge = neighbours.judge(flows, targets, key, keep)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(in_this_precision(judge.compile))
            result = search(judge.problem, optimizer, key, evaluations, callbacks, resume)
        fitness, spent = float(result.fitness), int(result.evaluations)
        scores = scores_of(judge.features(result.position), judge.fitness)
        history = list(zip(result.spent.tolist(), result.history.tolist(), strict=True))
        return Selection(list(scores), scores, fitness, spent, history, judge.notes)

    return select


@checked
def whale_search(
    keep: Count | None = None,
    whales: Count = 10,
    iterations: Count = 100,
    moves: Whole = 10,
    neighbours: Neighbours = NEIGHBOURS,
) -> Selector:
    """OptiNet's selector, "woa-sa" in a config: `wrapper` with the optimizer `woa_sa`.

    Args:
        keep: The most columns that a subset may have.
        whales: The size of the pod.
        iterations: How many steps it takes.
        moves: Annealing moves from its leader after each.
        neighbours: How subsets are judged.

    Returns:
        The selector.

    Example:
        >>> select = whale_search(keep=13, iterations=50)
    """
    optimizer = woa_sa(whales, moves)
    return wrapper(optimizer, whales + iterations * optimizer.evaluations, keep, neighbours)


@checked
def random(keep: Count = 13) -> Selector:
    """Keep any columns: what a selector has to beat.

    Args:
        keep: How many.

    Returns:
        The selector. Every score is 0.

    Example:
        >>> import jaxids
        >>> flows = jaxids.read(jaxids.simulate(500))
        >>> select = random(keep=2)
        >>> len(select(flows, flows.attack.astype(int), jax.random.key(0)).features)
        2
    """

    def select(flows: Flows, targets: np.ndarray, key: jax.Array, *_: Any, **__: Any) -> Selection:
        kept = _draw(list(flows.features), keep, key)
        return Selection(kept, dict.fromkeys(kept, 0.0))

    select.needs_attacks = False  # type: ignore[attr-defined]
    return select


def _draw(names: list[str], count: int, key: jax.Array) -> list[str]:
    return [names[i] for i in np.asarray(jax.random.permutation(key, len(names)))[:count]]
