"""Predictions for each row, with credible, confidence or predictive intervals."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from boundreg.analysis.pieces import Estimate, NotApplicable, over_rows
from boundreg.analysis.prediction.predictive import response_interval
from boundreg.analysis.prediction.quadrature import Inputs, expected
from boundreg.analysis.prediction.quantiles import population_quantile
from boundreg.analysis.prediction.quantities import Quantity, quantile_at, quantities
from boundreg.analysis.prediction.scenarios import (
    Scenario,
    distribution_reads,
    scenario_of,
)
from boundreg.analysis.streams import stratified_normals
from boundreg.analysis.tables import require_distribution
from boundreg.arrays import Flags, Floats
from boundreg.errors import InputError, fraction, one_of, whole_number
from boundreg.estimates import PointEstimate, Posterior
from boundreg.families.quantiles import Mixture
from boundreg.model.model import Model
from boundreg.model.points import Points

# The draws whose CDFs are averaged for a predictive interval.
PREDICTIVE_DRAWS = 500
# The effects that stand for a new group, where there are no draws to carry one each.
NEW_GROUPS = 2_000
_COLUMNS = ["estimate", "lower", "upper"]


def predict(
    model: Model,
    estimate: Estimate,
    data: Any,
    kind: str,
    level: float,
    quantile: float | None,
    groups: str | None,
    seed: int | None,
) -> pd.DataFrame:
    level, named = fraction("level", level), quantities(model)
    # Without a seed the fit's own serves, so that a prediction can be repeated.
    seed = model.specification.seed if seed is None else whole_number("seed", seed, 0)
    if kind in ("observation", "quantile", "variance", "icc"):
        require_distribution(model, f"kind={kind!r}", "Predict the mean.")
    if kind == "count" and kind not in model.support.observations:
        raise NotApplicable("kind='count' is for fits with trials. Use kind='observation'.")
    others = ["quantile", *model.support.observations]
    one_of(f"kind of prediction for {model.family.name!r}", kind, [*named, *others])
    if (kind == "quantile") != (quantile is not None):
        raise InputError("kind='quantile' and its level, such as quantile=0.9, go together.")
    if kind in model.support.observations:
        scenario = scenario_of(model, data, distribution_reads(model), groups)
        return observations(
            scenario, estimate, level, seed, as_share=model.support.observations[kind]
        )
    quantity = named.get(kind) or quantile_at(model, fraction("quantile", quantile))
    scenario = scenario_of(model, data, quantity.reads, groups)
    return _summaries(scenario, estimate, quantity, level, seed)


def _summaries(
    scenario: Scenario, estimate: Estimate, quantity: Quantity, level: float, seed: int
) -> pd.DataFrame:
    if isinstance(estimate, Posterior) and quantity.most_draws:
        estimate = replace(estimate, points=estimate.points.thinned(quantity.most_draws))
    points, usable, new = estimate.points, usable_rows(scenario), scenario.has_new_groups()
    drawn = isinstance(estimate, Posterior)
    count = len(points) if drawn else NEW_GROUPS
    normals = stratified_normals(scenario.model, count, seed if drawn else 0) if new.any() else {}

    def plain(part: Scenario) -> Floats:
        return quantity.summarise(estimate, part.inputs(points), level)

    def in_new_groups(part: Scenario) -> Floats:
        inputs, spreads = part.inputs(points), part.spreads(points, "new")
        if isinstance(estimate, Posterior):
            return quantity.summarise(estimate, _shifted(inputs, spreads, normals), level)
        first = {name: sd[:, :1] for name, sd in spreads.items()}
        shifted = _shifted(inputs.first_point(), first, normals)
        return _widened(plain(part), quantity.at(shifted), quantity, level)

    table = np.full((3, len(scenario)), np.nan)
    _fill(table, scenario, usable & ~new, points, len(points), plain)
    _fill(table, scenario, usable & new, points, max(count, len(points)), in_new_groups)
    return pd.DataFrame(quantity.to_declared(table).T, index=scenario.index, columns=_COLUMNS)


def observations(
    scenario: Scenario, estimate: Estimate, level: float, seed: int | None, *, as_share: bool
) -> pd.DataFrame:
    """To one new response, a new group and the population are the same thing."""
    model, draws, unknown = scenario.model, estimate.draws, ("new", "population")
    few = draws.thinned(PREDICTIVE_DRAWS)
    normals = stratified_normals(model, len(few), seed)
    levels = (1 - level) / 2, (1 + level) / 2
    # Wald's intervals take the estimate as exact.
    plug_in = model.specification.p_values == "wald"
    if isinstance(estimate, PointEstimate) and not plug_in:
        few = estimate.points

    def mean(part: Scenario) -> Floats:
        return expected([model.distribution.regular_mean], part.inputs(draws, unknown)).mean(axis=2)

    def ends(part: Scenario) -> Floats:
        if isinstance(estimate, PointEstimate):
            inputs = part.inputs(few, unknown)
            if not plug_in:
                return response_interval(model, estimate, inputs, level)
            return np.array(
                [population_quantile(model.distribution, q, inputs)[:, 0] for q in levels]
            )
        members = in_drawn_groups(part, few, normals)
        mixture = Mixture(model.distribution, members, np.full(len(few), 1 / len(few)))
        return np.array([mixture.quantile(np.full(len(part), q)) for q in levels])

    table, usable = np.full((3, len(scenario)), np.nan), usable_rows(scenario)
    _fill(table[:1], scenario, usable, draws, len(draws), mean)
    _fill(table[1:], scenario, usable, few, len(few), ends)
    top = 1.0 if scenario.trials is None else scenario.trials
    if as_share:
        table[1:] /= top
        table = model.support.in_declared_units(table)
    else:
        table[0] *= top
        table[:, scenario.complete() & ~usable] = 0
    return pd.DataFrame(table.T, index=scenario.index, columns=_COLUMNS)


def usable_rows(scenario: Scenario) -> Flags:
    """A share of no trials is undefined."""
    return scenario.complete() & (True if scenario.trials is None else scenario.trials > 0)


def _fill(
    table: Floats,
    scenario: Scenario,
    chosen: Flags,
    points: Points,
    width: int,
    work: Callable[[Scenario], Floats],
) -> None:
    """Write the results for the chosen rows. `width` is how many values `work` holds for each."""
    positions = np.flatnonzero(chosen)

    def piece(rows: slice) -> None:
        part = scenario.take(positions[rows])
        part.require_precision(points)
        table[:, positions[rows]] = work(part)

    over_rows(len(positions), width, piece)


def in_drawn_groups(
    scenario: Scenario, draws: Points, normals: dict[str, Floats]
) -> dict[str, Floats]:
    """The rows' inputs, with one of the `normals` for each draw's groups that are not known."""
    inputs = scenario.inputs(draws, ("new", "population"))
    return _shifted(inputs, inputs.spreads, normals).centres


def _shifted(inputs: Inputs, spreads: dict[str, Floats], normals: dict[str, Floats]) -> Inputs:
    moved = {name: inputs.centres[name] + sd * normals[name] for name, sd in spreads.items()}
    return replace(
        inputs.adding(**moved), shape=(inputs.shape[0], len(next(iter(normals.values()))))
    )


def _widened(typical: Floats, by_group: Floats, quantity: Quantity, level: float) -> Floats:
    """Join the typical group's interval and the range of groups, as independent errors."""
    span = np.quantile(by_group, [(1 - level) / 2, (1 + level) / 2], axis=1, method="hazen")
    with np.errstate(all="ignore"):
        middle, confidence, groups = map(quantity.scale.forward, (typical[0], typical[1:], span))
        reach = np.hypot(confidence - middle, groups - middle) * np.array([[-1], [1]])
        ends = np.where(np.isfinite(middle), quantity.scale.back(middle + reach), span)
    return np.vstack([by_group.mean(axis=1), np.clip(ends, *quantity.limits)])
