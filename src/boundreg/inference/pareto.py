"""The tail shape of importance weights (Vehtari, Simpson, Gelman, Yao and Gabry 2024)."""

import math

import numpy as np

from boundreg.arrays import Floats


def tail_length(draws: int) -> int:
    return math.ceil(min(draws / 5, 3 * math.sqrt(draws)))


def fit_tails(excesses: Floats) -> tuple[Floats, Floats]:
    """Shape k and scale of a generalised Pareto for each row of ascending, positive excesses.

    The estimate of Zhang and Stephens (2009), with a weak prior that draws k towards 0.5.
    """
    length = excesses.shape[-1]
    points = 30 + int(math.sqrt(length))
    quartile = excesses[:, int(length / 4 + 0.5) - 1, None]
    grid = (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile) + 1 / excesses[:, -1:]
    shapes = np.log1p(-grid[:, :, None] * excesses[:, None, :]).mean(axis=2)
    profile = length * (np.log(-grid / shapes) - shapes - 1)
    weights = np.exp(profile - profile.max(axis=1, keepdims=True))
    rate = (grid * weights).sum(axis=1) / weights.sum(axis=1)
    shape = np.log1p(-rate[:, None] * excesses).mean(axis=1)
    return (length * shape + 5) / (length + 10), -shape / rate


def tail_shape(log_weights: Floats) -> float:
    """Pareto k of one set of weights. Below 0.5, their variance is finite."""
    largest = np.sort(log_weights)[-tail_length(log_weights.size) - 1 :]
    weights = np.exp(largest - largest[-1])
    return float(fit_tails(np.maximum(weights[None, 1:] - weights[0], 1e-300))[0][0])
