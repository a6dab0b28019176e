"""Pareto-smoothed importance sampling for leaving out one row (Vehtari and others 2024)."""

import math

import numpy as np

from boundreg.arrays import Floats
from boundreg.estimates import Posterior
from boundreg.inference.convergence import effective_size, split_chains
from boundreg.inference.pareto import fit_tails, tail_length
from boundreg.model.model import Model
from boundreg.numerics.threads import slices

_SHORTEST_TAIL = 5
# The fit tries some fifty shapes on every weight, and is quickest while those stay in cache.
_FITTED_AT_ONCE = 2_500


def largest_reliable_k(draws: int) -> float:
    return min(1 - 1 / math.log10(draws), 0.7)


def tail_size(model: Model, posterior: Posterior) -> int:
    """How many of the largest weights to smooth: more, where the draws are autocorrelated."""
    draws = len(posterior.points)
    sizes = [
        effective_size(split_chains(values.reshape(posterior.chains, -1)))
        for values in posterior.points.labelled(model).values()
    ]
    efficiency = max(float(np.mean(sizes or draws)), 1.0) / draws
    return min(math.ceil(draws / 5), tail_length(round(draws / efficiency)))


def held_out_log_densities(log_densities: Floats, tail: int) -> tuple[Floats, Floats]:
    """Each row's log predictive density given the others, and its Pareto k.

    A raw weight times its density is the same for every draw, so no draw's place is needed.
    """
    values = np.partition(log_densities, tail, axis=1)
    lowest = np.sort(values[:, : tail + 1], axis=1)[:, ::-1]
    least = lowest[:, -1:]
    log_ratios = least - lowest
    smoothed, k = _smoothed(log_ratios)
    body = np.subtract(least, values[:, tail:], out=values[:, tail:])
    total = np.exp(body, out=body).sum(axis=1) + np.exp(smoothed).sum(axis=1)
    gains = smoothed - log_ratios[:, 1:]
    top = np.maximum(gains.max(axis=1), 0)
    weighted = body.shape[1] * np.exp(-top) + np.exp(gains - top[:, None]).sum(axis=1)
    return least[:, 0] + top + np.log(weighted / total), k


def held_out_weights(log_densities: Floats, tail: int) -> tuple[Floats, Floats]:
    """For each row, the draws' weights in the posterior without it, and its Pareto k."""
    log_ratios = log_densities.min(axis=1, keepdims=True) - log_densities
    places = np.argpartition(log_ratios, -tail - 1, axis=1)[:, -tail - 1 :]
    rows = np.arange(len(places))[:, None]
    places = places[rows, np.argsort(log_ratios[rows, places], axis=1)]
    log_ratios[rows, places[:, 1:]], k = _smoothed(log_ratios[rows, places])
    weights = np.exp(log_ratios, out=log_ratios)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights, k


def _smoothed(log_ratios: Floats) -> tuple[Floats, Floats]:
    """From log ratios that ascend from the cut-off to 0: the tail's smoothed logs, and k."""
    ratios = np.exp(log_ratios)
    cutoff, length = ratios[:, :1], ratios.shape[1] - 1
    # A tail too heavy to fit shows as a k that is not finite.
    with np.errstate(all="ignore"):
        excesses, batches = ratios[:, 1:] - cutoff, slices(len(ratios), _FITTED_AT_ONCE // length)
        k, scale = np.hstack([fit_tails(excesses[rows]) for rows in batches])
        log_survival = np.log1p(-(np.arange(length) + 0.5) / length)
        quantiles = np.expm1(-k[:, None] * log_survival) * (scale / k)[:, None]
        smoothed = np.minimum(np.log(cutoff + quantiles), 0)
    fitted = np.isfinite(k) & np.isfinite(smoothed).all(axis=1) & (length >= _SHORTEST_TAIL)
    # Equal weights, as of a row that says nothing about the parameters, have no tail at all.
    level = cutoff[:, 0] > 1 - 1e-9
    k = np.where(level, 0.0, np.where(fitted, k, np.inf))
    return np.where((fitted & ~level)[:, None], smoothed, log_ratios[:, 1:]), k
