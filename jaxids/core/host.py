"""Problems that ordinary Python scores, outside any compiled program.

A step of an optimizer is a pure function, so it can be run again at no risk. It runs on a
`StandIn`, which notes the points that it is asked about and reads their fitness from a list of
answers. Python scores the first batch of points that has no answer, and the step runs again, until
it asks nothing new. So every optimizer works unchanged, and since no compiled program ever waits
for Python, the objective may itself use JAX, threads or processes.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxids.core.precision import default_float
from jaxids.core.protocols import Optimizer, Problem, Record, pytree
from jaxids.core.settings import is_traced
from jaxids.errors import InputError


class HostProblem(Problem):
    """A problem in a finite box whose fitness cannot be traced. Only `minimize` takes one.

    Attributes:
        objectives: How many numbers the fitness of one point is.
        failure: The first exception that `score` turned into NaN, to explain a fruitless run.
    """

    objectives = 1
    failure: Exception | None = None

    def score(self, points: np.ndarray) -> Iterator[ArrayLike]:
        """The fitness of each of the points [P, D] in turn, as soon as it is known."""
        raise NotImplementedError

    def fitness(self, population: Array) -> Array:
        if is_traced(population):
            raise InputError("a Python objective cannot be traced; give it to minimize, not to run")
        return jnp.array(list(self.score(np.asarray(population))), default_float())


class Questions(NamedTuple):
    """The points that one program has asked about, in K slots."""

    points: Array  # [K, D]
    batch_ends: Array  # [K], for each point the slot after the last one that was asked with it
    used: Array  # how many slots


@pytree
class StandIn(Problem):
    """What compiled programs see of a `HostProblem`. A new objective so compiles nothing."""

    lower: Array
    upper: Array
    answers: Array  # [K] or [K, objectives], in the order in which the points are asked about

    def fitness(self, population: Array) -> Array:
        raise InputError("a Python objective has no gradient; choose an optimizer that needs none")

    def sample(self, key: Array, count: int) -> Array:
        """A Latin hypercube, in which a few points cover every coordinate evenly."""
        order, offset = jax.random.uniform(key, (2, count, len(self.lower)), default_float())
        shares = (order.argsort(axis=0) + offset) / count
        return self.lower + shares * (self.upper - self.lower)

    def blank_memory(self) -> Questions:
        slots = len(self.answers)
        points = np.zeros((slots, len(self.lower)), self.answers.dtype)
        return jax.device_put(Questions(points, np.zeros(slots, np.int32), np.int32(0)))  # type: ignore[arg-type]

    def recall(self, population: Array, memory: Questions) -> tuple[Array, Questions]:
        slots = memory.used + jnp.arange(len(population))
        used = memory.used + len(population)
        points, batch_ends = memory.points.at[slots], memory.batch_ends.at[slots]
        return self.answers[slots], Questions(points.set(population), batch_ends.set(used), used)


class Relay:
    """Carries questions from compiled programs to a `HostProblem`, and its answers back."""

    def __init__(self, problem: HostProblem, optimizer: Optimizer) -> None:
        self._problem = problem
        self._slots = max(optimizer.population + optimizer.remembers, optimizer.evaluations)
        self._latest: tuple[Callable[[StandIn], Any], list[ArrayLike]] | None = None

    def stand_in(self, answers: list[ArrayLike]) -> StandIn:
        """Points beyond the answers get the worst fitness."""
        objectives = self._problem.objectives
        padded = np.full((self._slots, objectives) if objectives > 1 else self._slots, np.inf)
        for slot, answer in enumerate(answers):
            padded[slot] = answer
        arrays = self._problem.lower, self._problem.upper, padded
        with np.errstate(over="ignore"):
            return StandIn(*jax.device_put([np.asarray(a, default_float()) for a in arrays]))

    def run[Outcome](self, program: Callable[[StandIn], Outcome]) -> Outcome:
        """What `program` gives once all its questions are answered. That holds one `Record`."""
        answers: list[ArrayLike] = []
        self._latest = program, answers
        while True:
            stand_in = self.stand_in(answers)
            outcome = program(stand_in)
            asked = jax.device_get(_record_in(outcome).memory)
            if asked.used > self._slots:
                raise InputError("this optimizer spends more evaluations a step than it declares")
            if asked.used == len(answers):
                return _with_memory(outcome, stand_in.blank_memory())
            batch = asked.points[len(answers) : asked.batch_ends[len(answers)]]
            answers.extend(self._problem.score(batch))  # one by one, so Ctrl-C loses none

    def best_so_far(self) -> Record | None:
        """The record with every answer in it, even those for a program that was cut short."""
        if self._latest is None:
            return None
        program, answers = self._latest
        record = _record_in(program(self.stand_in(answers)))
        return record._replace(evaluations=record.evaluations - record.memory.used + len(answers))


def _is_record(node: Any) -> bool:
    return isinstance(node, Record)


def _record_in(outcome: Any) -> Record:
    return next(filter(_is_record, jax.tree.leaves(outcome, is_leaf=_is_record)))


def _with_memory[Outcome](outcome: Outcome, memory: Questions) -> Outcome:
    def replace(node: Any) -> Any:
        return node._replace(memory=memory) if _is_record(node) else node

    return jax.tree.map(replace, outcome, is_leaf=_is_record)
