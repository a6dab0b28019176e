"""Links: how a linear predictor becomes a share or a precision."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from boundreg.arrays import Floats
from boundreg.numerics import functions as f
from boundreg.numerics.expression import Expression
from boundreg.numerics.special import log_normal_cdf

# Shapes stay within these, so that their third derivatives stay finite.
SMALLEST_SHARE = 1e-60
SMALLEST_PRECISION, LARGEST_PRECISION = 1e-30, 1e30


@dataclass(frozen=True)
class Share:
    """A number between 0 and 1, with its complement and their logs, each to full precision."""

    value: Expression
    rest: Expression
    log: Expression
    log_rest: Expression

    @staticmethod
    def of(value: Expression, rest: Expression) -> "Share":
        value, rest = f.at_least(value, SMALLEST_SHARE), f.at_least(rest, SMALLEST_SHARE)
        return Share(value, rest, f.log(value), f.log(rest))

    @staticmethod
    def of_logs(log: Expression, log_rest: Expression) -> "Share":
        value, rest = (f.at_least(f.exp(x), SMALLEST_SHARE) for x in (log, log_rest))
        return Share(value, rest, log, log_rest)

    def flipped(self) -> "Share":
        return Share(self.rest, self.value, self.log_rest, self.log)


@dataclass(frozen=True)
class Link:
    name: str
    # The linear predictor to a Share, or to an Expression for a precision or a cutpoint.
    inverse: Callable[[Expression], Any]
    forward: Callable[[Floats], Floats]


def logistic(eta: Expression) -> Share:
    value, rest = (
        f.at_least(x, SMALLEST_SHARE) for x in (f.sigmoid(eta), f.sigmoid_of_negative(eta))
    )
    return Share(value, rest, f.log_sigmoid(eta), -f.softplus(eta))


def _normal(eta: Expression) -> Share:
    # Further out, as at a dose of 0, rounding ruins the derivatives.
    eta = f.minimum(f.maximum(eta, -1e4), 1e4)
    return Share.of_logs(log_normal_cdf(eta), log_normal_cdf(-eta))


def _gumbel(eta: Expression) -> Share:
    log_rest = -f.exp(f.minimum(f.maximum(eta, -200), 200))
    return Share.of_logs(f.log_one_minus_exp(f.maximum(log_rest, -200)), log_rest)


def _cauchy(eta: Expression) -> Share:
    return Share.of(f.atan2(1, -eta) / math.pi, f.atan2(1, eta) / math.pi)


def _log_precision(eta: Expression) -> Expression:
    bounded = f.at_most(
        f.at_least(eta, -math.log(LARGEST_PRECISION)), -math.log(SMALLEST_PRECISION)
    )
    return f.exp(-bounded)


def _positive(x: Expression) -> Expression:
    """NaN where a precision would be zero or less, which every engine reads as no density."""
    return f.where(x, f.at_most(x, math.sqrt(LARGEST_PRECISION)), math.nan)


def _by_name(*links: Link) -> dict[str, Link]:
    return {link.name: link for link in links}


LOGIT = Link("logit", logistic, lambda share: np.log(share) - np.log1p(-share))
IDENTITY = Link("identity", lambda eta: eta, lambda value: value)
LOG = Link("log", lambda eta: _log_precision(-eta), np.log)

SHARE_LINKS = _by_name(
    LOGIT,
    Link("probit", _normal, np.vectorize(NormalDist().inv_cdf, otypes=[float])),
    Link("cloglog", _gumbel, lambda share: np.log(-np.log1p(-share))),
    Link("loglog", lambda eta: _gumbel(-eta).flipped(), lambda share: -np.log(-np.log(share))),
    Link("cauchit", _cauchy, lambda share: np.tan(np.pi * (share - 0.5))),
)

# The predictor is minus the link of the precision, so that a larger one means more spread.
PRECISION_LINKS = _by_name(
    Link("log", _log_precision, lambda phi: -np.log(phi)),
    Link("sqrt", lambda eta: _positive(-eta) * _positive(-eta), lambda phi: -np.sqrt(phi)),
    Link("identity", lambda eta: _positive(-eta), lambda phi: -phi),
)
