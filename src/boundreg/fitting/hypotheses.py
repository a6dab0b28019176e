"""Tests coefficients by fitting again without them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boundreg.design import Design
from boundreg.errors import InputError
from boundreg.estimates import PointEstimate
from boundreg.fitting.methods import estimate
from boundreg.fitting.trends import lost_asymptotes
from boundreg.model.model import Model
from boundreg.model.points import Label


class Hypothesis(NamedTuple):
    """That these columns of a component's matrix have coefficients of zero."""

    component: str
    columns: tuple[int, ...]

    @staticmethod
    def of(design: Design, label: Label) -> "Hypothesis":
        component, term = label
        return Hypothesis(component, (design.predictors[component].names.index(term),))

    def is_worth_a_refit(self, design: Design) -> bool:
        """Few ask whether an intercept is zero, unless the mean has nothing else."""
        names = design.predictors[self.component].names
        alone = self.component == "mean" and len(names) == 1
        return any(alone or names[j] != "Intercept" for j in self.columns)

    def lost(self, model: Model) -> int:
        """The number of other parameters that have no effect under the hypothesis."""
        return lost_asymptotes(model, self.imposed_on(model.design))

    def imposed_on(self, design: Design) -> Design:
        whole = design.predictors[self.component]
        kept = [j for j in range(len(whole.names)) if j not in self.columns]
        intercepts = () if set(whole.intercepts) & set(self.columns) else whole.intercepts
        reduced = replace(
            whole,
            names=tuple(whole.names[j] for j in kept),
            terms=tuple(whole.terms[j] for j in kept),
            matrix=whole.matrix[kept],
            intercepts=tuple(map(kept.index, intercepts)),
        )
        return replace(design, predictors=design.predictors | {self.component: reduced})


def likelihood_ratio(model: Model, found: PointEstimate, null: Hypothesis) -> float:
    """Twice the log-likelihood that the hypothesis costs; NaN if it has no optimum."""
    reduced = replace(model, design=null.imposed_on(model.design))
    try:
        held = estimate(reduced).estimate
    except InputError:
        return np.nan
    assert isinstance(held, PointEstimate)
    assert found.log_likelihood is not None
    assert held.log_likelihood is not None
    return 2 * (found.log_likelihood - held.log_likelihood)
