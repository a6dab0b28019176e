"""A beta and a uniform part whose overall mean is μ (Bayes, Bazán and García 2012)."""

from boundreg.families.base import ABSENT, DISPERSION, MEAN, MIXING, Family
from boundreg.families.beta import BETA
from boundreg.families.distribution import Distribution, Part
from boundreg.families.elementary import BetaDistribution, UniformDistribution
from boundreg.numerics import functions as f
from boundreg.numerics.expression import Expression
from boundreg.numerics.links import Share


def _distribution(mean: Share, dispersion: Expression, mixing: Share) -> Distribution:
    half_flat = mixing.value * f.kink(mean.value, mean.rest)
    low, high = (f.at_least(x - half_flat, x * mixing.rest) for x in (mean.value, mean.rest))
    peaked = low + high
    regular = Part(
        "regular",
        f.log(peaked),
        BetaDistribution(Share.of(low / peaked, high / peaked), dispersion),
    )
    return Distribution(
        (regular, Part("uniform", f.log(2 * half_flat), UniformDistribution(), unusual=True))
    )


BETA_RECTANGULAR = Family(
    "beta_rectangular",
    (MEAN, DISPERSION, MIXING),
    _distribution,
    starts=({"mixing": -2.5}, {"mixing": -0.5, "dispersion": -1.5}, {"mixing": ABSENT}),
    plain=BETA,
)
