"""Gives a point estimate the reference distribution for whatever is computed from it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from boundreg.arrays import Floats
from boundreg.design import Predictor
from boundreg.estimates import Correction, PointEstimate
from boundreg.families.asymptotes import asymptotes_of
from boundreg.fitting.small_sample import asymptotes, categories, sandwich
from boundreg.fitting.small_sample.rows import WorkingRows
from boundreg.fitting.small_sample.variances import (
    Variances,
    cross_products,
    inverse,
    of_independent_rows,
)
from boundreg.inference.reference import Reference
from boundreg.model.layout import Layout, lay_out
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.numerics import derivatives
from boundreg.numerics.evaluate import evaluate_one
from boundreg.numerics.threads import one_blas_thread, slices
from boundreg.records import saved_as

# With so many rows, and so many more for each coefficient, the correction is under 0.5%.
_PLENTY, _PLENTY_EACH = 1_000, 100
# Clusters × coefficients² × rows: what Bell and McCaffrey's correction may cost a prediction.
_SANDWICH_BUDGET = 2e8
_ROWS_AT_ONCE = 10_000

_BY_VARIANCES = (
    "t, with the bias of the variances removed by a REML step, and Satterthwaite's degrees of "
    "freedom"
)
_BY_CLUSTERS = "t, with Bell and McCaffrey's bias correction and degrees of freedom"


def corrected(model: Model, estimate: PointEstimate) -> PointEstimate:
    """The estimate as it is where nothing is to be corrected, or the user asks for that.

    One that was saved without its rows has its correction already.
    """
    if not is_wanted(model) or not model.design.has_rows:
        return estimate
    with one_blas_thread:
        working = WorkingModel(model, estimate)
        robust = estimate.covariance in ("sandwich", "cluster")
        return replace(estimate, correction=(_of_sandwich if robust else _of_variances)(working))


def with_pooled_clusters(estimate: PointEstimate) -> PointEstimate:
    """With the same correction, in a form that holds nothing of a single row or cluster."""
    correction = estimate.correction
    if correction is None or not isinstance(old := correction.reference, _ByClusters):
        return estimate
    pooled = replace(old, clusters=old.clusters.pooled())
    return replace(estimate, correction=correction._replace(reference=pooled))


def is_wanted(model: Model) -> bool:
    return model.specification.p_values in (None, "small_sample")


@dataclass(frozen=True, eq=False)
class WorkingModel:
    """The linear model that mimics a fit at its estimate. Coefficients are the working ones."""

    model: Model
    estimate: PointEstimate

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.model.design, self.model.observed.weights)

    @property
    def mean(self) -> Predictor:
        """The categories of a composition share it."""
        return self.model.design.predictors[self.model.family.means[0]]

    def design(self, name: str) -> Floats:
        name = self.model.family.means[0] if name == "mean" else name
        place = self.layout.places.get(name, slice(0))
        return np.asarray(self.layout.linear.design[place, : self.model.rows])

    def slopes(self, name: str) -> Floats:
        """Of a component's coefficients, along the estimate's axes."""
        if name not in self.model.family.names:
            return np.vstack([self.slopes(own) for own in self.model.family.means])
        user = self.estimate.slopes(self.estimate.points.coefficients[name])
        return np.linalg.solve(self.layout.scalings[name].to_user, user).astype(np.float64)

    def curve_design(self, weight: Floats) -> Floats:
        """The mean's columns and any asymptotes', for rows that get this weight."""
        reweighting = self.rows.weight / np.maximum(weight, 1e-300)
        further = asymptotes.columns(self.model, self.layout, self.inputs, reweighting)
        return np.vstack([self.design("mean"), *further]) if further else self.design("mean")

    def curve_slopes(self) -> Floats:
        return np.vstack([self.slopes(n) for n in ("mean", *asymptotes_of(self.model.family))])

    @cached_property
    def inputs(self) -> dict[str, Floats]:
        found = self.estimate.draws.inputs(self.model, slice(None))
        return {name: np.broadcast_to(v[:, 0], self.model.rows) for name, v in found.items()}

    @cached_property
    def rows(self) -> WorkingRows:
        return categories.typical_rows(self.model, self.inputs)

    @cached_property
    def estimates_dispersion(self) -> bool:
        """Whether the dispersion rests on so few rows that its error matters."""
        model = self.model
        if not (predictor := model.design.predictors.get("dispersion")) or not predictor.names:
            return False
        rows = model.observed.frequencies.sum()
        if rows < _PLENTY + _PLENTY_EACH * len(self.mean.names):
            return True
        if predictor.is_constant:
            return False
        # A log variance from n rows has the variance 2 / n.
        slopes = self.estimate.slopes(self.estimate.points.coefficients["dispersion"])
        root = np.linalg.qr(slopes.T, mode="r")
        pieces = (root @ predictor.matrix[:, piece] for piece in slices(model.rows, _ROWS_AT_ONCE))
        return any(np.einsum("ij,ij->j", piece, piece).max() > 2 / _PLENTY for piece in pieces)

    @cached_property
    def variances(self) -> Variances | None:
        """None where every variance can be taken as known."""
        if self.mean.blocks:
            return self._of_groups()
        if not self.estimates_dispersion:
            return None
        designs = self.curve_design(self.rows.weight), self.design("dispersion")
        return of_independent_rows(*designs, self.rows, self.model.observed.frequencies)

    @cached_property
    def typical_groups(self) -> tuple[Layout, Points]:
        return categories.typical_groups(self.model, self.layout, self.estimate.points)

    def _of_groups(self) -> Variances | None:
        from boundreg.fitting.small_sample import groups

        model = self.model
        terms = groups.terms_of(*self.typical_groups, model.rows)
        few, many = groups.split_by_size(terms)
        dispersion = self.design("dispersion")
        if many or not self.estimates_dispersion:
            dispersion = dispersion[:0]
        if not len(dispersion) and not any(term.entries() for term in few):
            return None
        # Effects are weighed against the rows by the likelihood's own slope and curvature.
        slope, weight = categories.slope_and_weight(model, self.inputs)
        rows = self.rows._replace(weight=weight)
        design, repeats = self.curve_design(weight), model.observed.frequencies
        return groups.of_grouped_rows(design, dispersion, terms, rows, slope, repeats)


@saved_as("reference by variances")
@dataclass(frozen=True, eq=False)
class _ByVariances:
    variances: Variances
    # From slopes along the axes to contrasts of the mean's working coefficients.
    to_contrasts: Floats
    # The subspaces of the axes that move the mean, and the mean or a share.
    of_mean: Floats
    with_shares: Floats

    def __call__(self, slopes: Floats) -> Reference:
        contrasts = categories.leading(slopes @ self.to_contrasts, len(self.variances.covariance))
        change = self.variances.of_contrasts(contrasts) * _share_in(slopes, self.of_mean)[:, None]
        change += np.outer(1 - _share_in(slopes, self.with_shares), self.variances.typical)
        return self.variances.reference(change)


@saved_as("reference by count")
@dataclass(frozen=True, eq=False)
class _ByCount:
    """The same t distribution for every quantity."""

    scale: float
    freedom: float

    def __call__(self, slopes: Floats) -> Reference:
        ones = np.ones(len(slopes))
        return Reference(self.scale * ones, self.freedom * ones, ones)


@saved_as("reference by clusters")
@dataclass(frozen=True, eq=False)
class _ByClusters:
    """Bell and McCaffrey's for the mean, and `others` for the rest."""

    clusters: sandwich.Clusters
    to_directions: Floats
    of_mean: Floats
    others: _ByCount

    def __call__(self, slopes: Floats) -> Reference:
        share = _share_in(slopes, self.of_mean)
        directions = categories.leading(slopes @ self.to_directions, len(self.clusters.residual))
        own = self.clusters.scale_and_doubt(directions)
        scale, doubt = share * own + np.outer(
            [self.others.scale, 1 / self.others.freedom], 1 - share
        )
        return Reference(scale, 1 / doubt, np.ones_like(scale))


