"""Maximum likelihood for a chunk of features, in one compiled loop for each design."""

from dataclasses import replace

import numpy as np

from boundreg.arrays import Flags, Floats, Ints
from boundreg.batch.job import Job, placeholders
from boundreg.batch.maximising import Modes, maximise_all
from boundreg.batch.references import p_values
from boundreg.batch.regression import regress, widened
from boundreg.batch.screening import Cells
from boundreg.batch.significance import Statistics
from boundreg.batch.stacks import analyse_curvatures, times
from boundreg.batch.starts import Starts
from boundreg.fitting.hypotheses import Hypothesis
from boundreg.model.layout import Layout, lay_out, row_objective
from boundreg.numerics.evaluate import evaluate_one
from boundreg.target.objective import Density, Objective, pad

_TOLERANCE, _CONVERGED = 1e-10, 1e-6
# Under a hypothesis only the height matters, and the gain that the next step promises is added.
# That promise is good to about 1e-4 even from the looser tolerance, where the mode is a parabola.
_TOLERANCE_OF_HEIGHT, _TOLERANCE_ON_A_PARABOLA = 1e-6, 3e-3
# Past this precision a continuous density may have collapsed, which a fit of its own decides.
_SUSPECT_PRECISION = 1e11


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
                layout.coefficients,
                row_objective(job.model, layout.linear),
                Objective.nothing(),
                by_branch=False,
            )
            for layout in (self._layout, *(self._nulls[null] for null in job.refits))
        }
        for density in self._densities.values():
            density.terms(2)  # built once, before the threads all ask for it
        self._embeddings = {null: self._embedding(null) for null in job.refits}
        # From working parameters to each line's coefficient; a joint test has none.
        identity = self._layout.to_user(np.eye(self._layout.coefficients))
        self._to_lines = np.array(
            [
                identity[name][columns[0]]
                if len(columns) == 1
                else np.full(self._layout.coefficients, np.nan)
                for name, columns in (line.hypothesis for line in job.lines)
            ]
        )

    def fit(self, cells: Cells) -> tuple[Statistics, Flags]:
        """The evidence, and the features for which it holds. The others need a wider search."""
        model, layout, lines = self._model, self._layout, self._job.lines
        weights, starts = widened(cells.present), Starts(model, cells)
        chunk = self._data_columns(cells, weights), weights
        tolerances = np.full(len(weights), _TOLERANCE)
        modes = maximise_all(self._densities[layout], *chunk, starts.of(layout), tolerances)
        sound = (modes.remaining < _CONVERGED) & np.isfinite(modes.hessians).all(axis=(1, 2))
        sound &= ~self._may_have_collapsed(modes.x)
        modes.hessians[~sound] = -np.eye(layout.coefficients)
        curvatures = analyse_curvatures(model, layout, modes.x, modes.hessians)
        sound &= curvatures.is_maximum
        is_sharp = sound & ~curvatures.flat.any(axis=(1, 2))
        is_sharp &= np.abs(curvatures.root).max(axis=(1, 2)) < 1
        ratios = np.full((len(weights), len(lines)), np.nan)
        for null in self._job.refits:
            ratio = self._ratio(null, chunk, starts, modes, is_sharp)
            ratios[:, [line.hypothesis == null for line in lines]] = ratio[:, None]
            sound &= ratio > -1e-3
        estimate = times(self._to_lines, modes.x[:, :, None])[:, :, 0]
        se, removed = curvatures.standard_errors(self._to_lines), self._removed(weights)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            statistics = np.where([line.refitted for line in lines], ratios, (estimate / se) ** 2)
            found = p_values(self._job, layout, cells, modes.x, statistics, removed)
        return Statistics(estimate, se, found, removed), sound

    def _ratio(
        self,
        null: Hypothesis,
        chunk: tuple[Floats, Floats],
        starts: Starts,
        modes: Modes,
        is_sharp: Flags,
    ) -> Floats:
        """Twice the log-likelihood that the hypothesis costs; NaN if its maximise failed."""
        layout, embedding, sharp = (
            self._nulls[null],
            self._embeddings[null],
            np.flatnonzero(is_sharp),
        )
        # The top of the mode's parabola under the hypothesis is the best start, if it is close by.
        tilted, x = times(embedding.T, modes.hessians[sharp]), modes.x[sharp, :, None]
        top = np.asarray(np.linalg.solve(tilted @ embedding, tilted @ x), np.float64)
        close = np.abs(times(embedding, top) - x).max(axis=(1, 2)) < 0.5
        first, tolerances = starts.of(layout), np.full(len(is_sharp), _TOLERANCE_OF_HEIGHT)
        first[sharp[close]] = top[close, :, 0]
        tolerances[sharp[close]] = _TOLERANCE_ON_A_PARABOLA
        held = maximise_all(self._densities[layout], *chunk, first, tolerances)
        with np.errstate(invalid="ignore"):
            ratio = 2 * (modes.values - held.values) - held.remaining
        return np.where(held.remaining < tolerances, ratio, np.nan)

    def _embedding(self, null: Hypothesis) -> Floats:
        """The matrix from the working parameters under a hypothesis to the full model's."""
        layout = self._nulls[null]
        coefficients = layout.to_user(np.eye(layout.coefficients))
        gaps = [column - before for before, column in enumerate(null.columns)]
        coefficients[null.component] = np.insert(coefficients[null.component], gaps, 0, axis=0)
        return self._layout.from_user(coefficients)

    def _data_columns(self, cells: Cells, weights: Floats) -> Floats:
        """The parts of the likelihood that depend on data alone, for the features end to end."""
        objective = self._densities[self._layout].likelihood
        fillers = placeholders(self._job.family, ())
        columns = {
            name: widened(cells.columns[name], float(fillers[name])).ravel()
            if name in cells.columns
            else np.tile(pad(shared), len(weights))
            for name, shared in objective.columns.items()
        }
        return replace(objective, columns=columns, weights=weights.ravel()).term(2).columns

    def _may_have_collapsed(self, x: Floats) -> Flags:
        if self._job.family.support.is_discrete:
            return np.zeros(len(x), bool)
        at = self._layout.places["dispersion"]
        reach = (np.abs(x[:, at]) * np.abs(self._layout.linear.design[at]).max(axis=1)).sum(axis=1)
        most = evaluate_one(self._model.distribution.values["phi"], {"dispersion": -reach})
        return ~(most < _SUSPECT_PRECISION)

    def _removed(self, weights: Floats) -> Floats:
        """How many coefficients each line's hypothesis removes, on each feature's rows."""
        nulls = [line.hypothesis for line in self._job.lines]
        removed = np.tile([float(len(null.columns)) for null in nulls], (len(weights), 1))
        partial = np.flatnonzero(~weights[:, : self._model.rows].all(axis=1))
        weights = weights[partial]

        def rank(layout: Layout, name: str) -> Ints:
            return regress(layout.linear.design[layout.places[name]], weights, weights).ranks

        whole = {name: rank(self._layout, name) for name in self._layout.places}
        for j, null in enumerate(nulls):
            removed[partial, j] = whole[null.component] - rank(self._nulls[null], null.component)
        return removed
