"""The probability that a new response falls in each of some ranges, such as classes of cover."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from boundreg import limits
from boundreg.analysis.categories import by_category
from boundreg.analysis.pieces import Estimate, over_rows
from boundreg.analysis.pooling import described
from boundreg.analysis.prediction.cells import one_or_more
from boundreg.analysis.prediction.predictions import PREDICTIVE_DRAWS, usable_rows
from boundreg.analysis.prediction.quantiles import population_cdf
from boundreg.analysis.prediction.scenarios import Scenario, distribution_reads, scenario_of
from boundreg.analysis.tables import require_distribution
from boundreg.arrays import Floats, TableLike
from boundreg.design.columns import as_number
from boundreg.errors import InputError, fraction, some
from boundreg.estimates import Posterior, Scale
from boundreg.fitting.fitted import Fitted
from boundreg.model.model import Model

# On this scale a tail's probability is nearly a straight line in the mean, as a normal's is.
_PROBIT = Scale(ndtri, ndtr)
# A difference of CDFs that is nearer than this to 0 or 1 has no digits left for an interval.
_CERTAIN = 1e-10
# Arithmetic may leave a share of the trials this far below the count that it stands for.
_ROUNDING = 1e-13


def probabilities(
    fit: Fitted,
    data: TableLike | None,
    breaks: float | Iterable[float],
    *,
    level: float = 0.95,
    groups: str | None = None,
) -> pd.DataFrame:
    require_distribution(fit.model, "probabilities()", "Predict the mean.")
    level, edges, estimate = fraction("level", level), _edges(fit.model, breaks), fit.estimate
    if isinstance(estimate, Posterior):
        estimate = replace(estimate, points=estimate.points.thinned(PREDICTIVE_DRAWS))
    scenario = scenario_of(fit.model, data, distribution_reads(fit.model), groups)
    labels, rows = _labels(edges), scenario.index.repeat(len(edges) - 1)
    ranges = pd.Categorical.from_codes(np.arange(len(rows)) % len(labels), labels, ordered=True)
    index = pd.MultiIndex.from_arrays(
        [*map(rows.get_level_values, range(rows.nlevels)), ranges], names=[*rows.names, "range"]
    )

    def of_margin(model: Model) -> pd.DataFrame:
        found = _summaries(replace(scenario, model=model), estimate, edges, level)
        return pd.DataFrame(found.reshape(3, -1).T, index, ["estimate", "lower", "upper"])

    table = by_category(fit.model, of_margin)
    described(table, fit, "probabilities", level=level)
    return table


def _edges(model: Model, breaks: float | Iterable[float]) -> list[float]:
    """The breaks, from one bound to the other."""
    given = one_or_more(breaks)
    limits.enforce("breaks", len(given), limits.FACTOR_LEVELS, "Use wider ranges.")
    (low, high), edges = model.bounds, [as_number(value) for value in given]
    if edges and edges[0] != low:
        edges.insert(0, low)
    if edges and edges[-1] != high:
        edges.append(high)
    steps = np.diff(edges)
    if not steps.size or not (steps >= 0).all() or not steps[1:-1].all():
        raise InputError(
            f"breaks must be rising numbers from {low:g} to {high:g}, in the units of predictions "
            f"(counts as shares), not [{some(given, 12)}]. Only a bound may be given twice, for a "
            "class of its own."
        )
    return edges


def _labels(edges: list[float]) -> list[str]:
    """A range holds its upper end and the first its lower one, but for a bound's own class."""
    labels = []
    for number, (low, high) in enumerate(pairwise(edges)):
        left, right = "(" if number else "[", ")" if high == edges[-1] == edges[-2] else "]"
        labels.append(f"{low:.12g}" if low == high else f"{left}{low:.12g}, {high:.12g}{right}")
    return labels


def _summaries(scenario: Scenario, estimate: Estimate, edges: list[float], level: float) -> Floats:
    """The estimates and the ends of their intervals: (3, rows, ranges)."""
    model, points = scenario.model, estimate.points
    shares = (np.array(edges[1:-1]) - model.bounds[0]) / np.ptp(model.bounds)
    cuts = np.minimum(shares * (1 + _ROUNDING), np.nextafter(1, 0))
    table = np.full((3, len(scenario), len(edges) - 1), np.nan)
    positions = np.flatnonzero(usable_rows(scenario))

    def piece(rows: slice) -> None:
        part = scenario.take(positions[rows])
        part.require_precision(points)
        inputs = part.inputs(points, ("new", "population"))
        top = np.broadcast_to(model.support.top(inputs.centres), (len(part), 1))
        cdfs = [population_cdf(model.distribution, cut * top, inputs) for cut in cuts]
        steps = np.diff([np.zeros(inputs.shape), *cdfs, np.ones(inputs.shape)], axis=0)
        values = np.maximum(steps, 0).swapaxes(0, 1).reshape(-1, len(points))
        # The mean of the draws, even where it is far out, so that a row's ranges add up to 1.
        centre = values[:, : len(estimate.draws)].mean(axis=1)
        summary = estimate.summarise(np.clip(values, _CERTAIN, 1 - _CERTAIN), level, _PROBIT)
        ends = np.array([summary.lower, summary.upper])
        ends = np.where(np.abs(ends - 0.5) > 0.5 - 2 * _CERTAIN, np.rint(ends), ends)
        found = centre, np.minimum(ends[0], centre), np.maximum(ends[1], centre)
        table[:, positions[rows]] = np.reshape(found, (3, len(part), -1))

    over_rows(len(positions), len(points) * len(edges), piece)
    return table
