"""How much a feature's rows say about its dispersion: the degrees of freedom of its tests.

The constants for counts were chosen by simulation; benchmarks/false_positives.py measures them.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from boundreg.arrays import Floats
from boundreg.batch.regression import leverage, widened
from boundreg.batch.screening import Cells
from boundreg.families.atoms import TRIALS
from boundreg.families.law import RESPONSE, Law
from boundreg.model.layout import with_offsets
from boundreg.model.model import Model
from boundreg.numerics import functions as f
from boundreg.numerics.evaluate import evaluate
from boundreg.numerics.expression import Expression

# A count at a bound, of fitted probability P, is worth 1 − P to this power rows: none if certain.
_CERTAINTY = 10
# Where ρ times the trials is below this, ρ has run off to 0.
_NO_DISPERSION = 1e-4
# Unequal coverage biases an estimate of ρ, but Pearson's residuals at ρ = 0 hardly at all.
_UNEVENNESS_AT_ZERO = 0.1


class Replication(NamedTuple):
    """One number of each for each feature."""

    # The rows that the dispersion rests on, and the mean's coefficients that they must pay for.
    rows: Floats
    coefficients: Floats
    # The same, with each row counted for what it is worth.
    units: Floats
    spent: Floats
    # The mean squared Pearson residual where ρ is 0; otherwise 1.
    scatter: Floats

    @staticmethod
    def plain(rows: Floats, coefficients: Floats) -> "Replication":
        return Replication(rows, coefficients, rows, coefficients, np.ones_like(rows))


def replication(
    model: Model, design: Floats, cells: Cells, predictors: Mapping[str, Floats]
) -> Replication:
    """`design` is the mean's working one. `predictors` are the fitted ones, without offsets."""
    inside = cells.inside
    rows, size = inside.sum(axis=1).astype(float), np.full(len(inside), float(len(design)))
    if not model.family.counts or "dispersion" not in model.family.names:
        partial = np.flatnonzero(rows < model.rows)
        weights = widened(inside[partial])
        size[partial] = np.rint(leverage(design, weights, weights))
        return Replication.plain(rows, size)
    offsets = {n: p.offset for n, p in model.design.predictors.items() if p.offset is not None}
    inputs = {**cells.columns, **predictors, **{f"{n} offset": v for n, v in offsets.items()}}
    # In one layout for a chunk of any size, so that the sums round alike.
    by_row = np.ascontiguousarray(evaluate(_row_formulas(model.law, tuple(offsets)), inputs))
    by_row *= inside
    worth, at_zero, square, trials, square_of_trials = by_row[:5].sum(axis=2)
    spent = leverage(design, widened(by_row[5]), widened(by_row[0]))
    with np.errstate(divide="ignore", invalid="ignore"):
        unevenness = rows * square_of_trials / trials**2 - 1
        spent *= 1 + unevenness * np.where(at_zero > 0, _UNEVENNESS_AT_ZERO, 1)
        return Replication(rows, size, worth, spent, np.where(worth > 0, square / worth, 1))


@lru_cache(maxsize=64)
def _row_formulas(law: Law, offsets: tuple[str, ...]) -> list[Expression]:
    on_bound = f.equal(RESPONSE, 0) + f.equal(RESPONSE, TRIALS)
    worth = f.where(on_bound, 1 - f.exp(_CERTAINTY * law.log_density()), 1)
    at_zero = f.greater(_NO_DISPERSION, law.values["rho"] * TRIALS)
    # The independent trials that would be as informative as the row.
    trials = TRIALS / (1 + (TRIALS - 1) * law.icc)
    gap, spread = RESPONSE / TRIALS - law.mean, f.at_least(law.mean * (1 - law.mean), 1e-300)
    square = f.where(at_zero, gap * gap * trials / spread, worth)
    formulas = worth, at_zero, square, trials, trials * trials, trials * spread
    return [with_offsets(formula, offsets) for formula in formulas]
