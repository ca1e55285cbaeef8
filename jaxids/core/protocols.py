"""The three things that jaxids composes: a model, a problem and an optimizer.

Shapes: P candidates, D coordinates in each.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, dataclass_transform

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core.front import Front
from jaxids.core.precision import default_float, full_precision

Params = Any
"""A model's parameters: any pytree of arrays."""


def static(default: Any = dataclasses.MISSING) -> Any:
    """Mark a field of a `pytree` as part of the compiled program, and not an input to it.

    Args:
        default: The field's value unless one is given. Every value must be hashable.

    Returns:
        A dataclass field.

    Example:
        >>> @pytree
        ... class Rows:
        ...     x: Array
        ...     batch: int = static(32)
    """
    return dataclasses.field(default=default, metadata={"static": True})


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def pytree[Node](cls: type[Node]) -> type[Node]:
    """Make a class a frozen dataclass that can be passed to compiled functions.

    Args:
        cls: A class whose annotated fields hold arrays, unless they are `static`.

    Returns:
        The class, registered with JAX.

    Example:
        >>> @pytree
        ... class Box:
        ...     lower: Array
        ...     upper: Array
        >>> jax.tree.leaves(Box(0, 1))
        [0, 1]
    """
    return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True, eq=False)(cls))


class Model(NamedTuple):
    """A network as pure functions, written for one set of parameters.

    Attributes:
        init: Draws parameters, from a key and the numbers of inputs and outputs.
        apply: Maps parameters and rows [rows, inputs] to outputs [rows, outputs].
        lower: The least value of every parameter.
        upper: The greatest.
        logits: False if the outputs are probabilities already.
        narrow: Optional. Gives the parameters of the same network on some input columns, the
            others being zero. Training then skips columns that are zero throughout a tile of rows.
        prune: Optional, for the structure search. Gives the parameters of the same network on the
            hidden nodes given by index, the output of each multiplied by its gain.
        hidden: How many nodes `prune` chooses from.
        sequences: Whether `apply` also takes [rows, time, inputs].
        before_cap: Optional, where `apply` caps its outputs. The same outputs before the cap.

    Example:
        >>> linear = Model(
        ...     init=lambda key, inputs, outputs: jax.random.normal(key, (inputs, outputs)),
        ...     apply=lambda weights, x: x @ weights,
        ... )
        >>> linear.apply(jnp.zeros((3, 1)), jnp.ones((1, 3))).item()
        0.0
    """

    init: Callable[[Array, int, int], Params]
    apply: Callable[[Params, Array], Array]
    lower: float = -jnp.inf
    upper: float = jnp.inf
    logits: bool = True
    narrow: Callable[[Params, Array], Params] | None = None
    prune: Callable[[Params, Array, Array], Params] | None = None
    hidden: int = 0
    sequences: bool = False
    before_cap: Callable[[Params, Array], Array] | None = None

    def uncapped(self, params: Params, x: Array) -> Array:
        """[rows, outputs] that keep their order at the extremes, where probabilities tie at 1."""
        with full_precision():
            return (self.before_cap or self.apply)(params, x)

    def probabilities(self, params: Params, x: Array) -> Array:
        """The probability of each class.

        Args:
            params: As `init` gives them, or a training problem's `params`.
            x: [rows, inputs].

        Returns:
            [rows, outputs] in [0, 1]. A single output is the probability of class 1.

        Example:
            >>> linear = Model(init=None, apply=lambda weights, x: x @ weights)
            >>> linear.probabilities(jnp.zeros((3, 1)), jnp.ones((1, 3))).item()
            0.5
        """
        with full_precision():
            scores = self.apply(params, x)
        if not self.logits:
            return scores
        return jax.nn.sigmoid(scores) if scores.shape[-1] == 1 else jax.nn.softmax(scores)


