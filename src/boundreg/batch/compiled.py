"""Maximum likelihood for a chunk of features, in one compiled loop for each design."""

from dataclasses import replace

import numpy as np

from boundreg.arrays import Flags, Floats, Ints
from boundreg.batch.job import Job
from boundreg.batch.maximising import Modes, maximise_all
from boundreg.batch.references import p_values
from boundreg.batch.significance import Statistics
from boundreg.estimates import unless_drifting
from boundreg.families.supports import Observed
from boundreg.fitting.collapse import may_have_vanished
from boundreg.fitting.covariance import analyse_curvatures
from boundreg.fitting.hypotheses import Hypothesis
from boundreg.fitting.small_sample.variances import cross_products
from boundreg.model.layout import Layout, lay_out, row_objective
from boundreg.model.regression_starts import LinkScale, usable_rows
from boundreg.numerics.machine import padded
from boundreg.target.objective import Density, Objective, pad

_TOLERANCE, _CONVERGED = 1e-10, 1e-6
# Under a hypothesis only the height matters, and the gain that the next step promises is added.
# That promise is good to about 1e-4 even from the looser tolerance, where the mode is a parabola.
_TOLERANCE_OF_HEIGHT, _TOLERANCE_ON_A_PARABOLA = 1e-6, 3e-3
# The rows say nothing of a direction in which the design has less than this mean square.
_ALIASED = 1e-10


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
        self._to_lines = np.full((len(job.lines), self._layout.coefficients), np.nan)
        for j, line in enumerate(job.lines):
            own = identity[line.hypothesis.component]
            if len(contrasts := line.hypothesis.contrasts(len(own))) == 1:
                self._to_lines[j] = contrasts[0] @ own

    def fit(self, observed: Observed) -> tuple[Statistics, Flags]:
        """The evidence, and the features for which it holds. The others need a wider search."""
        model, layout = replace(self._model, observed=observed), self._layout
        lines, chunk = self._job.lines, self._chunk(observed)
        responses = LinkScale.of(model, slice(None), usable_rows(model))
        starts = responses.plain_start(layout)
        tolerances = np.full(len(starts), _TOLERANCE)
        modes = maximise_all(self._densities[layout], *chunk, starts, tolerances)
        curvature, sound = analyse_curvatures(model, layout, modes.x, modes.hessians)
        predictors = self._predictors(modes.x)
        sound &= modes.remaining < _CONVERGED
        if "dispersion" in predictors:
            sound &= ~may_have_vanished(model, predictors["dispersion"])
        is_sharp = sound & ~curvature.flat.any(axis=(1, 2))
        is_sharp &= np.abs(curvature.root).max(axis=(1, 2)) < 1
        ratios = np.full((len(starts), len(lines)), np.nan)
        for null in self._job.refits:
            ratio = self._ratio(null, chunk, responses, modes, is_sharp)
            ratios[:, [line.hypothesis == null for line in lines]] = ratio[:, None]
            sound &= ratio > -1e-3
        estimate = (self._to_lines @ modes.x[:, :, None])[:, :, 0]
        se = np.linalg.norm(self._to_lines @ curvature.root, axis=2)
        se = unless_drifting(se, self._to_lines @ curvature.flat)
        rank, removed = self._ranks(observed.weights)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            statistics = np.where([line.refitted for line in lines], ratios, (estimate / se) ** 2)
            found = p_values(model, layout, lines, predictors, rank, statistics, removed)
        return Statistics(estimate, se, found, removed), sound

    def _ratio(
        self,
        null: Hypothesis,
        chunk: tuple[Floats, Floats],
        responses: LinkScale,
        modes: Modes,
        is_sharp: Flags,
    ) -> Floats:
        """Twice the log-likelihood that the hypothesis costs; NaN if it has no maximum."""
        layout, embedding = self._nulls[null], self._embeddings[null]
        # The top of the mode's parabola under the hypothesis is the best start, if it is close by.
        tilted, x = embedding.T @ modes.hessians[is_sharp], modes.x[is_sharp, :, None]
        top = np.asarray(np.linalg.solve(tilted @ embedding, tilted @ x), np.float64)
        first, close = np.empty((len(is_sharp), layout.coefficients)), is_sharp.copy()
        first[is_sharp] = top[:, :, 0]
        close[is_sharp] = np.abs(embedding @ top - x).max(axis=(1, 2)) < 0.5
        first[~close] = responses.take(~close).plain_start(layout)
        tolerances = np.where(close, _TOLERANCE_ON_A_PARABOLA, _TOLERANCE_OF_HEIGHT)
        held = maximise_all(self._densities[layout], *chunk, first, tolerances)
        with np.errstate(invalid="ignore"):
            ratio = 2 * (modes.values - held.values) - held.remaining
        return np.where(held.remaining < tolerances, ratio, np.nan)

    def _embedding(self, null: Hypothesis) -> Floats:
        """The matrix from the working parameters under a hypothesis to the full model's."""
        layout = self._nulls[null]
        coefficients = layout.to_user(np.eye(layout.coefficients))
        free = null.free(len(self._model.design.predictors[null.component].names))
        coefficients[null.component] = free @ coefficients[null.component]
        return self._layout.from_user(coefficients)

    def _chunk(self, observed: Observed) -> tuple[Floats, Floats]:
        """The likelihood's parts that depend on data alone, for the features end to end; and the
        weights, features × padded rows."""
        objective, weights = self._densities[self._layout].likelihood, _widened(observed.weights, 0)
        columns = {
            name: _widened(observed.columns[name], placeholders[0]).ravel()
            if name in observed.columns
            else np.tile(pad(placeholders), len(weights))
            for name, placeholders in objective.columns.items()
        }
        return replace(objective, columns=columns, weights=weights.ravel()).term(2).columns, weights

    def _predictors(self, x: Floats) -> dict[str, Floats]:
        """Features × rows, with their offsets."""
        found = self._layout.linear.predictors(x, self._model.rows)
        for name, predictor in self._model.design.predictors.items():
            if predictor.offset is not None:
                found[name] = found[name] + predictor.offset
        return found

    def _ranks(self, weights: Floats) -> tuple[Ints, Floats]:
        """On each feature's rows: the mean's rank, and how much each line's hypothesis removes."""
        nulls, partial = [line.hypothesis for line in self._job.lines], weights.min(axis=1) == 0
        removed = np.tile([float(len(null.removed())) for null in nulls], (len(weights), 1))

        def rank(layout: Layout, name: str, features: Flags) -> Ints:
            design = layout.linear.design[layout.places[name], : self._model.rows]
            if not len(design):
                return np.zeros(features.sum(), np.int64)
            squares = np.linalg.eigvalsh(cross_products(design, weights[features]))
            return (squares > _ALIASED * self._model.rows).sum(axis=1)

        ranks = {}
        for name, at in self._layout.places.items():
            ranks[name] = np.full(len(weights), at.stop - at.start)
            ranks[name][partial] = rank(self._layout, name, partial)
            short = ranks[name] < at.stop - at.start
            for j, null in enumerate(nulls):
                if null.component == name and short.any():
                    removed[short, j] = ranks[name][short] - rank(self._nulls[null], name, short)
        return ranks["mean"], removed


def _widened(values: Floats, filler: float) -> Floats:
    """Features × rows, padded to whole vectors."""
    count, rows = values.shape
    result = np.empty((count, padded(rows)))
    result[:, :rows], result[:, rows:] = values, filler
    return result
