"""Beta(μ, φ), with shapes μφ and (1 − μ)φ."""

from boundreg.families.base import DISPERSION, MEAN, Family
from boundreg.families.distribution import Distribution
from boundreg.families.elementary import BetaDistribution

BETA = Family(
    "beta",
    (MEAN, DISPERSION),
    lambda mean, dispersion: Distribution.single(BetaDistribution(mean, dispersion)),
)
