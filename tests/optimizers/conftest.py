from functools import cache

import pytest

from jaxids.core import driver
from tests.compiling import quick_jit


@cache
def _compiled_quickly(function):
    return quick_jit(function, static_argnames="optimizer")


@pytest.fixture
def quick_compilation(monkeypatch):
    monkeypatch.setattr(driver, "_compiled", _compiled_quickly)
