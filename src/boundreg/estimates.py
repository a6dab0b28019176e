"""What a method knows about the parameters, as points at which to evaluate any quantity.

Analysis computes a quantity at every point and hands the values to `summarise`, so that it needs
one code path for posterior draws and for an estimate with its covariance.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from boundreg.arrays import Floats
from boundreg.errors import fraction
from boundreg.inference.convergence import Convergence
from boundreg.inference.reference import Reference, normal_reach
from boundreg.model.points import Points
from boundreg.records import saved_as

# The distance, in standard errors, of the points that give the delta method its slopes.
STEP = 1e-3


class Scale(NamedTuple):
    """A scale on which a quantity is nearer to normal, and on which its interval is built."""

    forward: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]
    # A posterior's mean is trusted while its SD is within this many robust spreads.
    heaviest_tails: float = np.inf


LINEAR = Scale(lambda x: x, lambda x: x)
POSITIVE = Scale(np.log, np.exp)
# A posterior of φ has no mean if it reaches ρ = 0, which its tails show. A ratio's seldom has one.
PRECISION = POSITIVE._replace(heaviest_tails=1.5)
RATIO = POSITIVE._replace(heaviest_tails=0.0)
SHARE = Scale(lambda x: np.log(x) - np.log1p(-x), lambda x: 1 / (1 + np.exp(-x)))
CORRELATION = Scale(np.arctanh, np.tanh)


class IntervalEstimate(NamedTuple):
    estimate: Floats
    se: Floats
    lower: Floats
    upper: Floats


@saved_as("posterior")
@dataclass(frozen=True, eq=False)
class Posterior:
    """`points` are the draws, chain after chain."""

    points: Points
    chains: int
    sampler: str
    # The sampler's own figures: acceptance, divergences, Pareto k, ...
    statistics: Mapping[str, float]
    # For the first columns of `Points.labelled`: all but those drawn after sampling, such as ν.
    convergence: Convergence
    # Format 1 files reported the mean and SD of every quantity, however heavy its tails.
    means_only: bool = False

    @property
    def draws(self) -> Points:
        """The points over which to average a density, or from which to simulate."""
        return self.points

    def summarise(
        self, values: Floats, level: float = 0.95, scale: Scale = LINEAR, *, hdi: bool = False
    ) -> IntervalEstimate:
        """Mean, SD, and the equal-tailed or shortest interval, for values (quantities, points).

        A median and a robust spread stand in where the mean need not exist, or where a few extreme
        draws pull it out of the central 95%.
        """
        level, count = fraction("level", level), len(self.points)
        ordered = np.sort(np.broadcast_to(values, (len(values), count)), axis=1)
        if hdi:
            span = int(level * count)
            first = np.argmin(ordered[:, span:] - ordered[:, : count - span], axis=1)
            lower, upper = (ordered[np.arange(len(ordered)), first + gap] for gap in (0, span))
        else:
            lower, upper = (_quantile(ordered, (1 + side * level) / 2) for side in (-1, 1))
        with np.errstate(over="ignore", invalid="ignore"):
            mean, sd = ordered.mean(axis=1), ordered.std(axis=1, ddof=1)
            median, robust = median_and_spread(ordered)
            central = (_quantile(ordered, 0.025) <= mean) & (mean <= _quantile(ordered, 0.975))
            trusted = self.means_only | (central & ~(sd > scale.heaviest_tails * robust))
        return IntervalEstimate(
            np.where(trusted, mean, median), np.where(trusted, sd, robust), lower, upper
        )


@saved_as("correction")
class Correction(NamedTuple):
    """What makes a point estimate's tests and intervals hold in small samples."""

    # From quantities' slopes along the axes, (quantities, axes), to their t distributions.
    reference: Callable[[Floats], Reference]
    # The move along the axes that removes the bias of the variances. Intervals are centred there.
    shift: Floats
    description: str


