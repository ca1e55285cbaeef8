"""The protocols, the evaluator and the loop. Arrays only: no files, tables or printing."""

from jaxids.core.driver import DivergenceError, minimize
from jaxids.core.evaluation import begin, evaluate, evaluate_gradient, keep_better, widths_of
from jaxids.core.front import Front
from jaxids.core.loop import Result, cost_of, run, steps_within
from jaxids.core.progress import Callback, Progress, early_stopping
from jaxids.core.protocols import (
    Model,
    Optimizer,
    Params,
    Problem,
    Record,
    Remembered,
    State,
    pytree,
    static,
)

__all__ = [
    "Callback",
    "DivergenceError",
    "Front",
    "Model",
    "Optimizer",
    "Params",
    "Problem",
    "Progress",
    "Record",
    "Remembered",
    "Result",
    "State",
    "begin",
    "cost_of",
    "early_stopping",
    "evaluate",
    "evaluate_gradient",
    "keep_better",
    "minimize",
    "pytree",
    "run",
    "static",
    "steps_within",
    "widths_of",
]
