"""pcap and pcapng files, metered into flows by nfstream in a process of its own."""

import importlib.util
import itertools
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from jaxids.data.columns import values
from jaxids.data.columns.batch import Batch, Skipped
from jaxids.data.columns.layouts import LAYOUTS
from jaxids.data.formats import delimited, lines, streams
from jaxids.data.formats.captures import packets
from jaxids.data.formats.captures.packets import Capture
from jaxids.data.formats.headers import Header
from jaxids.errors import InputError

NAMES = (
    "bidirectional_first_seen_ms",
    "src_ip",
    "src_port",
    "dst_ip",
    *LAYOUTS["nfstream"].features,
)
# A part continues the one before if it starts so many microseconds after that one's end. The
# meter ends a flow after two idle minutes, so no flow spans a longer gap.
_GAP = range(-(10**6), 120 * 10**6)


def is_capture(path: Path) -> bool:
    if str(path) == "-" or not path.is_file():
        return False
    with streams.opened(path) as source:
        return next(streams.chunks(source, streams.title(path), 64)).startswith(packets.MAGIC)


def series(path: Path) -> tuple[Path, str]:
    """What the parts of one capture have in common."""
    return path.parent, streams.series(path)


def batches(paths: list[Path]) -> Iterator[Batch | Skipped]:
    """The flows of these captures. Parts of one, as `tcpdump -C` cuts them, are metered as one."""
    if importlib.util.find_spec("nfstream") is None:
        file = streams.title(paths[0])
        raise InputError(f"{file} is a packet capture; to read one, pip install nfstream")
    for _, alike in itertools.groupby(paths, key=series):
        with tempfile.TemporaryDirectory() as scratch:
            captures = [
                packets.survey(_unpacked(path, Path(scratch, str(number))), streams.title(path))
                for number, path in enumerate(alike)
            ]
            for parts in _consecutive(captures):
                yield from _flows(parts, Path(scratch, "copy"), is_alone=len(paths) == 1)


def _unpacked(path: Path, scratch: Path) -> Path:
    with streams.opened(path) as source:
        if source.peek(4).startswith(packets.MAGIC):
            return path
        with scratch.open("wb") as target:
            target.writelines(streams.chunks(source, streams.title(path), lines.BLOCK_BYTES))
    return scratch


def _consecutive(captures: list[Capture]) -> list[list[Capture]]:
    """Runs of captures of which each starts where the one before ends, whatever their numbers."""
    runs: list[list[Capture]] = []
    for capture in sorted(captures, key=lambda capture: capture.first):
        if runs and capture.first - runs[-1][-1].last in _GAP:
            runs[-1].append(capture)
        else:
            runs.append([capture])
    return sorted(runs, key=lambda run: captures.index(run[0]))


def _flows(parts: list[Capture], scratch: Path, is_alone: bool) -> Iterator[Batch | Skipped]:
    file = parts[0].file
    if len(parts) > 1:
        file += f" to {Path(parts[-1].file).name}"
    paths = [part.path for part in parts]
    if packets.needs_copy(parts):
        with scratch.open("wb") as target:
            packets.copy(parts, target)
        paths = [scratch]
    count, metered = sum(part.count for part in parts), 0
    for batch in _metered(paths, file):
        counts = batch.columns[NAMES.index("bidirectional_packets")]
        metered += int(values.numbers(counts)[0].sum())
        yield batch
    if not metered and is_alone:
        links = "".join(f" of link type {link}" for link in parts[0].links)
        raise InputError(
            f"{file} holds no flows: nfstream decoded no IP among its {count:,} packets{links}"
        )
    if metered < count:
        cause = "are not IP, or are cut too short to be decoded"
        yield Skipped(file, f"{count - metered:,} of {count:,} packets {cause}", 0)


def _metered(paths: list[Path], file: str) -> Iterator[Batch]:
    program = Path(__file__).with_name("program.py")
    command = [sys.executable, "-P", str(program), ",".join(NAMES)]
    command += [str(path.absolute()) for path in paths]
    with (
        tempfile.TemporaryFile() as complaints,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=complaints,
            start_new_session=True,
        ) as meter,
    ):
        assert meter.stdout is not None
        try:
            chunks = iter(partial(meter.stdout.read, lines.BLOCK_BYTES), b"")
            header = Header(NAMES, ",", start=0, quote="")
            for part in delimited.batches(header, lines.EMPTY, lines.blocks(chunks, file), file):
                if isinstance(part, Batch):  # a cut line means a crash, which the status tells
                    yield replace(part, unit="flow")
            if meter.wait():
                complaints.seek(0)
                cause = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise InputError(f"nfstream could not read {file}: {cause}")
        finally:
            if meter.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(meter.pid, signal.SIGKILL)
