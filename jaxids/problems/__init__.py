"""What is minimised."""

from jaxids.problems.black_box import black_box
from jaxids.problems.feature_subset import feature_subset
from jaxids.problems.function import function
from jaxids.problems.spaces import logarithmic, one_of, real, whole, whole_logarithmic
from jaxids.problems.structure import structure
from jaxids.problems.training import training

__all__ = [
    "black_box",
    "feature_subset",
    "function",
    "logarithmic",
    "one_of",
    "real",
    "structure",
    "training",
    "whole",
    "whole_logarithmic",
]
