"""A study's folder: a JSON file for each run and each selection, named by all that decides it.

So a study resumes, gains seeds or methods, or is shared among jobs without any lock, and a
changed setting, dataset or source file of the user's is never answered with an old result.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from jaxids.atomic import check_writable, writing_file
from jaxids.errors import InputError

FORMAT = 2
INDEX = "study.json"
SELECTIONS = "selections"


class Store:
    def __init__(self, folder: str | os.PathLike, study: str) -> None:
        """Refuses a folder that holds anything but this study, in this format or an earlier one."""
        self.folder = Path(folder)
        check_writable(folder, overwrite=True)
        # Listed first: another job writes the index before anything else.
        is_used = any(self.folder.glob("[!.]*"))
        self.index = self.read_any(INDEX)  # as it was found
        if is_used and not self.index:
            raise InputError(f"{folder} holds files that are no study's; choose another folder")
        if self.index and (name := self.index.get("name")) != study:
            raise InputError(f"{folder} holds the study {name}; choose another folder")

    def read[Content](self, name: str, kind: type[Content]) -> Content | None:
        """None if the file is missing or damaged, so that its work is done again."""
        stored = self.read_any(name)
        with suppress(msgspec.ValidationError):
            return msgspec.convert(stored, kind) if stored.get("format") == FORMAT else None
        return None

    def read_all[Content](self, subfolder: str, kind: type[Content]) -> dict[str, Content]:
        """By name, the files of a subfolder that are whole."""
        names = [f"{subfolder}/{path.name}" for path in (self.folder / subfolder).glob("*.json")]
        return {name: content for name in names if (content := self.read(name, kind))}

    def read_any(self, name: str) -> dict[str, Any]:
        """A file of any format up to this one, as it stands. Empty if it is missing or damaged."""
        path = self.folder / name
        try:
            stored = msgspec.json.decode(path.read_bytes(), type=dict)
        except FileNotFoundError, UnicodeDecodeError, msgspec.DecodeError:
            return {}
        if "format" not in stored:
            return {}
        if stored["format"] not in range(1, FORMAT + 1):
            raise InputError(
                f"{path} has study format {stored['format']!r}, and this jaxids reads up to format "
                f"{FORMAT}; upgrade jaxids, or choose another folder"
            )
        return stored

    def write(self, name: str, content: Any) -> None:
        with writing_file(self.folder / name) as draft:
            stored = {"format": FORMAT} | msgspec.to_builtins(content)
            draft.write_bytes(msgspec.json.encode(stored) + b"\n")


def file_for(kind: str, *causes: Any) -> str:
    """The path, within the folder, of what these causes give."""
    encoded = msgspec.json.encode(causes, order="sorted")
    return f"{kind}/{hashlib.sha256(encoded).hexdigest()[:24]}.json"
