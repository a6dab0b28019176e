"""The covariance from expectations under the model: for the beta family, in closed form.

With u the score and f the density, the bread is ∫u uᵀ f^(1+α) and the meat is
∫u uᵀ f^(1+2α) − ξ ξᵀ, where ξ = ∫u f^(1+α). At α = 0 both are the expected information.
"""

from functools import partial

import numpy as np

from boundreg.arrays import Floats, summed
from boundreg.families.custom_distributions import CustomDistribution
from boundreg.families.divergence import beta_shapes, log_compared_density
from boundreg.model.layout import Layout, row_objective
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.numerics.derivatives import up_to
from boundreg.numerics.evaluate import evaluate


def expected_sandwich(model: Model, layout: Layout, x: Floats, tuning: float) -> Floats:
    """NaN where an integral diverges."""
    logit_scale = model.specification.method.on_logit_scale
    if formulas := beta_shapes(model.distribution):
        found = np.array([row_objective(model, layout.linear, s).by_row(x, 1) for s in formulas])
        moments = partial(_beta_moments, found[:, 0], logit_scale=logit_scale)
        jacobian = found[:, 1:]
    else:
        moments = partial(_moments_by_nodes, model, Points(layout.to_user(x[:, None])))
        jacobian = np.eye(len(model.family.names))[:, :, None]
    linear, weights = layout.linear, model.observed.weights
    # (shapes or predictors, coefficients, rows)
    chain = jacobian[:, linear.owners] * linear.design[:, : model.rows]

    def total(by_shapes: Floats) -> Floats:
        return summed(
            (chain[i] * (by_shapes[i, j] * weights)) @ chain[j].T
            for i, j in np.ndindex(by_shapes.shape[:2])
        )

    mean, bread = moments(tuning)
    meat = moments(2 * tuning)[1] - mean[:, None] * mean
    bread, meat = total(bread), total(meat)
    if not (np.isfinite(bread).all() and np.isfinite(meat).all()):
        return np.full_like(meat, np.nan)
    inverse = np.linalg.pinv(bread, hermitian=True)
    return inverse @ meat @ inverse


def _moments_by_nodes(model: Model, point: Points, power: float) -> tuple[Floats, Floats]:
    """The same integrals as below, with u the score of the linear predictors."""
    distribution, inputs = model.distribution, point.inputs(model, slice(None))
    (part,) = distribution.parts
    assert isinstance(part.elementary, CustomDistribution)
    ys, lengths = (
        evaluate(side, inputs)[..., 0].T for side in zip(*part.elementary.nodes, strict=True)
    )
    compared = log_compared_density(
        distribution, logit_scale=model.specification.method.on_logit_scale
    )
    formulas = [compared, *up_to(distribution.log_density(), model.family.names, 1)]
    found = evaluate(formulas, inputs | {"response": ys})
    masses = np.exp(power * found[0] + found[1] + lengths)
    scores = np.where(masses > 0, found[2:], 0)
    return (scores * masses).sum(axis=2), np.einsum("irn,jrn->ijr", scores * masses, scores)


def _beta_moments(shapes: Floats, power: float, logit_scale: bool) -> tuple[Floats, Floats]:
    """∫u f^(1+power) and ∫u uᵀ f^(1+power), with u the score of the shapes."""
    from scipy.special import betaln, digamma, polygamma

    raised = (1 + power) * shapes - (0 if logit_scale else power)
    raised = np.where(raised > 0, raised, np.nan)
    mass = np.exp(betaln(*raised) - (1 + power) * betaln(*shapes))
    mean = digamma(raised) - digamma(raised.sum(0)) - digamma(shapes) + digamma(shapes.sum(0))
    covariance = np.eye(2)[:, :, None] * polygamma(1, raised) - polygamma(1, raised.sum(0))
    return mass * mean, mass * (covariance + mean[:, None] * mean)
