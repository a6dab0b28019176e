"""The beta family's covariance from expectations under the model, in closed form.

With u the score and f the density, the bread is ∫u uᵀ f^(1+α) and the meat is
∫u uᵀ f^(1+2α) − ξ ξᵀ, where ξ = ∫u f^(1+α). At α = 0 both are the expected information.
"""

import numpy as np

from boundreg.arrays import Floats, summed
from boundreg.families.divergence import beta_shapes
from boundreg.model.layout import Layout, row_objective
from boundreg.model.model import Model


def expected_sandwich(model: Model, layout: Layout, x: Floats, tuning: float) -> Floats:
    """NaN where an integral diverges."""
    formulas = beta_shapes(model.distribution)
    assert formulas is not None
    found = np.array(
        [row_objective(model, layout.linear, shape).by_row(x, 1) for shape in formulas]
    )
    shapes, jacobian = found[:, 0], found[:, 1:]
    linear, weights = layout.linear, model.observed.weights
    # (shapes, coefficients, rows)
    chain = jacobian[:, linear.owners] * linear.design[:, : model.rows]

    def total(by_shapes: Floats) -> Floats:
        return summed(
            (chain[i] * (by_shapes[i, j] * weights)) @ chain[j].T for i in (0, 1) for j in (0, 1)
        )

    logit_scale = model.specification.method.on_logit_scale
    mean, bread = _weighted_moments(shapes, tuning, logit_scale)
    meat = _weighted_moments(shapes, 2 * tuning, logit_scale)[1] - mean[:, None] * mean
    bread, meat = total(bread), total(meat)
    if not (np.isfinite(bread).all() and np.isfinite(meat).all()):
        return np.full_like(meat, np.nan)
    inverse = np.linalg.pinv(bread, hermitian=True)
    return inverse @ meat @ inverse


def _weighted_moments(shapes: Floats, power: float, logit_scale: bool) -> tuple[Floats, Floats]:
    """∫u f^(1+power) and ∫u uᵀ f^(1+power), with u the score of the shapes."""
    from scipy.special import betaln, digamma, polygamma

    raised = (1 + power) * shapes - (0 if logit_scale else power)
    raised = np.where(raised > 0, raised, np.nan)
    mass = np.exp(betaln(*raised) - (1 + power) * betaln(*shapes))
    mean = digamma(raised) - digamma(raised.sum(0)) - digamma(shapes) + digamma(shapes.sum(0))
    covariance = np.eye(2)[:, :, None] * polygamma(1, raised) - polygamma(1, raised.sum(0))
    return mass * mean, mass * (covariance + mean[:, None] * mean)
