"""A detector on disk: `detector.json`, and the safetensors file that it names.

The arrays' file is named by its checksum and written first, so replacing `detector.json` is the
one step that turns an old detector into a new one.
"""

import hashlib
import os
import re
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from jaxids import __version__
from jaxids.atomic import locked, writing_folder
from jaxids.errors import InputError
from jaxids.outputs import DETECTOR_INDEX as INDEX

FORMAT = 2
ARRAYS = re.compile(r"arrays-[0-9a-f]{16}\.safetensors")

Arrays = dict[str, dict[str, np.ndarray]]  # by group, and then by name


class Index(msgspec.Struct):
    format: int
    versions: dict[str, str]
    arrays: str
    checksum: str  # of `detector`
    detector: dict[str, Any]


def versions() -> dict[str, str]:
    libraries = ("jax", "jaxlib", "numpy", "pandas", "optax", "flax")
    return {"jaxids": __version__} | {name: version(name) for name in libraries}


def write(path: str | os.PathLike, fields: Any, arrays: Arrays, overwrite: bool) -> None:
    blob = safetensors.numpy.save(
        {
            f"{group}.{name}": np.array(array, order="C")
            for group, named in arrays.items()
            for name, array in named.items()
        }
    )
    body = msgspec.json.decode(msgspec.json.encode(fields))
    index = Index(FORMAT, versions(), _name_for(blob), _digest(msgspec.json.encode(body)), body)
    with writing_folder(path, overwrite, replacing=ARRAYS) as folder:
        (folder / index.arrays).write_bytes(blob)
        (folder / INDEX).write_bytes(msgspec.json.format(msgspec.json.encode(index)))


def read(path: str | os.PathLike) -> tuple[int, dict[str, Any], Arrays]:
    """The format, the stored fields and the arrays."""
    folder = Path(path).parent if Path(path).name == INDEX else Path(path)
    if not (folder / INDEX).is_file():
        cause = f"it has no {INDEX}" if folder.exists() else "there is no such folder"
        raise InputError(f"{folder} is not a detector: {cause}")
    with locked(folder):
        index = _index(folder)
        if not (ARRAYS.fullmatch(index.arrays) and (folder / index.arrays).is_file()):
            raise damaged(folder, f"{index.arrays} is missing")
        blob = (folder / index.arrays).read_bytes()
    if _name_for(blob) != index.arrays:
        raise damaged(folder, f"{index.arrays} does not match its checksum")
    arrays: Arrays = defaultdict(dict)
    for full_name, array in safetensors.numpy.load(blob).items():
        group, _, name = full_name.partition(".")
        arrays[group][name] = array
    return index.format, index.detector, arrays


def is_unfinished(path: Path) -> bool:
    """Whether the folder holds the best so far of a run that was interrupted."""
    try:
        return _index(path).detector["run"]["interrupted"] is True
    except InputError, OSError, KeyError, TypeError:
        return False


def converted(path: str | os.PathLike, stored: Any, kind: Any) -> Any:
    """Stored fields as the type `kind`."""
    try:
        return msgspec.convert(stored, kind)
    except msgspec.ValidationError as error:
        raise damaged(path, f"{INDEX} cannot be read ({error})") from None


def damaged(folder: str | os.PathLike, cause: str) -> InputError:
    return InputError(f"the detector {folder} is damaged: {cause}")


def _index(folder: Path) -> Index:
    try:
        stored = msgspec.json.decode((folder / INDEX).read_bytes(), type=dict)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise damaged(folder, f"{INDEX} cannot be read ({error})") from None
    if stored.get("format", FORMAT) not in range(1, FORMAT + 1):
        raise InputError(
            f"{folder} has detector format {stored['format']!r}, and this jaxids reads "
            f"formats up to {FORMAT}; upgrade jaxids"
        )
    index = converted(folder, stored, Index)
    if _digest(msgspec.json.encode(index.detector)) != index.checksum:
        raise damaged(folder, f"{INDEX} does not match its checksum")
    return index


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _name_for(blob: bytes) -> str:
    return f"arrays-{_digest(blob)[:16]}.safetensors"
