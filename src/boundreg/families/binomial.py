"""Binomial(n, μ)."""

from boundreg.families.base import MEAN, Family
from boundreg.families.distribution import Distribution
from boundreg.families.elementary import Binomial

BINOMIAL = Family("binomial", (MEAN,), lambda mean: Distribution.single(Binomial(mean)))
