"""The penalised part of a periodic spline, in its Fourier basis."""

from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Floats
from boundreg.records import saved_as


@saved_as("harmonics")
@dataclass(frozen=True)
class Harmonics:
    """A cosine and a sine at each multiple of the cycle's frequency, less their means."""

    period: float
    means: Floats
    sizes: Floats

    def __call__(self, x: Floats) -> Floats:
        waves = _waves(x, self.period, len(self.sizes) // 2)
        return (waves - self.means[:, np.newaxis]) * self.sizes[:, np.newaxis]


def learn_harmonics(x: Floats, weights: Floats, period: float, count: int) -> Harmonics:
    """The first `count` harmonics, centred on the rows.

    Harmonic j has j⁴ times the squared second derivative of the first, so sizes of 1 / j² give
    standard normal coefficients the prior of the usual penalty, wherever the cycle starts. Over a
    whole cycle, their sum has an expected variance of one.
    """
    sizes = 1 / np.arange(1, count + 1) ** 2
    means = np.average(_waves(x, period, count), axis=1, weights=weights)
    return Harmonics(period, means, np.repeat(sizes / np.linalg.norm(sizes), 2))


def _waves(x: Floats, period: float, count: int) -> Floats:
    angles = np.outer(np.arange(1, count + 1), 2 * np.pi / period * (x % period))
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).reshape(2 * count, len(x))
