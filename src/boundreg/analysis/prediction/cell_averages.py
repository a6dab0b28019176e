"""The average over rows in each of many cells, without a design for every cell.

A variable moves a linear predictor by an amount that depends only on the variables with which it
shares a term. So among rows that are alike in those, η(row, cell) = η(row, c) + move(cell) for any
one cell c, and the rows are encoded once.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.polynomial import chebyshev

from boundreg.analysis.pieces import Estimate
from boundreg.analysis.prediction.averages import Cohort, predictors, sum_over_rows
from boundreg.analysis.prediction.quadrature import Inputs
from boundreg.arrays import Floats, summed
from boundreg.estimates import PointEstimate
from boundreg.model.points import Points

_UNKNOWN_GROUPS = ("new", "population")
# The step, in a linear predictor, of the differences that give a quantity's rates.
_NUDGE = 1e-4
# A series is made long enough for a logistic curve's terms to fall by e to this power, and is
# trusted if its last terms are within this share of the smallest value.
_DECAY, _TOLERANCE = 16, 1e-5

Quantity = Callable[[Inputs], Floats]


def cell_averages(
    cohort: Cohort, cells: pd.DataFrame, quantity: Quantity, estimate: Estimate
) -> Floats:
    """The quantity's average if every row had a cell's values: (cells, points)."""
    read = [name for name in cells if name in predictors(cohort.model, cohort.components)]
    if len(read) < cells.shape[1]:
        # Cells that the mean cannot tell apart get the very same average.
        codes = replace(cohort, frame=cells, weights=np.ones(len(cells))).alike_in(read)
        first = np.unique(codes, return_index=True)[1]
        return cell_averages(cohort, cells[read].iloc[first], quantity, estimate)[codes]
    classes = cohort.alike_in(_partners(cohort, read))
    if 2 * (count := classes.max() + 1) >= len(cells):
        settings = (cohort.setting(cell) for cell in cells.to_dict("records") or [{}])
        return np.array([own.average(quantity, estimate.points) for own in settings])
    alike = (cohort.take(classes == code) for code in range(count))
    return summed(_sums(rows, cells, quantity, estimate) for rows in alike) / cohort.weights.sum()


def _partners(cohort: Cohort, variables: Collection[str]) -> set[str]:
    """The other variables on which a move of these depends."""
    found: set[str] = set()
    for name in cohort.components:
        side = cohort.model.design.sides[name]
        empty = replace(side, fixed=(), offsets=(), smooths=(), random=())
        parts = [replace(empty, fixed=(term,)) for term in side.fixed]
        parts += [replace(empty, smooths=(smooth,)) for smooth in side.smooths]
        # Random terms add up to one SD, which is not a sum over them.
        parts += [replace(empty, offsets=side.offsets), replace(empty, random=side.random)]
        found.update(*(p.variables for p in parts if not set(p.variables).isdisjoint(variables)))
    return found - set(variables)


def _sums(alike: Cohort, cells: pd.DataFrame, quantity: Quantity, estimate: Estimate) -> Floats:
    """Weighted sums over rows that every cell moves alike."""
    points, sums = estimate.points, np.full((len(cells), len(estimate.points)), np.nan)
    scenario = alike.take(slice(1)).crossed(cells).scenario()
    known = np.flatnonzero(scenario.complete())
    if not known.size:
        return sums
    scenario = scenario.take(known)
    scenario.require_precision(points)
    moves = _moves(scenario.inputs(points, _UNKNOWN_GROUPS))
    rows = _Rows(alike.setting(cells.iloc[known[:1]].to_dict("records")[0]), points, quantity)
    linear = isinstance(estimate, PointEstimate)
    sums[known] = rows.linearised(moves) if linear else rows.interpolated(moves)
    return sums


def _moves(inputs: Inputs) -> Inputs:
    """From the first cell to each, for the inputs that move."""
    moves = inputs.map(inputs.shape, lambda values: values - values[:1])
    parts = moves.centres, moves.spreads
    return Inputs(moves.shape, *({n: v for n, v in part.items() if v.any()} for part in parts))


@dataclass(frozen=True)
class _Rows:
    """Rows in one cell, and three ways to their sums after each of some moves: (moves, points)."""

    cohort: Cohort
    points: Points
    quantity: Quantity

    def exact(self, moves: Inputs) -> Floats:
        def work(own: Inputs, weights: Floats) -> Floats:
            values = self.quantity(_moved(own, moves))
            return weights @ values.reshape(moves.shape[0], *own.shape)

        return self._sum(moves.shape[0] * len(self.points), work)

    def interpolated(self, moves: Inputs) -> Floats:
        """In each draw, the sum is a smooth function of one move: a Chebyshev series gives it."""
        if moves.spreads or len(moves.centres) != 1:
            return self.exact(moves)
        ((name, shifts),) = moves.centres.items()
        low, high = shifts.min(axis=0), shifts.max(axis=0)
        middle, half = (high + low) / 2, np.maximum((high - low) / 2, _NUDGE)
        # The logistic curve's poles are at ±πi.
        degree = 2 + int(_DECAY / np.arcsinh(np.pi / half.max()))
        if min(len(shifts), len(self.cohort)) < 2 * degree:
            return self.exact(moves)
        nodes = chebyshev.chebpts1(degree + 1)
        at_nodes = {name: middle + half * nodes[:, None]}
        sums = self.exact(Inputs((len(nodes), len(self.points)), at_nodes, {}))
        series = np.linalg.solve(chebyshev.chebvander(nodes, degree), sums)
        if (np.abs(series[-2:]) > _TOLERANCE * np.abs(sums).min(axis=0)).any():
            return self.exact(moves)
        return chebyshev.chebval((shifts - middle) / half, series, tensor=False)

    def linearised(self, moves: Inputs) -> Floats:
        """The delta method needs only slopes, which the chain rule gives from the estimate."""
        width = max(3 * moves.shape[0], len(self.points))
        return self._sum(width, partial(_tangent_sums, self.quantity, moves))

    def _sum(self, width: int, work: Callable[[Inputs, Floats], Floats]) -> Floats:
        def of_part(part: Cohort) -> Floats:
            scenario = part.scenario()

            def piece(rows: slice) -> Floats:
                own = scenario.take(rows).inputs(self.points, _UNKNOWN_GROUPS)
                return work(own, part.weights[rows])

            return sum_over_rows(len(part), width, piece)

        return summed(map(of_part, self.cohort.parts()))


def _moved(own: Inputs, moves: Inputs) -> Inputs:
    """Every row after the first move, then after the second, and so on."""
    shape = (moves.shape[0], *own.shape)

    def added(values: Floats, move: Floats | None) -> Floats:
        total = values if move is None else values + move[:, None]
        return np.broadcast_to(total, shape).reshape(-1, shape[-1])

    parts = (own.centres, moves.centres), (own.spreads, moves.spreads)
    return Inputs(
        (shape[0] * shape[1], shape[2]),
        *({name: added(v, change.get(name)) for name, v in part.items()} for part, change in parts),
    )


def _tangent_sums(quantity: Quantity, moves: Inputs, own: Inputs, weights: Floats) -> Floats:
    """Σ w (q + Σₖ ∂q/∂ηₖ Δηₖ), where Δη is from the first point to each."""
    here = _moved(own.first_point(), moves.first_point())
    keys = [(part, name) for part in ("centres", "spreads") for name in getattr(here, part)]
    steps = _NUDGE * np.eye(len(keys))
    nudged = Inputs((here.shape[0], 1 + 2 * len(keys)), {}, {})
    for (part, name), step in zip(keys, steps, strict=True):
        getattr(nudged, part)[name] = getattr(here, part)[name] + np.r_[0, step, -step]
    values = quantity(nudged).T.reshape(-1, moves.shape[0], len(weights)) * weights
    above, below = np.split(values[1:], 2)
    total = values[0].sum(axis=1, keepdims=True)
    for (part, name), rates in zip(keys, (above - below) / (2 * _NUDGE), strict=True):
        of_rows = np.broadcast_to(getattr(own, part)[name], own.shape)
        total = total + rates @ (of_rows - of_rows[:, :1])
        if (move := getattr(moves, part).get(name)) is not None:
            total += rates.sum(axis=1, keepdims=True) * (move - move[:, :1])
    return total
