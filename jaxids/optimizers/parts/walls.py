"""How a strategy that learns a distribution treats its samples outside the box.

Such a sample is scored at the nearest point inside. The update still takes the sample as it was
drawn, since on clipped points the step size blows up near a wall. Samples are ordered by

    rank of the fitness + 5/8·rank of the distance from the box
"""

import jax.numpy as jnp
from jax import Array
from jax.scipy.stats import rankdata

from jaxids.core import Problem, widths_of

# Less strands the mean outside a wall, and more keeps it from a minimum on one. Being exact in
# binary, it leaves no tie for rounding to decide.
PENALTY = 5 / 8


def ranks_within_box(problem: Problem, samples: Array, fitness: Array) -> Array:
    """[P], from 0 for the best, for unclipped samples [P, D] and the fitness of the clipped ones.

    Ties are broken, or on a plateau the weights of the ranks would not add up to 1.
    """
    outside = (samples - jnp.clip(samples, problem.lower, problem.upper)) / widths_of(problem)
    distances = jnp.sum(outside**2, axis=1, where=problem.lower < problem.upper)
    penalised = rankdata(fitness) + PENALTY * rankdata(distances)
    return penalised.argsort().argsort().astype(fitness.dtype)
