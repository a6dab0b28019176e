"""The beta distribution's density power divergences, as functions of a row to be maximised."""

from boundreg.families.distribution import RESPONSE, Distribution
from boundreg.families.elementary import BetaDistribution
from boundreg.numerics import functions as f
from boundreg.numerics.expression import Expression, variable
from boundreg.numerics.special import log_beta

TUNING = variable("tuning")


def beta_shapes(distribution: Distribution) -> tuple[Expression, Expression] | None:
    """The shapes of a distribution that is one beta distribution and nothing else."""
    elementary = distribution.parts[0].elementary
    return (
        elementary.shapes
        if len(distribution.parts) == 1 and type(elementary) is BetaDistribution
        else None
    )


def log_compared_density(distribution: Distribution, *, logit_scale: bool) -> Expression:
    """The log density of the response or, on the logit scale, of its logit."""
    jacobian = f.log(RESPONSE) + f.log1p(-RESPONSE) if logit_scale else 0
    return distribution.log_density() + jacobian


def closeness(distribution: Distribution, *, logit_scale: bool) -> Expression:
    """(f^α − 1) / α − (∫f^(1+α) − 1) / (1 + α), which tends to log f as α = TUNING goes to 0.

    Ghosh (2019) on the response's scale, where it is NaN unless both shapes exceed α / (1 + α);
    Maluf, Ferrari and Queiroz (2022) on the logit scale.
    """
    shapes = beta_shapes(distribution)
    assert shapes is not None
    power = 1 + TUNING
    raised = [power * shape - (0 if logit_scale else TUNING) for shape in shapes]
    integral = f.expm1(log_beta(*raised) - power * log_beta(*shapes))
    fit = f.expm1(TUNING * log_compared_density(distribution, logit_scale=logit_scale))
    return fit / TUNING - integral / power
