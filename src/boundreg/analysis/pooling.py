"""Fits to imputed tables, as one estimate.

Posterior draws are stacked. Point estimates follow Rubin's rules: with m fits, the covariance
mean(S Sᵀ) + (1 + 1/m) B has a root made of each fit's slopes S / √m and of the estimates'
deviations × √((1 + 1/m) / (m − 1)). So the pooled estimate is an ordinary one with those axes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from boundreg.analysis.categories import by_category
from boundreg.analysis.pieces import Estimate
from boundreg.analysis.wording import response_name
from boundreg.arrays import Floats
from boundreg.errors import InputError, once_each, some
from boundreg.estimates import STEP, Correction, PointEstimate, Posterior
from boundreg.fitting.fitted import Fitted
from boundreg.inference.reference import Reference
from boundreg.model.model import Model
from boundreg.model.points import Points

_BY_RUBIN = "t, by Rubin's rules, with Barnard and Rubin's degrees of freedom"


class Labelled(NamedTuple):
    index: pd.Index
    # (labels, points)
    values: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Pool:
    fits: tuple[Fitted, ...]

    @property
    def model(self) -> Model:
        """That of the first table."""
        return self.fits[0].model

    @cached_property
    def estimate(self) -> Estimate:
        """Its points hold only the coefficients: anything else comes through `combine`."""
        first, each = self.fits[0].estimate, [fit.estimate.points for fit in self.fits]
        points = Points(
            {
                name: self.combine([own.coefficients[name] for own in each])
                for name in first.points.coefficients
            }
        )
        if isinstance(first, Posterior):
            return replace(first, points=points, chains=first.chains * len(self.fits))
        shifts = [
            np.zeros(own.axes) if own.correction is None else own.correction.shift
            for own in self._point_estimates
        ]
        shift = np.concatenate([*shifts, np.zeros(len(shifts))]) / np.sqrt(len(shifts))
        correction = Correction(self._reference, shift, _BY_RUBIN)
        facts = first.parameters, first.covariance
        return PointEstimate.from_steps(points, len(shift), None, *facts, correction=correction)

    @property
    def _point_estimates(self) -> list[PointEstimate]:
        return [own for fit in self.fits if isinstance(own := fit.estimate, PointEstimate)]

    def combine(self, values: Sequence[Floats]) -> Floats:
        """From quantities at each fit's points to the same at the pooled estimate's."""
        if not (estimates := self._point_estimates):
            # Every table has the same say, however long its chains are.
            fewest = min(own.shape[1] for own in values)
            return np.hstack([v[:, np.arange(fewest) * v.shape[1] // fewest] for v in values])
        count, centres = len(values), np.hstack([own[:, :1] for own in values])
        centre, pairs = centres.mean(axis=1, keepdims=True), [*zip(estimates, values, strict=True)]
        within = [estimate.slopes(own) / np.sqrt(count) for estimate, own in pairs]
        growth = (1 + 1 / count) / (count - 1)
        steps = STEP * np.hstack([*within, (centres - centre) * np.sqrt(growth)])
        flat = [own[:, 1 + 2 * estimate.axes :] - own[:, :1] for estimate, own in pairs]
        return centre + np.hstack([np.zeros_like(centre), steps, -steps, *flat])

    def diagnostics(self, slopes: Floats) -> dict[str, Floats]:
        """Each quantity's degrees of freedom, and the share of its information that is missing."""
        within, between, _ = self.variances(slopes)
        lost, freedom = between / (within + between), self._reference(slopes).freedom
        return {"df": freedom, "missing_information": lost + (1 - lost) * 2 / (freedom + 3)}

    def _reference(self, slopes: Floats) -> Reference:
        within, between, complete = self.variances(slopes)
        freedom = self.freedom(between / (within + between), complete)
        scale = (within + between) / np.maximum(np.square(slopes).sum(axis=1), 1e-300)
        return Reference(scale, freedom, np.ones_like(scale))

    def freedom(self, lost: Floats, complete: Floats, tested: int = 1) -> Floats:
        """Barnard and Rubin's, where `lost` is the share of the variance that is between tables.

        For several quantities at once, that share has (tested + 1) / 2 times as many (Rubin 1987).
        """
        observed = (complete + 1) / (complete + 3) * complete * (1 - lost)
        between = (len(self.fits) - 1) * (tested + 1) / 2
        return 1 / (lost**2 / between + 1 / np.maximum(observed, 1e-12))

    def variances(self, slopes: Floats) -> tuple[Floats, Floats, Floats]:
        """Within and between the tables, and the degrees of freedom had nothing been missing."""
        estimates = self._point_estimates
        *parts, between = np.split(slopes, np.cumsum([own.axes for own in estimates]), axis=1)
        within, doubt = np.full(len(slopes), 1e-300), np.zeros(len(slopes))
        for fit, estimate, own in zip(self.fits, estimates, parts, strict=True):
            reference = estimate.correction.reference(own) if estimate.correction else None
            residual = fit.model.total_frequency - estimate.parameters
            scale, freedom = reference[:2] if reference else (1.0, residual)
            within += scale * np.square(own).sum(axis=1)
            doubt += 1 / np.maximum(freedom, 1e-9) / len(parts)
        return within, np.square(between).sum(axis=1), 1 / doubt


def gather(fit: Fitted | Pool, compute: Callable[[Model, Estimate], Labelled]) -> Labelled:
    """What `compute` finds, at the points of `fit.estimate`."""
    if isinstance(fit, Fitted):
        return compute(fit.model, fit.estimate)
    with once_each():
        found = [compute(own.model, own.estimate) for own in fit.fits]
    require_same_labels([own.index for own in found])
    return Labelled(found[0].index, fit.combine([own.values for own in found]))


def require_same_labels(each: Sequence[pd.Index]) -> None:
    for other in each[1:]:
        if not other.equals(each[0]):
            odd = some(each[0].symmetric_difference(other, sort=False)) or "in another order"
            raise InputError(
                f"The imputed tables do not all have the same rows or levels ({odd}), so the "
                "results cannot be pooled. Pass the same rows for all of them as data=."
            )


def gather_by_category(
    fit: Fitted | Pool, compute: Callable[[Model, Estimate], Labelled]
) -> Labelled:
    """The same where `compute` takes a single response, and a composition has several."""

    def of_categories(model: Model, estimate: Estimate) -> Labelled:
        def as_table(margin: Model) -> pd.DataFrame:
            index, values = compute(margin, estimate)
            return pd.DataFrame(values, index, copy=False)

        table = by_category(model, as_table)
        return Labelled(table.index, table.to_numpy())

    return gather(fit, of_categories)


def described(
    table: pd.DataFrame | pd.Series, fit: Fitted | Pool, kind: str, *notes: str, **facts: object
) -> None:
    """Say in the table's `attrs` what it holds, for those who draw it or write it out."""
    bayesian = isinstance(fit.estimate, Posterior)
    if isinstance(fit, Pool):
        rule = "by stacking their draws" if bayesian else "by Rubin's rules"
        notes += (f"Fits to {len(fit.fits)} imputed tables are pooled {rule}.",)
    response = ", ".join(fit.model.margins) or response_name(fit.model)
    table.attrs.update(kind=kind, response=response, bayesian=bayesian)
    table.attrs.update(notes=tuple(filter(None, notes)), **facts)
