"""Train, compare and run flow-based network intrusion detectors in JAX.

Names are imported on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_PACKAGES = ("core", "data", "detector", "models", "optimizers", "problems", "selection", "studies")
_HOMES = {
    "InputError": "errors",
    "cache_compilations": "compilation",
    "early_stopping": "core",
    "evaluate": "core",
    "minimize": "core",
    "run": "core",
    "read": "data",
    "simulate": "data",
    "Checkpoint": "scorers.checkpoint",
    "Detector": "detector.detector",
    "disguise": "detector.evasion",
    "load": "detector.detector",
    "FlowClassifier": "detector.estimator",
    "train": "detector.training",
}


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"jaxids.{name}")
    if name in _HOMES:
        return getattr(import_module(f"jaxids.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'jaxids' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_PACKAGES, *_HOMES]
