"""Every program that a detector compiles would run on an accelerator, at full precision."""

from collections import Counter
from functools import partial

import pytest

import jaxids
from jaxids.scorers import scoring, stages
from jaxids.scorers.joint import mixture, ramps, trees
from tests.lowering import assert_lowers

FRAME = jaxids.simulate(600)


@pytest.fixture
def products(monkeypatch):
    """Checks each program on its first call, and counts its matrix products under its name."""
    counts = Counter()

    def check(name, function, *arguments):
        if name not in counts:
            counts[name] = assert_lowers(function, *arguments)

    def spy(module, name, before):
        original = getattr(module, name)

        def spying(*arguments, **options):
            before(original, *arguments)
            return original(*arguments, **options)

        monkeypatch.setattr(module, name, spying)

    def on_tiles(original, method, *arguments):
        name = getattr(method, "__name__", type(method).__name__)
        check(name, partial(original, method), *arguments)

    def minimize(_, problem, optimizer, key, budget):
        check("training", lambda on, key: jaxids.run(on, optimizer, key, budget), problem, key)

    spy(scoring, "_on_tiles", on_tiles)
    spy(stages, "minimize", minimize)
    spy(trees, "grow", partial(check, "trees"))
    spy(mixture, "fit", lambda fit, x, *sizes: check("mixture", lambda x: fit(x, *sizes), x))
    return counts


def use(detector):
    detector.assess(FRAME)
    detector.reasons(FRAME[:5])
    jaxids.disguise(detector, FRAME[:5], {"duration": 1}, "gradient", evaluations=30)


def test_the_default_detector(products):
    detector = jaxids.train(FRAME, settings={"joint.trees": 5, "training.evaluations": 300})
    use(detector)
    multiplying = {"trees", "mixture", "training", "scores", "score", "Strongest", "_Search"}
    assert set(+products) == multiplying
    assert set(products) == multiplying | {"families"}
    assert_lowers(
        ramps.apply, detector.params.ramps, detector.encoder.transform(detector.read(FRAME)).T
    )


def test_a_network(products):
    detector = jaxids.train(FRAME, "rnn-gd", settings={"training.evaluations": 300})
    use(detector)
    detector.probability(FRAME)
    assert {"training", "score", "probability", "Strongest", "_Search"} <= set(+products)
