"""Two parts with one precision, whose means λ₁ > λ₂ average to μ (Ascari and Migliorati 2021)."""

from functools import partial

from boundreg.families.atoms import Beta, BetaBinomial
from boundreg.families.base import DISPERSION, MEAN, MIXING, Component, Family
from boundreg.families.beta import BETA
from boundreg.families.beta_binomial import BETA_BINOMIAL
from boundreg.families.law import Law, Part
from boundreg.numerics import functions as f
from boundreg.numerics.expression import Expression
from boundreg.numerics.links import Share


def _law(atom: type[Beta], mean: Share, dispersion: Expression, mixing: Share, gap: Share) -> Law:
    widest = f.corner(mean.value * (1 / mixing.value), mean.rest * (1 / mixing.rest))
    rise, fall = mixing.rest * gap.value * widest, mixing.value * gap.value * widest
    # A part keeps at least 1 − gap of its distance from a bound, whatever the rounding.
    high = Share.of(mean.value + rise, f.at_least(mean.rest - rise, mean.rest * gap.rest))
    low = Share.of(f.at_least(mean.value - fall, mean.value * gap.rest), mean.rest + fall)
    parts = (
        Part("high", mixing.log, atom(high, dispersion), unusual=True),
        Part("low", mixing.log_rest, atom(low, dispersion), unusual=True),
    )
    return Law(parts, {"high_mean": high.value, "low_mean": low.value})


def _flexible(plain: Family, atom: type[Beta]) -> Family:
    return Family(
        f"flexible_{plain.name}",
        (MEAN, DISPERSION, MIXING, Component("gap")),
        partial(_law, atom),
        starts=tuple(
            {"mixing": mixing, "gap": gap, "dispersion": dispersion}
            for mixing in (-2.5, 0.1, 2.5)
            for gap, dispersion in ((-0.5, -0.5), (1.5, -1.5))
        ),
        plain=plain,
    )


FLEXIBLE_BETA = _flexible(BETA, Beta)
FLEXIBLE_BETA_BINOMIAL = _flexible(BETA_BINOMIAL, BetaBinomial)
