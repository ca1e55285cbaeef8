"""Python objects in a config. Each stands there under a name, so a config is always plain data.

The name holds a hash of the object's code and state. So a checkpoint or a stored run that was made
with one object is never taken for another's.
"""

import hashlib
import re
import uuid
from typing import Any

import cloudpickle

from jaxids.errors import InputError

_NAME = re.compile(r"<Python \w+ [0-9a-f]{16}>")
_OBJECTS: dict[str, Any] = {}


def name_for(value: object) -> str:
    """The name under which `given` finds `value` again, in this process."""
    for name, known in _OBJECTS.items():
        if known is value:
            return name
    try:
        content = cloudpickle.dumps(value)  # only to be hashed
    except Exception:  # whatever the object holds, it then equals no other
        content = uuid.uuid4().bytes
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
