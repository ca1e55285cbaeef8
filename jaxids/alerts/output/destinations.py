"""Where results may be written, and how they get there so that nothing is lost.

- A new file grows under its own name, so whatever ends the run, it holds what was found.
- A run over a pipe adds to an earlier file, since the flows behind that file may not come again.
  What that file already has is not written twice.
- A run over files replaces an earlier file once the new one is whole. If it is cut short, the
  earlier file stays, and what was found lies beside it as NAME.partial.SUFFIX.
- A growing file is opened by its name for each write, so it can be rotated at any time.
"""

import io
import itertools
import logging
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

from jaxids.atomic import check_writable, writing_file
from jaxids.errors import InputError
from jaxids.outputs import Kind, kind_of

Write = Callable[[Any], None]  # takes some records: a table of alerts, a list of news or a page
STANDARD_OUTPUT = Path("-")
_log = logging.getLogger(__name__)


class Format(NamedTuple):
    # Given the open file, and the earlier one that it is to continue, if any.
    writer: Callable[[BinaryIO, Path | None], AbstractContextManager[Write]]
    is_lines: bool = True  # if not, the file can be neither read before its end nor added to
    # Given an earlier file, makes a function that takes out of some records what that file has.
    earlier: Callable[[Path], Callable[[Any], Sized]] | None = None


def check(outputs: Mapping[Kind, Path], inputs: Sequence[str | Path], overwrite: bool) -> None:
    """Refuse a name whose use would destroy something, before any work is done."""
    for source in map(Path, inputs):
        if _is_redirected_to(source):
            raise InputError(
                f"standard output leads into the input {source}; redirect it elsewhere"
            )
    for one, other in itertools.combinations(outputs.values(), 2):
        is_linked = one.exists() and other.exists() and one.samefile(other)
        if (is_linked or one.resolve() == other.resolve()) and not _is_device(one):
            raise InputError(f"{one} is named for two outputs; give each its own file")
    for kind, path in outputs.items():
        if path.is_dir():
            raise InputError(f"{path} is a folder, where the name of a file is needed")
        if _is_device(path):
            continue
        is_own = kind_of(path) == kind
        if path.exists() and any(_is_read(path, source, is_own) for source in inputs):
            raise InputError(f"{path} is one of the inputs; choose another name for the {kind}")
        if _has_content(path) and not (is_own or overwrite):
            raise InputError(
                f"{path} already exists and holds no {kind} from jaxids; choose another name, "
                "or ask for --overwrite"
            )
        check_writable(path.parent, overwrite=True)


def is_standard_output(path: Path) -> bool:
    """Whether `path` is "-", or another name of the file or pipe that standard output leads to."""
    return path == STANDARD_OUTPUT or _is_redirected_to(path)


def _is_redirected_to(path: Path) -> bool:
    with suppress(OSError, ValueError):  # either may be missing or closed
        found = _status(path)
        is_same = os.path.samestat(found, os.fstat(sys.stdout.fileno()))
        return is_same and (stat.S_ISREG(found.st_mode) or stat.S_ISFIFO(found.st_mode))
    return False


def _status(source: str | Path) -> os.stat_result:
    return os.fstat(sys.stdin.fileno()) if str(source) == "-" else Path(source).stat()


def _is_device(path: Path) -> bool:
    """A named pipe or /dev/stdout is written to, and never replaced."""
    return path.exists() and not path.is_file()


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _is_read(path: Path, source: str | Path, is_own: bool) -> bool:
    with suppress(OSError):  # a source that cannot be opened is the reader's to report
        if not Path(source).is_dir():
            return os.path.samestat(path.stat(), _status(source))
        if _has_content(path) and not is_own:  # a folder is read without those
            return any(file.exists() and path.samefile(file) for file in Path(source).rglob("*"))
    return False


def format_of(path: Path, formats: Mapping[str, Format]) -> Format:
    suffix = path.suffix.lower()
    if suffix not in formats:
        raise InputError(f"{path}: the name must end in {', '.join(filter(None, formats))}")
    return formats[suffix]


class _File(io.FileIO):
    """Python's error for a full disk does not say which file was being written."""

    def __init__(self, path: Path, mode: str, title: Path) -> None:
        super().__init__(path, mode)
        self.title = title

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            error.filename = str(self.title)
            raise


