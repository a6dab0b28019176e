"""Predictions along one variable, averaged over the rows as effects are, at a bounded cost."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from boundreg.analysis.pieces import Estimate
from boundreg.analysis.prediction.averages import Cohort
from boundreg.analysis.prediction.predictions import PREDICTIVE_DRAWS
from boundreg.analysis.prediction.predictive import response_interval
from boundreg.analysis.prediction.quantiles import population_quantile
from boundreg.analysis.prediction.quantities import Quantity
from boundreg.analysis.prediction.scenarios import in_declared_units
from boundreg.analysis.streams import stratified_normals, within_budget
from boundreg.arrays import Floats, Ints
from boundreg.estimates import PointEstimate
from boundreg.families.quantiles import Mixture
from boundreg.model.points import Points

# Values × rows × points in one curve. Past it rows are thinned, and then draws.
_EVALUATIONS = 4_000_000
_FEWEST_ROWS, _FEWEST_DRAWS, _ROUGH_DRAWS = 64, 1_000, 50
# Thinned rows give the exact average at this many of the variable's values.
_ANCHORS = 9
_ROWS_FOR_A_CONSTRAINT, _RAKINGS, _RIDGE = 4, 20, 1e-4
_WIDENED_ROWS = 16
MEMBERS = PREDICTIVE_DRAWS


def average_curve(
    sample: Cohort,
    estimate: Estimate,
    variable: str,
    values: Sequence[Any],
    quantity: Quantity,
    level: float,
) -> Floats:
    """The estimates, lower ends and upper ends, in declared units: (3, values)."""
    sample = _affordable(sample, estimate.points, variable, values, quantity, _EVALUATIONS)
    estimate = within_budget(estimate, len(values) * len(sample), _EVALUATIONS, _FEWEST_DRAWS)
    averages = _along(sample, estimate.points, variable, values, quantity)
    summary = estimate.summarise(averages, level, quantity.scale)
    return quantity.to_declared(np.array([summary.estimate, summary.lower, summary.upper]))


def rough_curve(
    sample: Cohort, estimate: Estimate, variable: str, values: Sequence[Any], quantity: Quantity
) -> Floats:
    """The estimates alone, from few rows and draws: enough to tell the curve's shape."""
    draws = estimate.draws.thinned(_ROUGH_DRAWS)
    sample = _affordable(sample, draws, variable, values, quantity, 0)
    return _along(sample, draws, variable, values, quantity).mean(axis=1)


def _along(
    sample: Cohort, points: Points, variable: str, values: Sequence[Any], quantity: Quantity
) -> Floats:
    return np.array([sample.setting({variable: v}).average(quantity.at, points) for v in values])


