"""Imports point one way: a folder uses only those below it."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "jaxids"
ORDER = [
    "cli",
    "studies",
    "tuning",
    "workers",
    "alerts",
    "detector",
    "scorers",
    "behaviour",
    "config",
    "selection",
    "problems",
    "optimizers",
    "models",
    "core",
    "data",
    "data.formats",
    "data.columns",
]
ARRAYS_ONLY = {"problems", "optimizers", "models", "core"}


def layer_of(module):
    """The modules beside the folders, such as errors.py, are below all of them."""
    layers = [layer for layer in ORDER if f"{module}.".startswith(f"jaxids.{layer}.")]
    return layers[-1] if layers else None


def imports_in(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", [*ORDER, None])
def test_a_folder_imports_only_those_below_it(layer):
    forbidden = set(ORDER[: ORDER.index(layer)] if layer else ORDER)
    if layer in ARRAYS_ONLY:
        forbidden |= {"data", "data.formats", "data.columns"}
    modules = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
        for path in PACKAGE.rglob("*.py")
        if path.name != "__main__.py"
    }
    own = [module for module in modules if layer_of(module) == layer]
    upward = [
        (m, used) for m in own for used in imports_in(modules[m]) if layer_of(used) in forbidden
    ]
    assert own and not upward
