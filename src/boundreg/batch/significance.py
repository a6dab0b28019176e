"""From each line's evidence to its status, and on to q-values."""

from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Flags, Floats
from boundreg.batch import statuses
from boundreg.batch.job import Job
from boundreg.batch.results import Results

# A dispersion predictor below this has run off to ρ = 0.
_NO_DISPERSION = -7.0


@dataclass(frozen=True)
class Statistics:
    """What a point estimate says about each line. Arrays are features × lines."""

    estimate: Floats
    se: Floats
    p_value: Floats
    # How many coefficients the line's hypothesis removes: 0 if the rows cannot estimate them.
    removed: Floats
    # For each feature, whether so many rows are set aside that they may be real.
    subgroups: Flags | bool = False


def judge(job: Job, evidence: Statistics) -> Results:
    results = Results.blank(*evidence.estimate.shape)
    estimable = evidence.removed > 0
    results.estimate[:] = np.where(estimable, evidence.estimate, np.nan)
    results.se[:] = np.where(estimable, evidence.se, np.nan)
    results.p_value[:] = np.where(estimable, evidence.p_value, np.nan)
    lost = np.isnan(results.se) & ~np.isnan(results.estimate)
    components = np.array([label[0] for label in job.labels])
    constant = np.array([job.design.predictors[name].is_constant for name in components])
    vanished = constant & (components == "dispersion") & (results.estimate < _NO_DISPERSION)
    results.mark(np.isnan(results.p_value) & ~lost & estimable, statuses.NOT_TESTED)
    results.mark(lost & (components == "mean"), statuses.SEPARATION)
    results.mark(lost & (components != "mean") & ~vanished, statuses.AT_BOUNDARY)
    results.mark(lost & vanished, statuses.NO_DISPERSION)
    results.mark(~estimable, statuses.NOT_ESTIMABLE)
    is_ok = results.status == results.texts[statuses.OK]
    results.mark(is_ok & np.reshape(evidence.subgroups, (-1, 1)), statuses.SUBGROUP)
    return results


def q_values(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's, among the p-values that are not missing.

    SciPy has it in `stats`, which takes longer to import than 20,000 features take to fit.
    """
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    scaled = p_values[order] * order.size / np.arange(1, order.size + 1)
    found = np.full(p_values.size, np.nan)
    found[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return found
