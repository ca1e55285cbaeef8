"""The peers' networks, as their users write them: one candidate, all rows at once.

`xp` is numpy or jax.numpy. Each function gives the mean squared error of one flat vector, laid
out as jaxids lays it out.
"""


def gelenbe_mse(xp, vector, x, y, hidden=41):
    weights = xp.exp(12 * (vector - 1))
    first, second = weights[: -2 * hidden].reshape(2, -1, hidden), weights[-2 * hidden :]
    excite, inhibit = first / xp.maximum(1, first.sum(axis=(0, 2)))[:, None]
    out_excite, out_inhibit = second.reshape(2, hidden)
    q = xp.minimum(1, (x @ excite) / (out_excite + out_inhibit + x @ inhibit))
    output = xp.minimum(1, (q @ out_excite) / (0.1 + q @ out_inhibit))
    return xp.mean((output - y) ** 2)


def elman_mse(xp, vector, x, y, hidden=10, steps=2):
    ends = [hidden**2, hidden**2 + 1, hidden**2 + 1 + hidden, len(vector) - hidden]
    w_context, feedback, context, w_in, w_out = xp.split(vector, ends)
    alpha, driven = 0.95 * (feedback + 10) / 20, x @ w_in.reshape(hidden, -1).T
    for step in range(steps):
        h = 1 / (1 + xp.exp(-(driven + context @ w_context.reshape(hidden, hidden).T)))
        if step + 1 < steps:
            context = alpha * context + h
    return xp.mean((1 / (1 + xp.exp(-(h @ w_out))) - y) ** 2)
