"""Writes that leave either the old content or the new, even after a kill or on a full disk."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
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
def writing_folder(
    path: str | os.PathLike, overwrite: bool = False, replacing: re.Pattern | None = None
) -> Iterator[Path]:
    """Yield an empty folder, whose files appear at `path` if the block ends well.

    They appear one by one, in the order of their names, and writers take turns. Earlier files
    stay, unless their names match `replacing`.
    """
    check_writable(path, overwrite)
    target = Path(path).resolve()
    draft = _beside(target / "new" if target.exists() else target, "part")
    draft.mkdir()
    try:
        yield draft
        names = sorted(file.name for file in draft.iterdir())
        for name in names:
            _flush(draft / name)
        target.mkdir(exist_ok=True)
        with locked(target):
            check_writable(path, overwrite)  # another writer may have come first
            for name in names:
                (draft / name).replace(target / name)
            for file in target.iterdir():
                if replacing and replacing.fullmatch(file.name) and file.name not in names:
                    file.unlink()
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other readers and writers out of `folder`, where the system has such locks."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def check_writable(path: str | os.PathLike, overwrite: bool) -> None:
    """Refuse a folder that `writing_folder` would refuse, before the work that is to fill it."""
    target = Path(path).absolute()
    nearest = next(folder for folder in (target, *target.parents) if folder.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, where a folder is needed")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} cannot be written to")
    if nearest == target and not overwrite and _holds_files(target):
        raise InputError(f"{path} already exists; choose another folder, or ask for --overwrite")


def _holds_files(folder: Path) -> bool:
    return any(not file.match(".new.*.part") for file in folder.iterdir())


def _beside(target: Path, suffix: str) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.{suffix}")


def _flush(file: Path) -> None:
    with file.open("rb+") as handle:
        os.fsync(handle.fileno())
