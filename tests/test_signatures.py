"""Users' functions whose annotations name what only a type checker imports."""

import inspect
import runpy

import pytest

from jaxids.config.components import build, resolve
from jaxids.core import Model
from jaxids.core.settings import checked
from jaxids.errors import InputError
from jaxids.signatures import signature_of

CODE = """
from typing import TYPE_CHECKING
from jaxids.core import Model
from jaxids.core.settings import Count
from jaxids.models import MODELS

if TYPE_CHECKING:
    from decimal import Decimal
    from jaxids.core import Optimizer

def mine(hidden: Count = 2, one: Decimal = 1, many: list[Decimal] | None = None) -> Model:
    return MODELS["mlp"](hidden)

def around(inner: Optimizer | None = None) -> Optimizer:
    return inner
"""


@pytest.fixture(params=["", "from __future__ import annotations"], ids=["lazy", "text"])
def file(request, tmp_path, monkeypatch):
    path = tmp_path / f"typed_{request.param_index}.py"
    path.write_text(request.param + CODE)
    monkeypatch.syspath_prepend(tmp_path)
    return path


def test_only_the_annotations_that_cannot_be_evaluated_are_dropped(file):
    mine = runpy.run_path(str(file))["mine"]
    parameters = signature_of(mine).parameters
    dropped = [name for name, p in parameters.items() if p.annotation is inspect.Parameter.empty]
    assert dropped == ["one", "many"]
    with pytest.raises(InputError, match="mine hidden cannot be 0"):
        checked(mine)(hidden=0)


def test_a_config_may_name_such_a_factory_in_a_file_or_a_module(file):
    for source in (file, file.stem):
        assert isinstance(build("model", {"name": f"{source}:mine", "many": [3]}), Model)


def test_a_setting_that_is_an_optimizer_is_still_known_as_one(file):
    spec = resolve("optimizer", {"name": f"{file}:around", "inner": "whale"})
    assert spec["inner"] == resolve("optimizer", "whale")


def test_a_module_must_really_import_the_class_that_its_factory_returns(file):
    with pytest.raises(InputError, match="was not called"):
        resolve("optimizer", f"{file.stem}:around")
