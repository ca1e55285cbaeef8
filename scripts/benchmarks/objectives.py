"""The usual test functions of a vector `z`, each 0 at z = 0. `xp` is numpy or jax.numpy."""

import numpy as np


def sphere(xp, z):
    return xp.sum(z**2)


def schwefel_1_2(xp, z):
    return xp.sum(xp.cumsum(z) ** 2)


def rosenbrock(xp, z):
    return xp.sum(100 * (z[1:] + 1 - (z[:-1] + 1) ** 2) ** 2 + z[:-1] ** 2)


def rastrigin(xp, z):
    return xp.sum(z**2 + 10 * (1 - xp.cos(2 * np.pi * z)))


def ackley(xp, z):
    ripples = xp.exp(xp.mean(xp.cos(2 * np.pi * z)))
    return 20 * (1 - xp.exp(-0.2 * xp.sqrt(xp.mean(z**2)))) + np.e - ripples
