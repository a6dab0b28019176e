"""Controls: rows whose dose is 0 in a term such as `log(dose)` of the mean.

A control lies on the asymptote that its slope's sign implies. Matrices hold it at the lowest dose,
so that scaling, priors and checks of rank see ordinary numbers, and so do the other formulas that
have the same term. The rest of the way is in the mean's `Predictor.limits`.
"""

import ast
from collections.abc import Sequence
from itertools import chain

import numpy as np

from boundreg.arrays import Floats
from boundreg.design.evaluation import LOWEST, is_logarithm, logarithm
from boundreg.design.expressions import column_name
from boundreg.design.fixed import Evaluated, FixedTerms
from boundreg.design.rows import Rows
from boundreg.design.terms import Term

# Stands for log 0. It saturates a link at any slope above 1e-7, and leaves sums with it 7 digits.
_LOG_OF_ZERO = -1e9


def learn_controls(terms: Sequence[Term], rows: Rows) -> None:
    """Let the logarithms among these terms take zeros."""
    for part in dict.fromkeys(chain(*terms)):
        if (logs := logarithm(part, rows)) is not None and (finite := np.isfinite(logs)).any():
            # Without controls any low value serves, and a round one is no row's own.
            lowest = logs[finite].min()
            rows.learnt[LOWEST + part.text] = float(np.floor(lowest) if finite.all() else lowest)


def with_infinities(predictor: Floats) -> Floats:
    """A linear predictor as it is reported: infinite for controls."""
    far = np.abs(predictor) > np.sqrt(-_LOG_OF_ZERO)
    return np.where(far, np.copysign(np.inf, predictor), predictor)


def logged_columns(terms: Sequence[Term]) -> frozenset[str]:
    """Those of which a term takes the logarithm, or that of a multiple."""

    def factors(node: ast.expr) -> list[str]:
        match node:
            case ast.Name():
                return [column_name(node)]
            case ast.BinOp(left, ast.Mult(), right):
                return factors(left) + factors(right)
            case ast.BinOp(left, ast.Div(), _):
                return factors(left)
        return []

    calls = (part.tree for part in chain(*terms) if is_logarithm(part))
    return frozenset(chain(*(factors(c.args[0]) for c in calls if isinstance(c, ast.Call))))


def limits_of(fixed: FixedTerms, values: Evaluated, rows: Rows) -> dict[str, Floats]:
    """By column, what takes the controls from the lowest dose to their asymptote."""
    far = {}
    for part, held in values.items():
        if (logs := logarithm(part, rows)) is not None and (zero := logs == -np.inf).any():
            far[part] = np.where(zero, _LOG_OF_ZERO, np.asarray(held))
    if not far:
        return {}
    near_columns, far_columns = np.empty((2, len(fixed.names), len(rows)))
    fixed.fill(near_columns, values, rows)
    fixed.fill(far_columns, {**values, **far}, rows)
    pairs = zip(fixed.names, far_columns - near_columns, strict=True)
    return {name: column for name, column in pairs if column.any()}