class _Output:
    """A file that keeps only whole writes, and counts their records."""

    def __init__(self, path: Path, title: Path | None = None) -> None:
        self.path, self.title = path, title or path
        self.records = 0

    @contextmanager
    def opened(
        self, mode: Literal["wb", "ab"], form: Format, earlier: Path | None
    ) -> Iterator[Write]:
        whole_size: int | None = None  # set while a write is under way

        def write(records: Sized) -> None:
            nonlocal whole_size
            whole_size = os.fstat(sink.fileno()).st_size
            write_records(records)
            sink.flush()
            whole_size = None
            self.records += len(records)

        sink = io.BufferedWriter(_File(self.path, mode, self.title))
        try:
            with sink, form.writer(sink, earlier) as write_records:
                sink.flush()
                yield write
        finally:
            if whole_size is not None and self.path.is_file():  # a full disk, in mid-line
                os.truncate(self.path, whole_size)


@contextmanager
def writing(
    path: Path | None, form: Format, is_live: bool = False, overwrite: bool = False
) -> Iterator[Write]:
    """Yield a function that writes records to `path`, or to standard output if that is None."""
    only_new = None
    if path is None:
        destination = _standard_output(form)
    elif _is_device(path):
        destination = _Output(path).opened("wb", form, None)
    else:
        earlier = path if is_live and not overwrite and _has_content(path) else None
        if earlier:
            _log.info("adding to %s what it does not have yet", path)
            only_new = form.earlier and form.earlier(earlier)
        may_replace = is_live or not _has_content(path)
        if form.is_lines and may_replace:
            destination = _in_place(path, form, earlier)
        else:
            destination = _through_a_draft(path, form, earlier, may_replace)
    with destination as write:
        yield (lambda records: write(only_new(records))) if only_new else write


def write_once(
    path: Path, kind: Kind, formats: Mapping[str, Format], records: Sized, overwrite: bool
) -> None:
    form = format_of(path, formats)
    check({kind: path}, [], overwrite)
    with writing(path, form) as write:
        write(records)


@contextmanager
def _standard_output(form: Format) -> Iterator[Write]:
    def write(records: Sized) -> None:
        write_records(records)
        sink.flush()

    sink = sys.stdout.buffer
    if isinstance(sink, io.RawIOBase):  # under `python -u`, where a write may stop short unnoticed
        sink = open(sink.fileno(), "wb", closefd=False)  # noqa: SIM115
    with form.writer(sink, None) as write_records:
        yield write


@contextmanager
def _in_place(path: Path, form: Format, earlier: Path | None) -> Iterator[Write]:
    is_new = not path.exists()
    path.parent.mkdir(parents=True, exist_ok=True)
    if earlier:
        _end_last_line(path)
    else:
        path.write_bytes(b"")
    output = _Output(path)

    def append(records: Sized) -> None:
        with output.opened("ab", form, path if _has_content(path) else None) as write:
            write(records)

    try:
        with output.opened("ab", form, earlier):
            pass  # a table has its header even if nothing is found
        yield append
    except BaseException:
        if is_new and not output.records:  # an empty file would say that nothing was wrong
            path.unlink(missing_ok=True)
        raise


def _end_last_line(path: Path) -> None:
    """A run that was killed may have left half a line, which must not spoil the next."""
    with path.open("rb+") as file:
        file.seek(-1, os.SEEK_END)
        if file.read(1) != b"\n":
            file.write(b"\n")


@contextmanager
def _through_a_draft(
    path: Path, form: Format, earlier: Path | None, may_replace: bool
) -> Iterator[Write]:
    with writing_file(path) as draft:
        output = _Output(draft, title=path)
        try:
            with output.opened("wb", form, earlier) as write:
                yield write
        except BaseException:
            if output.records and kind_of(draft):
                kept = path.resolve() if may_replace else _partial_name(path)
                shutil.move(draft, kept)
                if not may_replace:
                    _log.info("%s is as it was; what this run found is in %s", path, kept)
            raise


def _partial_name(path: Path) -> Path:
    marks = itertools.chain(["partial"], (f"partial-{n}" for n in itertools.count(2)))
    names = (path.with_name(f"{path.stem}.{mark}{path.suffix}") for mark in marks)
    return next(name for name in names if not os.path.lexists(name))
