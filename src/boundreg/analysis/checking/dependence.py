"""Checks a composition: each category alone, and whether two rise together more than they may."""

from typing import Any

import numpy as np
import pandas as pd

from boundreg.analysis.categories import by_category, with_categories
from boundreg.analysis.checking.checks import Replicates, check, copies_of_rows, tabulate
from boundreg.analysis.pieces import PIECE, Estimate
from boundreg.analysis.streams import generator
from boundreg.arrays import Floats
from boundreg.model.model import Model
from boundreg.numerics.evaluate import evaluate
from boundreg.numerics.threads import in_parallel, slices

CORRELATION = "correlation"
_RESPONSES, _FEWEST, _MOST = 20_000_000, 200, 1_000
_REMEDY = (
    "This category rises and falls with another more than the family allows. Look for a missing "
    "term, or use an extended flexible family, whose correlations can be positive."
)


def check_with_categories(
    model: Model, estimate: Estimate, statistics: Any, seed: int | None, level: float
) -> pd.DataFrame:
    table = by_category(model, lambda own: check(own, estimate, statistics, seed, level))
    # Two shares add up to one, whatever the family.
    if len(model.margins) < 3 or CORRELATION in (statistics or ()):
        return table
    sides, names = _largest_correlations(model, estimate, seed), pd.Index([CORRELATION])
    tables = {
        category: tabulate(
            Replicates(*(pd.DataFrame(side[:, [k]], columns=names) for side in sides)),
            {CORRELATION: _REMEDY},
            level,
        ).rename_axis("statistic")
        for k, category in enumerate(model.margins)
    }
    return pd.concat([table, with_categories(tables)])


def _largest_correlations(model: Model, estimate: Estimate, seed: int | None) -> Floats:
    """Of each category's Pearson residuals with another's: (observed or simulated, sets, K)."""
    copies, draws = copies_of_rows(model), estimate.draws
    margins = [margin.distribution for margin in model.margins.values()]
    cells = copies.size * len(margins)
    count = min(max(_RESPONSES // cells, _FEWEST), _MOST)
    chosen = np.arange(count) * len(draws) // count
    formulas = [*(m.mean for m in margins), *(m.variance for m in margins)]

    def work(piece: slice) -> Floats:
        inputs = draws.take(chosen[piece]).inputs(model, copies)
        means, variances = np.split(evaluate(formulas, inputs), 2)
        drawn = model.distribution.draw(generator(model, seed, CORRELATION, piece.start), inputs)
        sides = model.observed.shares[:, copies, None], drawn / model.support.top(inputs)
        return np.array([_largest((y - means) / np.sqrt(variances + 1e-300)) for y in sides])

    return np.concatenate(in_parallel(work, slices(count, PIECE // cells)), axis=1)


def _largest(residuals: Floats) -> Floats:
    """From (categories, rows, sets) to (sets, categories)."""
    centred = (residuals - residuals.mean(axis=1, keepdims=True)).transpose(2, 0, 1)
    units = centred / np.maximum(np.linalg.norm(centred, axis=2, keepdims=True), 1e-300)
    return (units @ units.mT - 2 * np.eye(len(residuals))).max(axis=2)
