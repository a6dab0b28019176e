"""Formulas of the rows used, averaged over parameter vectors."""

from collections.abc import Sequence

import numpy as np

from boundreg.arrays import Floats
from boundreg.families.distribution import evaluate_rows
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.numerics.expression import Expression
from boundreg.numerics.threads import in_parallel, slices

_AT_ONCE = 250_000


def row_averages(model: Model, draws: Points, formulas: Sequence[Expression]) -> Floats:
    """(formulas, rows). The array of rows × draws is never held whole."""

    def average(rows: slice) -> Floats:
        return evaluate_rows(formulas, draws.inputs(model, rows)).mean(axis=2)

    return np.hstack(in_parallel(average, slices(model.rows, _AT_ONCE // len(draws))))
