"""The average over rows in each of many cells, without a design for every cell.

A variable moves a linear predictor by an amount that depends only on its partners in the terms. So
among rows that are alike in those, η(row, cell) = η(row, c) + move(cell) for any one cell c, and
the rows are encoded once. Where a partner is a number, each row's move is a blend of a few rows'.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.polynomial import chebyshev

from boundreg.analysis.pieces import Estimate
from boundreg.analysis.prediction.averages import Cohort, predictors, sum_over_rows
from boundreg.analysis.prediction.partners import (
    Multiplier,
    multipliers,
    partners,
    read_by,
    skeleton,
)
from boundreg.analysis.prediction.quadrature import Inputs
from boundreg.arrays import Floats, summed
from boundreg.estimates import PointEstimate
from boundreg.model.points import Points
from boundreg.progress import counting

_UNKNOWN_GROUPS = ("new", "population")
# The step, in a linear predictor, of the differences that give a quantity's rates.
_NUDGE = 1e-4
# The relative error allowed to a series: for a point estimate, and for draws, which have their own.
_FINE, _ROUGH = 1e-10, 1e-5

OfInputs = Callable[[Inputs], Floats]
# Inputs by whether they are "centres" or "spreads", and by component.
Arrays = dict[tuple[str, str], Floats]


def cell_averages(
    cohort: Cohort, cells: pd.DataFrame, quantity: OfInputs, estimate: Estimate
) -> Floats:
    """The quantity's average if every row had a cell's values: (cells, points)."""
    read = [name for name in cells if name in predictors(cohort.model, cohort.components)]
    if len(read) < cells.shape[1]:
        # Cells that the mean cannot tell apart get the very same average.
        codes = replace(cohort, frame=cells, weights=np.ones(len(cells))).alike_in(read)
        first = np.unique(codes, return_index=True)[1]
        return cell_averages(cohort, cells[read].iloc[first], quantity, estimate)[codes]
    for numbers in ([], multipliers(cohort, read)):
        classes = cohort.alike_in(partners(cohort, read) - read_by(numbers))
        # A class takes two designs, and a cell takes one.
        if 2 * (count := classes.max() + 1) < len(cells):
            alike = (cohort.take(classes == code) for code in range(count))
            sums = (_sums(rows, cells, numbers, quantity, estimate) for rows in alike)
            return summed(sums) / cohort.weights.sum()
    with counting(Cohort.average, len(cells)) as average:
        found = [average(own, quantity, estimate.points) for own in in_cells(cohort, cells)]
    return np.array(found)


def in_cells(cohort: Cohort, cells: pd.DataFrame) -> Iterator[Cohort]:
    return map(cohort.setting, cells.to_dict("records") or [{}])


def _sums(
    alike: Cohort,
    cells: pd.DataFrame,
    numbers: list[Multiplier],
    quantity: OfInputs,
    estimate: Estimate,
) -> Floats:
    """Weighted sums over rows that differ in no partner but these numbers."""
    points, sums = estimate.points, np.full((len(cells), len(estimate.points)), np.nan)
    # A cell that is unknown for one of the rows has no average.
    for cell in np.flatnonzero(alike.take(slice(1)).crossed(cells).scenario().complete()):
        (rows,) = in_cells(alike, cells.iloc[[cell]])
        if found := skeleton(rows, numbers):
            break
    else:
        return sums
    few, loadings = found
    scenario = alike.take(few).crossed(cells).scenario()
    known = scenario.complete().reshape(len(few), -1).all(axis=0)
    if known.any():
        scenario = scenario.take(np.flatnonzero(np.tile(known, len(few))))
        scenario.require_precision(points)
        inputs = _arrays(scenario.inputs(points, _UNKNOWN_GROUPS))
        by_cell = {key: own.reshape(len(few), -1, len(points)) for key, own in inputs.items()}
        # A control's predictor is all but infinite, and a move from there would have no digits.
        origin = np.argmin(summed(np.abs(own[..., 0]).sum(axis=0) for own in by_cell.values()))
        moves = {k: own - own[:, [origin]] for k, own in by_cell.items() if np.ptp(own, 1).any()}
        (rows,) = in_cells(alike, cells[known].iloc[[origin]])
        moving = _Rows(rows, loadings, points, quantity)
        if isinstance(estimate, PointEstimate):
            sums[known] = moving.interpolated(moves, moving.linearised, _FINE)
        else:
            sums[known] = moving.interpolated(moves, moving.exact, _ROUGH)
    return sums


@dataclass(frozen=True)
class _Rows:
    """Rows in one cell, and three ways to their sums in each of many: (cells, points).

    A row's move is `loadings` times the `moves`, (few rows, cells, points), of an input.
    """

    cohort: Cohort
    loadings: Floats
    points: Points
    quantity: OfInputs

    def exact(self, moves: Arrays) -> Floats:
        def work(own: Arrays, loadings: Floats, weights: Floats) -> Floats:
            return weights @ self._at(_moved(own, loadings, moves))

        return self._sum(_cell_count(moves) * len(self.points), work)

    def interpolated(self, moves: Arrays, sums: Callable[[Arrays], Floats], error: float) -> Floats:
        """At each point, the sum is a smooth function of one move: a Chebyshev series gives it."""
        if len(moves) != 1 or len(self.loadings) != 1:
            return sums(moves)
        ((key, (shifts,)),) = moves.items()
        low, high = shifts.min(axis=0), shifts.max(axis=0)
        middle, half = (high + low) / 2, np.maximum((high - low) / 2, _NUDGE)
        # The terms fall as fast as the logistic curve's poles, at ±πi, allow.
        degree = 2 + int(-np.log(error / 100) / np.arcsinh(np.pi / half.max()))
        if min(len(shifts), len(self.cohort)) < 2 * degree:
            return sums(moves)
        nodes = chebyshev.chebpts1(degree + 1)
        at_nodes = sums({key: (middle + half * nodes[:, None])[None]})
        series = np.linalg.solve(chebyshev.chebvander(nodes, degree), at_nodes)
        if (np.abs(series[-2:]) > error * np.abs(at_nodes).min(axis=0)).any():
            return sums(moves)
        return chebyshev.chebval((shifts - middle) / half, series, tensor=False)

    def linearised(self, moves: Arrays) -> Floats:
        """The delta method needs only Σ w (q + Σₖ ∂q/∂ηₖ Δηₖ), with Δη from the estimate."""
        changes = {key: move - move[..., :1] for key, move in moves.items()}

        def work(own: Arrays, loadings: Floats, weights: Floats) -> Floats:
            here = _moved(_first_point(own), loadings, _first_point(moves))
            steps = _NUDGE * np.eye(len(here))
            nudged = {k: here[k] + np.r_[0, h, -h] for k, h in zip(here, steps, strict=True)}
            values = np.moveaxis(self._at(nudged), -1, 0) * weights
            total, (above, below) = values[0].sum(axis=1, keepdims=True), np.split(values[1:], 2)
            for key, rates in zip(here, (above - below) / (2 * _NUDGE), strict=True):
                total = total + rates @ (own[key] - own[key][:, :1])
                if key in changes:
                    total += np.einsum("fc,fcp->cp", loadings @ rates.T, changes[key])
            return total

        return self._sum(max(3 * _cell_count(moves), len(self.points)), work)

    def _at(self, arrays: Arrays) -> Floats:
        """The quantity, from inputs of shape (cells, rows, points)."""
        shape = next(iter(arrays.values())).shape
        inputs = Inputs((shape[0] * shape[1], shape[2]), {}, {})
        for (part, name), values in arrays.items():
            getattr(inputs, part)[name] = values.reshape(inputs.shape)
        return self.quantity(inputs).reshape(shape)

    def _sum(self, width: int, work: Callable[[Arrays, Floats, Floats], Floats]) -> Floats:
        def of_run(run: slice) -> Floats:
            part, loadings = self.cohort.take(run), self.loadings[:, run]
            scenario = part.scenario()

            def piece(rows: slice) -> Floats:
                own = _arrays(scenario.take(rows).inputs(self.points, _UNKNOWN_GROUPS))
                return work(own, loadings[:, rows], part.weights[rows])

            return sum_over_rows(len(part), width, piece)

        return summed(map(of_run, self.cohort.runs()))


def _arrays(inputs: Inputs) -> Arrays:
    return {
        (part, name): np.broadcast_to(values, inputs.shape)
        for part in ("centres", "spreads")
        for name, values in getattr(inputs, part).items()
    }


def _first_point(arrays: Arrays) -> Arrays:
    return {key: values[..., :1] for key, values in arrays.items()}


def _cell_count(moves: Arrays) -> int:
    """Cells that nothing moves between are as one."""
    return max((move.shape[1] for move in moves.values()), default=1)


def _moved(own: Arrays, loadings: Floats, moves: Arrays) -> Arrays:
    """Every row in every cell: (cells, rows, points)."""
    found = {}
    for key, values in own.items():
        if key in moves:
            blend = moves[key][0, :, None] if len(loadings) == 1 else _blend(loadings, moves[key])
            values = values + blend
        found[key] = np.broadcast_to(values, (_cell_count(moves), *values.shape[-2:]))
    return found


def _blend(loadings: Floats, moves: Floats) -> Floats:
    return np.tensordot(loadings, moves, (0, 0)).swapaxes(0, 1)
