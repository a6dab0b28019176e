"""A term s() in mixed-model form: straight lines among the fixed columns, wiggles in blocks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Floats
from boundreg.design.cycles import Harmonics, learn_harmonics
from boundreg.design.evaluation import Labels, as_labels, evaluate, evaluate_numbers
from boundreg.design.expressions import ColumnExpression
from boundreg.design.factors import Factor, learn_factor
from boundreg.design.functions import BARE_NUMBERS
from boundreg.design.knots import cycle_knots
from boundreg.design.matrices import RandomBlock
from boundreg.design.rows import Rows
from boundreg.design.splines import Wiggles, learn_wiggles
from boundreg.design.structures.penalised import Penalised
from boundreg.design.surfaces import ThinPlate, learn_thin_plate
from boundreg.design.terms import Smooth
from boundreg.errors import InputError
from boundreg.records import saved_as

_DEFAULT_KNOTS, _DEFAULT_KNOTS_OF_A_SURFACE = 10, 30
# Ratios of a surface's two spreads: up to the first they are alike, and no map is past the second.
_ALIKE, _LONGEST_MAP = 1.8, 30.0
_SHAPES_FOR_A_ROW = 0.75

# By the ending of its block's label: from the variables to the block's columns.
_Bases = dict[str, Wiggles | Harmonics | ThinPlate]


@saved_as("curve")
@dataclass(frozen=True)
class _Curve:
    """The whole smooth, or its part for one level of a `by` factor."""

    label: str
    bases: _Bases
    unit: float  # the root mean square of a numeric `by`
    needs_constant: bool
    # By name, the places among the variables of those whose straight lines it needs.
    lines: dict[str, int]

    @property
    def names(self) -> list[str]:
        parts = ["constant", *self.lines] if self.needs_constant else self.lines
        return [f"{self.label}[{part}]" for part in parts]


@saved_as("smooth")
@dataclass(frozen=True)
class SmoothTerm:
    smooth: Smooth
    factor: Factor | None
    # Of each variable.
    means: Floats
    sds: Floats
    curves: tuple[_Curve, ...]

    @property
    def label(self) -> str:
        return _label(self.smooth)

    @property
    def names(self) -> list[str]:
        return [name for curve in self.curves for name in curve.names]

    def encode(self, rows: Rows) -> tuple[list[Floats], list[RandomBlock]]:
        """The fixed columns, and each curve's blocks."""
        x = [evaluate_numbers(variable, rows) for variable in self.smooth.variables]
        columns, blocks = [], []
        for curve, by in zip(
            self.curves, _multipliers(self.smooth, self.factor, rows), strict=True
        ):
            if curve.needs_constant:
                columns.append(by)
            columns += [by * (x[j] - self.means[j]) / self.sds[j] for j in curve.lines.values()]
            labels = [curve.label + ending for ending in curve.bases]
            structure = Penalised.together(labels)
            for label, basis in zip(labels, curve.bases.values(), strict=True):
                values = basis(*x)
                values *= by / curve.unit
                names = tuple(str(column + 1) for column in range(len(values)))
                codes = np.zeros(len(rows), np.int64)
                blocks.append(RandomBlock(label, structure, names, ("",), values, codes))
        return columns, blocks


def learn_smooth(
    smooth: Smooth, spanned: set[frozenset[ColumnExpression]], rows: Rows
) -> SmoothTerm:
    """`spanned` holds the terms that the fixed columns cover so far, and gains this one's."""
    x = np.array([evaluate_numbers(variable, rows) for variable in smooth.variables])
    factor = None
    if smooth.by and (labels := as_labels(smooth.by, evaluate(smooth.by, rows), rows)):
        factor = learn_factor(smooth.by, labels)
    label = _label(smooth)
    names = [f"{label}[{level}]" for level in factor.levels] if factor else [label]
    usual = _DEFAULT_KNOTS if len(x) == 1 else _DEFAULT_KNOTS_OF_A_SURFACE
    rows.allow_columns(len(names) * len(x) * (smooth.knots or usual))
    repeats = np.ones(len(rows)) if rows.repeats is None else rows.repeats
    means = np.average(x, axis=1, weights=repeats)
    sds = np.sqrt(np.average(_square(x - means[:, None], label, rows), axis=1, weights=repeats))
    period = _period(smooth, x[0], rows) if smooth.cyclic else None
    constant, lines = _unpenalised_parts(smooth, factor, spanned)
    curves = []
    for name, own, by in zip(names, lines, _multipliers(smooth, factor, rows), strict=True):
        weights = repeats * _square(by, name, rows)
        unit = 1.0 if factor else float(np.sqrt(weights.sum() / repeats.sum()))
        counted, weights = x[:, weights > 0], weights[weights > 0]
        if period:
            bases = _learn_cycle(name, counted[0], weights, period, smooth.knots)
        elif len(x) == 1:
            bases = _learn_curve(name, counted[0], weights, smooth.knots)
        else:
            bases = _learn_surface(
                name, counted, weights, repeats @ (by != 0), _units_of_distance(x), smooth.knots
            )
        curves.append(_Curve(name, bases, unit, constant, own))
    return SmoothTerm(smooth, factor, means, sds, tuple(curves))


def _square(values: Floats, label: str, rows: Rows) -> Floats:
    with np.errstate(over="ignore"):
        squares = values**2
    rows.require_finite(label, squares, "Rescale its columns.")
    return squares


