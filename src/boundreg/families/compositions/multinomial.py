"""Multinomial(n, μ), and the model of mean shares alone that has its score."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from boundreg.arrays import Floats
from boundreg.families.base import Family
from boundreg.families.compositions.kernels import OF_COUNTS, log_arrangements
from boundreg.families.distribution import Distribution, Part
from boundreg.families.elementary import Binomial
from boundreg.families.fractional import Fraction, QuasiDistribution, no_distribution
from boundreg.families.joint import Categories, JointDistribution, composition, log_ratios, shares
from boundreg.families.supports.simplex import CategoryCounts, ClosedSimplex, Composition
from boundreg.numerics import functions as f
from boundreg.numerics.expression import ZERO, Expression, total


@dataclass(frozen=True, eq=False, kw_only=True)
class Multinomial(JointDistribution):
    @property
    def support(self) -> Composition:
        return CategoryCounts(self.categories)

    def margin(self, category: int) -> Distribution:
        return Distribution.single(Binomial(self.means[category]))

    def _log_density(self) -> Expression:
        return f.at_most(log_arrangements(self.support.responses) + self._log_kernel, 0)

    @property
    def _log_kernel(self) -> Expression:
        return total(y * mu.log for y, mu in zip(self.support.responses, self.means, strict=True))

    def _share_covariance(self, first: int, second: int) -> Expression:
        return ZERO

    @property
    def _parameters(self) -> list[Expression]:
        return [*(mu.value for mu in self.means), *OF_COUNTS.inputs]

    def _draw(self, rng: Generator, values: Floats) -> Floats:
        return OF_COUNTS.observe(rng, values[:-1], values[-1])


@dataclass(frozen=True, eq=False, kw_only=True)
class FractionalMultinomial(Multinomial):
    """Σ y log μ, whose maximum finds the mean shares whatever their distribution is."""

    @property
    def support(self) -> Composition:
        return ClosedSimplex(self.categories)

    def margin(self, category: int) -> Distribution:
        return QuasiDistribution((Part("regular", ZERO, Fraction(self.means[category])),))

    def _log_density(self) -> Expression:
        return self._log_kernel

    def covariance(self, first: int, second: int) -> Expression:
        raise no_distribution("correlations between categories")

    def draw(self, rng: np.random.Generator, inputs: Mapping[str, ArrayLike]) -> Floats:
        return self.margin(0).draw(rng, inputs)


def _family(name: str, kind: type[Multinomial], **options: Any) -> Family:
    def make(categories: Categories) -> Family:
        def build(**values: Any) -> Distribution:
            return kind(categories=categories, means=shares("mean", categories, values))

        return Family(name, log_ratios("mean", categories), build, **options)

    return composition(make)


MULTINOMIAL = _family("multinomial", Multinomial)
FRACTIONAL_MULTINOMIAL = _family(
    "fractional_multinomial", FractionalMultinomial, has_distribution=False
)
