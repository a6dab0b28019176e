"""The simple distributions that families are mixed from.

Densities and moments are expressions, so that they can be differentiated. CDFs and random draws
take the values of an atom's `parameters` as arrays of one shape.
"""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from boundreg.arrays import Floats
from boundreg.numerics import functions as f
from boundreg.numerics.evaluate import evaluate_one
from boundreg.numerics.expression import ZERO, Expression, lift, variable
from boundreg.numerics.links import Share
from boundreg.numerics.special import (
    HALF_LOG_TWO_PI,
    log_beta_fraction,
    log_rising,
    stirling_error,
)
from boundreg.numerics.tails import relative_lower_tail

TRIALS = variable("trials")
# Past this, the continued fraction needs so many terms that SciPy's expansions are quicker.
_LARGEST_QUICK_PRECISION = 1e5


class Atom:
    """`mean` and `variance` describe the underlying share, before any binomial sampling."""

    counts: ClassVar[bool] = False

    @property
    def parameters(self) -> tuple[Expression, ...]:
        return ()

    @property
    def mean(self) -> Expression:
        raise NotImplementedError

    @property
    def variance(self) -> Expression:
        return ZERO

    def log_density(self, y: Expression) -> Expression:
        raise NotImplementedError

    def log_interval(self, low: Expression, high: Expression) -> Expression:
        """log P(low < Y < high), for continuous atoms."""
        raise NotImplementedError

    def cdf(self, y: Floats, *values: Floats) -> Floats:
        raise NotImplementedError

    def draw(self, rng: Generator, size: int, *values: Floats) -> Floats:
        raise NotImplementedError


@dataclass(frozen=True)
class Mass(Atom):
    """All probability at one bound."""

    at: float

    @property
    def mean(self) -> Expression:
        return lift(self.at)

    def cdf(self, y: Floats, *values: Floats) -> Floats:
        return (y >= self.at).astype(float)

    def draw(self, rng: Generator, size: int, *values: Floats) -> Floats:
        return np.full(size, self.at)


@dataclass(frozen=True)
class Uniform(Atom):
    @property
    def mean(self) -> Expression:
        return lift(1 / 2)

    @property
    def variance(self) -> Expression:
        return lift(1 / 12)

    def log_density(self, y: Expression) -> Expression:
        return ZERO

    def log_interval(self, low: Expression, high: Expression) -> Expression:
        return f.log(high - low)

    def cdf(self, y: Floats, *values: Floats) -> Floats:
        return np.clip(y, 0, 1)

    def draw(self, rng: Generator, size: int, *values: Floats) -> Floats:
        return strictly_inside(rng.random(size))


@dataclass(frozen=True)
class Beta(Atom):
    share: Share
    precision: Expression

    @property
    def shapes(self) -> tuple[Expression, Expression]:
        return self.share.value * self.precision, self.share.rest * self.precision

    @property
    def parameters(self) -> tuple[Expression, ...]:
        return self.shapes

    @property
    def mean(self) -> Expression:
        return self.share.value

    @property
    def variance(self) -> Expression:
        return self.share.value * self.share.rest / (1 + self.precision)

    def log_density(self, y: Expression) -> Expression:
        return self._log_kernel(y) - (f.log(y) + f.log1p(-y))

    def _log_kernel(self, y: Expression) -> Expression:
        """log(y^a (1 − y)^b / B(a, b)), with the large terms of log B cancelled by hand."""
        (a, b), share = self.shapes, self.share
        closeness = a * (f.log(y) - share.log) + b * (f.log1p(-y) - share.log_rest)
        constant = 0.5 * f.log(self.precision) - HALF_LOG_TWO_PI + stirling_error(self.precision)
        rest = 0.5 * (share.log + share.log_rest) - stirling_error(a) - stirling_error(b)
        return f.at_most(closeness, 0) + constant + rest

    def _log_tails(self, x: Expression) -> tuple[Expression, Expression]:
        """log P(Y < x) and log P(Y > x), each found from the smaller of the two."""
        a, b = self.shapes
        at_zero, at_one = f.equal(x, 0), f.equal(x, 1)
        x = f.where(at_zero + at_one, 0.5, x)
        upper = f.greater(x * (a + b + 2), a + 1)
        near, far = f.where(upper, b, a), f.where(upper, a, b)
        fraction = log_beta_fraction(f.where(upper, 1 - x, x), near, far)
        small = f.at_most(self._log_kernel(x) - f.log(near) + fraction, -1e-30)
        large = f.log_one_minus_exp(small)
        below, above = f.where(upper, large, small), f.where(upper, small, large)
        return (
            f.where(at_zero, -np.inf, f.where(at_one, 0, below)),
            f.where(at_one, -np.inf, f.where(at_zero, 0, above)),
        )

    def log_interval(self, low: Expression, high: Expression) -> Expression:
        (below_low, above_low), (below_high, above_high) = map(self._log_tails, (low, high))
        upper = f.greater(below_high, above_low)
        outer = f.where(upper, above_low, below_high)
        gap = f.where(upper, above_high, below_low) - outer
        return outer + f.log_one_minus_exp(f.at_most(gap, -1e-30))

    def cdf(self, y: Floats, *values: Floats) -> Floats:
        a, b = values
        if np.fmax.reduce(a + b, axis=None, initial=0) < _LARGEST_QUICK_PRECISION:
            return evaluate_one(_beta_cdf(), {"y": np.clip(y, 0, 1), "a": a, "b": b})
        from scipy.special import betainc

        return betainc(a, b, np.clip(y, 0, 1))

    def draw(self, rng: Generator, size: int, *values: Floats) -> Floats:
        return strictly_inside(rng.beta(values[0], values[1]))


