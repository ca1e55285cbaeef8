"""The report of a single run, for the commands that take `--report`."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING

from jaxids.cli.output import note
from jaxids.errors import InputError

if TYPE_CHECKING:
    from jaxids.data import Flows
    from jaxids.detector.detector import Detector


def check_report(path: Path | None, overwrite: bool) -> None:
    """Refuse a place for the report before the work that is to fill it."""
    from jaxids.atomic import check_writable

    if path is None:
        return
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"the report is a file whose name ends in .html; got {path}")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists; choose another name, or ask for --overwrite")
    check_writable(path.parent, overwrite=True)


def unused_name(stem: str) -> Path:
    """STEM.html in the working folder, or else the first of STEM-2.html, ... that is free."""
    numbered = (f"{stem}-{number}.html" for number in itertools.count(2))
    names = map(Path, itertools.chain([f"{stem}.html"], numbered))
    return next(path for path in names if not (path.exists() or path.is_symlink()))


def write_report(path: Path, detector: Detector, test: Flows, simulated: bool = False) -> None:
    from jaxids.studies.report.page import write_run_report

    write_run_report(detector, test, path, simulated)
    note(f"the report is {path}")
