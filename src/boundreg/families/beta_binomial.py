"""A binomial whose probability is Beta(μ, φ)."""

from dataclasses import replace

from boundreg.families.base import DISPERSION, MEAN, Family
from boundreg.families.distribution import Distribution
from boundreg.families.elementary import BetaBinomial

BETA_BINOMIAL = Family(
    "beta_binomial",
    # ρ is uniform: on binomial data, a Student-t prior's tail is all that holds logit ρ.
    (MEAN, replace(DISPERSION, beta_prior=(1, 1))),
    lambda mean, dispersion: Distribution.single(BetaBinomial(mean, dispersion)),
)
