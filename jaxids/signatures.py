"""The signatures of users' functions, which may name types that only a type checker imports."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, get_type_hints


def signature_of(function: Callable[..., Any], **fallbacks: type) -> inspect.Signature:
    """With each parameter's annotation `evaluated`."""
    try:
        return inspect.signature(function, eval_str=True)
    except NameError:
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    parameters = [
        parameter.replace(annotation=evaluated(parameter.annotation, function, **fallbacks))
        for parameter in signature.parameters.values()
    ]
    return signature.replace(parameters=parameters)


def evaluated(annotation: Any, function: Callable[..., Any], **fallbacks: type) -> Any:
    """An annotation of `function` as a type, or `Parameter.empty` if a name in it is undefined.

    `fallbacks` stand for names that the function's module lacks.
    """
    names = fallbacks | getattr(inspect.unwrap(function), "__globals__", {})
    holder = SimpleNamespace(__annotations__={"only": annotation})
    try:
        return get_type_hints(holder, names, include_extras=True)["only"]
    except NameError:
        return inspect.Parameter.empty
