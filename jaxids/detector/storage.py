"""A detector on disk: `detector.json`, and the safetensors file that it names.

The arrays' file is named by its checksum and written first, so replacing `detector.json` is the
one step that turns an old detector into a new one.
"""

import hashlib
import os
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from jaxids import __version__
from jaxids.atomic import writing_folder
from jaxids.errors import InputError

FORMAT = 1
INDEX = "detector.json"
ARRAYS = re.compile(r"arrays-[0-9a-f]{16}\.safetensors")


class Index(msgspec.Struct):
    format: int
    versions: dict[str, str]
    arrays: str
    checksum: str  # of `detector`
    detector: Any


def versions() -> dict[str, str]:
    libraries = ("jax", "jaxlib", "numpy", "pandas", "optax", "flax")
    return {"jaxids": __version__} | {name: version(name) for name in libraries}


def write(path: str | os.PathLike, fields: Any, arrays: dict[str, Any], overwrite: bool) -> None:
    blob = safetensors.numpy.save({name: np.array(x, order="C") for name, x in arrays.items()})
    body = msgspec.json.encode(fields)
    index = Index(FORMAT, versions(), _name_for(blob), _digest(body), msgspec.Raw(body))
    with writing_folder(path, overwrite) as folder:
        (folder / index.arrays).write_bytes(blob)
        (folder / INDEX).write_bytes(msgspec.json.format(msgspec.json.encode(index)))
    for file in Path(path).iterdir():
        if ARRAYS.fullmatch(file.name) and file.name != index.arrays:
            file.unlink()


def read(path: str | os.PathLike, kind: Any) -> tuple[Any, dict[str, np.ndarray]]:
    """The stored fields as the type `kind`, and the arrays."""
    folder = Path(path).parent if Path(path).name == INDEX else Path(path)
    if not (folder / INDEX).is_file():
        cause = f"it has no {INDEX}" if folder.exists() else "there is no such folder"
        raise InputError(f"{folder} is not a detector: {cause}")
    try:
        stored = msgspec.json.decode((folder / INDEX).read_bytes(), type=dict)
        if stored.get("format", FORMAT) != FORMAT:
            raise InputError(
                f"{folder} has detector format {stored['format']!r}, and this jaxids reads "
                f"format {FORMAT}; upgrade jaxids"
            )
        index = msgspec.convert(stored, Index)
        if _digest(msgspec.json.encode(index.detector)) != index.checksum:
            raise damaged(folder, f"{INDEX} does not match its checksum")
        fields = msgspec.convert(index.detector, kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise damaged(folder, f"{INDEX} cannot be read ({error})") from None
    if not (ARRAYS.fullmatch(index.arrays) and (folder / index.arrays).is_file()):
        raise damaged(folder, f"{index.arrays} is missing")
    blob = (folder / index.arrays).read_bytes()
    if _name_for(blob) != index.arrays:
        raise damaged(folder, f"{index.arrays} does not match its checksum")
    return fields, safetensors.numpy.load(blob)


def damaged(folder: str | os.PathLike, cause: str) -> InputError:
    return InputError(f"the detector {folder} is damaged: {cause}")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _name_for(blob: bytes) -> str:
    return f"arrays-{_digest(blob)[:16]}.safetensors"
