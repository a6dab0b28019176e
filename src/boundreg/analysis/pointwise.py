"""Each row's log-likelihood at each draw, which criteria and checks both start from."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from boundreg.analysis.pieces import over_rows
from boundreg.arrays import Floats
from boundreg.families.distribution import evaluate_rows
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.numerics.evaluate import evaluate
from boundreg.numerics.expression import hoist


def by_row(model: Model, values: Floats, name: str) -> pd.Series:
    return pd.Series(values, index=model.design.frame.index, name=name)


def over_log_densities(model: Model, points: Points, work: Callable[[Floats], Floats]) -> Floats:
    """`work` takes the log-likelihoods of some rows, (rows, points), to (quantities, rows)."""
    varying = [name for name, p in model.design.predictors.items() if not p.is_constant]
    # What all rows share, such as the log-gamma of a constant precision, is computed once.
    (formula,), parts = hoist([model.log_density], (*varying, *model.observed.columns))
    shared = dict(
        zip(parts, evaluate([*parts.values()], points.inputs(model, slice(1))), strict=True)
    )

    def piece(rows: slice) -> Floats:
        return work(evaluate_rows([formula], points.inputs(model, rows) | shared)[0])

    return np.concatenate(over_rows(model.rows, len(points), piece), axis=1)


def log_mean_exp(values: Floats) -> Floats:
    """Along the last axis."""
    largest = np.maximum(values.max(axis=-1, keepdims=True), np.finfo(float).min)
    scaled = values - largest
    with np.errstate(divide="ignore"):
        return np.log(np.exp(scaled, out=scaled).mean(axis=-1)) + largest[..., 0]
