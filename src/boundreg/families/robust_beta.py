"""(1 − ε) Beta(μ, φ) + ε (¾ C + ¼ Uniform), where under C the logit of y is Cauchy.

C is centred on logit μ, and is as wide as six SDs of the regular rows. So it takes values near a
bound, and follows a rare outcome's scale. The uniform takes outliers at extreme predictors, which
would still pull on C's centre.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from boundreg.arrays import Floats
from boundreg.families.contamination import contaminated_beta
from boundreg.families.elementary import BetaDistribution, Elementary, strictly_inside
from boundreg.numerics import functions as f
from boundreg.numerics.expression import Expression
from boundreg.numerics.special import complex_digamma

_CAUCHY, _UNIFORM = 0.75, 0.25
_WIDTH = 6.0


@dataclass(frozen=True)
class HeavyTailed(Elementary):
    centre: Expression
    # One over the Cauchy's scale.
    sharpness: Expression

    @staticmethod
    def around(regular: BetaDistribution) -> "HeavyTailed":
        share = regular.share
        precision_of_logit = regular.precision * share.value * share.rest
        return HeavyTailed(share.log - share.log_rest, f.sqrt(precision_of_logit) / _WIDTH)

    @property
    def parameters(self) -> tuple[Expression, ...]:
        return self.centre, self.sharpness

    @property
    def mean(self) -> Expression:
        return _CAUCHY * self._cauchy_moments[0] + _UNIFORM / 2

    @property
    def variance(self) -> Expression:
        return _CAUCHY * self._cauchy_moments[1] + _UNIFORM / 3 - self.mean * self.mean

    @property
    def _cauchy_moments(self) -> tuple[Expression, Expression]:
        """E[y] = ½ + Im ψ(z) / π, at z = ½ + (scale + i centre) / 2π, by residues.

        Its derivative by the centre, Re ψ′(z) / 2π², is E[y (1 − y)].
        """
        angle, slope = complex_digamma(
            0.5 + 1 / (math.tau * self.sharpness), self.centre / math.tau
        )
        mean = 0.5 + angle / math.pi
        return mean, mean - slope / (2 * math.pi**2)

    def log_density(self, y: Expression) -> Expression:
        z, jacobian = self.sharpness * (f.logit(y) - self.centre), y * (1 - y)
        of_logit = (_CAUCHY / math.pi) * self.sharpness / (1 + z * z) + _UNIFORM * jacobian
        return f.log(of_logit) - f.log(jacobian)

    def log_interval(self, low: Expression, high: Expression) -> Expression:
        """atan z₂ − atan z₁ as one angle, which keeps its precision however narrow it is."""
        (t1, w1), (t2, w2) = _logit_as_fraction(low), _logit_as_fraction(high)
        z1, z2 = (self.sharpness * (t - w * self.centre) for t, w in ((t1, w1), (t2, w2)))
        angle = f.atan2(self.sharpness * (t2 * w1 - t1 * w2), w1 * w2 + z1 * z2)
        return f.log((_CAUCHY / math.pi) * angle + _UNIFORM * (high - low))

    def cdf(self, y: Floats, *values: Floats) -> Floats:
        (centre, sharpness), y = values, np.clip(y, 0, 1)
        with np.errstate(divide="ignore"):
            below = sharpness * (centre - np.log(y) + np.log1p(-y))
        return _CAUCHY * np.arctan2(1, below) / np.pi + _UNIFORM * y

    def draw(self, rng: Generator, size: int, *values: Floats) -> Floats:
        centre, sharpness = values
        logit = centre + rng.standard_cauchy(size) / sharpness
        cauchy = np.exp(-np.logaddexp(0, -logit))
        return strictly_inside(np.where(rng.random(size) < _CAUCHY, cauchy, rng.random(size)))


def _logit_as_fraction(y: Expression) -> tuple[Expression, Expression]:
    """A numerator and a denominator, which at the bounds are ±1 and 0."""
    on_bound = f.equal(y, 0) + f.equal(y, 1)
    return f.where(on_bound, 2 * y - 1, f.logit(y)), 1 - on_bound


# ε averages 5%. A prior with more of its mass near zero lets moderate outliers pass as regular, and
# one with less costs efficiency on clean, widely spread data.
ROBUST_BETA = contaminated_beta("robust_beta", HeavyTailed.around, prior=(3, 57))
