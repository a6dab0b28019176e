"""Maximum likelihood for a chunk of features, in one compiled loop for each design."""

from dataclasses import replace

import numpy as np

from boundreg.arrays import Flags, Floats, Ints
from boundreg.batch.groups import GroupSearch
from boundreg.batch.job import Job
from boundreg.batch.maximising import Chunk
from boundreg.batch.mixtures import MixtureSearch
from boundreg.batch.references import of_groups, of_rows, p_values
from boundreg.batch.searches import Search
from boundreg.batch.significance import Statistics
from boundreg.estimates import unless_drifting
from boundreg.families.supports import Observed
from boundreg.fitting.collapse import may_have_vanished
from boundreg.fitting.covariance import analyse_curvatures
from boundreg.fitting.hypotheses import Hypothesis
from boundreg.fitting.small_sample.variances import cross_products
from boundreg.fitting.subgroup import have_subgroups
from boundreg.inference.newton import Modes
from boundreg.model.layout import Layout, lay_out

_CONVERGED = 1e-6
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
        plain = MixtureSearch if job.family.is_mixture else Search
        search = GroupSearch if job.model.has_blocks else plain
        self._search = search(job.model, self._layout)
        self._refits = {null: search(job.model, self._nulls[null]) for null in job.refits}
        self._embeddings = {null: self._embedding(null) for null in job.refits}
        # From working parameters to each line's coefficient; a joint test has none.
        identity = self._layout.to_user(np.eye(self._search.size))
        self._to_lines = np.full((len(job.lines), self._search.size), np.nan)
        for j, line in enumerate(job.lines):
            own = identity[line.hypothesis.component]
            if len(contrasts := line.hypothesis.contrasts(len(own))) == 1:
                self._to_lines[j] = contrasts[0] @ own

    def fit(self, observed: Observed) -> tuple[Statistics, Flags]:
        """The evidence, and the features for which it holds. The others need a wider search."""
        model, layout = replace(self._model, observed=observed), self._layout
        lines, chunk, search = self._job.lines, Chunk(model), self._search
        modes = search.top(chunk)
        curvature, sound = analyse_curvatures(model, layout, modes.x, modes.hessians)
        predictors = search.predictors(modes.x)
        sound &= modes.remaining < _CONVERGED
        if "dispersion" in predictors:
            sound &= ~may_have_vanished(model, predictors["dispersion"])
        is_sharp = sound & ~curvature.flat.any(axis=(1, 2))
        is_sharp &= np.abs(curvature.root).max(axis=(1, 2)) < 1
        ratios = np.full((len(chunk), len(lines)), np.nan)
        for null in self._job.refits:
            ratio = self._ratio(null, chunk, modes, is_sharp)
            ratios[:, [line.hypothesis == null for line in lines]] = ratio[:, None]
            sound &= ratio > -1e-3
        estimate = (self._to_lines @ modes.x[:, :, None])[:, :, 0]
        se = np.linalg.norm(self._to_lines @ curvature.root, axis=2)
        se = unless_drifting(se, self._to_lines @ curvature.flat)
        rank, removed = self._ranks(observed.weights)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            statistics = np.where([line.refitted for line in lines], ratios, (estimate / se) ** 2)
            if isinstance(search, GroupSearch):
                predictors["mean"] = predictors["mean"] + search.effects(modes)
                correction = of_groups(
                    model, layout, predictors, search.effect_columns, modes.x[:, -1]
                )
            else:
                correction = of_rows(model, layout, predictors, rank)
            found = p_values(model, layout, lines, correction, statistics, removed)
        subgroups = have_subgroups(model, observed.columns | predictors)
        return Statistics(estimate, se, found, removed, subgroups), sound

    def _ratio(self, null: Hypothesis, chunk: Chunk, modes: Modes, is_sharp: Flags) -> Floats:
        """Twice the log-likelihood that the hypothesis costs; NaN if it has no maximum."""
        search, embedding = self._refits[null], self._embeddings[null]
        # The top of the mode's parabola under the hypothesis is the best start, if it is close by.
        tilted, x = embedding.T @ modes.hessians[is_sharp], modes.x[is_sharp, :, None]
        top = np.asarray(np.linalg.solve(tilted @ embedding, tilted @ x), np.float64)
        near, close = np.empty((len(chunk), search.size)), is_sharp.copy()
        near[is_sharp] = top[:, :, 0]
        close[is_sharp] = np.abs(embedding @ top - x).max(axis=(1, 2)) < 0.5
        with np.errstate(invalid="ignore"):
            return 2 * (modes.values - search.heights(chunk, near, close))

    def _embedding(self, null: Hypothesis) -> Floats:
        """The matrix from the working parameters under a hypothesis to the full model's."""
        search = self._refits[null]
        identity = np.eye(search.size)
        coefficients = search.layout.to_user(identity)
        free = null.free(len(self._model.design.predictors[null.component].names))
        coefficients[null.component] = free @ coefficients[null.component]
        others = identity[search.layout.coefficients :]
        return np.vstack([self._layout.from_user(coefficients), others])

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
