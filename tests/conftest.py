import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.compiling import FLAGS

# Before JAX starts, and for the commands under test as well. The user's own flags win.
os.environ["XLA_FLAGS"] = f"{FLAGS} {os.environ.get('XLA_FLAGS', '')}".strip()
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "1")  # tests take the cores between them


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
    """Keeps the commands under test, and their subprocesses, out of the user's own cache."""
    import jax

    import jaxids

    folder = os.environ.setdefault(
        "JAX_COMPILATION_CACHE_DIR", str(tmp_path_factory.mktemp("compiled"))
    )
    jax.config.update("jax_compilation_cache_dir", folder)
    jaxids.cache_compilations()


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
