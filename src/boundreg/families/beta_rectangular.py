"""A beta and a uniform part whose overall mean is μ (Bayes, Bazán and García 2012)."""

from boundreg.families.atoms import Beta, Uniform
from boundreg.families.base import ABSENT, DISPERSION, MEAN, MIXING, Family
from boundreg.families.beta import BETA
from boundreg.families.law import Law, Part
from boundreg.numerics import functions as f
from boundreg.numerics.expression import Expression
from boundreg.numerics.links import Share


def _law(mean: Share, dispersion: Expression, mixing: Share) -> Law:
    half_flat = mixing.value * f.corner(mean.value, mean.rest)
    low, high = (f.at_least(x - half_flat, x * mixing.rest) for x in (mean.value, mean.rest))
    peaked = low + high
    regular = Part(
        "regular", f.log(peaked), Beta(Share.of(low / peaked, high / peaked), dispersion)
    )
    return Law((regular, Part("uniform", f.log(2 * half_flat), Uniform(), unusual=True)))


BETA_RECTANGULAR = Family(
    "beta_rectangular",
    (MEAN, DISPERSION, MIXING),
    _law,
    starts=({"mixing": -2.5}, {"mixing": -0.5, "dispersion": -1.5}, {"mixing": ABSENT}),
    plain=BETA,
)
