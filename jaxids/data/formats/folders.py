"""Which files of a folder hold flows. Sensors keep links, rotated copies and other logs there.

Where some files are of a known layout, those are the flows, with any that share their columns or
their name. Otherwise every table with the name of a data file is read.
"""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from jaxids import outputs
from jaxids.data.columns import layouts
from jaxids.data.columns.batch import Batch, NotFlows, Skipped
from jaxids.data.columns.names import key
from jaxids.data.formats import files, streams
from jaxids.data.formats.captures import metering
from jaxids.errors import InputError

_DATA_FILE = re.compile(
    r"(?!readme|license).*\.(arff|binetflow|cap|csv|data|(nd)?jsonl?|log|parquet|pcap(ng)?|tsv|txt)"
    r"([-._].*|\d*)",
    re.IGNORECASE,
)
_LOG_FILE = re.compile(r".*\.(log|txt)([-._].*|\d*)", re.IGNORECASE)
# Zeek's packages write some of the conn log's connections a second time, under these names.
_CONN_COPY = re.compile(r"(.*_)?(conn[_-](long|red)|(open|long)_conn)([-._].*)?\.log.*")
_GLANCE_BYTES = 1 << 15
_NAMES_SHOWN = 5


def contents(folder: Path) -> list[Path | Skipped]:
    """The flow files under `folder` in order of name, after one record of all the other files."""
    paths = [
        path for path in sorted(_walk(folder)) if not (_is_empty(path) or outputs.kind_of(path))
    ]
    glances = {path: _glance(path) for path in paths}
    known = {path: names for path, names in glances.items() if _is_known(names)}
    if originals := {path: known[path] for path in known if not _CONN_COPY.fullmatch(path.name)}:
        glances |= dict.fromkeys(known.keys() - originals.keys())
        known = originals
    series = {streams.series(path) for path in known}
    columns = {names for names in known.values() if isinstance(names, tuple)}

    def holds_flows(path: Path) -> bool:
        glance = glances[path]
        if path in known or glance is None:
            return path in known
        if not _DATA_FILE.fullmatch(path.name):
            return False
        if not known or streams.series(path) in series:
            return True
        if isinstance(glance, InputError):  # reading it will say what is wrong with it
            return not _LOG_FILE.fullmatch(path.name)
        return any(_are_alike(glance, names) for names in columns)

    wanted = [path for path in paths if holds_flows(path)]
    others = sorted(set(paths).difference(wanted))
    return [_record(folder, others), *wanted] if others else [*wanted]


def _walk(folder: Path) -> Iterator[Path]:
    """Each file once, and by its own name where a link leads to it as well. None is hidden."""
    seen = {parent.resolve() for parent in folder.resolve().parents}
    waiting = deque([folder])
    while waiting:
        path = waiting.popleft()
        if (real := Path(os.path.realpath(path))) in seen:
            continue
        seen.add(real)
        if not path.is_dir():
            yield path
            continue
        try:
            children = sorted(child for child in path.iterdir() if child.name[0] not in "._")
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}") from None
        waiting.extendleft(child for child in children if not child.is_symlink())
        waiting.extend(child for child in children if child.is_symlink())


def _is_empty(path: Path) -> bool:
    return path.is_file() and not path.stat().st_size


def _glance(path: Path) -> tuple[str, ...] | InputError | None:
    """The names of a file's columns, or why it cannot be read, or None if it holds no rows."""
    try:
        if not path.is_file():
            return None
        if metering.is_capture(path):
            return metering.NAMES
        parts = files.batches(path, lenient=True, chunk_bytes=_GLANCE_BYTES)
        with closing(parts):  # type: ignore[type-var]
            return next((part.names for part in parts if isinstance(part, Batch)), None)
    except NotFlows:
        return None
    except InputError as error:
        return error


def _is_known(glance: object) -> bool:
    return isinstance(glance, tuple) and layouts.identify(glance) is not layouts.TABLE


def _are_alike(names: tuple[str, ...], known: tuple[str, ...]) -> bool:
    """Whether a table has most of a known one's columns, or has lost its header and as many."""
    if layouts.are_placeholders(names):
        return abs(len(names) - len(known)) <= 2
    return len(set(map(key, names)) & set(map(key, known))) > 0.75 * len(known)


def _record(folder: Path, others: list[Path]) -> Skipped:
    shown = [streams.title(path.relative_to(folder)) for path in others[:_NAMES_SHOWN]]
    more = ", ..." if len(others) > len(shown) else ""
    what = "1 file that holds" if len(others) == 1 else f"{len(others):,} files that hold"
    return Skipped(streams.title(folder), f"{what} no new flows: {', '.join(shown)}{more}", 0)
