"""(1 − ε) Beta(μ, φ) + ε Uniform(0, 1): the uniform part takes the outliers."""

from boundreg.families.atoms import Beta, Uniform
from boundreg.families.base import ABSENT, DISPERSION, MEAN, Component, Family
from boundreg.families.beta import BETA
from boundreg.families.law import Law, Part
from boundreg.numerics.expression import Expression
from boundreg.numerics.links import Share


def _law(mean: Share, dispersion: Expression, outlier: Share) -> Law:
    regular = Part("regular", outlier.log_rest, Beta(mean, dispersion))
    return Law((regular, Part("outlier", outlier.log, Uniform(), unusual=True, errors=True)))


# A looser prior costs half the efficiency on clean, widely spread data; a tighter one lets
# outliers back in at small sample sizes.
_OUTLIER = Component("outlier", beta_prior=(1, 49), start=-3.0)

ROBUST_BETA = Family(
    "robust_beta",
    (MEAN, DISPERSION, _OUTLIER),
    _law,
    starts=({}, {"dispersion": -1.5, "outlier": 1.0}, {"outlier": ABSENT}),
    plain=BETA,
)
