"""Rank-normalised R-hat and effective sample sizes (Vehtari and others 2021)."""

import math
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.numerics.compile import kernel
from boundreg.numerics.lanes import WIDTH
from boundreg.numerics.vectors import dot
from boundreg.records import saved_as

GOOD_RHAT = 1.01
WANTED_ESS = 1_000
USABLE_ESS = 400


@saved_as("convergence")
@dataclass(frozen=True)
class Convergence:
    """One element for each quantity."""

    rhat: Floats
    bulk_ess: Floats
    tail_ess: Floats

    @property
    def least_ess(self) -> float:
        return float(min(self.bulk_ess.min(initial=np.inf), self.tail_ess.min(initial=np.inf)))

    def reaches(self, ess: float) -> bool:
        return bool(self.rhat.max(initial=1) < GOOD_RHAT and self.least_ess >= ess)


def assess(draws: Floats) -> Convergence:
    """`draws` is (quantities, chains, draws of a chain)."""
    return Convergence(*np.reshape([_assess_one(split_chains(c)) for c in draws], (-1, 3)).T)


def split_chains(chains: Floats) -> Floats:
    half = chains.shape[1] // 2
    return np.concatenate([chains[:, :half], chains[:, -half:]])


def effective_size(chains: Floats) -> float:
    """The effective sample size for the mean of chains that are already split."""
    return _mixing(chains, with_ess=True)[1]


def _assess_one(chains: Floats) -> tuple[float, float, float]:
    scores, ordered = _normal_scores(chains)
    rhat, bulk = _mixing(scores, with_ess=True)
    low, middle, high = (_quantile(ordered, level) for level in (0.05, 0.5, 0.95))
    folded, _ = _mixing(_normal_scores(np.abs(chains - middle))[0], with_ess=False)
    tails = [effective_size((chains <= cut).astype(np.float64)) for cut in (low, high)]
    return max(rhat, folded), bulk, min(tails)


def _quantile(ordered: Floats, level: float) -> float:
    below, share = divmod(level * (ordered.size - 1), 1)
    return float(ordered[int(below)] + share * (ordered[int(below) + 1] - ordered[int(below)]))


def _normal_scores(chains: Floats) -> tuple[Floats, Floats]:
    """The normal scores of the ranks, and the values in order."""
    order = np.argsort(chains, axis=None)
    ordered, scores = chains.ravel()[order], np.empty(chains.size)
    _score_ranks(ordered, order, _scores_of_half_ranks(chains.size), scores)
    return scores.reshape(chains.shape), ordered


@lru_cache(maxsize=8)
def _scores_of_half_ranks(size: int) -> Floats:
    levels = (np.arange(size) / 2 + 1 - 3 / 8) / (size + 1 / 4)
    lower = np.array(list(map(NormalDist().inv_cdf, levels.tolist())))
    return np.concatenate([lower, -lower[-2::-1]])


@kernel
def _score_ranks(ordered: Floats, order: Ints, table: Floats, scores: Floats) -> None:
    first = 0
    for last in range(ordered.size):
        if last + 1 == ordered.size or ordered[last + 1] != ordered[last]:
            for tied in range(first, last + 1):
                scores[order[tied]] = table[first + last]
            first = last + 1


def _mixing(chains: Floats, *, with_ess: bool) -> tuple[float, float]:
    """R-hat and the effective sample size of the values as they are."""
    count, length = chains.shape
    means = chains.mean(axis=1)
    # The zeros after each chain let lagged products run in whole vectors.
    centred = np.zeros((count, length + WIDTH))
    np.subtract(chains, means[:, None], out=centred[:, :length])
    rhat, time = _rhat_and_time(centred, means, length if with_ess else 0)
    return rhat, chains.size / max(time, 1 / math.log10(chains.size))


@kernel
def _rhat_and_time(centred: Floats, means: Floats, most_lags: int) -> tuple[float, float]:
    """The autocorrelation time is Geyer's initial monotone sequence estimate."""
    count, width = centred.shape
    length = width - WIDTH
    grand = between = within = 0.0
    for c in range(count):
        grand += means[c] / count
        within += dot(centred, c * width, centred, c * width, length) / (count * (length - 1))
    for c in range(count):
        between += (means[c] - grand) ** 2 / (count - 1)
    if not within > 0:
        return np.inf, np.inf
    pooled = within * (length - 1) / length + between
    time, smallest_pair, even = -1.0, np.inf, 1.0
    for lag in range(1, most_lags - 1):
        covariance = 0.0
        for c in range(count):
            covariance += dot(centred, c * width, centred, c * width + lag, length - lag)
        correlation = 1 - (within - covariance / (count * length)) / pooled
        if lag % 2 == 0:
            even = correlation
        elif even + correlation <= 0 or lag >= most_lags - 3:
            break
        else:
            smallest_pair = min(smallest_pair, even + correlation)
            time += 2 * smallest_pair
    return math.sqrt(pooled / within), time + max(even, 0.0)
