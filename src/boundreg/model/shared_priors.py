"""Priors of a term's log ratios that are the same whichever category is the reference.

Each category, the reference too, has a value of its own, and the log ratios are their differences
from the reference's. Every difference of two categories has the stated prior.

- A Normal, StudentT or Cauchy of scale s becomes the multivariate one with the scale matrix
  s² (I + 11ᵀ) / 2.
- A Beta(a, a) on the share of two categories becomes a Dirichlet(a, …, a) on all the shares.
"""

import math
from functools import lru_cache

import numpy as np

from boundreg.arrays import Floats
from boundreg.numerics import functions as f
from boundreg.numerics import pooling
from boundreg.numerics.expression import ZERO, Expression, total, variable
from boundreg.priors import Beta, Cauchy, Normal, Prior, StudentT


def log_ratio_inputs(count: int) -> list[str]:
    return [f"log ratio {k}" for k in range(count)]


@lru_cache(maxsize=64)
def shared_log_density(prior: Prior, count: int) -> Expression:
    """Up to a constant, of the `log_ratio_inputs`."""
    ratios = [variable(name) for name in log_ratio_inputs(count)]
    if not isinstance(prior, Normal | StudentT | Cauchy):
        log_shares = total(ratios) - (count + 1) * pooling.log_sum_exp([ZERO, *ratios])
        return _concentration(prior) * log_shares
    freedom, scale = _freedom_and_scale(prior)
    mean = pooling.pooled(ratios) / (count + 1)
    squares = (pooling.pooled(x * x for x in ratios) - (count + 1) * mean * mean) * (2 / scale**2)
    if freedom == math.inf:
        return -0.5 * squares
    return -0.5 * (freedom + count) * f.log1p(squares / freedom)


def shared_draws(prior: Prior, count: int, draws: int, rng: np.random.Generator) -> Floats:
    """The log ratios, (count, draws)."""
    shape = count + 1, draws
    if not isinstance(prior, Normal | StudentT | Cauchy):
        a = _concentration(prior)
        own = np.log(rng.standard_gamma(a + 1, shape)) - rng.standard_exponential(shape) / a
    else:
        freedom, scale = _freedom_and_scale(prior)
        own = rng.normal(0, scale / math.sqrt(2), shape)
        own /= np.sqrt(rng.chisquare(freedom, draws) / freedom) if freedom < math.inf else 1
    return own[1:] - own[0]


def _concentration(prior: Prior) -> float:
    return prior.a if isinstance(prior, Beta) else 1.0


def _freedom_and_scale(prior: Normal | StudentT | Cauchy) -> tuple[float, float]:
    if isinstance(prior, Normal):
        return math.inf, prior.sd
    return prior.df if isinstance(prior, StudentT) else 1.0, prior.scale
