"""The user's own components that configs name, packed so that another process can build them.

A file goes as its text, and a Python object or a name in the running script as itself. Any other
module is imported there.
"""

import dataclasses
import functools
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import msgspec

from jaxids.config.components import names_in
from jaxids.config.imports import is_import_path, object_at, source_of
from jaxids.config.objects import given, is_object, name_for
from jaxids.config.schema import Config

SCRIPT = "__main__"


@dataclasses.dataclass(frozen=True, eq=False)
class Parcel:
    files: dict[str, bytes]  # by import path, such as "mine.py:climber"
    objects: dict[str, Any]  # by the name that stands in the config

    @classmethod
    def of(cls, configs: Iterable[Config]) -> Self:
        files, objects = {}, {}
        for name in {name for config in configs for name in own_components(config)}:
            source = name.rpartition(":")[0]
            if is_object(name):
                objects[name] = given(name)
            elif source == SCRIPT:
                objects[name] = object_at(name)
            elif source.endswith(".py"):
                files[name] = source_of(name)
        return cls(files, objects)

    def unpacked(self, config: Config) -> Config:
        """The config, with its components under the names that they have in this process."""
        names = _objects_here(self) | _files_here(self)
        if not names:
            return config
        return msgspec.convert(_renamed(msgspec.to_builtins(config), names), Config)


def own_components(config: Config) -> list[str]:
    """The import paths and Python objects that a config names."""
    settings = msgspec.to_builtins(msgspec.structs.replace(config, name="", description=""))
    return [name for name in names_in(settings) if is_import_path(name) or is_object(name)]


@functools.cache
def _objects_here(parcel: Parcel) -> dict[str, str]:
    """Gives each object a place in this process, and the new names of those that need one."""
    names = {}
    for name, value in parcel.objects.items():
        if is_object(name):
            names[name] = name_for(value)
        else:
            setattr(sys.modules[SCRIPT], name.rpartition(":")[2], value)
    return names


def _files_here(parcel: Parcel) -> dict[str, str]:
    """Names in copies, for the files that are missing here or have been edited since."""
    names = {}
    for name, code in parcel.files.items():
        if source_of(name) != code:
            file, _, function = name.rpartition(":")
            names[name] = f"{_copy_of(Path(file).name, code)}:{function}"
    return names


@functools.cache
def _copy_of(file: str, code: bytes) -> Path:
    """It keeps the file's name, which the error of a failed run gives."""
    copy = Path(tempfile.mkdtemp(dir=_folder().name), file)
    copy.write_bytes(code)
    return copy


@functools.cache
def _folder() -> tempfile.TemporaryDirectory:
    """It is deleted when the process ends."""
    return tempfile.TemporaryDirectory(prefix="jaxids-")


def _renamed(settings: Any, names: dict[str, str]) -> Any:
    if isinstance(settings, dict):
        return {key: _renamed(value, names) for key, value in settings.items()}
    if isinstance(settings, list | tuple):
        return type(settings)(_renamed(value, names) for value in settings)
    return names.get(settings, settings) if isinstance(settings, str) else settings
