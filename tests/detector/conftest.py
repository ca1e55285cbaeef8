from tests.scorers.conftest import few_naming_trees  # noqa: F401
