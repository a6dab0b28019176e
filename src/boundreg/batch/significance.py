"""From fits to p-values that hold their level in small samples, and on to q-values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Floats
from boundreg.batch import statuses
from boundreg.batch.job import Job
from boundreg.batch.replication import Replication
from boundreg.batch.results import Results

# A dispersion predictor below this has run off to ρ = 0.
_NO_DISPERSION = -7.0
# Counts that agree better than in 99% of binomial samples (this normal quantile) do so by rounding.
_TOO_REGULAR = -2.33
# Where rows at the bounds leave no degrees of freedom, this share of the likelihood ratio stands.
_LEAST_SHARE, _LEAST_FREEDOM = 0.5, 0.1


@dataclass(frozen=True)
class Evidence:
    """What a point estimate says about each line. Arrays are features × lines."""

    estimate: Floats
    se: Floats
    # Twice the log-likelihood that the line's hypothesis costs, and the coefficients that it
    # removes: none, where a feature's rows cannot estimate them.
    ratio: Floats
    removed: Floats
    replication: Sequence[Replication]


def judge(job: Job, evidence: Evidence) -> Results:
    results = Results.blank(*evidence.estimate.shape)
    estimable = evidence.removed > 0
    results.estimate[:] = np.where(estimable, evidence.estimate, np.nan)
    results.se[:] = np.where(estimable, evidence.se, np.nan)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        results.p_value[:] = np.where(estimable, _p_values(job, evidence), np.nan)
    lost = np.isnan(results.se) & ~np.isnan(results.estimate)
    components = np.array([label[0] for label in job.labels])
    constant = np.array([job.design.predictors[name].is_constant for name in components])
    vanished = constant & (components == "dispersion") & (results.estimate < _NO_DISPERSION)
    results.mark(np.isnan(results.p_value) & ~lost & estimable, statuses.NOT_TESTED)
    results.mark(lost & (components == "mean"), statuses.SEPARATION)
    results.mark(lost & (components != "mean") & ~vanished, statuses.AT_BOUNDARY)
    results.mark(lost & vanished, statuses.NO_DISPERSION)
    results.mark(~estimable, statuses.NOT_ESTIMABLE)
    return results


def _p_values(job: Job, evidence: Evidence) -> Floats:
    from scipy.special import chdtrc, erfc

    found = np.empty(evidence.estimate.shape)
    has_dispersion = "dispersion" in job.family.names
    for j, line in enumerate(job.lines):
        removed, replication = evidence.removed[:, j], evidence.replication[j]
        wald = np.square(evidence.estimate[:, j] / evidence.se[:, j])
        ratio, component = np.maximum(evidence.ratio[:, j], 0), line.label[0]
        affected = component == "mean" or (component == "dispersion" and line.refitted)
        if job.p_values != "small_sample" or not has_dispersion or not affected:
            found[:, j] = chdtrc(removed, ratio) if line.refitted else erfc(np.sqrt(wald / 2))
        elif line.refitted:
            found[:, j] = _corrected_ratio_test(ratio, removed, replication, component == "mean")
        else:
            gain = wald / replication.units / _credible_scatter(replication)
            found[:, j] = _f_test(gain, removed, replication.units - replication.spent)
    return found


def _corrected_ratio_test(
    ratio: Floats, removed: Floats, replication: Replication, of_mean: bool
) -> Floats:
    """The F test of the normal linear model that would have given this likelihood ratio."""
    rows, coefficients, units, spent, _ = replication
    scatter = _credible_scatter(replication) if of_mean else np.ones_like(ratio)
    found = _f_test(_gain(ratio, units, scatter) / scatter, removed, units - spent)
    found[units - spent < _LEAST_FREEDOM] = np.nan
    few = ~(units - spent > _LEAST_SHARE * (rows - coefficients))
    gain = np.expm1(_LEAST_SHARE * ratio[few] / rows[few])
    found[few] = np.fmin(found[few], _f_test(gain, removed[few], (rows - coefficients)[few]))
    return found


def _credible_scatter(replication: Replication) -> Floats:
    freedom = replication.units - replication.spent
    # Wilson and Hilferty's quantile of χ², which needs a floor at very few degrees of freedom.
    variance = 2 / (9 * freedom)
    root = np.maximum(1 - variance + _TOO_REGULAR * np.sqrt(variance), 0.2)
    return np.clip(replication.scatter, root**3 * freedom / replication.units, 1)


def _gain(ratio: Floats, units: Floats, scatter: Floats) -> Floats:
    """The rise in the mean squared residual that gives a normal model this likelihood ratio.

    That model's variance is estimated, but cannot fall below 1, as ρ cannot fall below 0. Up to
    there the ratio grows with the squares themselves, and from there on with their logarithm.
    """
    each, room = ratio / units, 1 - scatter
    return np.where(each < room, each, room + np.expm1(each - room))


def _f_test(relative_gain: Floats, removed: Floats, freedom: Floats) -> Floats:
    from scipy.special import fdtrc

    return np.where(freedom > 0, fdtrc(removed, freedom, relative_gain * freedom / removed), np.nan)


def q_values(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's, among the p-values that are not missing."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    scaled = p_values[order] * order.size / np.arange(1, order.size + 1)
    found = np.full(p_values.size, np.nan)
    found[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return found
