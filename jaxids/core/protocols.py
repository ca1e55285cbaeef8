"""The three things that jaxids composes: a model, a problem and an optimizer.

Shapes: P candidates, D coordinates in each.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, dataclass_transform

import jax
import jax.numpy as jnp
from jax import Array

Params = Any  # a pytree of arrays
Node = TypeVar("Node")


def static(default: Any = dataclasses.MISSING) -> Any:
    """A field of a `pytree` that is compiled in, and so must be hashable."""
    return dataclasses.field(default=default, metadata={"static": True})


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def pytree(cls: type[Node]) -> type[Node]:
    """Make `cls` a frozen dataclass that can be passed to compiled functions."""
    return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True, eq=False)(cls))


class Model(NamedTuple):
    """A network as pure functions, written for one set of parameters."""

    init: Callable[[Array, int, int], Params]  # key, inputs, outputs
    apply: Callable[[Params, Array], Array]  # [rows, inputs] -> [rows, outputs]
    lower: float = -jnp.inf  # bounds of every parameter
    upper: float = jnp.inf
    logits: bool = True  # False if the scores are probabilities already
    # Optional. The same network on some input columns, the others being zero. With it the
    # evaluator skips the columns that are zero throughout a tile of rows.
    narrow: Callable[[Params, Array], Params] | None = None
    # Optional, for the structure search. The same network on the hidden nodes given by index,
    # the output of each multiplied by its gain.
    prune: Callable[[Params, Array, Array], Params] | None = None
    hidden: int = 0  # how many nodes `prune` chooses from
    sequences: bool = False  # whether `apply` also takes [rows, time, inputs]
    # Optional, for a model whose `apply` caps its outputs: the same outputs before the cap.
    before_cap: Callable[[Params, Array], Array] | None = None

    def uncapped(self, params: Params, x: Array) -> Array:
        """[rows, outputs] that keep their order at the extremes, where probabilities tie at 1."""
        return (self.before_cap or self.apply)(params, x)

    def probabilities(self, params: Params, x: Array) -> Array:
        """[rows, outputs] in [0, 1]. A single output is the probability of class 1."""
        scores = self.apply(params, x)
        if not self.logits:
            return scores
        return jax.nn.sigmoid(scores) if scores.shape[-1] == 1 else jax.nn.softmax(scores)


class Problem:
    """What is minimised. Subclass it as a `pytree`, with the data in array fields."""

    lower: Array  # [D], may be infinite
    upper: Array

    def fitness(self, population: Array) -> Array:
        """[P, D] -> [P], lower being better."""
        raise NotImplementedError

    def sample(self, key: Array, count: int) -> Array:
        """[count, D] starting points."""
        shape = (count, *self.lower.shape)
        return jax.random.uniform(key, shape, minval=self.lower, maxval=self.upper)

    @property
    def minibatched(self) -> bool:
        """Whether a run searches on `resample`d problems."""
        return False

    def resample(self, key: Array) -> "Problem":
        """The same problem on a new minibatch."""
        return self

    @property
    def cost(self) -> int:
        """How many evaluations one candidate counts as: more than one if it trains a swarm."""
        return 1

    def blank_memory(self) -> Any:
        """The first value of the pytree that `recall` carries through a run."""
        return ()

    def recall(self, population: Array, memory: Any) -> tuple[Array, Any]:
        """`fitness`, for a problem that gains by remembering what it has scored."""
        return self.fitness(population), memory


class Record(NamedTuple):
    """The evaluator's books. Optimizers read them; only `evaluate` writes them."""

    position: Array  # [D], the best so far
    fitness: Array
    evaluations: Array
    memory: Any


class State(NamedTuple):
    """The state of any optimizer."""

    key: Array
    step: Array  # steps taken
    steps: Array  # steps planned, for schedules
    population: Array  # [P, D]
    fitness: Array  # [P]
    record: Record
    extra: Any = ()  # whatever else the rule carries

    @property
    def elapsed(self) -> Array:
        """The share of the run that is over, from 0 to 1."""
        return self.step / jnp.maximum(self.steps, 1)


class Optimizer(NamedTuple):
    """An update rule as pure functions."""

    init: Callable[..., State]  # key, problem, steps, start=None
    step: Callable[[State, Problem], State]
    evaluations: int  # spent by each step
    population: int  # rows of `State.population`, each scored once by `init`
    # Steps between minibatches. A rule that compares candidates with incumbents pays for each
    # new batch by scoring them again, so it should keep one for a while.
    refresh: int = 20
    compares: bool = True
