"""Maximum likelihood for a chunk of features, in one compiled loop for each design."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boundreg.arrays import Flags, Floats, Ints
from boundreg.batch.job import Hypothesis, Job, placeholders
from boundreg.batch.kernels import climb_each
from boundreg.batch.screening import Cells
from boundreg.batch.significance import Evidence, squared_residual
from boundreg.batch.starts import Starts, regress, widened
from boundreg.fitting.covariance import _FLAT
from boundreg.inference.newton import newton_room
from boundreg.model.layout import Layout, lay_out, row_objective
from boundreg.model.objective import Density, Objective, pad
from boundreg.numerics.evaluate import evaluate_one

_TOLERANCE, _CONVERGED = 1e-10, 1e-6
# Under a hypothesis only the height matters, and the gain that the next step promises is added.
_TOLERANCE_OF_HEIGHT = 1e-5
# Past this precision a continuous density may have collapsed, which a fit of its own decides.
_SUSPECT_PRECISION = 1e11


class _Peaks(NamedTuple):
    x: Floats
    values: Floats
    remaining: Floats
    hessians: Floats


class CompiledFitter:
    """Holds what the chunks share. Threads may use it at the same time."""

    def __init__(self, job: Job) -> None:
        self._job, self._model = job, job.model
        weights = job.model.observed.weights
        self._layout = lay_out(job.design, weights)
        self._nulls = {
            line.hypothesis: lay_out(line.hypothesis.imposed_on(job.design), weights)
            for line in job.lines
        }
        self._densities = {
            layout: Density(
                layout.coefficients, row_objective(job.model, layout.linear), Objective.nothing()
            )
            for layout in (self._layout, *(self._nulls[null] for null in job.refits))
        }
        for density in self._densities.values():
            density.terms(2)  # built once, before the threads all ask for it
        # From working parameters to each line's coefficient; a joint test has none.
        identity = self._layout.to_user(np.eye(self._layout.coefficients))
        self._to_lines = np.array(
            [
                identity[name][columns[0]] * (1 if len(columns) == 1 else np.nan)
                for name, columns in (line.hypothesis for line in job.lines)
            ]
        )

    def fit(self, cells: Cells) -> tuple[Evidence, Flags]:
        """The evidence, and the features for which it holds. The others need a wider search."""
        weights, starts = widened(cells.present), Starts(self._model, cells)
        columns = self._data_columns(cells, weights)

        def climb(layout: Layout, tolerance: float) -> _Peaks:
            return _climb(self._densities[layout], columns, weights, starts.of(layout), tolerance)

        peaks = climb(self._layout, _TOLERANCE)
        sound = (peaks.remaining < _CONVERGED) & np.isfinite(peaks.hessians).all(axis=(1, 2))
        sound &= ~self._may_have_collapsed(peaks.x)
        peaks.hessians[~sound] = -np.eye(self._layout.coefficients)
        root, flat, is_maximum = self._curvature(peaks)
        se = np.sqrt(np.square(_times(self._to_lines, root)).sum(axis=2))
        se[np.abs(_times(self._to_lines, flat)).max(axis=2) > 1e-2 * se] = np.nan
        ratios = {}
        for null in self._job.refits:
            held = climb(self._nulls[null], _TOLERANCE_OF_HEIGHT)
            with np.errstate(invalid="ignore"):
                ratios[null] = 2 * (peaks.values - held.values) - held.remaining
            sound &= (held.remaining < _TOLERANCE_OF_HEIGHT) & (ratios[null] > -1e-3)
        untested = np.full(len(se), np.nan)
        removed, spent = self._ranks(weights, flat.any(axis=(1, 2)))
        evidence = Evidence(
            estimate=_times(self._to_lines, peaks.x[:, :, None])[:, :, 0],
            se=se,
            ratio=np.array([ratios.get(line.hypothesis, untested) for line in self._job.lines]).T,
            removed=removed,
            units=cells.inside.sum(axis=1, keepdims=True).astype(float),
            spent=spent[:, None],
            scatter=self._scatter(cells, peaks.x, flat)[:, None],
        )
        return evidence, sound & is_maximum

    def _data_columns(self, cells: Cells, weights: Floats) -> Floats:
        """The parts of the likelihood that depend on data alone, for the features end to end."""
        objective, fillers = (
            self._densities[self._layout].likelihood,
            placeholders(self._job.family, ()),
        )
        columns = {
            name: widened(cells.columns[name], float(fillers[name])).ravel()
            if name in cells.columns
            else np.tile(pad(shared), len(weights))
            for name, shared in objective.columns.items()
        }
        return replace(objective, columns=columns, weights=weights.ravel()).term(2).columns

    def _may_have_collapsed(self, x: Floats) -> Flags:
        if self._job.family.counts:
            return np.zeros(len(x), bool)
        at = self._layout.places["dispersion"]
        reach = (np.abs(x[:, at]) * np.abs(self._layout.linear.design[at]).max(axis=1)).sum(axis=1)
        most = evaluate_one(self._model.law.values["phi"], {"dispersion": -reach})
        return ~(most < _SUSPECT_PRECISION)

    def _curvature(self, peaks: _Peaks) -> tuple[Floats, Floats, Flags]:
        """`analyse_curvature` for each feature, with zeros for the columns that it leaves out."""
        units = np.ones_like(peaks.x)
        if "dispersion" in self._model.links and self._model.links["dispersion"].name != "log":
            at = self._layout.places["dispersion"]
            units[:, at] = np.abs(peaks.x[:, at]).max(axis=1, initial=1, keepdims=True)
        curvatures, axes = np.linalg.eigh(-peaks.hessians * units[:, None] * units[:, :, None])
        noise = 1e-13 * np.abs(curvatures).max(axis=1, keepdims=True)
        reach = np.ones_like(curvatures)
        features, weak = np.nonzero(curvatures < _FLAT * self._model.rows + noise)
        moves = self._predictors(axes[features, :, weak]).values()
        reach[features, weak] = np.max([np.abs(move).max(axis=1) for move in moves], axis=0)
        is_flat = np.abs(curvatures) < _FLAT * np.maximum(reach, 1e-3) ** 2 + noise
        is_curved = ~is_flat & (curvatures > 0)
        axes *= units[:, :, None]
        root = axes / np.sqrt(np.where(is_curved, curvatures, np.inf))[:, None]
        flat = axes * (is_flat / np.maximum(reach, 1e-3))[:, None]
        return root, flat, (is_flat | is_curved).all(axis=1)

    def _predictors(self, x: Floats) -> dict[str, Floats]:
        """Features × rows, without offsets."""
        design, predictors = self._layout.linear.design, {}
        for name, at in self._layout.places.items():
            width = 1 if name in self._layout.linear.constant else self._model.rows
            predictors[name] = _times(design[at, :width].T, x[:, at, None])[:, :, 0]
        return predictors

    def _ranks(self, weights: Floats, has_flat: Flags) -> tuple[Floats, Floats]:
        """How many coefficients each line removes, and the mean has, on each feature's rows."""
        lines, layout = self._job.lines, self._layout
        removed = np.tile(
            [float(len(line.hypothesis.columns)) for line in lines], (len(weights), 1)
        )
        spent = np.full(len(weights), float(len(self._job.design.predictors["mean"].names)))
        doubtful = np.flatnonzero(has_flat & ~weights[:, : self._model.rows].all(axis=1))
        weights = weights[doubtful]

        def rank(layout: Layout, name: str) -> Ints:
            return regress(layout.linear.design[layout.places[name]], weights, weights).ranks

        def lost(null: Hypothesis) -> Ints:
            return rank(layout, null.component) - rank(self._nulls[null], null.component)

        removed[doubtful] = np.array([lost(line.hypothesis) for line in lines]).T
        spent[doubtful] = rank(layout, "mean")
        return removed, spent

    def _scatter(self, cells: Cells, x: Floats, flat: Floats) -> Floats:
        scatter, model = np.ones(len(x)), self._model
        if not model.family.counts or "dispersion" not in model.family.names:
            return scatter
        along = np.abs(flat[:, self._layout.places["dispersion"]]).max(axis=(1, 2), initial=0)
        at_zero = np.flatnonzero(along > 0.1)
        cells = cells.take(at_zero)
        objective = row_objective(model, self._layout.linear, squared_residual(model.law))
        inputs = {**objective.columns, **cells.columns, **self._predictors(x[at_zero])}
        squares = np.where(cells.present, evaluate_one(objective.formula, inputs), 0)
        scatter[at_zero] = squares.sum(axis=1) / cells.present.sum(axis=1)
        return scatter


def _climb(
    density: Density, columns: Floats, weights: Floats, x: Floats, tolerance: float
) -> _Peaks:
    terms, (count, size) = density.terms(2), x.shape
    term = terms.likelihood
    own = term._replace(columns=term.columns.copy(), weights=term.weights.copy())
    peaks = _Peaks(x, np.empty(count), np.empty(count), np.empty((count, size, size)))
    terms = terms._replace(likelihood=own)
    climb_each(terms, columns, weights, x, tolerance, *peaks[1:], *newton_room(size))
    return peaks


def _times(matrix: Floats, stack: Floats) -> Floats:
    """`matrix @ stack`, summed in one order: BLAS rounds according to the size of the chunk."""
    product = np.zeros((len(stack), len(matrix), stack.shape[2]))
    for k, column in enumerate(matrix.T):
        product += column[:, None] * stack[:, k, None]
    return product
