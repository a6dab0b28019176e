"""Residuals and fitted means for the eye: from fewer draws where the rows are many."""

import pandas as pd

from boundreg.analysis.checking.residuals import residuals
from boundreg.analysis.pieces import Estimate
from boundreg.analysis.prediction.scenarios import in_declared_units
from boundreg.analysis.streams import within_budget
from boundreg.arrays import Floats
from boundreg.fitting.fitted import Fitted
from boundreg.model.row_averages import row_averages


def few_draws(fit: Fitted) -> Estimate:
    return within_budget(fit.estimate, fit.rows, 4_000_000, 40)


def fitted_means(fit: Fitted) -> Floats:
    """In declared units."""
    model = fit.model
    (means,) = row_averages(model, few_draws(fit).draws, [model.distribution.regular_mean])
    return in_declared_units(model, means)


def quick_residuals(fit: Fitted, kind: str | None = None, seed: int | None = None) -> pd.Series:
    """CDFs are dear, and with very many rows the draws differ by less than a plot shows."""
    kind = kind or ("quantile" if fit.model.family.has_distribution else "pearson")
    few = within_budget(fit.estimate, fit.rows, 2_000_000, 20)
    return residuals(fit.model, few if fit.rows > 20_000 else fit.estimate, kind, seed)
