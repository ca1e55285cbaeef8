"""What is minimised."""

from jaxids.problems.feature_subset import feature_subset
from jaxids.problems.function import function
from jaxids.problems.structure import structure
from jaxids.problems.training import training

__all__ = ["feature_subset", "function", "structure", "training"]
