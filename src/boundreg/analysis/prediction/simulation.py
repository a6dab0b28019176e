"""New responses, from the fitted model or from its prior."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from boundreg import limits, memory
from boundreg.analysis.categories import by_category
from boundreg.analysis.pieces import Estimate, NotApplicable, over_rows
from boundreg.analysis.prediction.scenarios import (
    Scenario,
    distribution_reads,
    scenario_of,
)
from boundreg.analysis.streams import generator
from boundreg.errors import InputError, whole_number
from boundreg.estimates import Posterior
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.model.specification import checked_seed


def simulate(
    model: Model,
    estimate: Estimate,
    data: Any,
    draws: int,
    prior: bool,
    groups: str | None,
    seed: int | None,
) -> pd.DataFrame:
    draws, seed = whole_number("draws", draws, 1), checked_seed(seed)
    scenario = scenario_of(model, data, distribution_reads(model), groups)
    size = sum(a.size for a in estimate.draws.take(slice(1)).effects.values())
    size += len(scenario) * (categories := len(model.responses))
    remedy = "Ask for fewer draws at a time."
    limits.enforce(
        "values to simulate", max(size, 1) * draws, limits.DRAWS_TIMES_PARAMETERS, remedy
    )
    memory.require_room("data sets to simulate", draws, size, remedy)
    rng = generator(model, seed, "simulated parameters")
    points = _parameters(model, estimate, draws, prior, rng)
    positions = np.flatnonzero(scenario.complete())
    drawn, points = _with_new_effects(scenario.take(positions), points, rng)
    table = np.full((categories, len(scenario), draws), np.nan)

    def piece(rows: slice) -> None:
        part, own = drawn.take(rows), generator(model, seed, "simulated responses", rows.start)
        part.require_precision(points)
        inputs = part.inputs(points).centres | {"row": np.zeros((len(part), 1))}
        table[:, positions[rows]] = model.support.as_written(model.distribution.draw(own, inputs))

    over_rows(len(drawn), draws * categories, piece)
    columns = pd.RangeIndex(draws, name="draw")
    frames = (pd.DataFrame(own, scenario.index, columns, copy=False) for own in table)
    return by_category(model, lambda _: next(frames))


def _parameters(
    model: Model, estimate: Estimate, draws: int, prior: bool, rng: np.random.Generator
) -> Points:
    if not isinstance(prior, bool | np.bool_):
        raise InputError(f"prior must be True or False, not {prior!r}. Give priors to fit().")
    if not prior:
        return estimate.draws.take(np.resize(rng.permutation(len(estimate.draws)), draws))
    if not isinstance(estimate, Posterior):
        raise NotApplicable("Only a fit with method='bayes' has priors. Leave prior out.")
    from boundreg.analysis.prediction.prior_draws import prior_points

    return prior_points(model, draws, rng)


def _with_new_effects(
    scenario: Scenario, points: Points, rng: np.random.Generator
) -> tuple[Scenario, Points]:
    """Draw an effect for each new group, after which all groups count as known.

    In the population every row is a group of its own.
    """
    if scenario.groups == "typical":
        return scenario, points
    effects, predictors = dict(points.effects), dict(scenario.predictors)
    for key, block in scenario.grouped():
        codes = np.zeros(len(scenario), np.int64) if block.codes is None else block.codes.copy()
        if apart := scenario.treated_as("population", block).any():
            codes = np.arange(len(scenario))
        new = ~scenario.treated_as("known", block)
        levels, own = np.unique(codes[new], return_inverse=True)
        codes[new] = len(block.levels) + own
        normals = rng.standard_normal((len(levels), len(block.columns), len(points)))
        fresh = np.einsum("jkp,lkp->ljp", points.factors[key], normals)
        if not apart and block.codes is not None:
            given = None if scenario.groups == "new" else effects[key]
            fresh = block.structure.draw(levels, fresh, given, points.dependence.get(key))
        effects[key] = np.concatenate([effects[key], fresh])
        name, number = key
        blocks = list(predictors[name].blocks)
        blocks[number] = replace(block, levels=block.levels + ("",) * len(levels), codes=codes)
        predictors[name] = replace(predictors[name], blocks=tuple(blocks))
    return replace(scenario, predictors=predictors, groups="known"), replace(
        points, effects=effects
    )
