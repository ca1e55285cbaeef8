"""Which files of a folder hold flows. Sensors keep links, rotated copies and other logs there.

A file is passed over only if it has no rows, repeats another file, or is plainly something else
than the flows beside it. A doubtful one is read, so that it is either scored or refused by name.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from jaxids import outputs
from jaxids.data.columns import layouts, matching
from jaxids.data.columns.batch import Batch, NotFlows, Skipped, arrow
from jaxids.data.columns.names import key
from jaxids.data.formats import files, headers, jsonlines, lines, streams
from jaxids.data.formats.captures import metering
from jaxids.errors import InputError

_SUFFIX = r"\.(arff|binetflow|cap|csv|data|(nd)?jsonl?|log|parquet|pcap(ng)?|tsv|txt)"
_DATA_FILE = re.compile(rf"(?i).*{_SUFFIX}([-._].*|\d*)")
_LOG_FILE = re.compile(r"(?i).*\.(json|log|txt)([-._].*|\d*)")
_NO_DATA = re.compile(r"(?i)[._]|readme|license")
_CONN_COPY = re.compile(rf"(.*_)?({'|'.join(headers.CONN_COPIES).replace('_', '[_-]')})(\b|_).*")
_PREVIEW_BYTES = 1 << 17
_NAMES_SHOWN = 10


class _Preview(NamedTuple):
    """What the start of a file shows."""

    names: tuple[str, ...]
    first: frozenset[object]  # what its first record holds in any format


def contents(folder: Path) -> list[Path | Skipped]:
    """The flow files under `folder` in order of name, after a record of all the other files."""
    paths = [
        path for path in sorted(_walk(folder)) if not (_is_empty(path) or outputs.kind_of(path))
    ]
    tables, errors = {}, {}
    for path in paths:
        try:
            if table := _preview(path):
                tables[path] = table
        except InputError as error:
            errors[path] = error
    known = [path for path in tables if layouts.identify(tables[path].names) is not layouts.TABLE]
    columns = {tables[path].names for path in known}
    series = {streams.series(path) for path in known}

    def holds_flows(path: Path) -> bool:
        is_expected = bool(_DATA_FILE.fullmatch(path.name)) and (
            not known or streams.series(path) in series
        )
        if path in tables:
            return is_expected or _may_be_flows(path, tables[path].names, columns)
        if path not in errors or isinstance(errors[path], NotFlows):
            return False
        # Reading a damaged file says what is wrong with it. A sensor's other logs stop nothing.
        return is_expected or bool(
            _DATA_FILE.fullmatch(path.name) and not _LOG_FILE.fullmatch(path.name)
        )

    wanted = set(filter(holds_flows, paths))
    wanted -= _conn_copies(known) | _copies({p: tables[p] for p in tables if p in wanted})
    unread = [
        path
        for path, error in errors.items()
        if path not in wanted
        and (streams.series(path) in series or not isinstance(error, NotFlows))
    ]
    others = sorted(set(paths).difference(wanted, unread))
    reasons = (
        [f"{_files_that_hold(others)} no new flows: {_listed(folder, others)}"] if others else []
    )
    if unread:
        reasons.append(f"{_files_that_hold(unread)} nothing that can be read; {errors[unread[0]]}")
    return [*(Skipped(streams.title(folder), reason, 0) for reason in reasons), *sorted(wanted)]


def _walk(folder: Path) -> Iterator[Path]:
    """Each file once, and by its own name where a link leads to it as well.

    Folders such as .git, Spark's _temporary and a saved detector are given, but not entered.
    """
    seen = set(map(_identity, folder.resolve().parents))
    waiting = deque([folder])
    while waiting:
        path = waiting.popleft()
        if (identity := _identity(path)) in seen:
            continue
        seen.add(identity)
        if not path.is_dir() or (path != folder and _is_not_entered(path)):
            yield path
            continue
        try:
            children = sorted(path.iterdir())
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}") from None
        # Of two names for one file, the first to be met is kept.
        last = {child for child in children if child.is_symlink() or _NO_DATA.match(child.name)}
        waiting.extendleft(child for child in reversed(children) if child not in last)
        waiting.extend(sorted(last))


def _is_not_entered(folder: Path) -> bool:
    return folder.name[0] in "._" or (folder / outputs.DETECTOR_INDEX).is_file()


def _identity(path: Path) -> object:
    with suppress(OSError):  # a link that leads nowhere
        if (status := path.stat()).st_ino:
            return status.st_dev, status.st_ino
    return path


def _is_empty(path: Path) -> bool:
    return path.is_file() and not path.stat().st_size


def _preview(path: Path) -> _Preview | None:
    """The start of a file, or None if it holds no rows."""
    if _NO_DATA.match(path.name) or not path.is_file():
        return None
    if metering.is_capture(path):
        with streams.opened(path) as source:
            return _Preview(metering.NAMES, frozenset([next(streams.chunks(source, "", 256))]))
    parts = files.batches(path, lenient=True, chunk_bytes=_PREVIEW_BYTES)
    with closing(parts):  # type: ignore[type-var]
        batch = next((part for part in parts if isinstance(part, Batch)), None)
    if batch is None:
        return None
    cells = [arrow(column)[0].as_py() for column in batch.columns]
    whole = (cell for cell in cells if type(cell) in (int, float) and cell % 1 == 0)
    return _Preview(matching.column_names(batch), frozenset(whole))


def _may_be_flows(path: Path, names: tuple[str, ...], known: set[tuple[str, ...]]) -> bool:
    """Whether a table may hold flows, by its columns and those of the known layouts beside it."""
    is_log = _LOG_FILE.fullmatch(path.name)
    if layouts.identify(names) is not layouts.TABLE:
        return True
    if layouts.are_placeholders(names):
        is_as_wide = any(abs(len(names) - len(theirs)) <= 2 for theirs in known)
        return bool(_DATA_FILE.fullmatch(path.name)) and (is_as_wide or not is_log)
    keys = set(map(key, names))
    if any(len(keys.intersection(map(key, theirs))) > 0.75 * len(theirs) for theirs in known):
        return True
    if is_log and "ts" in names and any("conn_state" in theirs for theirs in known):
        return False  # another of Zeek's logs, some of which count bytes too
    return re.search(jsonlines.COUNTS, " ".join(names).lower()) is not None


def _conn_copies(known: list[Path]) -> set[Path]:
    """Zeek's logs that repeat the connections of a conn log in the same folder."""
    copies = {path for path in known if _CONN_COPY.fullmatch(path.name)}
    folders = {path.parent for path in known if "conn" in path.name and path not in copies}
    return {path for path in copies if path.parent in folders}


