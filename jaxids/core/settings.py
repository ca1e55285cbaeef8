"""The settings of models, optimizers and selectors, and the one place where they are checked.

A factory's annotations say what it accepts. `checked` holds a call from Python to them, and a
config's values go through the same `convert`.
"""

import functools
import inspect
import operator
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Union, get_args, get_origin

import jax
import msgspec
import numpy as np
from msgspec import Meta

from jaxids.errors import InputError, choose, unknown
from jaxids.signatures import signature_of

Count = Annotated[int, Meta(ge=1)]
Whole = Annotated[int, Meta(ge=0)]
Width = Annotated[int, Meta(ge=1, le=65_536)]  # of a layer
Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]


def checked[**Settings, Component](
    factory: Callable[Settings, Component],
) -> Callable[Settings, Component]:
    """Make a factory refuse arguments that its annotations do not allow.

    Args:
        factory: A function whose parameters are settings. Those with no annotation take anything,
            as do those whose type is imported only under `TYPE_CHECKING`.

    Returns:
        The same function, which now raises `InputError` for a wrong or unknown setting.

    Example:
        >>> @checked
        ... def climber(tries: Count = 10): ...
        >>> climber(tries=0)
        Traceback (most recent call last):
        jaxids.errors.InputError: climber tries cannot be 0: Expected int >= 1
    """
    signature = signature_of(factory)

    @functools.wraps(factory)
    def checked_factory(*args: Settings.args, **kwargs: Settings.kwargs) -> Component:
        for name in kwargs:
            choose(f"{factory.__name__} setting", name, signature.parameters)
        call = signature.bind(*args, **kwargs)
        for name, value in call.arguments.items():
            annotation = signature.parameters[name].annotation
            if annotation is not inspect.Parameter.empty:
                call.arguments[name] = convert(value, annotation, f"{factory.__name__} {name}")
        component = factory(*call.args, **call.kwargs)
        if inspect.isfunction(holder := _holder(component)):
            vars(holder)["made_by"] = component, checked_factory, dict(call.arguments)
        return component

    return checked_factory


def origin(component: Any) -> tuple[Callable[..., Any], dict[str, Any]] | None:
    """The `checked` factory that made `component` and its arguments; None if it has changed."""
    note = getattr(_holder(component), "made_by", None)
    return note[1:] if note and note[0] is component else None


def convert(value: Any, annotation: Any, where: str) -> Any:
    """`value` as the annotated type, or an `InputError` that names the setting `where`.

    An object of an annotated class passes as it is. So does a traced number where a float is
    wanted, since `vmap` and `grad` do not show its value.
    """
    is_union = get_origin(annotation) is Union
    options = get_args(annotation) if is_union else (annotation,)
    classes = [option for option in options if not _can_be_written(option)]
    written = [option for option in options if _can_be_written(option)]
    if any(isinstance(value, get_origin(option) or option) for option in classes):
        return value
    if is_traced(value):
        if Any in written or float in map(_bare, written):
            return value
        raise InputError(f"{where} decides what is compiled, so vmap and grad cannot vary it")
    if not written or (classes and written == [type(None)] and value is not None):
        wanted = " or ".join(option.__name__ for option in classes)
        raise InputError(f"{where} cannot be {value!r}: expected {wanted}")
    return _convert_written(_as_python(value), written, where)


def is_traced(*values: Any) -> bool:
    """Whether `jit`, `vmap` or `grad` hides the numbers in any of `values`."""
    return any(isinstance(value, jax.core.Tracer) for value in values)


def _holder(component: Any) -> Any:
    """What can carry a note for it: a selector itself, or the `init` of a model or optimizer."""
    return getattr(component, "init", component)


def _convert_written(value: Any, options: list[Any], where: str) -> Any:
    try:
        converted = msgspec.convert(value, functools.reduce(operator.or_, options))
    except msgspec.ValidationError as error:
        choices = _names_in(options)
        if choices and not isinstance(value, int | float):
            raise unknown(where, value, choices) from None
        cause = str(error).replace("`", "")
        if listed := _names_in(item for option in options for item in get_args(option)):
            cause += f"; give a list that chooses from: {', '.join(listed)}"
        raise InputError(f"{where} cannot be {value!r}: {cause}") from None
    if isinstance(converted, float) and not np.isfinite(converted):
        raise InputError(f"{where} cannot be {value!r}: expected a finite number")
    return converted


def _names_in(annotations: Iterable[Any]) -> list[str]:
    """The texts that any `Literal` among them allows."""
    return [name for option in annotations for name in get_args(option) if isinstance(name, str)]


def _can_be_written(annotation: Any) -> bool:
    """Whether a config can hold such a value, as it cannot a function or an optimizer."""
    kind = _bare(annotation)
    if kind is Callable or getattr(kind, "_is_protocol", False):
        return False
    is_ours = isinstance(kind, type) and kind.__module__.startswith("jaxids.")
    return not is_ours or issubclass(kind, msgspec.Struct)


def _bare(annotation: Any) -> Any:
    """`float` for `Positive`, and `tuple` for `tuple[int, ...]`."""
    if get_origin(annotation) is Annotated:
        return _bare(get_args(annotation)[0])
    return get_origin(annotation) or annotation


def _as_python(value: Any) -> Any:
    """NumPy's and JAX's numbers as Python's own, so that a grid made by `np.arange` will do."""
    if isinstance(value, np.generic | np.ndarray | jax.Array):
        return value.tolist()
    if type(value) in (list, tuple):
        return type(value)(map(_as_python, value))
    return value
