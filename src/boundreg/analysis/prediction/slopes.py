"""The average slope of the mean. Only the design is differenced: the family's part is exact."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boundreg.analysis.prediction.averages import Cohort, average_over_rows
from boundreg.analysis.prediction.quadrature import expected, node_name
from boundreg.analysis.prediction.scenarios import Scenario
from boundreg.arrays import Flags, Floats
from boundreg.design import Predictor
from boundreg.design.columns import name_rows, read_column
from boundreg.errors import InputError
from boundreg.model.points import Points
from boundreg.numerics.derivatives import gradient
from boundreg.numerics.expression import Expression, total, variable

# The step of the differences, in SDs of the variable.
_STEP = 1e-5
# A step that the design cannot take for rounding.
_CLEAR_STEP = 1e-2


@dataclass(frozen=True)
class _Difference:
    """The same rows a little below and a little above their values of a variable."""

    below: Scenario
    above: Scenario
    widths: Floats

    def rates(self, names: list[str]) -> Scenario:
        """Rows whose linear predictors are the slopes of the named components' own."""
        below, above = self.below.predictors, self.above.predictors
        rates = {name: _rate(below[name], above[name], self.widths) for name in names}
        return replace(self.above, predictors=rates)

    def spread_rates(self, rows: slice, points: Points) -> dict[str, Floats]:
        """The slopes of the groups' SDs, which a random slope makes depend on the variable."""
        low, high = (s.take(rows).spreads(points, "population") for s in (self.below, self.above))
        return {name: (high[name] - low[name]) / self.widths[rows, None] for name in high}


def average_slope(sample: Cohort, name: str, points: Points, *, log_odds: bool) -> Floats:
    """At each point, the slope of the mean on the unit interval, or of its log odds."""
    sample = _without_controls(sample, name)
    return sample.in_parts(lambda part: _average_slope(part, name, points, log_odds))


def _without_controls(sample: Cohort, name: str) -> Cohort:
    """Under a logarithm, the slope at a dose of 0 is zero or infinite."""
    if name not in sample.model.design.logged_doses:
        return sample
    x = np.asarray(read_column(sample.frame[name], "numbers").values, np.float64)
    if not x.any():
        raise InputError(f"The mean has no slope where {name!r} is 0. Pass other rows as data=.")
    return sample.take(x != 0)


def _average_slope(sample: Cohort, name: str, points: Points, log_odds: bool) -> Floats:
    model, mean = sample.model, sample.model.distribution.regular_mean
    moved = [
        c for c in model.family.names if c in mean.inputs and name in model.design.variables[c]
    ]
    if not moved:
        return np.zeros(len(points))
    x = np.asarray(read_column(sample.frame[name], "numbers").values, np.float64)
    if not _is_estimable(sample, name, x):
        return np.full(len(points), np.nan)
    here, difference = sample.setting({name: x}).scenario(), _difference(sample, name, x, _STEP)
    rates = difference.rates(moved)
    _require_smooth(name, rates, _difference(sample, name, x, 2 * _STEP).rates(moved))
    grouped = {key[0] for key, _ in here.grouped()}
    formula = total(
        slope * _predictor_slope(component, grouped=component in grouped)
        for component, slope in zip(moved, gradient(mean, moved), strict=True)
    )

    def slopes(rows: slice) -> Floats:
        changes = {f"{c} rate": v for c, v in rates.take(rows).centres(points).items()}
        changes |= {f"{c} SD rate": v for c, v in difference.spread_rates(rows, points).items()}
        inputs = here.take(rows).inputs(points).adding(**changes)
        if not log_odds:
            return expected([formula], inputs)[0]
        slope, share = expected([formula, mean], inputs)
        return slope / np.maximum(share * (1 - share), 1e-300)

    return average_over_rows(sample.weights, len(points), slopes)


def _is_estimable(sample: Cohort, name: str, x: Floats) -> bool:
    """A level that was seen at one value only has no slope of its own in an interaction."""
    if not any(predictor.aliased for predictor in sample.model.design.predictors.values()):
        return True
    moved = _difference(sample, name, x, _CLEAR_STEP)
    return bool(moved.below.complete().all() and moved.above.complete().all())


def _predictor_slope(component: str, *, grouped: bool) -> Expression:
    slope = variable(f"{component} rate")
    if grouped:
        slope += variable(node_name(component)) * variable(f"{component} SD rate")
    return slope


def _difference(sample: Cohort, name: str, x: Floats, step: float) -> _Difference:
    fitted = sample.model.design.extent(name)
    lowest, highest = min(fitted.low, x.min()), max(fitted.high, x.max())
    size = np.full(len(x), fitted.sd or 1.0)
    if lowest >= 0:
        # A logarithm or a root bends on the scale of the value itself.
        size = np.where(x > 0, np.clip(x, 1e-6 * size, size), size)
    steps = np.maximum(step * size, 1e3 * np.spacing(np.abs(x)))
    # Beyond the values seen, a transform may be undefined.
    ends = (lowest, highest) if lowest < highest else (-np.inf, np.inf)
    below, above = np.clip(x - steps, *ends), np.clip(x + steps, *ends)
    low, high = (sample.setting({name: values}).scenario() for values in (below, above))
    return _Difference(low, high, above - below)


def _rate(below: Predictor, above: Predictor, widths: Floats) -> Predictor:
    def rate(low: Any, high: Any) -> Floats:
        return (high - low) / widths

    return replace(
        above,
        matrix=rate(below.matrix, above.matrix),
        limits={},
        offset=None if above.offset is None else rate(below.offset, above.offset),
        blocks=tuple(
            replace(high, values=rate(low.values, high.values))
            for low, high in zip(below.blocks, above.blocks, strict=True)
        ),
    )


def _require_smooth(name: str, rates: Scenario, wider: Scenario) -> None:
    """Across a jump, or where the slope is infinite, a difference depends on its step."""
    rough: Flags = np.zeros(len(rates), bool)
    for component, own in rates.predictors.items():
        fine, coarse = own.matrix, wider.predictors[component].matrix
        sizes = np.abs(fine) + np.abs(fine).mean(axis=1, keepdims=True)
        rough |= (np.abs(fine - coarse) > 0.1 * sizes + 1e-12).any(axis=0)
    if rough.any():
        raise InputError(
            f"The formula jumps, or has an infinite slope, at the value of {name!r} in "
            f"{name_rows(rates.index, rough)}, so there is no average slope. Pass other rows as "
            "data=, make the step a factor column of its own, or compare values with predict()."
        )
