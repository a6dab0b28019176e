"""Tests that several quantities are all 0, from their covariance or their posterior alone."""

from math import ceil
from typing import NamedTuple

import numpy as np

from boundreg.analysis.pieces import Estimate
from boundreg.analysis.pooling import Pool
from boundreg.arrays import Floats
from boundreg.estimates import PointEstimate, Posterior
from boundreg.fitting.fitted import Fitted
from boundreg.inference.reference import Reference, plain_p_value

_DIRECTIONS = 200


class JointTest(NamedTuple):
    statistic: float
    df: float
    p_value: float


def wald_test(fit: Fitted | Pool, values: Floats, given: Floats) -> JointTest:
    """Of `values`, (quantities, points), if those `given` are 0: the squared distance from 0."""
    estimate, count = fit.estimate, len(values)
    if len(given):
        # What has no standard error says nothing of the rest.
        given = given[~np.isnan(estimate.summarise(given).se)]
        values = values - np.linalg.lstsq(_root(fit, given).T, _root(fit, values).T)[0].T @ given
    if not count or not ((se := estimate.summarise(values).se) > 0).all():
        return JointTest(np.nan, count, np.nan)
    values = values / se[:, None]
    axes, sizes, _ = np.linalg.svd(_root(fit, values), full_matrices=False)
    if np.count_nonzero(sizes > 1e-7 * sizes[0]) < count:
        return JointTest(np.nan, count, np.nan)  # as with fewer clusters than coefficients
    standard = (axes / sizes).T @ values
    return _judged(fit, standard, count, standard)


def curve_test(fit: Fitted | Pool, values: Floats) -> JointTest:
    """Of a smooth, whose many shrunken wiggles would drown a Wald test.

    Its sum of squares is scaled to Satterthwaite's χ², so that each wiggle counts by its size.
    """
    axes, sizes, _ = np.linalg.svd(_root(fit, values), full_matrices=False)
    total = np.square(sizes).sum()
    if not total > 0:
        return JointTest(np.nan, 0, np.nan)
    df = total**2 / np.power(sizes, 4).sum()
    leading = slice(ceil(df - 1e-6))
    standard = (axes[:, leading] / sizes[leading]).T @ values
    return _judged(fit, values * np.sqrt(df / total), df, standard)


def _root(fit: Fitted | Pool, values: Floats) -> Floats:
    """Of the covariance. A few imputed tables say too little of theirs, so it is left out."""
    if isinstance(estimate := fit.estimate, Posterior):
        return (values - values.mean(axis=1, keepdims=True)) / np.sqrt(values.shape[1] - 1)
    slopes = estimate.slopes(values)
    return slopes[:, : -len(fit.fits)] if isinstance(fit, Pool) else slopes


def _judged(fit: Fitted | Pool, values: Floats, df: float, standard: Floats) -> JointTest:
    """The sum of squares of `values` is about χ² on `df`, and is made of the `standard` ones."""
    estimate: Estimate = fit.estimate
    if isinstance(estimate, Posterior):
        centre = values.mean(axis=1, keepdims=True)
        statistic, distances = np.square(centre).sum(), np.square(values - centre).sum(axis=0)
        further = np.count_nonzero(distances >= statistic)
        return JointTest(statistic, df, (further + 1) / (len(distances) + 1))
    statistic, slopes = np.square(values[:, 0]).sum(), _all_round(estimate.slopes(standard))
    if isinstance(fit, Pool):
        within, between, each = fit.variances(slopes)
        scale, freedom = _together(estimate, len(standard), within, each)
        total = scale + between.mean()
        freedom = fit.freedom(between.mean() / total, freedom, len(standard))
        statistic, scale = statistic / (1 + between.mean()), total / (1 + between.mean())
    elif estimate.correction is None:
        return JointTest(statistic, df, float(plain_p_value(statistic, df)))
    else:
        scales, each, _ = estimate.correction.reference(slopes)
        scale, freedom = _together(estimate, len(standard), scales, each)
    p_value = Reference(scale, freedom, np.ones(())).wald_test(statistic, df)
    return JointTest(statistic, df, float(p_value))


def _all_round(slopes: Floats) -> Floats:
    """Directions spread over all those tested, in whole orthonormal bases, the same on every call.

    The covariance's own axes would not do: each rests on a few rows, and has too little freedom.
    """
    count = len(slopes)
    normals = np.random.default_rng(0).normal(size=(ceil(_DIRECTIONS / count), count, count))
    return np.vstack([*np.linalg.qr(normals).Q]) @ slopes


def _together(
    estimate: PointEstimate, count: int, scales: Floats, freedoms: Floats
) -> tuple[Floats, Floats]:
    """One F distribution for so many quantities, from the t distributions of their directions."""
    scale, freedom = scales.mean(), 1 / np.mean(1 / freedoms)
    if estimate.covariance not in ("sandwich", "cluster"):
        return scale, freedom
    # A sandwich estimates every covariance too, as for Hotelling's T² on the Wishart distribution
    # whose entries vary as much in all. Where each row adds a matrix of rank one, that has more
    # freedom than a direction has; a cluster is taken to add one of full rank.
    if estimate.covariance == "sandwich":
        freedom = freedom * 1.5 * (count + 1) / (count + 2)
    left = np.maximum(freedom - count + 1, 1e-9)
    return scale * freedom / left, left