def _of_variances(working: WorkingModel) -> Correction | None:
    if (variances := working.variances) is None:
        return None
    model, own = working.model, working.curve_slopes()
    # Shares, such as that of zeros, are no more in doubt for a dispersion that is.
    names = [c.name for c in model.family.components if c.role not in ("mean", "dispersion")]
    with_shares = _row_space(np.vstack([own, *map(working.slopes, names)]))
    to_contrasts = np.linalg.pinv(own, 1e-7).astype(float)
    reference = _ByVariances(variances, to_contrasts, _row_space(own), with_shares)
    return Correction(reference, _shift(working, variances), _BY_VARIANCES)


def _shift(working: WorkingModel, variances: Variances) -> Floats:
    """The move along the axes that takes the variances to their unbiased values, and no mean."""
    model, estimate = working.model, working.estimate
    steps = variances.unbiasing + variances.releasing
    slopes = [working.curve_slopes()]
    moves = [np.zeros(len(slopes[0]))]
    if variances.typical.any():
        design, phi = working.design("dispersion"), model.distribution.values["phi"]
        (rate,) = derivatives.gradient(phi, ["dispersion"])
        growth = np.log1p(np.maximum(variances.unbiasing[: len(design)] @ design, 0))
        wanted = growth * evaluate_one(-phi / rate, working.inputs)
        weights = working.rows.worth * (1 - working.rows.held) * model.observed.frequencies
        slopes.append(working.slopes("dispersion"))
        moves.append(inverse(cross_products(design, weights)) @ (design @ (weights * wanted)))
        steps = steps[len(design) :]
    if steps.size:
        from boundreg.fitting.small_sample import groups

        for values, move in groups.log_variances(*working.typical_groups, steps):
            slopes.append(estimate.slopes(values[None]))
            moves.append(np.array([move]))
    return np.linalg.pinv(np.vstack(slopes), 1e-7) @ np.concatenate(moves)


