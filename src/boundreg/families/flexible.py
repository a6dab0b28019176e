"""Two parts with one precision, whose means λ₁ > λ₂ average to μ (Ascari and Migliorati 2021)."""

from dataclasses import replace
from functools import partial

import numpy as np

from boundreg import priors
from boundreg.arrays import Floats
from boundreg.families.base import DISPERSION, MEAN, MIXING, Component, Family, Shifts
from boundreg.families.beta import BETA
from boundreg.families.beta_binomial import BETA_BINOMIAL
from boundreg.families.distribution import Distribution, Part
from boundreg.families.elementary import BetaBinomial, BetaDistribution
from boundreg.numerics import functions as f
from boundreg.numerics.expression import Expression
from boundreg.numerics.links import Share


def _distribution(
    elementary: type[BetaDistribution],
    mean: Share,
    dispersion: Expression,
    mixing: Share,
    gap: Share,
) -> Distribution:
    widest = f.kink(mean.value * (1 / mixing.value), mean.rest * (1 / mixing.rest))
    rise, fall = mixing.rest * gap.value * widest, mixing.value * gap.value * widest
    # A part keeps at least 1 − gap of its distance from a bound, whatever the rounding.
    high = Share.of(mean.value + rise, f.at_least(mean.rest - rise, mean.rest * gap.rest))
    low = Share.of(f.at_least(mean.value - fall, mean.value * gap.rest), mean.rest + fall)
    parts = (
        Part("high", mixing.log, elementary(high, dispersion), unusual=True),
        Part("low", mixing.log_rest, elementary(low, dispersion), unusual=True),
    )
    return Distribution(parts, {"high_mean": high.value, "low_mean": low.value})


def _splitting(mixing: float, share: float, mean: Floats, rho: Floats) -> Shifts:
    """A start that keeps the data's variance, with up to that share of it between the parts."""
    odds = np.exp(mixing) * (1 - mean) / mean
    widest = np.minimum(odds, 1 / odds)
    gap = np.minimum(np.sqrt(share * rho / widest), 0.85)
    within = rho - widest * gap**2
    dispersion = np.log(within / (1 - within) * (1 - rho) / rho)
    return {"mixing": mixing, "gap": np.log(gap / (1 - gap)), "dispersion": dispersion}


def _flexible(plain: Family, elementary: type[BetaDistribution], *components: Component) -> Family:
    return Family(
        f"flexible_{plain.name}",
        (MEAN, *components),
        partial(_distribution, elementary),
        starts=(
            {"mixing": -2.5, "gap": -0.5, "dispersion": -0.5},
            *(partial(_splitting, *own) for own in ((-1, 0.85), (0.1, 0.85), (2.5, 0.4))),
        ),
        plain=plain,
    )


# The squared gap and ρ add up to the variance that the data pin down. Their ratio is free.
_GAP = Component("gap", ridge={"dispersion": -0.5})

FLEXIBLE_BETA = _flexible(BETA, BetaDistribution, DISPERSION, MIXING, _GAP)
# Under uniform priors, the likeliest account of precise or rare counts is a distant part that no
# row belongs to, which carries the mean away. So each part counts one row in advance. ρ is
# centred at odds of 1 / n, where it adds as much variance as sampling does. The gap would do that
# at 1 / √n, and is centred below, so that what the data cannot rule out is too small to matter.
FLEXIBLE_BETA_BINOMIAL = _flexible(
    BETA_BINOMIAL,
    BetaBinomial,
    replace(DISPERSION, prior_given_trials=lambda log_n: priors.Logistic(round(-log_n, 2))),
    replace(MIXING, prior_given_trials=lambda _: priors.Beta(2, 2)),
    replace(_GAP, prior_given_trials=lambda log_n: priors.Logistic(round(-0.75 * log_n, 2))),
)
