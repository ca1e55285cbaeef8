import pytest

from jaxids.scorers.joint import fitting


@pytest.fixture(autouse=True, scope="module")
def few_naming_trees():
    """On few rows, the forests that name families would take most of the default's training."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "NAMING_SIZE", (6, 0.8))
        yield
