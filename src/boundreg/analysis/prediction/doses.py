"""The value of a predictor at which the mean reaches a target: an ED50 or a benchmark dose."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from numbers import Real

import numpy as np
import pandas as pd
from numpy.polynomial import chebyshev
from scipy.optimize.elementwise import find_root

from boundreg.analysis.pieces import Estimate
from boundreg.analysis.prediction.averages import (
    Cohort,
    factor_levels,
    labelled_table,
    require_predictor,
    samples,
)
from boundreg.arrays import Floats, Ints
from boundreg.errors import InputError, fraction, one_of, warn
from boundreg.estimates import LINEAR, POSITIVE, Posterior, Scale, median_and_spread
from boundreg.model.model import Model
from boundreg.model.points import Points

# The doses seen are searched in this many cells, and then cells that double in width, outward.
_CELLS, _OUTER_CELLS = 16, 14
# Within a cell the curve is a polynomial of this degree; a cell that it does not fit is halved.
_DEGREE, _MISFIT, _HALVINGS = 7, 1e-7, 30

# From a dose and some of the points, to the mean's distance above the target at each.
Gap = Callable[[float, Ints], Floats]


def effective_dose(
    model: Model,
    estimate: Estimate,
    variable: str,
    target: float,
    by: str | None,
    risk: str,
    level: float,
) -> pd.DataFrame:
    require_predictor(model, variable)
    if factor_levels(model, variable, model.distribution.regular_mean.inputs):
        raise InputError(f"{variable!r} is a factor, and a dose is a number. Use effects().")
    if by == variable:
        raise InputError(f"by must name another column than the dose {variable!r}.")
    level, share = fraction("level", level), _target_share(model, target, risk)
    seen, rows = model.design.frame[variable].to_numpy(np.float64), {}
    # The search copies points again and again, and single groups' effects play no part in it.
    smooths = [key for key, block in model.blocks() if not block.has_groups]
    points = replace(
        estimate.points, effects={key: estimate.points.effects[key] for key in smooths}
    )
    for group, sample in samples(model, None, by, variable):
        positive = seen.min() >= 0 and not _is_defined(sample, variable, -1 - 1e4 * seen.max())
        gap = _gap(sample, variable, points, share, risk)
        edges = _edges(seen, positive, partial(_is_defined, sample, variable))
        doses = _crossings(gap, edges, len(points))
        summary = _summarise(estimate, doses, level, POSITIVE if positive else LINEAR)
        _judge(variable, summary[0], seen, "" if by is None else f" where {by} is {group!r}")
        rows[variable, float(target), group] = summary
    return labelled_table(rows, ["variable", "target", *([] if by is None else [by])])


def _target_share(model: Model, target: float, risk: str) -> float:
    """The target on the unit interval or, from the mean at a dose of 0, the change."""
    low, high = model.bounds
    origin, unit, least, most = {
        "absolute": (low, high - low, low, high),
        "added": (0, high - low, low - high, high - low),
        "extra": (0, 1, 0, 1),
    }[one_of("risk", risk, ("absolute", "added", "extra"))]
    if not isinstance(target, Real) or not least < float(target) < most:
        raise InputError(
            f"With risk={risk!r} the target must be a number between {least:g} and {most:g}, "
            f"not {target!r}."
        )
    return (float(target) - origin) / unit


def _gap(sample: Cohort, variable: str, points: Points, share: float, risk: str) -> Gap:
    targets = np.full(len(points), share)
    if risk != "absolute":
        if not _is_defined(sample, variable, 0.0):
            raise InputError(
                f"risk={risk!r} starts from the mean where {variable!r} is 0, and the formula is "
                "undefined there. Use risk='absolute', or a transform such as log1p."
            )
        background = sample.mean_at(variable, 0.0, points)
        targets = background + share * (1 - background if risk == "extra" else 1)
    return lambda dose, chosen: (
        sample.mean_at(variable, dose, points.take(chosen)) - targets[chosen]
    )


def _is_defined(sample: Cohort, variable: str, dose: float) -> bool:
    try:
        for part in sample.parts():
            part.setting({variable: dose}).scenario()
    except InputError:
        return False
    return True


def _edges(seen: Floats, positive: bool, defined: Callable[[float], bool]) -> list[list[float]]:
    """Runs of doses to search in turn: through those seen, then above them, then below."""
    low, high = seen.min(), seen.max()
    outward = (high - low) * 2.0 ** np.arange(-2, _OUTER_CELLS - 2)
    downward = low * 0.25 ** np.arange(1, _OUTER_CELLS) if positive else low - outward
    return [
        np.linspace(low, high, _CELLS + 1).tolist(),
        [high, *filter(defined, high + outward)],
        [low, *filter(defined, downward[downward < low])],
    ]


def _crossings(gap: Gap, runs: list[list[float]], count: int) -> Floats:
    """Each point's first crossing. Without one, infinity on the side that comes nearer, or NaN
    where the mean cannot be estimated."""
    doses, waiting, misses = np.full(count, np.nan), np.arange(count), np.zeros((len(runs), count))
    for number, edges in enumerate(runs):
        if not waiting.size:
            return doses
        before = gap(edges[0], waiting)
        for cell in pairwise(edges):
            after = gap(cell[1], waiting)
            crossed = before * after <= 0
            doses[waiting[crossed]] = _root(gap, cell, waiting[crossed], _HALVINGS)
            waiting, before = waiting[~crossed], after[~crossed]
            if not waiting.size:
                return doses
        misses[number, waiting] = np.abs(before)
    doses[waiting] = np.where(misses[1, waiting] <= misses[2, waiting], np.inf, -np.inf)
    doses[np.isnan(misses).any(axis=0) & np.isinf(doses)] = np.nan
    return doses


def _root(gap: Gap, cell: tuple[float, float], chosen: Ints, halvings: int) -> Floats:
    """All points share the doses at which the design is built, and each has its own polynomial."""
    if not chosen.size:
        return np.empty(0)
    middle, half = (cell[0] + cell[1]) / 2, (cell[1] - cell[0]) / 2
    nodes = chebyshev.chebpts2(_DEGREE + 1)
    doses = np.clip(middle + half * nodes, min(cell), max(cell))
    gaps = np.array([gap(dose, chosen) for dose in doses])
    series = np.linalg.solve(chebyshev.chebvander(nodes, _DEGREE), gaps)
    if halvings and (np.abs(series[-1]) > _MISFIT * np.ptp(gaps, axis=0) + 1e-14).any():
        first, roots = gaps[0] * gap(middle, chosen) <= 0, np.empty(len(chosen))
        roots[first] = _root(gap, (cell[0], middle), chosen[first], halvings - 1)
        roots[~first] = _root(gap, (middle, cell[1]), chosen[~first], halvings - 1)
        return roots
    found = find_root(
        lambda t, point: chebyshev.chebval(t, series[:, point], tensor=False),
        # A little wider than the cell, since a root on its edge may be rounded out of it.
        (-1.001, 1.001),
        args=(np.arange(len(chosen)),),
    )
    return middle + half * np.clip(found.x, -1, 1)


def _summarise(estimate: Estimate, doses: Floats, level: float, scale: Scale) -> Floats:
    """A dose is a ratio, whose posterior need not have a mean or an SD."""
    if not isinstance(estimate, Posterior):
        return np.concatenate(estimate.summarise(doses[None], level, scale))
    levels = [0.5, (1 - level) / 2, (1 + level) / 2]
    median, lower, upper = np.quantile(doses, levels, method="inverted_cdf")
    (spread,) = median_and_spread(np.sort(doses)[None])[1]
    return np.array([median, spread, max(lower, 0) if scale is POSITIVE else lower, upper])


def _judge(variable: str, dose: float, seen: Floats, where: str) -> None:
    span = f"{seen.min():g} to {seen.max():g}"
    if math.isinf(dose):
        raise InputError(
            f"The mean does not reach the target{where}, within the values of {variable!r} in the "
            f"data ({span}) or far beyond. See the means that it takes with predict()."
        )
    if dose < seen.min() or dose > seen.max():
        warn(
            f"The target is reached{where} at {variable} = {dose:.4g}, outside the data ({span}), "
            "so the result rests on the formula's shape alone."
        )