class Problem:
    """What is minimised. Subclass it as a `pytree`, with the data in array fields.

    Attributes:
        lower: [D], the least value of each coordinate, which may be infinite.
        upper: [D], the greatest.
        runaway: Descent has diverged once it proposes a point this many times as far out as the
            one that it started from. Set it where such a point is useless whatever its fitness.

    Example:
        >>> @pytree
        ... class Sphere(Problem):
        ...     lower: Array
        ...     upper: Array
        ...
        ...     def fitness(self, population):
        ...         return (population**2).sum(axis=1)
        >>> Sphere(-jnp.ones(2), jnp.ones(2)).sample(jax.random.key(0), 5).shape
        (5, 2)
    """

    lower: Array
    upper: Array
    runaway: ClassVar[float] = math.inf

    def fitness(self, population: Array) -> Array:
        """[P, D] -> [P], lower being better; or [P, objectives] if there are several."""
        raise NotImplementedError

    def sample(self, key: Array, count: int) -> Array:
        """[count, D] starting points, uniform in the box.

        An open side ends two units from the other side, or else one unit from zero.
        """
        has_lower, has_upper = jnp.isfinite(self.lower), jnp.isfinite(self.upper)
        low = jnp.where(has_lower, self.lower, jnp.where(has_upper, self.upper - 2, -1))
        high = jnp.where(has_upper, self.upper, low + 2)
        return jax.random.uniform(key, (count, len(low)), default_float(), low, high)

    @property
    def minibatched(self) -> bool:
        """Whether a run searches on `resample`d problems."""
        return False

    def resample(self, key: Array) -> Problem:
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
    """The evaluator's books. Optimizers read them, and only `core.evaluation` writes them.

    Attributes:
        position: [D], the best point so far. Of several objectives, the first decides.
        fitness: Its fitness, in that objective.
        evaluations: How many have been spent.
        memory: What `Problem.recall` carries.
        farthest: The largest size of any coordinate that descent has proposed.
        front: Set at the end of a run with several objectives.

    Example:
        >>> def toward_the_best(state):
        ...     return (state.population + state.record.position) / 2
    """

    position: Array
    fitness: Array
    evaluations: Array
    memory: Any
    farthest: Array
    front: Front | None = None


class Remembered(NamedTuple):
    """Points that a rule keeps with their fitness, such as leaders or personal bests.

    Put any number of these anywhere in `State.extra`, and give their total of points as
    `Optimizer.remembers`. The loop scores them again on each new minibatch. Their order stays,
    so points that were sorted by fitness may no longer be.

    Attributes:
        points: [K, D].
        fitness: [K].

    Example:
        >>> def with_three_leaders(state):
        ...     best = jnp.argsort(state.fitness)[:3]
        ...     return state._replace(extra=Remembered(state.population[best], state.fitness[best]))
    """

    points: Array
    fitness: Array


class State(NamedTuple):
    """The state of any optimizer. `begin` makes the first.

    Attributes:
        key: For the next step to split.
        step: Steps taken.
        steps: Steps planned, for schedules.
        population: [P, D].
        fitness: [P], or [P, objectives].
        record: The best so far, and the count.
        extra: Any pytree that the rule carries. A fitness in it belongs in a `Remembered`.

    Example:
        >>> def shrinking_noise(state, key):
        ...     return (1 - state.elapsed) * jax.random.normal(key, state.population.shape)
    """

    key: Array
    step: Array
    steps: Array
    population: Array
    fitness: Array
    record: Record
    extra: Any = ()

    @property
    def elapsed(self) -> Array:
        """The share of the run that is over, from 0 to 1."""
        return jnp.asarray(self.step, self.population.dtype) / jnp.maximum(self.steps, 1)


class Optimizer(NamedTuple):
    """An update rule as pure functions.

    Attributes:
        init: Gives the first `State`, from a key, the problem, the number of steps planned and a
            starting point or None.
        step: Gives the next state, from a state and the problem.
        evaluations: Spent by each step.
        population: Rows of `State.population`, each scored once by `init`.
        refresh: Steps between minibatches. A rule pays for each new batch by having what it keeps
            scored again, so one that keeps much should stay with a batch for a while.
        compares: True if members keep their fitness, for newcomers to compete with. False if a
            step moves them on unscored, as in descent; the loop then scores them at the end.
        remembers: How many points the `Remembered` in `State.extra` hold between them.
        many_objectives: Whether it takes a fitness of several numbers. The run's front is then
            that of its last population.

    Example:
        >>> from jaxids.core import begin, evaluate
        >>> def init(key, problem, steps, start=None):
        ...     return begin(key, problem, 1, steps, start)
        >>> def step(state, problem):
        ...     key, draw = jax.random.split(state.key)
        ...     _, _, record = evaluate(problem, state.record, problem.sample(draw, 10))
        ...     return state._replace(key=key, step=state.step + 1, record=record)
        >>> random_search = Optimizer(init, step, evaluations=10, population=1)
    """

    init: Callable[..., State]
    step: Callable[[State, Problem], State]
    evaluations: int
    population: int
    refresh: int = 20
    compares: bool = True
    remembers: int = 0
    many_objectives: bool = False
