"""What the benchmarks share: their data, timing a call or a whole process, and printing tables."""

import importlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

DATA = Path(os.environ.get("JAXIDS_DATA", ""))
CICIDS2017, IOTID20 = DATA / "cicids2017-improved", DATA / "iotid20"  # these have no download


class Finished(NamedTuple):
    seconds: float
    mebibytes: float  # peak resident memory, which is never below that of the parent
    out: str

    @property
    def result(self):
        """The last line of its output, which is JSON."""
        return json.loads(self.out.splitlines()[-1])


def timed(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def best_time(call, repeats=3):
    """The shortest of `repeats` calls, after one that warms up."""
    call()
    return min(timed(call) for _ in range(repeats))


def peak_mebibytes():
    """Of this process so far, on Linux."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def command(*arguments, cache=None):
    """Run `jaxids ARGUMENTS`. Without a `cache` folder, JAX compiles everything afresh."""
    return _process([sys.executable, "-m", "jaxids", *arguments], cache)


def in_new_process(function, *arguments, cache=None):
    """Likewise call a benchmark's function. Its arguments and result travel as JSON."""
    module = Path(function.__code__.co_filename).stem
    call = json.dumps([module, function.__name__, arguments], default=str)
    return _process([sys.executable, __file__, call], cache)


def _process(words, cache):
    words = list(map(str, words))
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as notes:
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache or empty)}
        started = time.perf_counter()
        child = subprocess.Popen(
            words, env=environment, text=True, stdout=subprocess.PIPE, stderr=notes
        )
        out = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            notes.seek(0)
            sys.exit(f"{' '.join(words)} failed:\n{notes.read()}")
    return Finished(seconds, usage.ru_maxrss / 1024, out)


def header(*titles):
    """The head of a Markdown table."""
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells):
    """A line of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":  # for `in_new_process`
    module, function, arguments = json.loads(sys.argv[1])
    print(json.dumps(getattr(importlib.import_module(module), function)(*arguments)))
