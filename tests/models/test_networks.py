import jax
import numpy as np
import pytest
from scipy.special import expit

from jaxids.models import cnn, dnn, lstm, rnn

X = np.random.default_rng(0).normal(size=(6, 5)).astype("f4")


def dense(layer, x):
    if "weights" in layer:
        return layer["weights"] @ x + layer["bias"][:, 0]
    return x @ layer["kernel"] + layer.get("bias", 0)


def plain_dnn(params, row):
    for name in ("hidden", "hidden_1"):
        row = np.maximum(dense(params[name], row), 0)
    return row


def plain_cnn(params, row):
    kernel, bias = params["Conv_0"]["kernel"][:, 0], params["Conv_0"]["bias"]
    maps = [np.pad(row, 1)[start : start + 3] @ kernel + bias for start in range(len(row))]
    return np.maximum(dense(params["Dense_0"], np.maximum(maps, 0).ravel()), 0)


def plain_rnn(params, row):
    cell, states = params["SimpleCell_0"], [np.zeros(3)]
    for value in row[:, None]:
        states.append(np.tanh(dense(cell["i"], value) + dense(cell["h"], states[-1])))
    return np.ravel(states[1:])


def plain_lstm(params, row):
    cell, states, memory = params["OptimizedLSTMCell_0"], [np.zeros(3)], 0
    for value in row[:, None]:
        i, f, g, o = (
            dense(cell[f"i{n}"], value) + dense(cell[f"h{n}"], states[-1]) for n in "ifgo"
        )
        memory = expit(f) * memory + expit(i) * np.tanh(g)
        states.append(expit(o) * np.tanh(memory))
    return np.ravel(states[1:])


@pytest.mark.parametrize(
    ("model", "plain"),
    [(dnn((4, 3)), plain_dnn), (cnn(3, 2), plain_cnn), (rnn(3), plain_rnn), (lstm(3), plain_lstm)],
    ids=["dnn", "cnn", "rnn", "lstm"],
)
def test_a_network_equals_its_equations_on_each_row_alone(model, plain):
    rng = np.random.default_rng(1)
    shapes = jax.eval_shape(lambda: model.init(jax.random.key(0), 5, 3))
    params = jax.tree.map(lambda leaf: rng.normal(size=leaf.shape).astype("f4"), shapes)
    expected = [dense(params["output"], plain(params, row)) for row in X]
    np.testing.assert_allclose(jax.jit(model.apply)(params, X), expected, atol=1e-4)
