"""One predictor η sets the chances of 0 and 1 and the mean between them (Kubinec 2023)."""

from boundreg.families.base import DISPERSION, MEAN, Family, cutpoint
from boundreg.families.distribution import Distribution, Part
from boundreg.families.elementary import BetaDistribution, Mass
from boundreg.numerics import functions as f
from boundreg.numerics.expression import Expression
from boundreg.numerics.links import Share, logistic


def _distribution(
    mean: Share, dispersion: Expression, lower_cutpoint: Expression, upper_cutpoint: Expression
) -> Distribution:
    eta = mean.log - mean.log_rest
    zero, one = logistic(lower_cutpoint - eta), logistic(eta - upper_cutpoint)
    # NaN unless the cutpoints are in order, which every engine reads as no density.
    ordered = f.log_one_minus_exp(lower_cutpoint - upper_cutpoint)
    inside = Part(
        "regular", zero.log_rest + one.log_rest + ordered, BetaDistribution(mean, dispersion)
    )
    parts = inside, Part("zero", zero.log, Mass(0.0)), Part("one", one.log, Mass(1.0))
    return Distribution(parts, {"zero": zero.value, "one": one.value})


ORDERED_BETA = Family(
    "ordered_beta",
    (MEAN, DISPERSION, cutpoint("lower_cutpoint", -2.0, 0.0), cutpoint("upper_cutpoint", 2.0, 1.0)),
    _distribution,
)
