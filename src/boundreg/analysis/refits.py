"""Fits a model again without some of its rows, and scores the rows that were held out."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from boundreg.analysis.pieces import Estimate, over_rows
from boundreg.analysis.pointwise import log_mean_exp
from boundreg.arrays import Flags, Floats, Ints
from boundreg.errors import InputError, plural, some, warn
from boundreg.estimates import Estimation
from boundreg.fitting import methods
from boundreg.model.model import BlockKey, Model
from boundreg.model.points import Points
from boundreg.numerics.evaluate import evaluate_one

# Quasi-random points over which a point estimate's new group effects are integrated.
_NODES = 4096


def respecified(model: Model, **changes: Any) -> Model:
    return replace(model, specification=replace(model.specification, **changes))


def refit(model: Model) -> Estimation:
    """As the model asks or, where its number of draws falls short, with as many as it takes."""
    estimation = methods.estimate(model)
    if estimation.unconverged and model.specification.draws:
        return methods.estimate(respecified(model, draws=None))
    return estimation


def without_worst_rows(
    model: Model, badness: Floats, limit: float, most: int
) -> Iterator[tuple[int, Model, Estimate]]:
    """Refits without one copy of each of the worst rows. Those that fail are passed over."""
    for row in np.argsort(-badness, kind="stable")[: min(most, int((badness > limit).sum()))]:
        frequencies = model.observed.frequencies.copy()
        frequencies[row] -= 1
        training = model.with_frequencies(frequencies)
        try:
            estimation = refit(training)
        except InputError:
            continue
        if not estimation.unconverged:
            yield int(row), training, estimation.estimate


def warn_of_unreliable(model: Model, left: Flags, failed: int, what: str, remedy: str) -> None:
    if left.any():
        refits = f" {plural(failed, 'refit')} did not converge, and went unused." if failed else ""
        warn(
            f"{what} is unreliable for {plural(int(left.sum()), 'row')} with too large a Pareto k "
            f"({some(model.design.frame.index[left])}).{refits} {remedy}"
        )


def predictive_log_densities(training: Model, estimate: Estimate, rows: Ints) -> Floats:
    """Each row's log predictive density. Groups that lent the fit no row are integrated over."""
    draws, unseen = estimate.draws, _unseen_levels(training)
    new = _new_effects(draws, list(unseen))
    zeroed = {key: draws.effects[key] * ~levels[:, None, None] for key, levels in unseen.items()}
    draws, blocks = replace(draws, effects=draws.effects | zeroed), dict(training.blocks())

    def score(piece: slice) -> Floats:
        inputs = draws.inputs(training, rows[piece])
        for key, levels in unseen.items():
            block = blocks[key].take(rows[piece])
            inputs[key[0]] = inputs[key[0]] + (block.values * levels[block.codes]).T @ new[key]
        return log_mean_exp(evaluate_one(training.log_density, inputs))

    points = max([len(draws), *(effects.shape[1] for effects in new.values())])
    return np.concatenate(over_rows(len(rows), points, score))


def _unseen_levels(training: Model) -> dict[BlockKey, Flags]:
    found = {}
    for key, block in training.blocks():
        assert block.codes is not None
        found[key] = np.bincount(block.codes, training.observed.weights, len(block.levels)) == 0
    return {key: levels for key, levels in found.items() if levels.any()}


def _new_effects(draws: Points, keys: list[BlockKey]) -> dict[BlockKey, Floats]:
    """A new level's effects, (columns, points). Rows are scored singly, so levels share them."""
    if not keys:
        return {}
    from scipy.special import ndtri
    from scipy.stats import qmc

    count = len(draws) if len(draws) > 1 else _NODES
    sizes = [len(draws.factors[key]) for key in keys]
    cube = qmc.Sobol(sum(sizes), seed=0).random_base2((count - 1).bit_length())[:count]
    normals = np.split(ndtri(np.maximum(cube.T, 1e-12)), np.cumsum(sizes)[:-1])
    return {key: (draws.factors[key] * z).sum(axis=1) for key, z in zip(keys, normals, strict=True)}