def _of_sandwich(working: WorkingModel) -> Correction:
    model, size = working.model, len(working.mean.names)
    size += sum(len(model.design.predictors[name].names) for name in asymptotes_of(model.family))
    observed, codes = model.observed, model.design.groups.get("cluster")
    if codes is None:
        units, rows = model.rows, observed.frequencies.sum()
        freedom = max(rows - size, 0)
        scale = rows / max(freedom, 1)
    else:
        units = int(np.count_nonzero(np.bincount(codes, observed.weights)))
        scale, freedom = 1.0, units - 1
    overall, shift = _ByCount(scale, max(freedom, 1e-9)), np.zeros(working.estimate.axes)
    if not 0 < units * size**2 * model.rows <= _SANDWICH_BUDGET:
        return Correction(overall, shift, f"t on {freedom:,.0f} degrees of freedom")
    design, weights = (
        working.curve_design(working.rows.weight),
        working.rows.weight * observed.weights,
    )
    clusters = sandwich.clusters_of(design, weights, observed.frequencies, codes)
    by_category = working.curve_slopes().reshape(-1, size, working.estimate.axes)
    own = np.vstack(list(np.linalg.solve(clusters.whitening, by_category))).astype(float)
    reference = _ByClusters(clusters, np.linalg.pinv(own, 1e-7), _row_space(own), overall)
    return Correction(reference, shift, _BY_CLUSTERS)


def _row_space(matrix: Floats) -> Floats:
    """An orthonormal basis, as columns."""
    _, lengths, axes = np.linalg.svd(matrix, full_matrices=False)
    return axes[lengths > 1e-7 * lengths.max(initial=0)].T


def _share_in(slopes: Floats, basis: Floats) -> Floats:
    """How much of each quantity's variance lies in a subspace of the axes."""
    whole = np.maximum(np.square(slopes).sum(axis=1), 1e-300)
    return np.square(slopes @ basis).sum(axis=1) / whole
