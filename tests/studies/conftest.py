import pytest

import jaxids

COMPONENTS = """
import jax
import jax.numpy as jnp

from jaxids.core import Model


def linear():
    def init(key, inputs, outputs):
        return jax.random.normal(key, (inputs, outputs))

    return Model(init, lambda weights, x: jnp.dot(x, weights))


def broken():
    def apply(weights, x):
        raise RuntimeError("<b>no</b> good")

    return linear()._replace(apply=apply)
"""


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """A user's folder: simulated flows, and a model that compiles at once."""
    folder = tmp_path_factory.mktemp("home")
    (folder / "own.py").write_text(COMPONENTS)
    (folder / "linear.toml").write_text(
        f"model = '{folder / 'own.py'}:linear'\n"
        "optimizer = { name = 'gradient', rate = 0.1 }\n"
        "data = { scaling = 'log-standard' }\n"
    )
    for name, seed in (("train", 0), ("test", 1)):
        jaxids.simulate(600, seed).to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.fixture(scope="session")
def table(home):
    """A small study as a table, with the given keys changed."""

    def make(**changes):
        return {
            "seeds": 2,
            "evaluations": 31,
            "data": [{"source": str(home / "train.csv"), "test": str(home / "test.csv")}],
            "methods": [{"config": str(home / "linear.toml")}],
        } | changes

    return make


@pytest.fixture(scope="module", autouse=True)
def one_core():
    """A study starts no worker unless its test asks for some: each takes seconds to start."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")
        yield


@pytest.fixture
def rendered(monkeypatch):
    """The names of the figures to render, which is most of a report's time; at first none.

    The others are still drawn, and are then left out of the report.
    """
    from matplotlib.figure import Figure

    from jaxids.studies.report.drawing import Sketch

    names, drawn = set(), Sketch.drawn

    def drawn_if_named(sketch, with_pdf):
        if sketch.name in names:
            return drawn(sketch, with_pdf)
        sketch.draw(sketch.subject, Figure(layout="constrained"))
        return None

    monkeypatch.setattr(Sketch, "drawn", drawn_if_named)
    return names
