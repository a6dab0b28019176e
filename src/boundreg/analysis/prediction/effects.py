"""Effects in the outcome's own units: average slopes, contrasts and ratios."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from boundreg import memory
from boundreg.analysis.multiplicity import Adjustment, Families, comparisons
from boundreg.analysis.pieces import Estimate, require_posterior
from boundreg.analysis.pooling import Labelled, Pool, described, gather_by_category
from boundreg.analysis.prediction.averages import Cohort, predictors
from boundreg.analysis.prediction.cell_averages import cell_averages, in_cells
from boundreg.analysis.prediction.cells import (
    Levels,
    Names,
    Variables,
    Weighting,
    averaging_note,
    cells_of,
    chosen_levels,
    listed,
    place_of,
    rows_behind,
)
from boundreg.analysis.prediction.contrasts import Contrast, Contrasts, differences, weighted
from boundreg.analysis.prediction.quadrature import Inputs
from boundreg.analysis.prediction.quantities import quantities
from boundreg.analysis.prediction.scenarios import in_declared_units
from boundreg.analysis.prediction.slopes import average_slope
from boundreg.analysis.tables import draws_table
from boundreg.arrays import Floats, TableLike
from boundreg.errors import InputError, fraction, one_of, some
from boundreg.estimates import SHARE
from boundreg.fitting.fitted import Fitted
from boundreg.model.model import Model
from boundreg.progress import each_counted

EffectScale = Literal["response", "ratio", "odds_ratio"]


def effects(
    fit: Fitted | Pool,
    variable: Variables,
    by: Names | None = None,
    *,
    contrast: Contrast | None = None,
    reference: Any = None,
    scale: EffectScale = "response",
    adjust: Adjustment | None = None,
    separately: bool = False,
    weights: Weighting = "observed",
    data: TableLike | None = None,
    level: float = 0.95,
    draws: bool = False,
) -> pd.DataFrame:
    level, by = fraction("level", level), listed("by", by)
    variables = chosen_levels(fit.model, variable)
    logs = one_of("scale", scale, get_args(EffectScale)) != "response"
    families = Families.of(fit.estimate, adjust, by if separately else (), first=2)
    levels = _reference_first({name: own for name, own in variables.items() if own}, reference)
    measure = _Measure(cells_of(levels), _number_among(variables), scale)
    if contrast is None:
        contrast = "pairwise" if adjust == "tukey" and levels else "reference"
    contrasts, name = _contrasts(levels, measure, contrast), ":".join(variables)

    def compute(model: Model, estimate: Estimate) -> Labelled:
        rows = dict(rows_behind(model, data, by, variables, weights))
        labels = [(name, label, *group) for group in rows for label in contrasts.labels]
        memory.require_room("effects", len(labels), 3 * len(estimate.points), "Ask for fewer.")
        measured = each_counted(lambda cohort: measure.of(cohort, estimate), rows.values())
        if data is None and measure.number and not any(values.any() for values in measured):
            _refuse_steps(model, measure.number)
        index = pd.MultiIndex.from_tuples(labels, names=["variable", "contrast", *by])
        return Labelled(index, np.vstack([contrasts.weights @ values for values in measured]))

    index, values = gather_by_category(fit, compute)
    if draws:
        posterior = require_posterior(fit.estimate, "draws=True", "Leave draws out.")
        return draws_table(posterior, index, np.exp(values) if logs else values)
    table = comparisons(fit.estimate, index, values, level, families, logs=logs)
    notes = [averaging_note(fit.model, data, by, weights)]
    if len(table) > 1:
        notes.append(families.note(fit.estimate))
    facts = {"variables": tuple(variables), "by": by, "scale": scale, "adjust": adjust}
    described(table, fit, "effects", *notes, level=level, **facts)
    return table


@dataclass(frozen=True)
class _Measure:
    """What is compared between cells: the mean, or its slope along a number."""

    cells: pd.DataFrame
    number: str | None
    scale: str

    def of(self, cohort: Cohort, estimate: Estimate) -> Floats:
        """(cells, points), on the scale on which contrasts are sums: for ratios, logarithms."""
        model, odds = cohort.model, self.scale == "odds_ratio"
        if self.number is None:
            if odds:
                return cell_averages(cohort, self.cells, _log_odds(model), estimate)
            with np.errstate(divide="ignore", invalid="ignore"):
                means = self._means(cohort, estimate)
                return np.log(means) if self.scale == "ratio" else means
        settings = in_cells(cohort, self.cells)
        slopes = np.array(
            [average_slope(own, self.number, estimate.points, log_odds=odds) for own in settings]
        )
        if not odds:
            slopes *= np.ptp(model.bounds)
        return slopes / self._means(cohort, estimate) if self.scale == "ratio" else slopes

    def _means(self, cohort: Cohort, estimate: Estimate) -> Floats:
        model = cohort.model
        shares = cell_averages(cohort, self.cells, quantities(model)["mean"].at, estimate)
        means = in_declared_units(model, shares)
        if self.scale == "ratio" and model.bounds[0] < 0 and (means <= 0).any():
            raise InputError(
                "A ratio needs means above 0, and these may be 0 or less in the response's units. "
                "Leave scale out for differences, or use scale='odds_ratio'."
            )
        return means


def _log_odds(model: Model) -> Callable[[Inputs], Floats]:
    mean = quantities(model)["mean"].at

    def log_odds(inputs: Inputs) -> Floats:
        return SHARE.forward(np.minimum(mean(inputs), np.nextafter(1, 0)))

    return log_odds


def _number_among(variables: Mapping[str, Any]) -> str | None:
    if not variables:
        raise InputError("Name a variable for its effects, as in effects('treatment').")
    numbers = [name for name, levels in variables.items() if not levels]
    if len(numbers) > 1:
        first, second, *_ = numbers
        raise InputError(
            f"{some(map(repr, numbers))} are numbers, and only one can have its slope compared. "
            f"Give values for the rest, as in effects({{{first!r}: None, {second!r}: [0, 1]}})."
        )
    return numbers[0] if numbers else None


def _reference_first(levels: Levels, reference: Any) -> Levels:
    if reference is None:
        return levels
    if not isinstance(reference, Mapping):
        if len(levels) != 1:
            raise InputError(
                "reference= is a level of one factor. For several, map each to its level, as in "
                "reference={'treatment': 'control'}. A slope has none."
            )
        reference = dict.fromkeys(levels, reference)
    ordered = dict(levels)
    for name, label in reference.items():
        own = levels[one_of("factor for reference=", name, levels)]
        place = place_of(label, own, name)
        ordered[name] = (own[place], *own[:place], *own[place + 1 :])
    return ordered


def _contrasts(levels: Levels, measure: _Measure, contrast: Contrast) -> Contrasts:
    ratios = measure.scale != "response"
    if not isinstance(contrast, Mapping):
        one_of("contrast", contrast, ("reference", "pairwise"))
    if not levels and contrast != "reference":
        raise InputError(
            f"{measure.number!r} is a number, so it has a slope and no levels to compare. Leave "
            f"contrast out, give values as in effects({{{measure.number!r}: [0, 1]}}), or fit it "
            f"as C({measure.number})."
        )
    if isinstance(contrast, Mapping):
        return weighted(levels, contrast)
    found = differences(levels, pairwise=contrast == "pairwise", sign="/" if ratios else "-")
    if measure.number is None:
        return found
    slope = "per unit" if ratios else "slope"
    if len(levels) == 1:
        return found._replace(labels=[f"{slope}:({label})" for label in found.labels])
    return found._replace(labels=[f"{slope}:{label}" if label else slope for label in found.labels])


def _refuse_steps(model: Model, variable: str) -> None:
    """A slope of exactly 0 is true only of a variable that the mean does not read."""
    if variable in predictors(model, model.distribution.regular_mean.inputs):
        raise InputError(
            f"{variable!r} changes the mean only in steps, so it has no slope. Compare values, as "
            f"in effects({{{variable!r}: [0, 1]}}), or make the steps a factor column of their own."
        )
