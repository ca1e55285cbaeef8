from collections import Counter

import numpy as np
import pytest

from jaxids import InputError
from jaxids.problems import logarithmic, one_of, real, whole, whole_logarithmic
from jaxids.problems.spaces import Space

EVENLY = (np.arange(600) + 0.5) / 600


@pytest.mark.parametrize(
    "dimension, values",
    [
        (real(-3, 7), [-3.0, 0.0, 0.1, 7.0]),
        (real(1000, 1001), [1000.125, 1000.7]),
        (logarithmic(1e-12, 1e3), [1e-12, 3e-7, 0.01, 1000.0]),
        (whole(-2, 100_000), [-2, 0, 99_999, 100_000]),
        (whole_logarithmic(1, 4096), [1, 2, 41, 4096]),
        (one_of([None, "a", (1, 2)]), [None, "a", (1, 2)]),
    ],
)
def test_values_come_back_from_a_float32_point_exactly_and_with_their_type(dimension, values):
    space = Space({"x": dimension})
    for value in values:
        found = space.settings(space.position({"x": value}).astype(np.float32))["x"]
        assert found == value and type(found) is type(value)
    assert [space.settings([share])["x"] for share in (-1, 2)] == [
        dimension.examples()[0],
        dimension.examples()[-1],
    ]


def test_each_value_or_power_of_ten_has_an_equal_share():
    assert Counter(map(whole(1, 3).value, EVENLY)) == {1: 200, 2: 200, 3: 200}
    assert Counter(map(one_of(["a", "b"]).value, EVENLY)) == {"a": 300, "b": 300}
    powers = np.floor(np.log10(list(map(logarithmic(0.01, 10).value, EVENLY))))
    assert Counter(powers) == {-2: 200, -1: 200, 0: 200}


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: real(2, 1), "must rise"),
        (lambda: real(0, np.inf), "finite"),
        (lambda: logarithmic(0, 1), "low cannot be 0"),
        (lambda: whole(1, 2.5), "high cannot be 2.5"),
        (lambda: one_of("abc"), "needs a list"),
        (lambda: Space({}), "one setting or more"),
        (lambda: Space({"depth": (1, 9)}), r"depth cannot be searched over \(1, 9\)"),
        (lambda: Space({"depth": []}), "depth cannot be searched"),
    ],
)
def test_mistakes_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
