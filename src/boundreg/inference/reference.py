"""The t and F distributions to which Wald statistics and likelihood ratios are referred."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from boundreg.arrays import Floats

# With fewer degrees of freedom than this, the data hold no replication to test against.
_LEAST_FREEDOM = 0.1


class Reference(NamedTuple):
    """A statistic for q coefficients, over q × `scale`, is F on q and `freedom` degrees."""

    # The variance that is left once its bias is removed, over the one that the fit reports.
    scale: Floats
    freedom: Floats
    # The part of `scale` that is due to a variance which the fit holds at zero, though the
    # residuals would take it lower. It is 1 otherwise.
    scatter: Floats

    def reach(self, level: float) -> Floats:
        """Half the width of an interval, in the fit's standard errors."""
        from scipy.special import stdtrit

        # The quantile is dear, and most rows of a prediction share their degrees of freedom.
        distinct, back = np.unique(self.freedom.astype(np.float32), return_inverse=True)
        tested = distinct >= _LEAST_FREEDOM
        quantiles = np.where(tested, stdtrit(distinct.astype(float), (1 + level) / 2), np.inf)
        return quantiles[back].reshape(self.freedom.shape) * np.sqrt(self.scale)

    def wald_test(self, statistic: Floats, removed: Floats | float = 1.0) -> Floats:
        from scipy.special import fdtrc

        found = fdtrc(removed, np.minimum(self.freedom, 1e9), statistic / (removed * self.scale))
        return np.where(self.freedom >= _LEAST_FREEDOM, found, np.nan)

    def ratio_test(self, ratio: Floats, removed: Floats | float) -> Floats:
        """The test of the normal linear model that would have given this likelihood ratio.

        There W = n (exp(LR / n) − 1). But a variance that is held at its floor does not follow
        the squares until they pass it, and up to there W = LR.
        """
        units = np.clip(self.freedom, _LEAST_FREEDOM, 1e9) * self.scale / self.scatter
        each, room = np.maximum(ratio, 0) / units, np.maximum(1 - self.scatter, 0)
        with np.errstate(over="ignore"):
            gain = np.where(each < room, each, room + np.expm1(each - room))
        return self.wald_test(gain * units, removed)


def of_least_squares(rows: np.ndarray, coefficients: np.ndarray | int) -> Reference:
    freedom = np.maximum(rows - coefficients, 1e-9)
    return Reference(rows / freedom, freedom, np.ones_like(freedom))


def plain_p_value(statistic: Floats | float, removed: Floats | float) -> Floats:
    """Of a likelihood ratio or a squared Wald statistic, from χ²."""
    from scipy.special import chdtrc, erfc

    statistic = np.maximum(statistic, 0)
    return erfc(np.sqrt(statistic / 2)) if np.all(removed == 1) else chdtrc(removed, statistic)


def normal_reach(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)
