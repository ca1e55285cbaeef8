"""Selection by NSGA-II, which finds the best subset of every size in one search."""

from collections.abc import Sequence
from typing import Annotated

import jax
import numpy as np
from msgspec import Meta

from jaxids import optimizers
from jaxids.core import Callback
from jaxids.core.settings import Count, checked
from jaxids.data import Flows
from jaxids.errors import InputError
from jaxids.problems.subset_front import Objective, subset_front
from jaxids.selection.selector import Selection, Selector, Subset
from jaxids.selection.wrapper import NEIGHBOURS, Neighbours, scores_of, search


@checked
def nsga2(
    evaluations: Count = 2000,
    keep: Count | None = None,
    neighbours: Neighbours = NEIGHBOURS,
    population: Annotated[int, Meta(ge=4)] = 30,
    objectives: tuple[Objective, ...] = ("error", "columns"),
) -> Selector:
    """Find the subsets that no other beats in every objective, and pick one of them.

    The pick has the lowest fitness on the validation rows, which is what every other search
    minimises: (1 − penalty)·error + penalty·share of columns. Of equals, it has the fewest columns.

    Args:
        evaluations: The budget.
        keep: The most columns that a subset may have.
        neighbours: How subsets are judged.
        population: How many subsets the search keeps.
        objectives: Two or more of "error", "columns", "misses" and "false_alarms".

    Returns:
        The selector. Its selection's `front` has all those subsets, and the rest is of the pick.

    Example:
        >>> select = nsga2(keep=10, objectives=("misses", "false_alarms"))
    """
    if len(set(objectives)) < max(2, len(objectives)):
        raise InputError(f"nsga2 objectives must be two or more different ones; got {objectives}")
    optimizer = optimizers.nsga2(population)

    def select(
        flows: Flows,
        targets: np.ndarray,
        key: jax.Array,
        *callbacks: Callback,
        resume: Sequence[np.ndarray] | None = None,
    ) -> Selection:
        if {"misses", "false_alarms"} & set(objectives) and 0 not in targets:
            raise InputError("misses and false alarms cannot be told without normal rows")
        judge = neighbours.judge(flows, targets, key, keep)
        problem = subset_front(judge.problem, objectives)
        result = search(problem, optimizer, key, evaluations, callbacks, resume)
        assert result.front

        def measured(features: list[str]) -> Subset:
            error, _, misses, false_alarms = map(float, problem.measures(judge.mask(features)))
            return Subset(features, error, misses, false_alarms)

        def fitness(subset: Subset) -> float:
            share = subset.columns / len(judge.names)
            return (1 - neighbours.penalty) * subset.error + neighbours.penalty * share

        front = [measured(judge.features(at)) for at in np.asarray(result.front.positions)]
        front.sort(key=lambda subset: (subset.columns, subset.error))
        pick = min(front, key=fitness)
        scores = scores_of(pick.features, lambda features: fitness(measured(features)))
        return Selection(
            list(scores),
            scores,
            fitness(pick),
            int(result.evaluations),
            notes=judge.notes,
            front=front,
            objectives=list(objectives),
        )

    return select
