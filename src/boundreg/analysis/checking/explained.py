"""How much of the response's variation a model explains."""

import numpy as np
import pandas as pd

from boundreg.analysis.pieces import Estimate
from boundreg.analysis.prediction.averages import average_over_rows
from boundreg.analysis.prediction.quadrature import expected
from boundreg.analysis.prediction.scenarios import distribution_reads, scenario_of
from boundreg.arrays import Floats
from boundreg.errors import fraction
from boundreg.estimates import SHARE, PointEstimate
from boundreg.model.model import Model
from boundreg.model.row_averages import row_averages


def r_squared(model: Model, estimate: Estimate, level: float) -> pd.DataFrame:
    """Both count known groups and smooths as explanation. Counts are taken as proportions."""
    rows = [[efron(model, estimate), np.nan, np.nan], _bayesian(model, estimate, level)]
    index = pd.Index(["efron", "bayesian"], name="r_squared", dtype=object)
    return pd.DataFrame(rows, index, ["estimate", "lower", "upper"])


def efron(model: Model, estimate: Estimate) -> float:
    """1 − SSE / SST, from the fitted means."""
    shares, weights = model.observed.shares, model.observed.weights
    if shares.min() == shares.max():
        return np.nan
    (fitted,) = row_averages(model, estimate.draws, [model.distribution.regular_mean])
    total = weights @ np.square(shares - np.average(shares, weights=weights))
    return float(1 - weights @ np.square(shares - fitted) / total)


def _bayesian(model: Model, estimate: Estimate, level: float) -> list[float]:
    """The variance of the means, over itself plus the mean variance (Gelman et al. 2019)."""
    level, distribution, points = fraction("level", level), model.distribution, estimate.points
    if not model.family.has_distribution:
        return [np.nan] * 3
    scenario = scenario_of(model, None, distribution_reads(model), None)
    # Sums about the first row's mean lose no precision, and are exactly 0 for a constant mean.
    origin = expected([distribution.mean], scenario.take(slice(1)).inputs(points))[0]

    def moments(rows: slice) -> Floats:
        mean, variance = expected(
            [distribution.mean, distribution.variance], scenario.take(rows).inputs(points)
        )
        return np.array([mean - origin, np.square(mean - origin), variance])

    shift, square, noise = average_over_rows(model.observed.weights, len(points), moments)
    signal = np.maximum(square - shift * shift, 0)
    summary = estimate.summarise((signal / (signal + noise))[None], level, SHARE)
    if isinstance(estimate, PointEstimate) and any(scenario.grouped()):
        # Such a fit does not hold the covariance of one group's effect with another's.
        return [summary.estimate[0], np.nan, np.nan]
    return [summary.estimate[0], summary.lower[0], summary.upper[0]]
