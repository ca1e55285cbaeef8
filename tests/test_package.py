"""What the package exports, the examples in the library's docstrings, and the compilation cache."""

import doctest
import importlib
import inspect
import os
import pkgutil
import subprocess
import sys

import pytest

import jaxids

LIBRARY = ("behaviour", "config", "core", "models", "optimizers", "problems", "selection")


def test_every_name_in_the_stub_can_be_imported():
    assert {"train", "minimize", "models"} <= set(jaxids.__all__)
    assert all(getattr(jaxids, name) for name in jaxids.__all__)


def test_the_signature_of_every_exported_function_can_be_inspected():
    """Annotations are evaluated then, so none may name what only a type checker imports."""
    functions = [
        item for name in jaxids.__all__ if inspect.isfunction(item := getattr(jaxids, name))
    ]
    assert "selector" in {name for item in functions for name in inspect.signature(item).parameters}


@pytest.mark.parametrize("package", LIBRARY)
def test_the_examples_in_docstrings(package):
    found = pkgutil.iter_modules(getattr(jaxids, package).__path__, f"jaxids.{package}.")
    results = [doctest.testmod(importlib.import_module(module.name)) for module in found]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def test_a_damaged_entry_of_the_cache_is_replaced_without_a_warning(tmp_path):
    script = """
import pathlib, sys, jax, jaxids
jaxids.cache_compilations()
for _ in range(2):
    assert jax.jit(abs)(-2) == 2
    (entry,) = pathlib.Path(sys.argv[1]).glob("*abs*")
    assert entry.stat().st_size > 50
    entry.write_bytes(entry.read_bytes()[:50])
    jax.clear_caches()
"""
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-W", "error", "-c", script, tmp_path]
    subprocess.run(command, env=environment, check=True)
