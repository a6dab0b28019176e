"""Tests and intervals that hold for a whole family of correlated estimates at once."""

from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Floats
from boundreg.numerics.threads import slices

# Directions × estimates that are worked through, within these powers of two of directions.
_BUDGET, _FEWEST, _MOST = 4_000_000, 12, 15
_AT_ONCE = 500_000
_BINS = 128


@dataclass(frozen=True)
class LargestT:
    """The largest |t| of a multivariate t distribution: Tukey's and Dunnett's statistic.

    With unit rows uⱼ of rank r, tⱼ = R uⱼ·θ for a uniform direction θ, and R² / r is F(r, ν). So
    P(max |tⱼ| > t) = E G(t / maxⱼ |uⱼ·θ|) for R's tail G, and Bonferroni's bound k P(|t₁| > t) is
    E Σⱼ G(t / |uⱼ·θ|). Fixed quasi-random directions give the ratio of the two, which needs far
    fewer of them than either does, and tends to 1 far out in the tail.
    """

    count: int
    rank: int
    freedom: float
    # Values of |u·θ|, and how often each is a direction's largest, and any of its own.
    lengths: Floats
    largest: Floats
    every: Floats

    @staticmethod
    def of(root: Floats, freedom: float) -> "LargestT":
        """`root` times its transpose is the estimates' covariance."""
        from scipy.special import ndtri
        from scipy.stats import qmc

        axes, sizes, _ = np.linalg.svd(_unit_rows(root), full_matrices=False)
        rows = (axes * sizes)[:, sizes > 1e-6 * sizes[0]]
        power = int(np.clip(np.log2(_BUDGET / len(rows)), _FEWEST, _MOST))
        cube = qmc.Sobol(rows.shape[1], seed=0).random_base2(power)
        directions = _unit_rows(ndtri(np.maximum(cube, 1e-12)))
        # No direction is likely to come nearer than this to a row.
        top = min(1.0, 7 / np.sqrt(rows.shape[1]))
        largest, every = np.zeros((2, _BINS))
        for piece in slices(len(directions), _AT_ONCE // len(rows)):
            lengths = np.abs(directions[piece] @ rows.T)
            bins = np.minimum((lengths * (_BINS / top)).astype(np.int64), _BINS - 1)
            largest += np.bincount(bins.max(axis=1), minlength=_BINS)
            every += np.bincount(bins.ravel(), minlength=_BINS)
        middles, seen = (np.arange(_BINS) + 0.5) * top / _BINS, every > 0
        freedom = float(np.clip(freedom, 0.5, 1e7))
        return LargestT(
            len(rows), rows.shape[1], freedom, middles[seen], largest[seen], every[seen]
        )

    def adjusted(self, p_values: Floats) -> Floats:
        """The chance that any of the family has a two-sided p-value as small as each of these."""
        from scipy.special import fdtrc, stdtrit

        t = stdtrit(self.freedom, np.maximum(p_values, 1e-100) / 2)
        tails = fdtrc(self.rank, self.freedom, np.square(t[:, None] / self.lengths) / self.rank)
        share = (tails @ self.largest + 1e-300) / (tails @ self.every + 1e-300)
        return np.clip(self.count * p_values * share, p_values, 1)

    def level_of_each(self, level: float) -> float:
        """The level of single intervals that all hold together with this probability."""
        from scipy.optimize import brentq

        def excess(p_value: float) -> float:
            return self.adjusted(np.array([p_value]))[0] - (1 - level)

        return 1 - brentq(excess, 0.5 * (1 - level) / self.count, 1 - level, xtol=1e-14)


def _unit_rows(matrix: Floats) -> Floats:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def credible_box(draws: Floats, level: float) -> Floats:
    """Ends, (2, quantities), that hold this share of the draws of all the quantities at once.

    Every equal-tailed interval is stretched about its median by one factor, so skew is kept.
    """
    low, middle, high = np.quantile(draws, [(1 - level) / 2, 0.5, (1 + level) / 2], axis=1)
    reaches, needed = np.array([low - middle, high - middle]), np.zeros(draws.shape[1])
    for own, centre, (below, above) in zip(draws, middle, reaches.T, strict=True):
        needed = np.maximum(needed, np.maximum((own - centre) / below, (own - centre) / above))
    return middle + max(np.quantile(needed, level), 1) * reaches


def holm(p_values: Floats) -> Floats:
    order, adjusted = np.argsort(p_values), np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
