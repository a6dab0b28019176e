"""A model with nothing to estimate, such as `k ~ 0 + offset(o)` for binomial counts.

It is the null hypothesis of given probabilities, and is compared and checked like any other fit.
"""

import numpy as np

from boundreg.estimates import Estimation, PointEstimate, Posterior
from boundreg.fitting.covariance import covariance_kind
from boundreg.inference.convergence import assess
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.numerics.evaluate import evaluate_one

# The draws are all alike, but predictive simulation takes one data set from each.
_CHAINS, _DRAWS = 4, 1_000


def determined_estimation(model: Model) -> Estimation:
    given = model.specification

    def points(count: int) -> Points:
        return Points({name: np.empty((0, count)) for name in model.family.names})

    if given.method == "bayes":
        chains, draws = given.chains or _CHAINS, given.draws or _DRAWS
        convergence = assess(np.empty((0, chains, draws)))
        return Estimation(Posterior(points(chains * draws), chains, "none", {}, convergence))
    log_likelihood = None
    if given.method == "ml" and model.family.has_distribution:
        by_row = evaluate_one(model.log_density, points(1).inputs(model, slice(None)))
        log_likelihood = float(by_row[:, 0] @ model.observed.weights)
    return Estimation(
        PointEstimate.from_steps(points(1), 0, log_likelihood, 0, covariance_kind(model))
    )
