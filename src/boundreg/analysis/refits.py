"""Fits a model again without some of its rows, and scores the rows that were held out."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from boundreg.analysis.pieces import Estimate, over_rows
from boundreg.analysis.pointwise import log_mean_exp
from boundreg.arrays import Flags, Floats, Ints
from boundreg.design import RandomBlock
from boundreg.errors import InputError, plural, some, warn
from boundreg.estimates import Estimation, PointEstimate
from boundreg.fitting import methods
from boundreg.model.model import BlockKey, Model
from boundreg.numerics.evaluate import evaluate_one
from boundreg.progress import counting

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

    def without(row: int) -> tuple[int, Model, Estimate] | None:
        frequencies = model.observed.frequencies.copy()
        frequencies[row] -= 1
        training = model.with_frequencies(frequencies)
        try:
            estimation = refit(training)
        except InputError:
            return None
        return None if estimation.unconverged else (row, training, estimation.estimate)

    rows = worst_rows(badness, limit)[:most]
    with counting(without, len(rows)) as counted:
        yield from filter(None, map(counted, rows))


def worst_rows(badness: Floats, limit: float) -> list[int]:
    """Those beyond the limit, the worst first."""
    return np.argsort(-badness, kind="stable")[: np.count_nonzero(badness > limit)].tolist()


def warn_of_unreliable(model: Model, left: Flags, failed: int, what: str, remedy: str) -> None:
    if left.any():
        refits = f" {plural(failed, 'refit')} did not converge, and went unused." if failed else ""
        warn(
            f"{what} is unreliable for {plural(int(left.sum()), 'row')} with too large a Pareto k "
            f"({some(model.design.frame.index[left])}).{refits} {remedy}"
        )


def predictive_log_densities(training: Model, estimate: Estimate, rows: Ints) -> Floats:
    """Each row's log predictive density. Levels that lent the fit no row are integrated over."""
    draws, unseen = estimate.draws, _unseen_levels(training, estimate)
    blocks = dict(training.blocks())
    normals = _normals(len(draws), {key: len(blocks[key].columns) for key in unseen})
    zeroed = {
        key: draws.effects[key] * ~levels[:, None, None]
        for key, levels in unseen.items()
        if blocks[key].structure.root is None
    }
    draws = replace(draws, effects=draws.effects | zeroed)

    def departures(key: BlockKey, block: RandomBlock) -> Floats:
        """From the effects in `draws`. Rows are scored singly, so levels share their normals."""
        if key in zeroed:
            return block.values.T @ (draws.factors[key] * normals[key]).sum(axis=1)
        # Other levels have informed this one, and its standard error says how well.
        assert isinstance(estimate, PointEstimate)
        slopes = estimate.slopes(estimate.points.block_part(key, block))
        return np.linalg.norm(slopes, axis=1, keepdims=True) * normals[key][0]

    def score(piece: slice) -> Floats:
        inputs = draws.inputs(training, rows[piece])
        for key, levels in unseen.items():
            block = blocks[key].take(rows[piece])
            inputs[key[0]] = inputs[key[0]] + levels[block.codes, None] * departures(key, block)
        return log_mean_exp(evaluate_one(training.log_density, inputs))

    points = max([len(draws), *(own.shape[1] for own in normals.values())])
    return np.concatenate(over_rows(len(rows), points, score))


def _unseen_levels(training: Model, estimate: Estimate) -> dict[BlockKey, Flags]:
    """Left out are the levels that depend on others in a posterior, whose draws integrate them."""
    found = {}
    for key, block in training.blocks():
        assert block.codes is not None
        if block.structure.root is None or isinstance(estimate, PointEstimate):
            found[key] = np.bincount(block.codes, training.observed.weights, len(block.levels)) == 0
    return {key: levels for key, levels in found.items() if levels.any()}


def _normals(draws: int, sizes: dict[BlockKey, int]) -> dict[BlockKey, Floats]:
    """Standard normals for each block, (columns, points)."""
    if not sizes:
        return {}
    from scipy.special import ndtri
    from scipy.stats import qmc

    count = draws if draws > 1 else _NODES
    cube = qmc.Sobol(sum(sizes.values()), seed=0).random_base2((count - 1).bit_length())[:count]
    normals = np.split(ndtri(np.maximum(cube.T, 1e-12)), np.cumsum([*sizes.values()])[:-1])
    return dict(zip(sizes, normals, strict=True))