def _copies(tables: dict[Path, _Preview]) -> set[Path]:
    """Of files such as a.csv, a.csv.gz and a.parquet that start alike, all but the longest."""
    groups = defaultdict(list)
    for path, table in tables.items():
        stem = re.sub(rf"({_SUFFIX})?(\.{streams.COMPRESSED})?$", "", str(path))
        groups[stem, table.first].append(path)
    duplicates = [paths for paths in groups.values() if len(paths) > 1]
    return {path for paths in duplicates for path in sorted(paths, key=_length, reverse=True)[1:]}


def _length(path: Path) -> int:
    """A table's rows or a capture's bytes. A file that is still being packed has none."""
    with suppress(InputError), streams.opened(path) as source:
        if metering.is_capture(path):
            return sum(map(len, streams.chunks(source, "", lines.BLOCK_BYTES)))
        return sum(len(part.rows) for part in files.batches(path) if isinstance(part, Batch))
    return 0


def _files_that_hold(paths: list[Path]) -> str:
    return "1 file that holds" if len(paths) == 1 else f"{len(paths):,} files that hold"


def _listed(folder: Path, paths: list[Path]) -> str:
    """The first file of each series, so that one log's many parts hide no other file."""
    firsts = sorted({streams.series(path): path for path in reversed(paths)}.values())
    shown = [streams.title(path.relative_to(folder)) for path in firsts[:_NAMES_SHOWN]]
    return ", ".join(shown) + (", ..." if len(paths) > len(shown) else "")
