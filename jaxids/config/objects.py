"""Python objects in a config. Each stands there under a name, so a config is always plain data.

The name holds a hash of the object's code and state. So a checkpoint or a stored run that was made
with one object is never taken for another's.
"""

import hashlib
import re
import uuid
from collections.abc import Mapping
from typing import Any

import cloudpickle
import jax
import msgspec
import numpy as np

from jaxids.errors import InputError

_NAME = re.compile(r"<Python \w+ [0-9a-f]{16}>")
_OBJECTS: dict[str, Any] = {}
_PROCESS = uuid.uuid4()


def plain(value: Any) -> Any:
    """Settings from Python as plain data, in which any other object stands under a name."""
    if isinstance(value, Mapping):
        return {key: plain(inner) for key, inner in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(plain, value))
    if isinstance(value, np.generic | np.ndarray | jax.Array):
        return value.tolist()
    if isinstance(value, msgspec.Struct):
        return msgspec.to_builtins(value)
    if isinstance(value, str | int | float | None):
        return value
    return name_for(value)


def name_for(value: object) -> str:
    """The name under which `given` finds `value` again, in this process."""
    try:
        content = cloudpickle.dumps(value)  # only to be hashed
    except Exception:  # whatever the object holds, it then equals no other
        content = f"{_PROCESS} {id(value)}".encode()
    title = re.sub(r"\W", "", getattr(value, "__name__", type(value).__name__))
    name = f"<Python {title or 'object'} {hashlib.sha256(content).hexdigest()[:16]}>"
    _OBJECTS[name] = value
    return name


def is_object(value: object) -> bool:
    """Whether `value` is the name of a Python object."""
    return isinstance(value, str) and _NAME.fullmatch(value) is not None


def given(value: Any) -> Any:
    """The Python object that `value` names, or else `value` itself."""
    if not is_object(value):
        return value
    if value not in _OBJECTS:
        raise InputError(f"{value} was a Python object in another process; pass it again")
    return _OBJECTS[value]
