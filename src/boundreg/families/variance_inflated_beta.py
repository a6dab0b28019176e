"""p Beta(μ, kφ) + (1 − p) Beta(μ, φ), with 0 < k < 1: one mean, and a wider part."""

from boundreg.families.base import ABSENT, DISPERSION, MEAN, MIXING, Component, Family
from boundreg.families.beta import BETA
from boundreg.families.distribution import Distribution, Part
from boundreg.families.elementary import BetaDistribution
from boundreg.numerics.expression import Expression
from boundreg.numerics.links import Share


def _distribution(
    mean: Share, dispersion: Expression, mixing: Share, precision_ratio: Share
) -> Distribution:
    wide = Part(
        "wide", mixing.log, BetaDistribution(mean, precision_ratio.value * dispersion), unusual=True
    )
    return Distribution(
        (Part("regular", mixing.log_rest, BetaDistribution(mean, dispersion)), wide)
    )


VARIANCE_INFLATED_BETA = Family(
    "variance_inflated_beta",
    (MEAN, DISPERSION, MIXING, Component("precision_ratio", ridge={})),
    _distribution,
    starts=(
        {"mixing": -2.5, "precision_ratio": -3.0, "dispersion": -0.5},
        {"mixing": -1.0, "precision_ratio": -2.0, "dispersion": -1.5},
        {"mixing": 0.5, "precision_ratio": -1.0, "dispersion": -1.0},
        {"mixing": ABSENT},
    ),
    plain=BETA,
)
