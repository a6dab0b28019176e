"""Estimates of how well a fit predicts, row by row: their common form, and WAIC."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from boundreg.analysis.pieces import Estimate, NotApplicable, require_posterior
from boundreg.analysis.pointwise import by_row, log_mean_exp, over_log_densities
from boundreg.analysis.tables import require_distribution
from boundreg.arrays import Floats
from boundreg.errors import plural
from boundreg.estimates import PointEstimate
from boundreg.model.model import Model
from boundreg.model.row_averages import row_averages

WITHOUT_DRAWS = "This fit has kfold() and, by maximum likelihood, aic."


@dataclass(frozen=True, eq=False)
class Scores:
    """The deviances of independent units (rows, or groups), and how often each one occurs."""

    values: Floats
    repeats: Floats

    @property
    def se(self) -> float:
        """The standard error of their total."""
        centre = np.average(self.values, weights=self.repeats)
        return math.sqrt(self.repeats @ np.square(self.values - centre))

    def __sub__(self, other: "Scores") -> "Scores":
        return Scores(self.values - other.values, self.repeats)


@dataclass(frozen=True, eq=False, repr=False)
class Criterion:
    """Predictive error on the deviance scale, −2 × elpd: smaller is better."""

    name: str
    # Each row's share of `value`, its weight included.
    pointwise: pd.Series
    scores: Scores
    effective_parameters: float
    # For leave-one-out: each row's Pareto k, the labels of the rows that were refitted, and of
    # those that needed it and were not.
    pareto_k: pd.Series | None = None
    refitted: tuple[object, ...] = ()
    unreliable: tuple[object, ...] = ()

    @property
    def value(self) -> float:
        return float(self.pointwise.to_numpy().sum())

    @property
    def se(self) -> float:
        return self.scores.se

    @property
    def elpd(self) -> float:
        """The expected log predictive density."""
        return -self.value / 2

    def __repr__(self) -> str:
        parts = [f"{self.name} {self.value:,.1f} (SE {self.se:,.1f})", f"elpd {self.elpd:,.1f}"]
        if not math.isnan(self.effective_parameters):
            parts.append(f"{self.effective_parameters:,.1f} effective parameters")
        parts.append(plural(len(self.pointwise), "row"))
        if self.pareto_k is not None:
            parts.append(f"largest Pareto k {self.pareto_k.max():.2f}")
            parts.append(f"{len(self.refitted):,} refitted, {len(self.unreliable):,} unreliable")
        return f"<{', '.join(parts)}>"


def from_rows(model: Model, name: str, elpd: Floats, effective_parameters: float) -> Criterion:
    """A criterion from the log predictive density of one copy of each row."""
    scores = Scores(-2 * elpd, model.observed.frequencies)
    pointwise = by_row(model, scores.values * scores.repeats, name.lower())
    return Criterion(name, pointwise, scores, float(effective_parameters))


def splits_by_row(model: Model, estimate: Estimate) -> bool:
    """A marginal likelihood, with random effects integrated out, is no sum over rows."""
    return not (isinstance(estimate, PointEstimate) and model.has_blocks)


def pointwise_log_likelihood(model: Model, estimate: Estimate) -> pd.Series:
    require_distribution(model, "pointwise_log_likelihood()")
    if not splits_by_row(model, estimate):
        raise NotApplicable(
            "Random effects and smooths are integrated out of this fit's likelihood, so it is not "
            "a sum over rows. Use kfold().pointwise, or method='bayes'."
        )
    (values,) = row_averages(model, estimate.draws, [model.log_density])
    return by_row(model, values * model.observed.weights, "log_likelihood")


def waic(model: Model, estimate: Estimate) -> Criterion:
    require_distribution(model, "waic()")
    draws = require_posterior(estimate, "waic()", WITHOUT_DRAWS).draws

    def fit_and_penalty(values: Floats) -> Floats:
        return np.array([log_mean_exp(values), values.var(axis=1, ddof=1)])

    fit, penalty = over_log_densities(model, draws, fit_and_penalty)
    return from_rows(model, "WAIC", fit - penalty, penalty @ model.observed.frequencies)
