"""Whether the draws can be trusted, parameter by parameter."""

import math

import numpy as np
import pandas as pd

from boundreg.analysis.pieces import Estimate, require_posterior
from boundreg.arrays import Floats
from boundreg.inference.convergence import assess, effective_size, split_chains
from boundreg.model.model import Model

_LAGS = {"autocorrelation": 1, "autocorrelation_5": 5, "autocorrelation_10": 10}
_SHORTEST_STRETCH = 8


def diagnostics(model: Model, estimate: Estimate) -> pd.DataFrame:
    """The sampler's own figures are the last columns, and with its name they are in `attrs`."""
    instead = "A point estimate is returned only once its search has converged; see warnings."
    posterior = require_posterior(estimate, "diagnostics()", instead)
    labelled = posterior.points.labelled(model)
    draws = np.array([values.reshape(posterior.chains, -1) for values in labelled.values()])
    convergence, sampler = assess(draws), {"divergences": 0, **posterior.statistics}
    columns = {
        "rhat": convergence.rhat,
        "ess_bulk": convergence.bulk_ess,
        "ess_tail": convergence.tail_ess,
        "mcse": [monte_carlo_error(chains) for chains in draws],
        "geweke": [geweke(chains) for chains in draws],
        **{name: [autocorrelation(c, lag) for c in draws] for name, lag in _LAGS.items()},
        **sampler,
    }
    index = pd.MultiIndex.from_tuples(labelled, names=["component", "term"])
    table = pd.DataFrame(columns, index=index)
    table.attrs = {"sampler": posterior.sampler, **sampler}
    return table


def monte_carlo_error(chains: Floats) -> float:
    """The standard error of the mean of draws (chains, draws of a chain)."""
    size = effective_size(split_chains(chains))
    return float(chains.std(ddof=1)) / math.sqrt(size) if size else math.nan


def geweke(chains: Floats) -> float:
    """The z score of the chains' first tenth against their last half (Geweke 1992)."""
    length = chains.shape[1]
    if length // 10 < _SHORTEST_STRETCH:
        return math.nan
    first, last = chains[:, : length // 10], chains[:, length // 2 :]
    return float(first.mean() - last.mean()) / math.hypot(*map(monte_carlo_error, (first, last)))


def autocorrelation(chains: Floats, lag: int) -> float:
    """Averaged over the chains; NaN if one never moves."""
    centred = chains - chains.mean(axis=1, keepdims=True)
    variances = np.square(centred).sum(axis=1)
    if lag >= chains.shape[1] or not variances.all():
        return math.nan
    return float(((centred[:, lag:] * centred[:, :-lag]).sum(axis=1) / variances).mean())
