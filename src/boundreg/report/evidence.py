"""The analyses behind a report, each run once, with a reason for any that cannot be."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from boundreg.analysis.checking.at_a_glance import few_draws, quick_residuals
from boundreg.analysis.checking.dependence import CORRELATION, check_with_categories
from boundreg.analysis.checking.explained import efron
from boundreg.analysis.checking.influence import influence
from boundreg.analysis.comparison.model_terms import terms_of
from boundreg.analysis.comparison.terms import anova
from boundreg.analysis.margins import responses
from boundreg.analysis.streams import within_budget
from boundreg.errors import FitWarning
from boundreg.estimates import PointEstimate, Posterior
from boundreg.fitting.fitted import Fitted
from boundreg.report.comparisons import Comparisons
from boundreg.report.omissions import Omissions
from boundreg.report.rendering import Summary

# Rows × draws that influence may cost, and rows × parameters × terms that the terms' refits may.
_FOR_INFLUENCE, _FOR_REFITS = 40_000_000, 2_000_000
# A search among several optima, or over random effects, costs about so many plain ones.
_SLOW_SEARCH = 30


@dataclass(frozen=True, eq=False)
class Evidence:
    fit: Fitted
    summary: Summary
    omissions: Omissions = field(default_factory=Omissions)

    @cached_property
    def responses(self) -> dict[str, Fitted]:
        return responses(self.fit)

    @cached_property
    def comparisons(self) -> Comparisons:
        return Comparisons(self.fit, self.omissions)

    @cached_property
    def tests(self) -> pd.DataFrame | None:
        """Of each term: Wald's, where likelihood ratios would take long."""
        model, estimate = self.fit.model, self.fit.estimate
        if not (terms := len(terms_of(model))):
            return None
        cost = model.rows * terms * getattr(estimate, "parameters", 0) * len(self.responses)
        if model.has_blocks or model.family.is_mixture:
            cost *= _SLOW_SEARCH
        work = partial(anova, self.fit, test="wald" if cost > _FOR_REFITS else None)
        return self.omissions.attempt("the tests of terms", work)

    @cached_property
    def checks(self) -> pd.DataFrame | None:
        """By (statistic, category), with the `sides` on which each can fail, and the smaller
        p-value among them, its `tail`. Shares at a bound that nothing reaches are left out.
        """
        work = partial(check_with_categories, self.fit.model, self.fit.estimate, None, None, 0.95)
        if (table := self.omissions.attempt("the predictive checks", work)) is None:
            return None
        names = table.index.get_level_values(0)
        if table.index.nlevels == 1:
            table.index = pd.MultiIndex.from_product([names, [""]])
        idle = names.isin(["zeros", "ones"]) & (table["observed"] + table["upper"] == 0)
        # Residuals from a point estimate are too small by construction, and a trend by luck.
        one_sided = names.str.startswith("trend(") | (names == CORRELATION)
        if isinstance(self.fit.estimate, PointEstimate):
            one_sided |= names == "dispersion"
        tail = table["p_value"].where(one_sided, table[["p_value", "p_at_most"]].min(axis=1))
        return table.assign(tail=tail, sides=2 - one_sided)[~idle]

    @cached_property
    def residuals(self) -> dict[Fitted, pd.Series] | None:
        """Of each response."""
        fits = self.responses.values()
        return self.omissions.attempt(
            "the residuals", lambda: {f: quick_residuals(f) for f in fits}
        )

    @cached_property
    def r_squared(self) -> list[float]:
        """Efron's, of each response that has one."""
        found = (efron(fit.model, few_draws(fit)) for fit in self.responses.values())
        return [share for share in found if np.isfinite(share)]

    @cached_property
    def influence(self) -> pd.DataFrame | None:
        estimate, what = self.fit.estimate, "each row's influence"
        if isinstance(estimate, PointEstimate) and estimate.covariance != "observed":
            self.omissions.add(what, "Under this covariance it needs a refit: call influence().")
            return None
        if len(estimate.points) * self.fit.rows * len(self.responses) > _FOR_INFLUENCE:
            self.omissions.add(what, "With so many rows it is slow: call influence().")
            return None
        few = within_budget(estimate, self.fit.rows, _FOR_INFLUENCE // 20, 500)
        if isinstance(few, Posterior) and few is not estimate:
            # Thinned draws need not divide evenly among the chains.
            few = replace(few, chains=1)
        with warnings.catch_warnings():
            # The figure's caption says that the largest values are approximate without refits.
            warnings.filterwarnings("ignore", ".*influence", FitWarning)
            return self.omissions.attempt(what, partial(influence, self.fit.model, few, 0))
