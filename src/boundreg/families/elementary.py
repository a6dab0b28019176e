"""The simple distributions that families are mixed from.

Densities and moments are expressions, so that they can be differentiated. CDFs and random draws
take the values of an elementary's `parameters` as arrays of one shape.
"""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from boundreg.arrays import Floats
from boundreg.families.supports import Counts, Interval, Support
from boundreg.families.supports.counts import TRIALS
from boundreg.numerics import functions as f
from boundreg.numerics.evaluate import evaluate_one
from boundreg.numerics.expression import ONE, ZERO, Expression, lift, variable
from boundreg.numerics.links import Share
from boundreg.numerics.special import (
    HALF_LOG_TWO_PI,
    log_beta,
    log_beta_fraction,
    log_rising,
    stirling_error,
)
from boundreg.numerics.tails import relative_lower_tail

# Past this, the continued fraction needs so many terms that SciPy's expansions are quicker.
_LARGEST_QUICK_PRECISION = 1e5
_GAUSS_LEGENDRE = [part.tolist() for part in np.polynomial.legendre.leggauss(6)]


class Elementary:
    """`mean` and `variance` describe the underlying share, before any binomial sampling."""

    support: ClassVar[Support] = Interval()

    @property
    def parameters(self) -> tuple[Expression, ...]:
        return ()

    @property
    def mean(self) -> Expression:
        raise NotImplementedError

    @property
    def variance(self) -> Expression:
        return ZERO

    @property
    def rho(self) -> Expression:
        """The variance over the largest that the mean allows."""
        return self.variance / f.at_least(self.mean * (1 - self.mean), 1e-300)

    def log_density(self, y: Expression) -> Expression:
        raise NotImplementedError

    def log_interval(self, low: Expression, high: Expression) -> Expression:
        """log P(low < Y < high), for continuous atoms."""
        raise NotImplementedError

    def log_power_integral(self, power: Expression, *, logit_scale: bool) -> Expression | None:
        """log ∫ f^power, with f the density of y or of its logit, where a divergence is defined."""
        return None

    def cdf(self, y: Floats, *values: Floats) -> Floats:
        raise NotImplementedError

    def draw(self, rng: Generator, size: int, *values: Floats) -> Floats:
        raise NotImplementedError