@saved_as("point estimate")
@dataclass(frozen=True, eq=False)
class PointEstimate:
    """An estimate with its covariance."""

    centre: Points
    # The columns, or axes, of a matrix whose product with its transpose is the covariance.
    root: Points
    # Directions in which the likelihood does not change: whatever moves along them has no
    # standard error.
    flat: Points
    # Where the response is on the unit interval; None for an estimator that is not a likelihood's.
    log_likelihood: float | None
    # The number of parameters estimated, not counting group effects.
    parameters: int
    covariance: str
    tuning: float | None = None
    # How random effects and smooths were integrated out: "quadrature", "laplace" or "propagation".
    integration: str | None = None
    # None gives Wald's intervals. It comes from the rows, so only a file without them holds it.
    correction: Correction | None = None

    @staticmethod
    def from_steps(points: Points, axes: int, *others: Any, **named: Any) -> "PointEstimate":
        """From the parameters at the vectors of `around`, and the fields that follow `flat`."""
        return PointEstimate(*differences(points, axes, STEP), *others, **named)

    @property
    def axes(self) -> int:
        return len(self.root)

    @cached_property
    def points(self) -> Points:
        """The estimate, a step forward along each axis, the same steps back, then flat steps."""
        parts = zip(*(vars(p).values() for p in (self.centre, self.root, self.flat)), strict=True)
        return Points(
            *({key: around(x[key][..., 0], r[key], f[key]) for key in x} for x, r, f in parts)
        )

    @property
    def draws(self) -> Points:
        """The points over which to average a density, or from which to simulate."""
        return self.centre

    def summarise(
        self, values: Floats, level: float = 0.95, scale: Scale = LINEAR, *, hdi: bool = False
    ) -> IntervalEstimate:
        """The plug-in value and the delta method's interval, for values (quantities, points)."""
        values = np.broadcast_to(values, (len(values), len(self.points)))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            scaled = scale.forward(values)
            spread = self._standard_error(scaled)
            # A value that never moves, such as a probability of exactly 0, is its own interval.
            fixed = (values == values[:, :1]).all(axis=1) & (len(self.flat) == 0)
            ends = [scale.back(scaled[:, 0] + move) for move in self._moves(scaled, spread, level)]
            se = np.where(
                np.isnan(spread) & ~fixed, np.nan, self._standard_error(values, flat=False)
            )
        return IntervalEstimate(
            values[:, 0].copy(), se, *(np.where(fixed, values[:, 0], end) for end in ends)
        )

    def slopes(self, values: Floats) -> Floats:
        """A matrix whose product with its transpose is the covariance of the quantities."""
        return (values[:, 1 : 1 + self.axes] - values[:, 1 + self.axes : 1 + 2 * self.axes]) / (
            2 * STEP
        )

    def reach(self, values: Floats, level: float) -> Floats:
        """Half the width of each quantity's interval, in its standard errors."""
        level = fraction("level", level)
        if self.correction is None:
            return np.full(len(values), normal_reach(level))
        return self.correction.reference(self._finite_slopes(values)).reach(level)

    def p_values(self, values: Floats) -> Floats:
        """Two-sided, of 0: below 1 − level just where the interval on this scale leaves 0 out."""
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.correction is None:
                z = np.abs(values[:, 0] / self._standard_error(values))
                return np.array([math.erfc(value / math.sqrt(2)) for value in z])
            centre = values[:, 0] + self.shift(values)
            # The interval is stretched to hold the estimate, so it holds a 0 on the way there.
            z = centre / self._standard_error(values) * (centre * values[:, 0] > 0)
            return self.correction.reference(self._finite_slopes(values)).wald_test(z * z)

    def shift(self, values: Floats) -> Floats:
        """How far each quantity moves when the variances lose their bias."""
        if self.correction is None:
            return np.zeros(len(values))
        return self._finite_slopes(values) @ self.correction.shift

    def _moves(self, values: Floats, se: Floats, level: float) -> tuple[Floats, Floats]:
        """From the estimate to the ends of its interval, which never leaves it out."""
        shift, half = self.shift(values), self.reach(values, level) * se
        return np.minimum(shift - half, 0), np.maximum(shift + half, 0)

    def _finite_slopes(self, values: Floats) -> Floats:
        return np.nan_to_num(self.slopes(values), nan=0, posinf=0, neginf=0)

    def _standard_error(self, values: Floats, *, flat: bool = True) -> Floats:
        se = np.sqrt(np.square(self.slopes(values)).sum(axis=1))
        drifts = (values[:, 1 + 2 * self.axes :] - values[:, :1]) / STEP
        return unless_drifting(se, drifts) if flat else se


def unless_drifting(se: Floats, drifts: Floats) -> Floats:
    """NaN for what moves along a flat direction. `drifts` has those on a further axis."""
    return np.where(np.abs(drifts).max(axis=-1, initial=0) <= 1e-2 * se, se, np.nan)


@saved_as("estimation")
@dataclass(frozen=True, eq=False)
class Estimation:
    """The result of estimation, with what the user should know about it."""

    estimate: Posterior | PointEstimate
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    # Why the draws cannot be trusted yet; empty if they can.
    unconverged: tuple[str, ...] = ()


def around(x: Floats, root: Floats, flat: Floats) -> Floats:
    """`PointEstimate.points` on the last axis, from a covariance's root and flat directions."""
    moves = np.concatenate([np.zeros((*x.shape, 1)), root, -root, flat], axis=-1)
    return x[..., None] + STEP * moves


def differences(points: Points, axes: int, step: float) -> tuple[Points, Points, Points]:
    """The inverse of `around`: the centre, the root and the flat directions."""
    forward, back = slice(1, 1 + axes), slice(1 + axes, 1 + 2 * axes)
    return (
        points.map(lambda a: a[..., :1].copy()),
        points.map(lambda a: (a[..., forward] - a[..., back]) / (2 * step)),
        points.map(lambda a: (a[..., back.stop :] - a[..., :1]) / step),
    )


def median_and_spread(ordered: Floats) -> tuple[Floats, Floats]:
    """Of sorted draws, (quantities, draws). The spread is a normal's SD: half the central 68%."""
    low, median, high = (_quantile(ordered, NormalDist().cdf(z)) for z in (-1, 0, 1))
    with np.errstate(invalid="ignore"):
        return median, (high - low) / 2


def _quantile(ordered: Floats, level: float) -> Floats:
    below, share = divmod(level * (ordered.shape[1] - 1), 1)
    low, high = ordered[:, int(below)], ordered[:, int(below) + 1]
    with np.errstate(invalid="ignore"):
        between = np.where(np.isinf(low) | (share == 0), low, low + share * (high - low))
    return np.where(np.isnan(ordered[:, -1]), np.nan, between)
