"""Where a regression spline's knots and ends go, given its options and the training values."""

import math
from typing import Any

import numpy as np

from boundreg import limits
from boundreg.arrays import Floats
from boundreg.errors import InputError, whole_number

Options = dict[str, Any]
# Hours and degrees, where both names of the starting point occur.
_CLOSED_CYCLES = ((0, 24), (0, 360), (-180, 180))


def b_spline_knots(x: Floats, options: Options) -> Options:
    degree = whole_number("The degree", options.get("degree", 3), 0, 10)
    return _place(x, options, degree + bool(options.get("include_intercept")), degree)


def natural_spline_knots(x: Floats, options: Options) -> Options:
    return _place(x, options, 1 + bool(options.get("include_intercept")), 3)


def _place(x: Floats, options: Options, least_df: int, degree: int) -> Options:
    """At quantiles of the rows, as in R, unless ties would pile the knots up."""
    low, high = _ends(x, options)
    df = options.get("df")
    if df is None or "knots" in options:
        if df is not None:
            raise InputError("Give df or knots, not both.")
        knots = np.sort(np.ravel(options.get("knots", ())).astype(np.float64))
        if not ((knots > low) & (knots < high)).all():
            raise InputError(f"Its knots must lie between its ends, {low:g} and {high:g}.")
    else:
        count = whole_number("df", df, max(least_df, 1), limits.SPLINE_COLUMNS) - least_df
        inside = x[(x >= low) & (x <= high)]
        knots = _quantiles(inside, count)
        pile = np.unique(knots, return_counts=True)[1].max(initial=0)
        if pile > max(degree, 1) or np.isin(knots, (low, high)).any():
            knots = _quantiles(np.union1d(inside, (low, high)), count)
    return {"df": None, "knots": knots.tolist(), "lower_bound": low, "upper_bound": high}


def cycle_knots(x: Floats, options: Options) -> Options:
    """Whole numbers, such as months, count steps: the last is one step short of the first."""
    low, high = _ends(x, options)
    distinct = np.unique(x)
    if (period := options.get("period")) is not None:
        if "upper_bound" in options or not 0 < period < math.inf:
            raise InputError("Its period must be above 0, and takes the place of upper_bound.")
        high = low + period
    elif "upper_bound" not in options and (low, high) not in _CLOSED_CYCLES:
        is_whole = (distinct == np.rint(distinct)).all()
        high += math.gcd(*map(int, np.diff(distinct))) if is_whole else 0
    chosen: Options = {"period": None, "lower_bound": low, "upper_bound": float(high)}
    if "knots" in options:
        knots = np.ravel(options["knots"])
    elif options.get("df") is not None and options.get("constraints", "center") == "center":
        count = whole_number("df", options["df"], 1, limits.SPLINE_COLUMNS)
        # Rounding keeps one phase of different cycles from counting as several values.
        phases = np.round((distinct - low) / (high - low), 9) % 1
        knots = low + (high - low) * _quantiles(np.union1d(phases, (0, 1)), count)
        chosen["df"] = None
    else:
        return chosen
    return chosen | {"knots": np.sort(low + (knots - low) % (high - low)).tolist()}


def _ends(x: Floats, options: Options) -> tuple[float, float]:
    low = float(options.get("lower_bound", x.min()))
    high = float(options.get("upper_bound", x.max()))
    if not -math.inf < low < high < math.inf:
        raise InputError(f"Its lower end, {low:g}, must be below its upper end, {high:g}.")
    return low, high


def _quantiles(values: Floats, count: int) -> Floats:
    return np.quantile(values, np.linspace(0, 1, count + 2))[1:-1]
