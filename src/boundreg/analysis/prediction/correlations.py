"""The correlations between the categories of a composition."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from boundreg.analysis.pieces import PIECE, Estimate, NotApplicable
from boundreg.analysis.prediction.averages import average_over_rows
from boundreg.analysis.prediction.scenarios import distribution_reads, scenario_of
from boundreg.analysis.streams import within_budget
from boundreg.analysis.tables import require_distribution
from boundreg.arrays import Floats
from boundreg.errors import InputError, fraction
from boundreg.estimates import CORRELATION
from boundreg.families.joint import JointDistribution
from boundreg.model.model import Model
from boundreg.numerics.evaluate import evaluate
from boundreg.numerics.threads import slices

_EVALUATIONS, _FEWEST_DRAWS = 100_000_000, 500


def correlations(model: Model, estimate: Estimate, data: Any, level: float) -> pd.DataFrame:
    """Among rows with the same predictors and groups, averaged over the rows."""
    if not isinstance(joint := model.distribution, JointDistribution):
        raise NotApplicable(
            "correlations() is for the categories of a composition, as in cbind(a, b, c) ~ x. "
            "For the correlation within a row's trials, use predict(kind='icc')."
        )
    require_distribution(model, "correlations()")
    level, count = fraction("level", level), len(joint.categories)
    scenario = scenario_of(model, data, distribution_reads(model), None)
    usable = scenario.complete() & (True if scenario.trials is None else scenario.trials > 0)
    if not usable.any():
        raise InputError("The data have no complete row to average over.")
    weights = model.observed.weights if data is None else np.ones(usable.sum())
    scenario = scenario.take(np.flatnonzero(usable))
    first, second = np.array(list(combinations(range(count), 2))).T
    estimate = within_budget(estimate, len(scenario) * len(first), _EVALUATIONS, _FEWEST_DRAWS)
    points, pairs = estimate.points, zip(first.tolist(), second.tolist(), strict=True)
    variances = [joint.covariance(k, k) for k in range(count)]
    covariances = [joint.covariance(*pair) for pair in pairs]

    def averages(some: slice) -> Floats:
        def work(rows: slice) -> Floats:
            part = scenario.take(rows)
            inputs = part.inputs(points).centres | {"row": np.zeros((len(part), 1))}
            found = evaluate([*variances, *covariances[some]], inputs)
            sds = np.sqrt(found[:count])
            return found[count:] / (sds[first[some]] * sds[second[some]])

        return average_over_rows(weights, len(points) * (count + len(first[some])), work)

    values = np.vstack([averages(some) for some in slices(len(first), PIECE // len(points))])
    names = np.array(joint.categories, object)
    index = pd.MultiIndex.from_arrays([names[first], names[second]], names=["category", "other"])
    summary = estimate.summarise(np.clip(values, -1, 1), level, CORRELATION)
    return pd.DataFrame(summary._asdict(), index)
