"""Tests coefficients by fitting again without them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boundreg.arrays import Floats
from boundreg.design import Design
from boundreg.errors import InputError
from boundreg.estimates import PointEstimate
from boundreg.fitting.methods import estimate
from boundreg.fitting.trends import lost_asymptotes
from boundreg.model.model import Model
from boundreg.model.points import Label


class Hypothesis(NamedTuple):
    """That these columns of a component's matrix have coefficients of zero or, with `weights`,
    that the sum of those coefficients times their weights is zero."""

    component: str
    columns: tuple[int, ...]
    weights: tuple[float, ...] = ()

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

    def contrasts(self, size: int) -> Floats:
        """The combinations of the component's coefficients that it sets to zero, as rows."""
        chosen = np.eye(size)[list(self.columns)]
        return np.array([self.weights]) @ chosen if self.weights else chosen

    def removed(self) -> tuple[int, ...]:
        """The columns that go. In a weighted sum, that of the largest weight follows the others."""
        return (self.columns[np.abs(self.weights).argmax()],) if self.weights else self.columns

    def free(self, size: int) -> Floats:
        """The matrix from the coefficients that it leaves to all of the component's."""
        gone, contrasts = list(self.removed()), self.contrasts(size)
        free = np.eye(size)
        free[gone] = -contrasts / contrasts[:, gone].sum(axis=1, keepdims=True)
        return np.delete(free, gone, axis=1)

    def imposed_on(self, design: Design) -> Design:
        whole, gone = design.predictors[self.component], self.removed()
        kept = [j for j in range(len(whole.names)) if j not in gone]
        intercepts = () if set(whole.intercepts) & set(self.columns) else whole.intercepts
        reduced = replace(
            whole,
            # A column that takes on another's part is no longer what its name says.
            names=tuple(
                f"{whole.names[j]}*" if j in self.columns else whole.names[j] for j in kept
            ),
            terms=tuple(whole.terms[j] for j in kept),
            matrix=whole.matrix[kept],
            intercepts=tuple(map(kept.index, intercepts)),
        )
        if self.weights:
            free = self.free(len(whole.names)).T
            limits = (
                zip(reduced.names, free @ whole.limit_matrix, strict=True) if whole.limits else ()
            )
            reduced = replace(reduced, matrix=free @ whole.matrix, limits=dict(limits))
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
