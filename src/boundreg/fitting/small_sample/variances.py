"""Removes the bias of estimated variances, and finds their degrees of freedom.

The responses of the working linear model have the variance V = V₀ + Σ θₖ Vₖ. With P the matrix
that takes them to their residuals times V⁻¹, one scoring step of REML from the ML estimate is

    δ = S⁻¹ (bias + score),    Sₖₗ = tr(P Vₖ P Vₗ),    biasₖ = tr((V⁻¹ − P) Vₖ),

where `score`, twice the likelihood's, is 0 unless θₖ is held at a boundary. The step has the
covariance 2 S⁻¹. So an estimate whose log variance has the slopes d along θ has its variance
scaled by 1 + d·δ, with Satterthwaite's 1 / (d S⁻¹ d) degrees of freedom. In a balanced normal
design these are the t and F tests of the analysis of variance.

Arrays may have leading axes, one for each feature of `fit_many`.
"""

from typing import Any, NamedTuple

import numpy as np

from boundreg.arrays import Floats
from boundreg.fitting.small_sample.rows import WorkingRows
from boundreg.inference.reference import Reference
from boundreg.records import saved_as

# Counts that agree better than in 99% of binomial samples (this normal quantile) do so by rounding.
_TOO_REGULAR = -2.33
_RIDGE = 1e-10
# With no more columns than this, many features' cross-products are quicker from pairs of columns.
_FEW_COLUMNS = 8


@saved_as("variances")
class Variances(NamedTuple):
    # The covariance of the mean's coefficients, and its derivative along each θ.
    covariance: Floats
    derivatives: Floats
    # The slopes of an average row's log variance.
    typical: Floats
    # S⁻¹, and the two parts of δ.
    inverse: Floats
    unbiasing: Floats
    releasing: Floats

    def of_contrasts(self, contrasts: Floats) -> Floats:
        """The slopes d of single contrasts of the coefficients, as (contrasts, θ)."""
        change = ((contrasts @ self.derivatives) * contrasts).sum(axis=-1)
        variance = ((contrasts @ self.covariance) * contrasts).sum(axis=-1)
        return (change / np.maximum(variance, 1e-300)).T

    def reference(self, slopes: Floats) -> Reference:
        """For estimates whose log variances have these slopes, on the last axis."""
        doubt = ((self.inverse @ slopes[..., None])[..., 0] * slopes).sum(axis=-1)
        return self._reference(slopes, doubt)

    def joint_reference(self, contrasts: Floats, rank: Floats | int) -> Reference:
        """For the hypothesis that these contrasts are 0: the average over its `rank` directions."""
        variance = contrasts @ self.covariance @ contrasts.T
        change = inverse(variance)[..., None, :, :] @ (contrasts @ self.derivatives @ contrasts.T)
        doubt = (self.inverse * traces_of_products(change, change)).sum(axis=(-2, -1))
        slopes = change.trace(axis1=-2, axis2=-1)
        return self._reference(slopes / np.maximum(rank, 1)[..., None], doubt / np.maximum(rank, 1))

    def _reference(self, slopes: Floats, doubt: Floats) -> Reference:
        freedom = 1 / np.maximum(doubt, 1e-12)
        unbiased = np.maximum(1 + (slopes * self.unbiasing).sum(axis=-1), 1)
        # Wilson and Hilferty's quantile of χ², which needs a floor at very few degrees of freedom.
        variance = 2 / (9 * freedom)
        least = np.maximum(1 - variance + _TOO_REGULAR * np.sqrt(variance), 0.2) ** 3
        scale = np.maximum(unbiased + (slopes * self.releasing).sum(axis=-1), least)
        return Reference(scale, freedom, scale / unbiased)


class Step(NamedTuple):
    """The terms of the scoring step, for some of the θ."""

    derivatives: Floats
    typical: Floats
    information: Floats
    bias: Floats
    score: Floats

    def solved(self, covariance: Floats) -> Variances:
        inverted = inverse(self.information)
        steps = ((inverted @ part[..., None])[..., 0] for part in (self.bias, self.score))
        return Variances(covariance, self.derivatives, self.typical, inverted, *steps)


def of_independent_rows(
    design: Floats, dispersion: Floats, rows: WorkingRows, repeats: Floats
) -> Variances:
    """The designs of the mean and the dispersion are (columns, rows)."""
    covariance = inverse(cross_products(design, rows.weight * repeats))
    return dispersion_step(design, dispersion, rows, repeats, covariance)[0].solved(covariance)


def dispersion_step(
    design: Any,
    dispersion: Floats,
    rows: WorkingRows,
    repeats: Floats,
    covariance: Floats,
    absorbed: Floats | float = 0.0,
) -> tuple[Step, Floats]:
    """The step, and each θ's cross-products Xᵀ V⁻¹ Vₖ V⁻¹ X with rows counted at their worth.

    `absorbed` is the leverage that random effects alone have, and that ML has allowed for.
    """
    slopes = dispersion * rows.exposure[..., None, :]
    counted, leverage = rows.worth * repeats, leverages(design, rows.weight, covariance)
    whole, discounted = (
        np.stack(
            [
                cross_products(design, rows.weight * count * own)
                for own in np.moveaxis(slopes, -2, 0)
            ],
            axis=-3,
        )
        for count in (repeats, counted)
    )

    def summed(by_row: Floats) -> Floats:
        return (slopes @ by_row[..., None])[..., 0]

    covariance = covariance[..., None, :, :]
    shared = traces_of_products(covariance @ whole, covariance @ discounted)
    own = (slopes * (counted * (1 - 2 * leverage))[..., None, :]) @ slopes.mT
    present = rows.weight * repeats > 0
    step = Step(
        derivatives=covariance @ whole @ covariance,
        typical=summed(present * repeats) / (present * repeats).sum(axis=-1, keepdims=True),
        information=own + (shared + shared.mT) / 2,
        bias=summed(counted * (leverage - absorbed)),
        score=summed(repeats * rows.square - rows.held * counted * (1 - absorbed)),
    )
    return step, discounted


def cross_products(design: Any, weights: Floats) -> Floats:
    """`design` is an array or a SciPy sparse array."""
    if weights.ndim > 1 and len(design) <= _FEW_COLUMNS:
        pairs = (design[:, None] * design).reshape(-1, design.shape[1])
        return (pairs @ weights[..., None]).reshape(*weights.shape[:-1], len(design), len(design))
    if isinstance(design, np.ndarray):
        return (design * weights[..., None, :]) @ design.T
    return ((design * weights) @ design.T).toarray()


def leverages(design: Any, weights: Floats, covariance: Floats) -> Floats:
    return weights * (design * (covariance @ design)).sum(axis=-2)


def inverse(matrices: Floats) -> Floats:
    """Of symmetric matrices. A direction that they lack gets a vast variance, and no error."""
    if matrices.shape[-1] == 1:
        return 1 / np.maximum(matrices, _RIDGE**2)
    diagonal = np.abs(matrices.diagonal(axis1=-2, axis2=-1))
    ridges = (_RIDGE * diagonal + _RIDGE**2)[..., None] * np.eye(matrices.shape[-1])
    return np.linalg.inv(matrices + ridges).astype(np.float64, copy=False)


def traces_of_products(left: Floats, right: Floats) -> Floats:
    """tr(Lₖ Rₗ) for two stacks of matrices."""
    size = left.shape[-1] ** 2
    return left.reshape(*left.shape[:-2], size) @ right.mT.reshape(*right.shape[:-2], size).mT
