"""Binomial(n, μ)."""

from boundreg.families.atoms import Binomial
from boundreg.families.base import MEAN, Family
from boundreg.families.law import Law

BINOMIAL = Family("binomial", (MEAN,), lambda mean: Law.single(Binomial(mean)))
