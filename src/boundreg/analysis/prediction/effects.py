"""Effects in the outcome's own units: average slopes, contrasts and odds ratios."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from boundreg import limits
from boundreg.analysis.pieces import Estimate
from boundreg.analysis.prediction.averages import (
    Cohort,
    compared_levels,
    labelled_table,
    require_predictor,
    samples,
)
from boundreg.analysis.prediction.quadrature import Inputs, expected
from boundreg.analysis.prediction.slopes import average_slope
from boundreg.arrays import Floats
from boundreg.errors import InputError, fraction, one_of
from boundreg.estimates import LINEAR, RATIO, SHARE
from boundreg.model.model import Model
from boundreg.model.points import Points

_MOST_CONTRASTS = 5 * limits.FACTOR_LEVELS


def effects(
    model: Model,
    estimate: Estimate,
    variable: str,
    by: str | None,
    contrast: str,
    scale: str,
    data: Any,
    level: float,
) -> pd.DataFrame:
    require_predictor(model, variable)
    pairwise = one_of("contrast", contrast, ("reference", "pairwise")) == "pairwise"
    odds = one_of("scale", scale, ("response", "odds_ratio")) == "odds_ratio"
    level, points = fraction("level", level), estimate.points
    levels = compared_levels(model, variable, model.distribution.regular_mean.inputs)
    if pairwise and levels is None:
        raise InputError(
            f"{variable!r} is a number, so it has a slope and no pairs of levels. Leave contrast "
            f"out, or fit it as C({variable})."
        )
    width, rows, flat = model.bounds[1] - model.bounds[0], {}, levels is None
    for group, sample in samples(model, data, by, variable if levels else None):
        if levels:
            found = _contrasts(sample, variable, levels, points, pairwise, odds)
        else:
            slope = average_slope(sample, variable, points, log_odds=odds)
            found, flat = {"per unit" if odds else "slope": slope}, flat and not slope.any()
        for name, values in found.items():
            with np.errstate(over="ignore", invalid="ignore"):
                reported = np.exp(values[None]) if odds else width * values[None]
                summary = estimate.summarise(reported, level, RATIO if odds else LINEAR)
            rows[variable, name, group] = np.concatenate(summary)
    if data is None and flat:
        _refuse_steps(model, variable)
    return labelled_table(rows, ["variable", "contrast", *([] if by is None else [by])])


def _refuse_steps(model: Model, variable: str) -> None:
    """A slope of exactly 0 is true only of a variable that the mean does not read."""
    if any(
        variable in model.design.variables[name] for name in model.distribution.regular_mean.inputs
    ):
        raise InputError(
            f"{variable!r} changes the mean only in steps, so it has no slope. Make the steps a "
            "factor column of their own, or compare values with predict()."
        )


def _contrasts(
    sample: Cohort,
    variable: str,
    levels: tuple[Any, ...],
    points: Points,
    pairwise: bool,
    odds: bool,
) -> dict[str, Floats]:
    """Differences in the mean, or in its log odds, when every row is moved between two levels."""
    count = len(levels) * (len(levels) - 1) // 2 if pairwise else len(levels) - 1
    limits.enforce("contrasts", count, _MOST_CONTRASTS, "Use contrast='reference'.")
    average = _average_log_odds if odds else Cohort.mean_at
    at = {level: average(sample, variable, level, points) for level in levels}
    pairs = list(combinations(levels, 2))[:count]
    return {f"{b} {'/' if odds else '-'} {a}": at[b] - at[a] for a, b in pairs}


def _average_log_odds(sample: Cohort, variable: str, value: Any, points: Points) -> Floats:
    def log_odds(inputs: Inputs) -> Floats:
        shares = expected([sample.model.distribution.regular_mean], inputs)[0]
        return SHARE.forward(np.minimum(shares, np.nextafter(1, 0)))

    return sample.setting({variable: value}).average(log_odds, points)
