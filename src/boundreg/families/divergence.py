"""The beta distribution's density power divergences, as functions of a row to be maximised."""

from boundreg.families.atoms import Beta
from boundreg.families.law import RESPONSE, Law
from boundreg.numerics import functions as f
from boundreg.numerics.expression import Expression, variable
from boundreg.numerics.special import log_beta

TUNING = variable("tuning")


def beta_shapes(law: Law) -> tuple[Expression, Expression] | None:
    """The shapes of a law that is one beta distribution and nothing else."""
    atom = law.parts[0].atom
    return atom.shapes if len(law.parts) == 1 and type(atom) is Beta else None


def log_compared_density(law: Law, *, logit_scale: bool) -> Expression:
    """The log density of the response or, on the logit scale, of its logit."""
    jacobian = f.log(RESPONSE) + f.log1p(-RESPONSE) if logit_scale else 0
    return law.log_density() + jacobian


def closeness(law: Law, *, logit_scale: bool) -> Expression:
    """(f^α − 1) / α − (∫f^(1+α) − 1) / (1 + α), which tends to log f as α = TUNING goes to 0.

    Ghosh (2019) on the response's scale, where it is NaN unless both shapes exceed α / (1 + α);
    Maluf, Ferrari and Queiroz (2022) on the logit scale.
    """
    shapes = beta_shapes(law)
    assert shapes is not None
    power = 1 + TUNING
    raised = [power * shape - (0 if logit_scale else TUNING) for shape in shapes]
    integral = f.expm1(log_beta(*raised) - power * log_beta(*shapes))
    fit = f.expm1(TUNING * log_compared_density(law, logit_scale=logit_scale))
    return fit / TUNING - integral / power
