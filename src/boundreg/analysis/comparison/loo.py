"""Leave-one-out cross-validation by importance sampling, with refits where that is unreliable."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from boundreg.analysis.comparison.criteria import WITHOUT_DRAWS, Criterion, from_rows
from boundreg.analysis.comparison.own_group import OwnGroup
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
    worst_rows,
)
from boundreg.arrays import Floats
from boundreg.errors import whole_number
from boundreg.model.model import Model

# Integrating goes through at most this many times the rows, which takes about as long as a refit.
_PASSES = 3
_FINITE_VARIANCE = 0.5


def loo(model: Model, estimate: Estimate, max_refits: int = 10) -> Criterion:
    posterior = require_posterior(estimate, "loo()", WITHOUT_DRAWS)
    max_refits = whole_number("max_refits", max_refits, 0)
    draws, tail = posterior.draws, tail_size(model, posterior)

    def score(values: Floats) -> Floats:
        return np.array([log_mean_exp(values), *held_out_log_densities(values, tail)])

    fitted, elpd, k = over_log_densities(model, draws, score)
    limit, refitted = largest_reliable_k(len(draws)), np.zeros(model.rows, bool)
    for group in _own_groups(model, k, limit):
        values = group.log_densities(draws)[None]
        (density,), (shape,) = held_out_log_densities(values, tail)
        if shape < k[group.row] or len(group.members) == 1:
            elpd[group.row], k[group.row] = density, shape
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


def _own_groups(model: Model, k: Floats, limit: float) -> Iterator[OwnGroup]:
    """Of the rows to try again. The weights of one that is alone in its group have no variance,
    and a k that looks acceptable can hide an error of over 1."""
    left = _PASSES * model.rows
    # Where most rows are alone, small errors of one sign would add up.
    every = any(block.follows_rows for _, block in model.blocks())
    for row in worst_rows(k, -np.inf if every else min(limit, _FINITE_VARIANCE)):
        if (group := OwnGroup.of(model, row)) is None or len(group.members) > left:
            continue
        if k[row] > limit or len(group.members) == 1:
            left -= len(group.members)
            yield group
