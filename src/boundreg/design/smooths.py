"""A term s(x) in mixed-model form: straight lines among the fixed columns, wiggles in blocks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Floats
from boundreg.design.evaluation import Labels, as_labels, evaluate, evaluate_numbers
from boundreg.design.expressions import ColumnExpression
from boundreg.design.factors import Factor, learn_factor
from boundreg.design.matrices import RandomBlock
from boundreg.design.rows import Rows
from boundreg.design.splines import Wiggles, learn_wiggles
from boundreg.design.structures.penalised import Penalised
from boundreg.design.terms import Smooth
from boundreg.errors import InputError

_DEFAULT_KNOTS = 10


@dataclass(frozen=True)
class _Curve:
    """The whole smooth, or its part for one level of a `by` factor."""

    label: str
    wiggles: Wiggles
    unit: float  # the root mean square of a numeric `by`
    needs_constant: bool
    needs_line: bool

    @property
    def names(self) -> list[str]:
        needed = {"constant": self.needs_constant, "linear": self.needs_line}
        return [f"{self.label}[{part}]" for part, is_needed in needed.items() if is_needed]


@dataclass(frozen=True)
class SmoothTerm:
    smooth: Smooth
    factor: Factor | None
    mean: float
    sd: float
    curves: tuple[_Curve, ...]

    @property
    def label(self) -> str:
        return _label(self.smooth)

    @property
    def names(self) -> list[str]:
        return [name for curve in self.curves for name in curve.names]

    def encode(self, rows: Rows) -> tuple[list[Floats], list[RandomBlock]]:
        """The fixed columns, and a block for each curve."""
        x = evaluate_numbers(self.smooth.variable, rows)
        columns, blocks = [], []
        for curve, by in zip(
            self.curves, _multipliers(self.smooth, self.factor, rows), strict=True
        ):
            if curve.needs_constant:
                columns.append(by)
            if curve.needs_line:
                columns.append(by * (x - self.mean) / self.sd)
            values = curve.wiggles(x)
            values *= by / curve.unit
            names = tuple(str(column + 1) for column in range(len(values)))
            codes = np.zeros(len(rows), np.int64)
            blocks.append(RandomBlock(curve.label, Penalised(), names, ("",), values, codes))
        return columns, blocks


def learn_smooth(
    smooth: Smooth, spanned: set[frozenset[ColumnExpression]], rows: Rows
) -> SmoothTerm:
    """`spanned` holds the terms that the fixed columns cover so far, and gains this one's."""
    x = evaluate_numbers(smooth.variable, rows)
    factor = None
    if smooth.by and (labels := as_labels(smooth.by, evaluate(smooth.by, rows), rows)):
        factor = learn_factor(smooth.by, labels)
    label = _label(smooth)
    names = [f"{label}[{level}]" for level in factor.levels] if factor else [label]
    rows.allow_columns(len(names) * (smooth.knots or _DEFAULT_KNOTS))
    repeats = np.ones(len(rows)) if rows.repeats is None else rows.repeats
    constant, lines = _unpenalised_parts(smooth, factor, spanned)
    curves = []
    for name, line, by in zip(names, lines, _multipliers(smooth, factor, rows), strict=True):
        weights = repeats * _square(by, name, rows)
        wiggles = _learn_curve(name, x, weights, smooth.knots)
        unit = 1.0 if factor else float(np.sqrt(weights.sum() / repeats.sum()))
        curves.append(_Curve(name, wiggles, unit, constant, line))
    mean = float(np.average(x, weights=repeats))
    sd = float(np.sqrt(np.average(_square(x - mean, label, rows), weights=repeats)))
    return SmoothTerm(smooth, factor, mean, sd, tuple(curves))


def _square(values: Floats, label: str, rows: Rows) -> Floats:
    with np.errstate(over="ignore"):
        squares = values**2
    rows.require_finite(label, squares, "Rescale its columns.")
    return squares


def _label(smooth: Smooth) -> str:
    return f"s({smooth.variable.text})" + (f":{smooth.by.label}" if smooth.by else "")


def _multipliers(smooth: Smooth, factor: Factor | None, rows: Rows) -> Iterator[Floats]:
    """What each curve is multiplied by: one, a number, or whether the row has its level."""
    if smooth.by is None:
        yield np.ones(len(rows))
    elif factor and isinstance(labels := evaluate(smooth.by, rows), Labels):
        codes = factor.codes(labels, rows)
        yield from ((codes == code).astype(np.float64) for code in range(len(factor.levels)))
    else:
        by = evaluate_numbers(smooth.by, rows)
        yield from (1 - by, by) if factor else (by,)  # A boolean has a curve for each value.


def _unpenalised_parts(
    smooth: Smooth, factor: Factor | None, spanned: set[frozenset[ColumnExpression]]
) -> tuple[bool, list[bool]]:
    """Whether a numeric `by` needs a column itself, and which curves need a straight line."""

    def claim(*parts: ColumnExpression | None) -> bool:
        term = frozenset(filter(None, parts))
        is_new = term not in spanned
        spanned.add(term)
        return is_new

    line = claim(smooth.variable, smooth.by)
    if factor is None:
        return smooth.by is not None and claim(smooth.by), [line]
    # The levels' lines add up to x, so where x is there already, it stands for the reference's.
    reference_line = claim(smooth.variable) and line
    codes = range(len(factor.levels))
    return False, [reference_line if code == factor.reference else line for code in codes]


def _learn_curve(label: str, x: Floats, weights: Floats, knots: int | None) -> Wiggles:
    counted = weights > 0
    x, weights = x[counted], weights[counted]
    distinct = np.unique(x)
    if len(distinct) < (knots or 3):
        remedy = f"Set k={len(distinct)} or less." if len(distinct) >= 3 else "Use a plain term."
        raise InputError(
            f"{label} needs {knots or 3} or more distinct values, "
            f"and the data have {len(distinct)}. {remedy}"
        )
    try:
        with np.errstate(all="raise", under="ignore"):
            return learn_wiggles(x, weights, distinct, knots or min(_DEFAULT_KNOTS, len(distinct)))
    except (np.linalg.LinAlgError, FloatingPointError):
        raise InputError(
            f"The values in {label} are spread too unevenly for a spline. "
            "Transform them, as in s(log(x)), or lower k."
        ) from None