@dataclass(frozen=True)
class Binomial(Atom):
    share: Share
    counts = True

    @property
    def parameters(self) -> tuple[Expression, ...]:
        return TRIALS, self.share.value

    @property
    def mean(self) -> Expression:
        return self.share.value

    def log_density(self, y: Expression) -> Expression:
        return _log_choose(y) + y * self.share.log + (TRIALS - y) * self.share.log_rest

    def cdf(self, y: Floats, *values: Floats) -> Floats:
        from scipy.special import betaincc

        trials, share = values
        count = np.clip(np.floor(y), 0, np.maximum(trials - 1, 0))
        return _within_support(y, trials, betaincc(count + 1, trials - count, share))

    def draw(self, rng: Generator, size: int, *values: Floats) -> Floats:
        return rng.binomial(values[0].astype(np.int64), np.minimum(values[1], 1)).astype(float)


@dataclass(frozen=True)
class BetaBinomial(Beta):
    counts = True

    @property
    def parameters(self) -> tuple[Expression, ...]:
        return TRIALS, *self.shapes

    def log_density(self, y: Expression) -> Expression:
        return _log_beta_binomial(y, *self.shapes, self.precision)

    def cdf(self, y: Floats, *values: Floats) -> Floats:
        trials, a, b = values
        count = np.clip(np.floor(y), 0, trials)
        shapes = variable("a"), variable("b")
        formula = f.exp(_log_beta_binomial(variable("y"), *shapes, shapes[0] + shapes[1]))
        here = evaluate_one(formula, {"y": count, "trials": trials, "a": a, "b": b})
        # Sum away from the mean, where the terms fall off.
        upper = count * (a + b) > trials * a
        mirrored = [np.where(upper, trials - count, count), np.array(trials)]
        mirrored += [np.where(upper, b, a), np.where(upper, a, b)]
        tail = np.empty(np.shape(count))
        relative_lower_tail(*(array.ravel() for array in (*mirrored, tail)))
        return _within_support(y, trials, np.where(upper, 1 - here * tail, here * (1 + tail)))

    def draw(self, rng: Generator, size: int, *values: Floats) -> Floats:
        trials, a, b = values
        return rng.binomial(trials.astype(np.int64), rng.beta(a, b)).astype(float)


@cache
def _beta_cdf() -> Expression:
    a, b = variable("a"), variable("b")
    beta = Beta(Share.of(a / (a + b), b / (a + b)), a + b)
    return f.exp(beta._log_tails(variable("y"))[0])


def _log_choose(y: Expression) -> Expression:
    fewer = f.minimum(y, TRIALS - y)
    return log_rising(TRIALS - fewer + 1, fewer) - log_rising(1, fewer)


def _log_beta_binomial(y: Expression, a: Expression, b: Expression, phi: Expression) -> Expression:
    return _log_choose(y) + log_rising(a, y) + log_rising(b, TRIALS - y) - log_rising(phi, TRIALS)


def _within_support(y: Floats, trials: Floats, cdf: Floats) -> Floats:
    return np.where(y < 0, 0.0, np.where(y >= trials, 1.0, np.clip(cdf, 0, 1)))


def strictly_inside(y: Floats) -> Floats:
    return np.clip(y, np.finfo(float).tiny, np.nextafter(1, 0))
