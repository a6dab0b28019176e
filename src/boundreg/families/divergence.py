"""Density power divergences, as functions of a row to be maximised."""

from boundreg.families.distribution import RESPONSE, Distribution
from boundreg.families.elementary import BetaDistribution
from boundreg.numerics import functions as f
from boundreg.numerics.expression import Expression, variable

TUNING = variable("tuning")


def beta_shapes(distribution: Distribution) -> tuple[Expression, Expression] | None:
    """The shapes of a distribution that is one beta distribution and nothing else."""
    elementary = distribution.parts[0].elementary
    return (
        elementary.shapes
        if len(distribution.parts) == 1 and type(elementary) is BetaDistribution
        else None
    )


def has_divergence(distribution: Distribution) -> bool:
    (first, *others) = distribution.parts
    return not others and first.elementary.log_power_integral(TUNING, logit_scale=True) is not None


def log_compared_density(distribution: Distribution, *, logit_scale: bool) -> Expression:
    """The log density of the response or, on the logit scale, of its logit."""
    jacobian = f.log(RESPONSE) + f.log1p(-RESPONSE) if logit_scale else 0
    return distribution.log_density() + jacobian


def closeness(distribution: Distribution, *, logit_scale: bool) -> Expression:
    """(f^α − 1) / α − (∫f^(1+α) − 1) / (1 + α), which tends to log f as α = TUNING goes to 0.

    Ghosh (2019) on the response's scale; Maluf, Ferrari and Queiroz (2022) on the logit scale.
    """
    (part,), power = distribution.parts, 1 + TUNING
    log_integral = part.elementary.log_power_integral(power, logit_scale=logit_scale)
    assert log_integral is not None
    integral = f.expm1(log_integral)
    fit = f.expm1(TUNING * log_compared_density(distribution, logit_scale=logit_scale))
    return fit / TUNING - integral / power
