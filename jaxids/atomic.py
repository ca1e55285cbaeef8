"""Writes that leave either the old content or the new, even after a kill or on a full disk."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxids.errors import InputError


@contextmanager
def writing_file(path: str | os.PathLike) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` if the block ends well."""
    target = Path(path).resolve()
    draft = _beside(target, "part")
    try:
        yield draft
        _flush(draft)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing_folder(path: str | os.PathLike, overwrite: bool = False) -> Iterator[Path]:
    """Yield an empty folder, whose files appear at `path` if the block ends well.

    A new folder appears whole. In an existing one the files are replaced one by one, in the order
    of their names, and other files stay.
    """
    check_writable(path, overwrite)
    target = Path(path).resolve()
    draft = _beside(target / "new" if target.exists() else target, "part")
    draft.mkdir()
    try:
        yield draft
        files = sorted(draft.iterdir())
        for file in files:
            _flush(file)
        if target.exists():
            for file in files:
                file.replace(target / file.name)
        else:
            draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def check_writable(path: str | os.PathLike, overwrite: bool) -> None:
    """Refuse a folder that `writing_folder` would refuse, before the work that is to fill it."""
    target = Path(path).absolute()
    nearest = next(folder for folder in (target, *target.parents) if folder.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, where a folder is needed")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} cannot be written to")
    if nearest == target and not overwrite and any(target.iterdir()):
        raise InputError(f"{path} already exists; choose another folder, or ask for --overwrite")


def _beside(target: Path, suffix: str) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.{suffix}")


def _flush(file: Path) -> None:
    with file.open("rb+") as handle:
        os.fsync(handle.fileno())
