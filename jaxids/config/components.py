"""Models, optimizers and selectors from a config's tables, checked against their signatures."""

import functools
import inspect
import pkgutil
import runpy
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

import msgspec

from jaxids.core import Optimizer
from jaxids.errors import InputError, choose, unknown

Spec = dict[str, Any]  # "name", and the settings of the factory so named
TABLES = {
    "model": ("jaxids.models", "MODELS"),
    "optimizer": ("jaxids.optimizers", "OPTIMIZERS"),
    "selector": ("jaxids.selection", "SELECTORS"),
}


def table(kind: str) -> dict[str, Callable[..., Any]]:
    module, name = TABLES[kind]
    return getattr(import_module(module), name)


def build(kind: str, spec: Spec | str) -> Any:
    """The component. Equal specs give the same object, so nothing compiles twice for them."""
    return _build(kind, msgspec.json.encode(resolve(kind, spec), order="sorted"))


def resolve(kind: str, spec: Spec | str) -> Spec:
    """The spec with every default written out, so that it means the same in later releases."""
    return msgspec.to_builtins(_settings(kind, spec))


def is_imported(spec: Spec) -> bool:
    """Whether building it runs code from outside jaxids."""
    return ":" in str(spec.get("name"))


def source_of(name: str) -> bytes:
    """The file that defines an imported component, or nothing if it is defined in none."""
    code = getattr(inspect.unwrap(_imported(name)), "__code__", None)
    return Path(code.co_filename).read_bytes() if code and Path(code.co_filename).is_file() else b""


def convert(value: Any, annotation: Any, where: str) -> Any:
    """`value` as the annotated type, or an error that names the valid choices."""
    try:
        return msgspec.convert(value, annotation)
    except msgspec.ValidationError as error:
        options = (annotation, *get_args(annotation))
        choices = [x for option in options for x in get_args(option) if isinstance(x, str)]
        if choices and not isinstance(value, int | float):
            raise unknown(where, value, choices) from None
        raise InputError(f"{where} cannot be {value!r}: {str(error).replace('`', '')}") from None


@functools.cache
def _build(kind: str, encoded: bytes) -> Any:
    settings = _settings(kind, msgspec.json.decode(encoded))
    factory = _factory(kind, settings.pop("name"))
    for name, parameter in _parameters(factory).items():
        if _is_optimizer(parameter.annotation) and settings.get(name) is not None:
            settings[name] = build("optimizer", settings[name])
    return factory(**settings)


def _settings(kind: str, spec: Spec | str) -> Spec:
    given = dict(spec) if isinstance(spec, dict) else {"name": spec}
    title = str(given.pop("name", ""))
    parameters = _parameters(_factory(kind, title))
    for name in given:
        choose(f"{title} setting", name, parameters)
    settings: Spec = {"name": title}
    for name, parameter in parameters.items():
        value = given.get(name, parameter.default)
        if value is parameter.empty:
            raise InputError(f"the {kind} {title} needs the setting {name!r}")
        if _is_optimizer(parameter.annotation) and value is not None:
            settings[name] = resolve("optimizer", value)
        elif name in given and parameter.annotation is not parameter.empty:
            settings[name] = convert(value, parameter.annotation, f"{title} {name}")
        elif name in given or isinstance(value, int | float | str | tuple | None):
            settings[name] = value
    return settings


@functools.cache
def _parameters(factory: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(factory, eval_str=True).parameters
    return {n: p for n, p in parameters.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


def _is_optimizer(annotation: Any) -> bool:
    return Optimizer in (annotation, *get_args(annotation))


def _factory(kind: str, name: str) -> Callable[..., Any]:
    return _imported(name) if is_imported({"name": name}) else choose(kind, name, table(kind))


@functools.cache
def _imported(name: str) -> Callable[..., Any]:
    """`package.module:function` or `path/file.py:function`."""
    source, _, function = name.rpartition(":")
    try:
        if source.endswith(".py"):
            return runpy.run_path(source)[function]
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, KeyError, OSError, ValueError) as error:
        raise InputError(f"cannot import {name}: {error!r}") from None
