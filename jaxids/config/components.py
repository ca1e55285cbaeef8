"""Models, optimizers, selectors and scorers from a config's tables, checked by their signatures."""

import functools
import hashlib
import inspect
import pkgutil
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, get_args

import msgspec

from jaxids.config.imports import factory_at, is_import_path, source_of
from jaxids.config.objects import given, is_object, plain
from jaxids.core import Model, Optimizer
from jaxids.core.settings import convert, origin
from jaxids.errors import InputError, choose, unknown
from jaxids.signatures import signature_of

Spec = dict[str, Any]  # "name", and the settings of the factory so named


class Kind(NamedTuple):
    """Import paths, so that only the kinds in use are imported."""

    table: str  # the factories that jaxids has, by name
    made: str  # the class of what they make


KINDS = {
    "model": Kind("jaxids.models:MODELS", "jaxids.core:Model"),
    "optimizer": Kind("jaxids.optimizers:OPTIMIZERS", "jaxids.core:Optimizer"),
    "selector": Kind("jaxids.selection:SELECTORS", "jaxids.selection:Selector"),
    "scorer": Kind("jaxids.scorers:SCORERS", "jaxids.scorers:Scorer"),
}


def table(kind: str) -> dict[str, Callable[..., Any]]:
    return pkgutil.resolve_name(KINDS[kind].table)


def build(kind: str, spec: Any, model: Spec | None = None) -> Any:
    """The component for a name, a table or a Python object.

    Equal specs give the same object, so nothing compiles twice for them. A factory with a
    parameter of the type Model, as a scorer's may have, is given `model`.
    """
    if spec is None:
        raise InputError(f"the config must also set {kind}")
    spec = resolve(kind, spec)
    factory = _factory(kind, spec["name"])
    parts: dict[str, Any] = {}
    for name, parameter in _parameters(factory).items():
        if parameter.annotation is Model:
            parts[name] = build("model", model)
        elif is_object(spec.get(name)):
            parts[name] = given(spec[name])
        elif _is_optimizer(parameter.annotation) and spec.get(name) is not None:
            parts[name] = build("optimizer", spec[name])
    # Parts count by identity, as they do for compilation. The entry keeps them alive.
    key = factory, msgspec.json.encode(spec, order="sorted"), *map(id, parts.values())
    if key not in _built:
        settings = _settings(kind, spec) | parts
        del settings["name"]
        _built[key] = _checked(kind, spec["name"], factory(**settings)), parts
    return _built[key][0]


def resolve(kind: str, spec: Any) -> Spec:
    """The spec with every default written out, so that it means the same in later releases."""
    return msgspec.to_builtins(_settings(kind, spec))


def by_content(settings: Any) -> Any:
    """Settings in which an imported component stands by its source code and not by its path."""
    if not isinstance(settings, dict):
        return settings
    pinned = {key: by_content(value) for key, value in settings.items()}
    if is_import_path(settings.get("name")):
        code = hashlib.sha256(source_of(settings["name"])).hexdigest()
        pinned["name"] = f"{code}:{settings['name'].rpartition(':')[2]}"
    return pinned


def names_in(spec: Any) -> Iterator[str]:
    """Every text in a spec, since a setting too may name a component or a class."""
    if isinstance(spec, dict | list | tuple):
        for value in spec.values() if isinstance(spec, dict) else spec:
            yield from names_in(value)
    elif spec is not None:
        yield str(spec)


_built: dict[tuple, tuple[Any, dict[str, Any]]] = {}


def _settings(kind: str, spec: Any) -> Spec:
    stated = plain(spec if isinstance(spec, dict) else {"name": spec})
    if is_object(stated.get("name")):
        stated = _by_name_if_ours(kind, stated)
    title = _as_listed(kind, str(stated.pop("name", "")))
    parameters = {
        name: parameter
        for name, parameter in _parameters(_factory(kind, title)).items()
        if parameter.annotation is not Model
    }
    for name in stated:
        choose(f"{title} setting", name, parameters)
    settings: Spec = {"name": title}
    for name, parameter in parameters.items():
        value = stated.get(name, parameter.default)
        if parameter.default is None or type(None) in get_args(parameter.annotation):
            value = _with_nulls(value)
        if value is parameter.empty:
            raise InputError(f"the {kind} {title} needs the setting {name!r}")
        if _is_optimizer(parameter.annotation) and value is not None:
            settings[name] = resolve("optimizer", value)
        elif name in stated and parameter.annotation is not parameter.empty:
            where = f"{title} {name}"
            settings[name] = (
                value if is_object(value) else convert(value, parameter.annotation, where)
            )
        elif name in stated or isinstance(value, int | float | str | tuple | None):
            settings[name] = value
    return settings


def _as_listed(kind: str, name: str) -> str:
    """Optimizers are listed as grey_wolf and selectors as grey-wolf; either spelling will do."""
    listed = {known.replace("-", "_"): known for known in table(kind)}
    return listed.get(name.replace("-", "_"), name)


def _with_nulls(value: Any) -> Any:
    """TOML has no null, so "none" stands for it, even in a table of an estimator's settings."""
    if isinstance(value, dict):
        return {key: _with_nulls(inner) for key, inner in value.items()}
    return None if value == "none" else value


def _by_name_if_ours(kind: str, spec: Spec) -> Spec:
    """`mlp(4)` as {"name": "mlp", "hidden": 4}, so that it is saved and opened like any config."""
    value = given(spec["name"])
    factory, arguments = origin(value) or (value, {})
    for name, known in table(kind).items():
        if known is factory:
            return plain(arguments) | spec | {"name": name}
    return spec


@functools.cache
def _parameters(factory: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    parameters = signature_of(factory, Model=Model, Optimizer=Optimizer).parameters
    return {n: p for n, p in parameters.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


def _is_optimizer(annotation: Any) -> bool:
    return Optimizer in (annotation, *get_args(annotation))


def _factory(kind: str, name: str) -> Callable[..., Any]:
    if is_import_path(name):
        return factory_at(name, KINDS[kind].made.partition(":")[2])
    if not is_object(name):
        if name not in table(kind):
            raise unknown(kind, name, [*table(kind), "or your own as file.py:function"])
        return table(kind)[name]
    value = given(name)
    if inspect.isfunction(value) and kind != "selector":  # a selector is itself a function
        return value
    return _returning(kind, name, id(value))


@functools.cache
def _returning(kind: str, name: str, identity: int) -> Callable[[], Any]:
    """A factory without settings for a Python object, which may come from optax or Flax."""
    value = given(name)
    if kind == "optimizer" and hasattr(value, "update"):
        value = table(kind)["gradient"](value)
    elif kind == "model" and not isinstance(value, Model):
        from jaxids.models.flax_module import from_flax

        value = from_flax(value)
    return lambda: value


def _checked(kind: str, name: str, component: Any) -> Any:
    made = pkgutil.resolve_name(KINDS[kind].made)
    if not (callable(component) if kind == "selector" else isinstance(component, made)):
        raise InputError(f"the {kind} {name} gives {type(component).__name__}, not {made.__name__}")
    return component
