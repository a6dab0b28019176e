"""Which other variables decide how far setting some variables moves a row's linear predictors."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from boundreg.analysis.prediction.averages import Cohort
from boundreg.arrays import Floats, Ints
from boundreg.design.columns import read_column
from boundreg.design.expressions import ColumnExpression
from boundreg.design.terms import RightSide

# A number in a term, with the component whose formula has it.
Multiplier = tuple[str, ColumnExpression]


def partners(cohort: Cohort, variables: Collection[str]) -> set[str]:
    """Those that share a term with the variables."""
    shared = (term.variables for _, term in _shared_terms(cohort, variables))
    return set().union(*shared) - set(variables)


def _shared_terms(cohort: Cohort, variables: Collection[str]) -> Iterator[tuple[str, RightSide]]:
    for name in cohort.components:
        side = cohort.model.design.sides[name]
        empty = replace(side, fixed=(), offsets=(), smooths=(), random=())
        terms = [replace(empty, fixed=(term,)) for term in side.fixed]
        terms += [replace(empty, smooths=(smooth,)) for smooth in side.smooths]
        # Random terms add up to one SD, which is not a sum over them.
        terms += [replace(empty, offsets=side.offsets), replace(empty, random=side.random)]
        yield from ((name, term) for term in terms if set(term.variables) & set(variables))


def multipliers(cohort: Cohort, variables: Collection[str]) -> list[Multiplier]:
    """The numbers among the partners, if the move is linear in them, as in g * x or g * log(x).

    It is not where a logarithm has controls.
    """
    design, found = cohort.model.design, []
    numbers = {name for name in partners(cohort, variables) if name not in design.factors}
    numbers -= {name for name in numbers & design.logged_doses if not _numbers(cohort, name).all()}
    for name, term in _shared_terms(cohort, variables):
        if not (parts := [part for part in term.expressions() if _reads(part) & numbers]):
            continue
        has_columns = parts[0].column or (parts[0],) in design.sides[name].fixed
        if len(parts) > 1 or not term.fixed or not has_columns or _reads(parts[0]) - numbers:
            return []
        found.append((name, parts[0]))
    return found


def _reads(part: ColumnExpression) -> set[str]:
    return {name for name, _ in part.uses}


def read_by(found: Collection[Multiplier]) -> set[str]:
    return set().union(*(_reads(part) for _, part in found))


def skeleton(cohort: Cohort, found: Collection[Multiplier]) -> tuple[Ints, Floats] | None:
    """A few rows, and the loadings, (few, rows), that make every row's multipliers from theirs.

    None where the design has no values for some row, as in an empty cell.
    """
    if not found:
        return np.zeros(1, np.int64), np.ones((1, len(cohort)))
    from scipy.linalg import qr

    basis = np.hstack([_values(part, found) for part in cohort.parts()])
    if np.isnan(basis).any():
        return None
    basis -= basis[:, :1]
    basis /= np.maximum(np.abs(basis).max(axis=1, keepdims=True), 1e-300)
    basis = np.vstack([np.ones(len(cohort)), basis])
    triangle, order = qr(basis, mode="r", pivoting=True)
    few = order[: np.count_nonzero(np.abs(np.diag(triangle)) > 1e-10)]
    return few, np.linalg.lstsq(basis[:, few], basis)[0].astype(np.float64)


def _numbers(cohort: Cohort, name: str) -> Floats:
    return np.asarray(read_column(cohort.frame[name], "numbers").values, np.float64)


def _values(cohort: Cohort, found: Collection[Multiplier]) -> Floats:
    columns = []
    for name, part in found:
        if part.column:
            columns.append(_numbers(cohort, part.column))
        else:
            own = cohort.scenario().predictors[name]
            columns += [v for v, t in zip(own.matrix, own.terms, strict=True) if t == part.label]
    return np.array(columns, np.float64)
