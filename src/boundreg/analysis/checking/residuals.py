"""Residuals of the rows used."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from boundreg.analysis.pieces import Estimate, over_rows
from boundreg.analysis.pointwise import by_row
from boundreg.analysis.streams import generator
from boundreg.arrays import Floats
from boundreg.errors import one_of
from boundreg.families.distribution import evaluate_rows
from boundreg.model.model import Model
from boundreg.model.row_averages import row_averages

KINDS = ("quantile", "pearson", "response")
# CDFs are dear, and the more rows there are, the less they vary from draw to draw.
_CDF_BUDGET, _FEWEST_DRAWS, _MOST_DRAWS = 2_000_000, 100, 2_000
# A CDF cannot come nearer to 1, and both tails are treated alike: residuals stay within ±8.2.
_SMALLEST_TAIL = 2.0**-53


def residuals(
    model: Model, estimate: Estimate, kind: str = "quantile", seed: int | None = None
) -> pd.Series:
    if one_of("kind of residual", kind, KINDS) == "quantile":
        values = _quantile(model, estimate, generator(model, seed, "residuals"))
    elif kind == "pearson":
        mean, variance = row_averages(
            model, estimate.draws, [model.distribution.mean, model.distribution.variance]
        )
        values = (model.observed.shares - mean) / np.sqrt(np.maximum(variance, 1e-300))
    else:
        (mean,), (low, high) = (
            row_averages(model, estimate.draws, [model.distribution.regular_mean]),
            model.bounds,
        )
        given = model.design.response.mean(axis=0) / model.support.top(model.observed.columns)
        values = given - (low + (high - low) * mean)
    return by_row(model, values, kind)


def probability_span(model: Model, inputs: Mapping[str, Floats]) -> tuple[Floats, Floats]:
    """The probabilities of a response below the observed one, and of one no greater.

    They differ for counts, values on a bound and intervals.
    """
    distribution, response, censored = (
        model.distribution,
        inputs["response"],
        model.observed.censored,
    )
    cdf = distribution.cdf(response, inputs)
    wide = inputs.get("upper", response) > response
    point = ~wide & model.support.has_probability(inputs)
    if not (wide | point).any():
        return cdf, cdf
    (log_probability,) = evaluate_rows([distribution.log_density(censored=censored)], inputs)
    probability = np.exp(np.minimum(log_probability, 0))
    return np.maximum(cdf - point * probability, 0), np.minimum(cdf + wide * probability, 1)


def _quantile(model: Model, estimate: Estimate, rng: np.random.Generator) -> Floats:
    """Dunn and Smyth (1996), under the predictive distribution."""
    from scipy.special import ndtri

    draws = estimate.draws.thinned(min(max(_CDF_BUDGET // model.rows, _FEWEST_DRAWS), _MOST_DRAWS))

    def average(rows: slice) -> Floats:
        return np.array(
            [p.mean(axis=1) for p in probability_span(model, draws.inputs(model, rows))]
        )

    below, up_to = np.concatenate(over_rows(model.rows, len(draws), average), axis=1)
    place = below + rng.random(model.rows) * (up_to - below)
    return ndtri(np.clip(place, _SMALLEST_TAIL, 1 - _SMALLEST_TAIL))
