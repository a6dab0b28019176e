"""The analyses behind a report, each run once, with a reason for any that cannot be."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, TypeVar

import pandas as pd

from boundreg.analysis.checking.at_a_glance import few_draws, quick_residuals
from boundreg.analysis.checking.checks import check
from boundreg.analysis.checking.explained import r_squared
from boundreg.analysis.checking.influence import influence
from boundreg.analysis.prediction.averages import compared_levels, predictors
from boundreg.analysis.prediction.effects import effects
from boundreg.analysis.streams import within_budget
from boundreg.errors import FitWarning, InputError, some
from boundreg.estimates import Estimation, PointEstimate
from boundreg.fitting.fitted import Fitted
from boundreg.report.rendering import Summary

Result = TypeVar("Result")

# Rows × draws that the effects may cost together, and that influence may.
_FOR_EFFECTS, _FOR_INFLUENCE = 200_000_000, 40_000_000
_FEWEST_DRAWS = 400
_MOST_PREDICTORS, _MOST_LEVELS = 20, 30


@dataclass(frozen=True, eq=False)
class Evidence:
    fit: Fitted
    summary: Summary
    # What the report leaves out or abridges, and why.
    omissions: list[str] = field(default_factory=list)

    def attempt(self, what: str, work: Callable[[], Result]) -> Result | None:
        """A refusal costs the report one part, and the reader is told."""
        try:
            return work()
        except InputError as refusal:
            self.omissions.append(f"Left out: {what}. {refusal}")
            return None

    @cached_property
    def predictors(self) -> list[str]:
        """Those that move the mean."""
        return predictors(self.fit.model, self.fit.model.distribution.regular_mean.inputs)

    def levels(self, variable: str) -> tuple[Any, ...]:
        """Those that its effects compare; none if it has a slope."""
        model = self.fit.model
        return compared_levels(model, variable, model.distribution.regular_mean.inputs) or ()

    @cached_property
    def effects(self) -> dict[str, pd.DataFrame]:
        names = [n for n in self.predictors if len(self.levels(n)) <= _MOST_LEVELS]
        names = names[:_MOST_PREDICTORS]
        if rest := [name for name in self.predictors if name not in names]:
            self.omissions.append(
                f"Left out, for length: the effects of {some(rest, 10)}. effects() gives them."
            )
        model, estimate = self.fit.model, self.fit.estimate
        few = within_budget(estimate, model.rows * max(len(names), 1), _FOR_EFFECTS, _FEWEST_DRAWS)
        if names and few is not estimate:
            self.omissions.append(
                f"The effects come from {len(few.points):,} evenly spaced draws. "
                "effects() uses them all."
            )

        def effect(name: str) -> pd.DataFrame:
            return effects(Fitted(model, Estimation(few)), name).iloc[:, :4]

        found = {n: self.attempt(f"the effect of {n}", partial(effect, n)) for n in names}
        return {name: table.droplevel(0) for name, table in found.items() if table is not None}

    @cached_property
    def checks(self) -> pd.DataFrame | None:
        """With the `sides` on which each can fail and the smaller p-value among them, its `tail`.

        Shares at a bound that nothing reaches are left out.
        """
        table = self.attempt(
            "the predictive checks", partial(check, self.fit.model, self.fit.estimate)
        )
        if table is None:
            return None
        idle = table.index.isin(["zeros", "ones"]) & (table["observed"] + table["upper"] == 0)
        # Residuals from a point estimate are too small by construction, and a trend by luck.
        one_sided = table.index.str.startswith("trend(")
        if isinstance(self.fit.estimate, PointEstimate):
            one_sided |= table.index == "dispersion"
        tail = table["p_value"].where(one_sided, table[["p_value", "p_at_most"]].min(axis=1))
        return table.assign(tail=tail, sides=2 - one_sided)[~idle]

    @cached_property
    def residuals(self) -> pd.Series | None:
        return self.attempt("the residuals", partial(quick_residuals, self.fit))

    @cached_property
    def r_squared(self) -> float | None:
        table = self.attempt("R²", partial(r_squared, self.fit.model, few_draws(self.fit), 0.95))
        return None if table is None else table.loc["efron", "estimate"]

    @cached_property
    def influence(self) -> pd.DataFrame | None:
        estimate, reason = self.fit.estimate, ""
        if isinstance(estimate, PointEstimate) and estimate.covariance != "observed":
            reason = "Under this covariance it needs a refit"
        elif len(estimate.points) * self.fit.rows > _FOR_INFLUENCE:
            reason = "With so many rows it is slow"
        if reason:
            self.omissions.append(f"Left out: each row's influence. {reason}: call influence().")
            return None
        with warnings.catch_warnings():
            # The figure's caption says that the largest values are approximate without refits.
            warnings.filterwarnings("ignore", ".*influence", FitWarning)
            return self.attempt(
                "each row's influence", partial(influence, self.fit.model, estimate, 0)
            )
