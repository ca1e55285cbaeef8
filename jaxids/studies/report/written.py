"""Writing a report's files without replacing any that someone else wrote or edited.

A hidden file in the folder lists the checksums of what was written there.
"""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from jaxids.atomic import writing_file

LEDGER = ".jaxids-written.json"
Ledger = dict[str, set[str]]  # a path within the folder -> checksums


def write_all(folder: Path, files: Mapping[str, bytes]) -> dict[str, Path]:
    """Write `files`, remove unedited ones of an earlier report, and say where each name went.

    Where another's file has the name `results.tex`, ours becomes `results.new.tex`.
    """
    ledger = _read(folder)
    places = {name: _free_name(folder, name, content, ledger) for name, content in files.items()}
    contents = {places[name]: content for name, content in files.items()}
    claim(folder, contents)  # first, so that after a kill both the old and the new are known
    for name, content in contents.items():
        _write(folder / name, content)
    for name in ledger.keys() - contents.keys():
        if _checksum_at(folder / name) in ledger[name]:
            (folder / name).unlink(missing_ok=True)
    kept = {name: {_checksum(content)} for name, content in contents.items()}
    _write(folder / LEDGER, msgspec.json.encode(kept))
    return {name: folder / place for name, place in places.items()}


def claim(folder: Path, files: Mapping[str, bytes]) -> None:
    """Note that files of these names and contents are a report's own."""
    ledger = _read(folder)
    for name, content in files.items():
        ledger.setdefault(name, set()).add(_checksum(content))
    _write(folder / LEDGER, msgspec.json.encode(ledger))


def _free_name(folder: Path, name: str, content: bytes, ledger: Ledger) -> str:
    path = Path(name)
    while (folder / path).exists() or (folder / path).is_symlink():
        if _checksum_at(folder / path) in {_checksum(content), *ledger.get(path.as_posix(), ())}:
            break
        path = path.with_suffix(f".new{path.suffix}")
    return path.as_posix()


def _read(folder: Path) -> Ledger:
    """Only its entries within the folder: a ledger may have come from someone else."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        ledger = msgspec.json.decode((folder / LEDGER).read_bytes(), type=Ledger)
        inside = folder.resolve()
        return {n: sums for n, sums in ledger.items() if inside in (folder / n).resolve().parents}
    return {}


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _checksum_at(path: Path) -> str | None:
    return _checksum(path.read_bytes()) if path.is_file() and not path.is_symlink() else None


def _write(path: Path, content: bytes) -> None:
    with writing_file(path) as draft:
        draft.write_bytes(content)
