import gc
import json
import os
import signal
import sys
from pathlib import Path
from typing import NamedTuple

import pyarrow
import pytest

from jaxids.core import driver
from tests.compiling import FLAGS, compiled_quickly

# Tests take the cores between them, and a second thread in each would only spin.
ONE_CORE = "JAX_NUM_CPU_DEVICES", "PJRT_NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"
COMPILED_AS_FOR_USERS = driver._compiled

# Before JAX starts, and for the commands under test as well. The user's own flags win.
os.environ["XLA_FLAGS"] = f"{FLAGS} {os.environ.get('XLA_FLAGS', '')}".strip()
for variable in ONE_CORE:
    os.environ.setdefault(variable, "1")
# Arrow too heeds OMP_NUM_THREADS, but the readers must keep their rows in order on several threads.
pyarrow.set_cpu_count(os.cpu_count())
gc.set_threshold(100_000)  # as in a command
# A shell's background job ignores Ctrl-C, and nohup a hang-up, which some tests send themselves.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """`minimize` compiles unoptimised code, except on real data or if a test asks."""
    is_optimised = {"real_data", "users_compilation"} & set(item.fixturenames)
    driver._compiled = COMPILED_AS_FOR_USERS if is_optimised else compiled_quickly


def folder_named_by(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def real_data():
    """The folder of public datasets."""
    return folder_named_by("JAXIDS_DATA")


@pytest.fixture(scope="session")
def samples():
    """The folder of small real exports from flow meters."""
    return folder_named_by("JAXIDS_SAMPLES")


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    """One cache for all workers and subprocesses of this run, in place of the user's own."""
    import jax

    import jaxids

    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    folder = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(shared / "compiled"))
    jax.config.update("jax_compilation_cache_dir", folder)
    jaxids.cache_compilations()


@pytest.fixture
def users_compilation():
    """`minimize` compiles optimised code, as it does for users."""


@pytest.fixture
def users_environment():
    """For a subprocess that runs as a user's does, without the settings that make tests cheap."""
    return {name: os.environ[name] for name in os.environ.keys() - {"XLA_FLAGS", *ONE_CORE}}


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run `jaxids ARGUMENTS...` in this process. An uncaught error fails the test."""
    from jaxids.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["jaxids", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Outcome(ended.value.code or 0, *capsys.readouterr())

    return run
