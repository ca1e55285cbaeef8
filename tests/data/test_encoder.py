from typing import get_args

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jaxids
from jaxids.data.encoder import LARGEST, MOST_ONE_HOT, Encoder, Scaling

TRAIN = jaxids.read(
    pd.DataFrame(
        {
            "bytes": [0, 9, 99, np.nan, np.inf],
            "constant": 7,
            "service": ["dns", "ssh", "http", "dns", "http"],
            "label": [1, 0, 0, 1, 1],
        }
    )
)


def encode(encoder, **columns):
    frame = pd.DataFrame({"bytes": 0, "constant": 7, "service": "dns"} | columns)
    return encoder.transform(jaxids.read(frame, schema=TRAIN.schema))


@pytest.mark.parametrize(
    ("scaling", "expected"),
    [
        ("min-max", [9 / 99, 9 / 99, 1, 0, 1]),
        ("log", [0.5, 0.5, 1, 0, 1]),
        ("standard", (np.array([9, 9, 99, 0, 999]) - 36) / np.std([0, 9, 99])),
        ("log-standard", np.array([0, 0, 1, -1, 2]) / np.std([0, 1, 2])),
    ],
)
def test_numbers_follow_the_training_rows(scaling, expected):
    x = encode(Encoder.fit(TRAIN, scaling=scaling), bytes=[9, np.nan, np.inf, -np.inf, 999])
    assert_allclose(x[:, 0], expected, atol=1e-6)
    assert_allclose(x[:, 1], 0, atol=1e-6)


@pytest.mark.parametrize(
    ("categories", "expected"),
    [
        ("codes", [[0], [0.5], [1], [0.4]]),
        ("ranked", [[1], [0.5], [0], [0.6]]),
        ("one-hot", [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]]),
    ],
)
def test_categories_seen_and_unseen(categories, expected):
    encoder = Encoder.fit(TRAIN, categories)
    assert_allclose(encode(encoder, service=["dns", "http", "ssh", "new"])[:, 2:], expected, 1e-6)
    assert encoder.owners[2:] == ["service"] * len(expected[0])


def test_log_only_sets_apart_what_is_missing_or_new():
    encoder = Encoder.fit(TRAIN, scaling="log-only")
    x = encode(encoder, bytes=[np.nan, -9, 999, np.inf], service=["dns", "http", "ssh", "new"])
    far = np.log(LARGEST)
    assert_allclose(x[:, 0], [-far, -np.log(10), np.log(1000), far], rtol=1e-6)
    assert x[:, 2].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(("categories", "inputs"), [("codes", 3), ("one-hot", 5)])
def test_no_rows_give_an_empty_matrix(categories, inputs):
    assert encode(Encoder.fit(TRAIN, categories), bytes=[]).shape == (0, inputs)


def test_one_hot_keeps_the_commonest():
    names = ["common"] * 3 + [f"a{number % 400}" for number in range(800)]
    encoder = Encoder.fit(jaxids.read(pd.DataFrame({"service": names})), "one-hot")
    assert len(encoder.owners) == MOST_ONE_HOT
    assert "common" in encoder.one_hot[0].categories


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.floats(width=32), min_size=2, max_size=6), st.sampled_from(get_args(Scaling)))
def test_any_numbers_give_finite_inputs_that_survive_saving(values, scaling):
    flows = jaxids.read(pd.DataFrame({"bytes": [*values, 1.0]}))
    encoder = Encoder.fit(flows.take(slice(2)), scaling=scaling)
    assert np.isfinite(encoder.transform(flows)).all()
    saved = msgspec.json.decode(msgspec.json.encode(encoder), type=Encoder)
    assert_array_equal(saved.transform(flows), encoder.transform(flows))