@dataclass(frozen=True)
class Mass(Elementary):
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
class UniformDistribution(Elementary):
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
class BetaDistribution(Elementary):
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

    @property
    def rho(self) -> Expression:
        return 1 / (1 + self.precision)

    def log_density(self, y: Expression) -> Expression:
        return self._log_kernel(y) - (f.log(y) + f.log1p(-y))

    def _log_kernel(self, y: Expression) -> Expression:
        """log(y^a (1 − y)^b / B(a, b)), with the large terms of log B cancelled by hand."""
        (a, b), share = self.shapes, self.share
        closeness = a * (f.log(y) - share.log) + b * (f.log1p(-y) - share.log_rest)
        constant = 0.5 * f.log(self.precision) - HALF_LOG_TWO_PI + stirling_error(self.precision)
        rest = 0.5 * (share.log + share.log_rest) - stirling_error(a) - stirling_error(b)
        return f.at_most(closeness, 0) + constant + rest

    def _log_tail(self, x: Expression, wanted: Expression = ONE) -> tuple[Expression, Expression]:
        """The log of the tail beyond x that does not hold the bulk, and whether that is the upper.

        Where it is not `wanted` it is finite, wrong and quick.
        """
        a, b = self.shapes
        upper, on_bound = f.greater(x * (a + b + 2), a + 1), f.equal(x, 0) + f.equal(x, 1)
        upper, x = f.where(on_bound, x, upper), f.where(on_bound, 0.5, x)
        near, far = f.where(upper, b, a), f.where(upper, a, b)
        reach = f.where(upper, 1 - x, x) * (wanted * (1 - on_bound))
        tail = self._log_kernel(x) - f.log(near) + log_beta_fraction(reach, near, far)
        return f.where(on_bound, -np.inf, tail), upper

    def log_interval(self, low: Expression, high: Expression) -> Expression:
        narrow, by_nodes = self._log_narrow_interval(low, high)
        (first, above), (second, reaches_above) = (
            self._log_tail(x, 1 - narrow) for x in (low, high)
        )
        # On one side of the bulk it is one tail less another; across it, the whole less both.
        across = reaches_above - above
        outer = f.where(across, 0, f.where(above, first, second))
        inner = f.where(above, second, first) - outer
        rest = -f.expm1(f.at_most(inner, 0)) - f.exp(f.where(across, second, -np.inf))
        return f.where_needed(1 - narrow, outer + f.log(f.at_least(rest, 1e-30)), by_nodes)

    def log_power_integral(self, power: Expression, *, logit_scale: bool) -> Expression | None:
        """On the response's scale it is NaN unless both shapes exceed 1 − 1 / power."""
        if self.support.is_discrete:
            return None
        raised = [power * shape - (0 if logit_scale else power - 1) for shape in self.shapes]
        return log_beta(*raised) - power * log_beta(*self.shapes)

    def _log_narrow_interval(self, low: Expression, high: Expression) -> tuple[Expression, ...]:
        """Whether the density of logit(y) changes so little that Gauss-Legendre is exact to 1e-9,
        and what that gives. A difference of two tails would be slower, and lose digits."""
        a, inside = self.shapes[0], f.greater(low, 0) * f.greater(1, high)
        ends = [f.logit(f.where(inside, end, 0.5)) for end in (low, high)]
        middle, half = (ends[0] + ends[1]) / 2, f.where(inside, (ends[1] - ends[0]) / 2, 1)
        y = f.sigmoid(middle)
        slope, curvature = a - self.precision * y, self.precision * (y * (1 - y))
        narrow = f.greater(2 / (half * half) - 4, slope * slope + 3 * curvature)
        # In other rows the sum is unused, and must only stay finite.
        total, a, precision = ZERO, a * narrow, self.precision * narrow
        for node, weight in zip(*_GAUSS_LEGENDRE, strict=True):
            # The log density rises from the middle by a·step − φ·log((1 − y) + y·e^step).
            step = node * half
            rise = a * step - precision * f.log1p(y * f.expm1(step))
            total += weight * f.exp(rise)
        return narrow, self._log_kernel(y) + f.log(half * total)

    def cdf(self, y: Floats, *values: Floats) -> Floats:
        a, b = values
        if np.fmax.reduce(a + b, axis=None, initial=0) < _LARGEST_QUICK_PRECISION:
            return evaluate_one(_beta_cdf(), {"y": np.clip(y, 0, 1), "a": a, "b": b})
        from scipy.special import betainc

        return betainc(a, b, np.clip(y, 0, 1))

    def draw(self, rng: Generator, size: int, *values: Floats) -> Floats:
        return strictly_inside(rng.beta(values[0], values[1]))


@dataclass(frozen=True)
class Binomial(Elementary):
    share: Share
    support = Counts()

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
class BetaBinomial(BetaDistribution):
    support = Counts()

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
    beta = BetaDistribution(Share.of(a / (a + b), b / (a + b)), a + b)
    tail, upper = beta._log_tail(variable("y"))
    tail = f.at_most(tail, 0)
    return f.where(upper, -f.expm1(tail), f.exp(tail))


def _log_choose(y: Expression) -> Expression:
    fewer = f.minimum(y, TRIALS - y)
    return log_rising(TRIALS - fewer + 1, fewer) - log_rising(1, fewer)


def _log_beta_binomial(y: Expression, a: Expression, b: Expression, phi: Expression) -> Expression:
    return _log_choose(y) + log_rising(a, y) + log_rising(b, TRIALS - y) - log_rising(phi, TRIALS)


def _within_support(y: Floats, trials: Floats, cdf: Floats) -> Floats:
    return np.where(y < 0, 0.0, np.where(y >= trials, 1.0, np.clip(cdf, 0, 1)))


def strictly_inside(y: Floats) -> Floats:
    return np.clip(y, np.finfo(float).tiny, np.nextafter(1, 0))
