"""Beta(μ, φ), with shapes μφ and (1 − μ)φ."""

from boundreg.families.atoms import Beta
from boundreg.families.base import DISPERSION, MEAN, Family
from boundreg.families.law import Law

BETA = Family(
    "beta", (MEAN, DISPERSION), lambda mean, dispersion: Law.single(Beta(mean, dispersion))
)
