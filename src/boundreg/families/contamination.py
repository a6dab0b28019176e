"""A beta distribution in which a small share ε of the rows are errors."""

from collections.abc import Callable

from boundreg.families.base import ABSENT, DISPERSION, MEAN, Component, Family
from boundreg.families.beta import BETA
from boundreg.families.distribution import Distribution, Part
from boundreg.families.elementary import BetaDistribution, Elementary
from boundreg.numerics.expression import Expression
from boundreg.numerics.links import Share


def contaminated_beta(
    name: str, errors: Callable[[BetaDistribution], Elementary], prior: tuple[float, float]
) -> Family:
    """`errors` gives their distribution from that of the regular rows. `prior` is ε's Beta."""

    def distribution(mean: Share, dispersion: Expression, outlier: Share) -> Distribution:
        regular = BetaDistribution(mean, dispersion)
        wrong = Part("outlier", outlier.log, errors(regular), unusual=True, errors=True)
        return Distribution((Part("regular", outlier.log_rest, regular), wrong))

    return Family(
        name,
        (MEAN, DISPERSION, Component("outlier", beta_prior=prior, start=-3.0)),
        distribution,
        starts=({}, {"dispersion": -1.5, "outlier": 1.0}, {"outlier": ABSENT}),
        plain=BETA,
    )
