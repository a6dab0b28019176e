"""The Dirichlet distribution with shapes φμ, and counts that are drawn from its shares."""

from dataclasses import dataclass, replace
from typing import Any

from numpy.random import Generator

from boundreg.arrays import Floats
from boundreg.families.base import DISPERSION, Component, Family
from boundreg.families.compositions.kernels import OF_COUNTS, OF_SHARES, OfShares, dirichlet_draws
from boundreg.families.distribution import Distribution
from boundreg.families.joint import Categories, JointDistribution, composition, log_ratios, shares
from boundreg.families.supports.simplex import Composition
from boundreg.numerics.expression import ONE, Expression, total


@dataclass(frozen=True, eq=False, kw_only=True)
class Dirichlet(JointDistribution):
    kernel: OfShares
    precision: Expression

    @property
    def support(self) -> Composition:
        return self.kernel.support(self.categories)

    def margin(self, category: int) -> Distribution:
        return Distribution.single(self.kernel.margin(self.means[category], self.precision))

    def _log_density(self) -> Expression:
        kernel, phi, responses = self.kernel, self.precision, self.support.responses
        pairs = zip(responses, self.means, strict=True)
        terms = total(kernel.category(y, phi, mu.value, mu.log) for y, mu in pairs)
        return kernel.completed(terms + kernel.whole(phi, ONE), responses, phi)

    def _share_covariance(self, first: int, second: int) -> Expression:
        return self._largest_covariance(first, second) / (1 + self.precision)

    @property
    def _parameters(self) -> list[Expression]:
        return [*(self.precision * mu.value for mu in self.means), *self.kernel.inputs]

    def _draw(self, rng: Generator, values: Floats) -> Floats:
        count = len(self.categories)
        return self.kernel.observe(rng, dirichlet_draws(rng, values[:count]), *values[count:])


def _family(name: str, kernel: OfShares, spread: Component) -> Family:
    def make(categories: Categories) -> Family:
        def build(dispersion: Expression, **values: Any) -> Distribution:
            means = shares("mean", categories, values)
            return Dirichlet(
                categories=categories, means=means, kernel=kernel, precision=dispersion
            )

        return Family(name, (*log_ratios("mean", categories), spread), build)

    return composition(make)


DIRICHLET = _family("dirichlet", OF_SHARES, DISPERSION)
# ρ is uniform, as for the beta-binomial.
DIRICHLET_MULTINOMIAL = _family(
    "dirichlet_multinomial", OF_COUNTS, replace(DISPERSION, beta_prior=(1, 1))
)