def _label(smooth: Smooth) -> str:
    """A cycle's differs from that of a trend in the same variable."""
    inside = [variable.text for variable in smooth.variables]
    if smooth.cyclic:
        inside.append(f"period={smooth.period.text}" if smooth.period else "bs='cc'")
    return f"s({', '.join(inside)})" + (f":{smooth.by.label}" if smooth.by else "")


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
) -> tuple[bool, list[dict[str, int]]]:
    """Whether a numeric `by` needs a column itself, and the lines that each curve needs."""

    def claim(*parts: ColumnExpression | None) -> bool:
        term = frozenset(filter(None, parts))
        is_new = term not in spanned
        spanned.add(term)
        return is_new

    lines: list[dict[str, int]] = [{} for _ in (factor.levels if factor else [None])]
    for j, variable in enumerate(() if smooth.cyclic else smooth.variables):
        name = "linear" if len(smooth.variables) == 1 else f"linear {variable.text}"
        is_new = claim(variable, smooth.by)
        # The levels' lines add up to x, so where x is there already, it stands for the reference's.
        spared = factor.reference if factor and not claim(variable) else None
        for code, own in enumerate(lines):
            if is_new and code != spared:
                own[name] = j
    return factor is None and smooth.by is not None and claim(smooth.by), lines


def _knot_count(label: str, distinct: int, knots: int | None, least: int, usual: int) -> int:
    if distinct < (knots or least):
        remedy = f"Set k={distinct} or less." if distinct >= least else "Use a plain term."
        raise InputError(
            f"{label} needs {knots or least} or more distinct values, "
            f"and the data have {distinct}. {remedy}"
        )
    return knots or min(usual, distinct)


def _learn_curve(label: str, x: Floats, weights: Floats, knots: int | None) -> _Bases:
    distinct = np.unique(x)
    count = _knot_count(label, len(distinct), knots, 3, _DEFAULT_KNOTS)
    try:
        with np.errstate(all="raise", under="ignore"):
            return {"": learn_wiggles(x, weights, distinct, count)}
    except (np.linalg.LinAlgError, FloatingPointError):
        raise InputError(
            f"The values in {label} are spread too unevenly for a spline. "
            "Transform them, as in s(log(x)), or lower k."
        ) from None


def _period(smooth: Smooth, x: Floats, rows: Rows) -> float:
    if smooth.period is None:
        _knot_count(_label(smooth), len(np.unique(x)), None, 3, _DEFAULT_KNOTS)
        ends = rows.recall("knots", _label(smooth), lambda: cycle_knots(x, {}))
        return float(ends["upper_bound"] - ends["lower_bound"])
    period = math.nan
    if all(name in BARE_NUMBERS for name, _ in smooth.period.uses):
        period = float(evaluate_numbers(smooth.period, Rows({}, rows.index[:1]))[0])
    if not 0 < period < math.inf:
        raise InputError(
            f"The period in {_label(smooth)} must be one number above 0, in the units of "
            f"{smooth.variables[0].text}, such as period=24 for hours."
        )
    return period


def _learn_cycle(
    label: str, x: Floats, weights: Floats, period: float, knots: int | None
) -> _Bases:
    # Rounding keeps one phase of different cycles from counting as several values.
    phases = np.unique(np.round(x / period % 1, 9) % 1)
    count = _knot_count(f"Within its cycle, {label}", len(phases), knots, 3, _DEFAULT_KNOTS)
    return {"": learn_harmonics(x, weights, period, count // 2)}


def _units_of_distance(x: Floats) -> dict[str, Floats]:
    """For each part of a surface, what counts as a distance of one in each variable.

    Variables in different units must be measured by their spreads, and a map's coordinates alike.
    Where it could be either, each way gets a part, and the fit gives each its size.
    """
    # The central 90%, which a few distant rows do not stretch.
    spreads = np.array([np.ptp(np.quantile(np.unique(own), [0.05, 0.95])) for own in x])
    widest = spreads.max()
    if widest <= _ALIKE * spreads.min():
        # Halfway is near to both, and two parts so alike would be slow to sample.
        return {"": np.sqrt(spreads) * np.sqrt(widest)}
    if widest < _LONGEST_MAP * spreads.min():
        return {"": spreads, "[map]": np.full(2, widest)}
    return {"": spreads}


def _learn_surface(
    label: str, x: Floats, weights: Floats, rows: float, units: dict[str, Floats], knots: int | None
) -> _Bases:
    if knots == 3:
        raise InputError(f"{label} is a plane with k=3. Set k=4 or more, or use plain terms.")
    # With a shape for every row, a surface could pass through all of them.
    most = 3 + max(int(_SHAPES_FOR_A_ROW * (rows - 3) / len(units)), 1)
    pairs, owners = np.unique(x[0] + 1j * x[1], return_inverse=True)
    count = _knot_count(label, len(pairs), knots, 4, min(_DEFAULT_KNOTS_OF_A_SURFACE, most))
    distinct, weights = (
        np.array([pairs.real, pairs.imag]),
        np.bincount(owners, weights).astype(float),
    )
    if not np.ptp(distinct, axis=1).all() or abs(np.corrcoef(distinct)[0, 1]) > 1 - 1e-10:
        raise InputError(
            f"The rows of {label} lie on a straight line, so they show no surface. "
            "Use a smooth of one variable."
        )
    return {
        ending: learn_thin_plate(distinct, weights, unit[:, None], count)
        for ending, unit in units.items()
    }
