"""Priors that a term's coefficients in several categories have jointly, whatever their order.

`log_density` is up to a constant, and `draw` gives (coefficients, draws).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from boundreg.arrays import Floats
from boundreg.numerics import functions as f
from boundreg.numerics import pooling
from boundreg.numerics.expression import ZERO, Expression, total
from boundreg.priors import Beta, Cauchy, Normal, Prior, StudentT, Uniform
from boundreg.records import saved_as


@saved_as("multivariate t of log ratios")
@dataclass(frozen=True)
class LogRatioT:
    """Its scale matrix is scale² (I + 11ᵀ) / 2, as for differences from a value of the reference's
    own. So the log ratio of any two categories is a t of this scale."""

    freedom: float
    scale: float
    words = "for any two categories alike"

    def log_density(self, ratios: Sequence[Expression]) -> Expression:
        count, whole = len(ratios), pooling.pooled(ratios)
        squares = pooling.pooled(x * x for x in ratios) - whole * whole / (count + 1)
        if self.freedom == math.inf:
            return -squares / self.scale**2
        return -0.5 * (self.freedom + count) * f.log1p(squares * (2 / self.scale**2 / self.freedom))

    def draw(self, count: int, draws: int, rng: Generator) -> Floats:
        own = rng.normal(0, self.scale / math.sqrt(2), (count + 1, draws))
        if self.freedom < math.inf:
            own /= np.sqrt(rng.chisquare(self.freedom, draws) / self.freedom)
        return own[1:] - own[0]


@saved_as("Dirichlet of log ratios")
@dataclass(frozen=True)
class LogRatioDirichlet:
    """The shares are Dirichlet(a, …, a), so that of one among any two is Beta(a, a)."""

    a: float
    words = "for any two categories alike"

    def log_density(self, ratios: Sequence[Expression]) -> Expression:
        return self.a * (total(ratios) - (len(ratios) + 1) * pooling.log_sum_exp([ZERO, *ratios]))

    def draw(self, count: int, draws: int, rng: Generator) -> Floats:
        shape = count + 1, draws
        own = np.log(rng.standard_gamma(self.a + 1, shape))
        own -= rng.standard_exponential(shape) / self.a
        return own[1:] - own[0]


@saved_as("uniform average odds")
@dataclass(frozen=True)
class UniformOnAverage:
    """For logits: the share with their average odds is uniform, and so is the way in which the
    categories divide those odds. All can then be near 0 about as easily as one share can."""

    words = "at the average odds of the categories"

    def log_density(self, logits: Sequence[Expression]) -> Expression:
        count = len(logits)
        average = pooling.log_sum_exp(logits) - math.log(count)
        return total(logits) - count * average + f.log_sigmoid(average) - f.softplus(average)

    def draw(self, count: int, draws: int, rng: Generator) -> Floats:
        parts = rng.standard_exponential((count, draws))
        return rng.logistic(size=draws) + np.log(parts / parts.mean(axis=0))


SharedPrior = LogRatioT | LogRatioDirichlet | UniformOnAverage


def of_log_ratios(prior: Prior) -> SharedPrior | None:
    """The joint prior under which every log ratio has this one, if there is such a thing."""
    match prior:
        case Normal(0, sd):
            return LogRatioT(math.inf, sd)
        case StudentT(df, 0, scale):
            return LogRatioT(df, scale)
        case Cauchy(0, scale):
            return LogRatioT(1, scale)
        case Beta(a, b) if a == b:
            return LogRatioDirichlet(a)
        case Uniform(0, 1):
            return LogRatioDirichlet(1)
    return None
