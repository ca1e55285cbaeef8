"""What the benchmarks share: timing a call, and timing a whole process."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple


class Finished(NamedTuple):
    seconds: float
    mebibytes: float  # peak resident memory
    out: str


def best_time(call, repeats=3):
    """The shortest of `repeats` calls, after one that warms up."""
    call()
    return min(timed(call) for _ in range(repeats))


def timed(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def process(*arguments, cache=None, python=sys.executable):
    """Run Python with `arguments`. Without a `cache` folder, JAX compiles everything afresh."""
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as notes:
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache or empty)}
        started = time.perf_counter()
        command = [python, *map(str, arguments)]
        child = subprocess.Popen(
            command, env=environment, text=True, stdout=subprocess.PIPE, stderr=notes
        )
        out = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            notes.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{notes.read()}")
    return Finished(seconds, usage.ru_maxrss / 1024, out)


def command(*arguments, cache=None):
    return process("-m", "jaxids", *arguments, cache=cache)


def cicids2017():
    """The folder of the corrected CIC-IDS2017 files, which have no download."""
    return os.path.join(os.environ.get("JAXIDS_DATA", ""), "cicids2017-improved")  # noqa: PTH118


def row(*cells):
    """A line of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
