"""What is minimised."""

from jaxids.problems.function import function
from jaxids.problems.training import training

__all__ = ["function", "training"]