def _affordable(
    sample: Cohort,
    points: Points,
    variable: str,
    values: Sequence[Any],
    quantity: Quantity,
    evaluations: int,
) -> Cohort:
    sample = sample.distinct(variable)
    rows = max(evaluations // (len(values) * len(points)), _FEWEST_ROWS)
    if len(sample) <= rows:
        return sample
    places = np.unique(np.linspace(0, len(values) - 1, _ANCHORS).round().astype(int))
    anchors = [{variable: values[place]} for place in places]
    return thinned_rows(sample, rows, anchors, quantity, points.take(slice(1)))


def thinned_rows(
    sample: Cohort, rows: int, anchors: list[dict[str, Any]], quantity: Quantity, point: Points
) -> Cohort:
    """Fewer rows, weighted as in a survey so that they match the whole sample's averages.

    Matching the quantity at the anchors keeps the curve in place, and matching the design's
    columns keeps the width of its band.
    """

    def features(part: Cohort) -> Floats:
        found = []
        for anchor in anchors:
            scenario = part.setting(anchor).scenario()
            found.append(quantity.at(scenario.inputs(point, ("new", "population"))).T)
        return np.vstack([*found, *(p.matrix for p in scenario.predictors.values())])

    sums, oddities = [], []
    for part in sample.parts():
        x = features(part)
        sums.append([x @ part.weights, np.square(x) @ part.weights])
        oddities.append(_oddity(x))
    means, squares = np.sum(sums, axis=0) / sample.weights.sum()
    varying = squares > (1 + 1e-9) * means * means
    rows = max(rows, _ROWS_FOR_A_CONSTRAINT * int(varying.sum()))
    if len(sample) <= rows:
        return sample
    # A few odd rows can make most of an average, so they are the likeliest to be kept.
    odds = 1 + np.concatenate(oddities)
    chosen, counts = np.unique(_spread_over(sample.weights * odds, rows), return_counts=True)
    few, weights = sample.take(chosen), counts / odds[chosen]
    gaps = (features(few) - means[:, None])[varying]
    return replace(few, weights=_raked(weights / weights.sum(), gaps[np.ptp(gaps, axis=1) > 0]))


def _oddity(features: Floats) -> Floats:
    """How far each column of `features` lies from their average. It is 1 on the whole."""
    varying = features[np.ptp(features, axis=1) > 0]
    gaps = np.abs(varying - varying.mean(axis=1, keepdims=True))
    return (gaps / gaps.mean(axis=1, keepdims=True)).sum(axis=0) / max(len(gaps), 1)


def _spread_over(weights: Floats, count: int) -> Ints:
    """A row from each equal stretch of the total weight, the same on every call."""
    ends = weights.cumsum() / weights.sum()
    marks = (np.arange(count) + np.random.default_rng(0).random(count)) / count
    return np.searchsorted(ends[:-1], marks)


def _raked(weights: Floats, gaps: Floats) -> Floats:
    """Weights times exp(λ · gaps), under which each row of `gaps` averages 0 as nearly as it can.

    λ minimises log Σ w exp(λ · gaps) + ridge |λ|² / 2, by Newton's steps of limited length.
    """
    gaps, tilt = gaps / np.sqrt(np.square(gaps) @ weights)[:, None], np.zeros(len(gaps))
    for _ in range(_RAKINGS):
        means = gaps @ weights
        hessian = (gaps * weights) @ gaps.T - np.outer(means, means) + _RIDGE * np.eye(len(gaps))
        step = np.linalg.solve(hessian, -means - _RIDGE * tilt)
        step /= max(np.abs(step @ gaps).max(), 1)
        weights, tilt = weights * np.exp(step @ gaps), tilt + step
        weights /= weights.sum()
    return weights


def response_mixture(sample: Cohort, draws: Points) -> Mixture:
    """The distribution of one new response, from a random row and any group that is not known.

    Each member of the mixture joins a row, a draw and a group.
    """
    model, draws = sample.model, draws.thinned(PREDICTIVE_DRAWS)
    rows, row_of = np.unique(_spread_over(sample.weights, MEMBERS), return_inverse=True)
    draw_of = np.arange(MEMBERS) % len(draws)
    scenario = sample.take(rows).scenario()
    scenario.require_precision(draws)
    inputs = scenario.inputs(draws, ("new", "population")).map(
        (1, MEMBERS), lambda values: values[row_of, draw_of][None]
    )
    normals = stratified_normals(model, MEMBERS, None)
    moved = {name: inputs.centres[name] + sd * normals[name] for name, sd in inputs.spreads.items()}
    return Mixture(model.distribution, inputs.centres | moved, np.full(MEMBERS, 1 / MEMBERS))


def predictive_band(
    sample: Cohort, estimate: Estimate, variable: str, values: Sequence[Any], level: float
) -> Floats:
    """The central range of `response_mixture` at each value, in declared units: (2, values)."""
    sample, draws = sample.distinct(variable), estimate.draws.thinned(PREDICTIVE_DRAWS)
    mixtures = [response_mixture(sample.setting({variable: value}), draws) for value in values]
    inputs = {name: np.vstack([m.inputs[name] for m in mixtures]) for name in mixtures[0].inputs}
    along = replace(mixtures[0], inputs=inputs)
    levels = (1 - level) / 2, (1 + level) / 2
    ends = np.array([along.quantile(np.full(len(values), tail)) for tail in levels])
    if isinstance(estimate, PointEstimate) and sample.model.specification.p_values != "wald":
        few = sample.take(_spread_over(sample.weights, min(len(sample), _WIDENED_ROWS)))
        ends += np.transpose(
            [_widening(few.setting({variable: v}), estimate, level) for v in values]
        )
    return in_declared_units(sample.model, np.clip(ends / (sample.trials or 1), 0, 1))


def _widening(sample: Cohort, estimate: PointEstimate, level: float) -> Floats:
    """How far the estimate's error moves the two ends of a row's interval, on average."""
    model, inputs = sample.model, sample.scenario().inputs(estimate.points, ("new", "population"))
    tails, first = ((1 - level) / 2, (1 + level) / 2), inputs.first_point()
    plug_in = [population_quantile(model.distribution, tail, first)[:, 0] for tail in tails]
    return (response_interval(model, estimate, inputs, level) - plug_in).mean(axis=1)
