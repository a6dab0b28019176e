"""The fractional response model (Papke and Wooldridge 1996): a mean, and no distribution."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boundreg.arrays import Floats
from boundreg.errors import InputError
from boundreg.families.base import MEAN, Family
from boundreg.families.distribution import RESPONSE, Distribution, Part
from boundreg.families.elementary import Elementary
from boundreg.families.supports import ClosedInterval
from boundreg.numerics.expression import ONE, ZERO, Expression
from boundreg.numerics.links import Share


def no_distribution(what: str, instead: str = "") -> InputError:
    return InputError(
        "A fractional family models only the mean, so it has no distribution or likelihood for "
        f"{what}. {instead}{' ' if instead else ''}For a full model, fit a family such as "
        "'ordered_beta' or, for counts in several categories, 'dirichlet_multinomial'."
    )


class Fraction(Elementary):
    """The variance is the largest that the mean allows. It only weights the rows."""

    support = ClosedInterval()

    def __init__(self, share: Share) -> None:
        self.share = share

    @property
    def mean(self) -> Expression:
        return self.share.value

    @property
    def variance(self) -> Expression:
        return self.share.value * self.share.rest

    @property
    def rho(self) -> Expression:
        return ONE

    def log_density(self, y: Expression) -> Expression:
        """Bernoulli's, whose maximum finds the mean whatever the distribution is."""
        return y * self.share.log + (1 - y) * self.share.log_rest


class QuasiDistribution(Distribution):
    def log_density(self, **reading: Any) -> Expression:
        return self.parts[0].elementary.log_density(RESPONSE)

    def cdf(self, y: ArrayLike, inputs: Mapping[str, ArrayLike]) -> Floats:
        raise no_distribution(
            "quantiles or quantile residuals", "Residuals with kind='pearson' or 'response' apply."
        )

    def draw(self, rng: np.random.Generator, inputs: Mapping[str, ArrayLike]) -> Floats:
        raise no_distribution("simulations, predictive checks or densities")


FRACTIONAL = Family(
    "fractional",
    (MEAN,),
    lambda mean: QuasiDistribution((Part("regular", ZERO, Fraction(mean)),)),
    has_distribution=False,
)
