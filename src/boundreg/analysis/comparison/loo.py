"""Leave-one-out cross-validation by importance sampling, with refits where that is unreliable."""

from dataclasses import replace

import numpy as np

from boundreg.analysis.comparison.criteria import WITHOUT_DRAWS, Criterion, from_rows
from boundreg.analysis.importance import (
    held_out_log_densities,
    largest_reliable_k,
    tail_size,
)
from boundreg.analysis.pieces import Estimate, require_posterior
from boundreg.analysis.pointwise import by_row, log_mean_exp, over_log_densities
from boundreg.analysis.refits import (
    predictive_log_densities,
    warn_of_unreliable,
    without_worst_rows,
)
from boundreg.arrays import Floats
from boundreg.errors import whole_number
from boundreg.model.model import Model


def loo(model: Model, estimate: Estimate, max_refits: int = 10) -> Criterion:
    posterior = require_posterior(estimate, "loo()", WITHOUT_DRAWS)
    max_refits = whole_number("max_refits", max_refits, 0)
    draws, tail = posterior.draws, tail_size(model, posterior)

    def score(values: Floats) -> Floats:
        return np.array([log_mean_exp(values), *held_out_log_densities(values, tail)])

    fitted, elpd, k = over_log_densities(model, draws, score)
    limit, refitted = largest_reliable_k(len(draws)), np.zeros(model.rows, bool)
    for row, training, found in without_worst_rows(model, k, limit, max_refits):
        (elpd[row],) = predictive_log_densities(training, found, np.array([row]))
        refitted[row] = True
    left, index = (k > limit) & ~refitted, model.design.frame.index
    failed = min(max_refits, int((k > limit).sum())) - int(refitted.sum())
    warn_of_unreliable(model, left, failed, "loo()", "Raise max_refits, or use kfold().")
    return replace(
        from_rows(model, "LOO", elpd, (fitted - elpd) @ model.observed.frequencies),
        pareto_k=by_row(model, k, "pareto_k"),
        refitted=tuple(index[refitted]),
        unreliable=tuple(index[left]),
    )
