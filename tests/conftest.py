import os
from pathlib import Path

import pytest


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
