"""Profile-likelihood intervals: the values that a likelihood-ratio test would not reject."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import brentq

from boundreg.arrays import Floats
from boundreg.errors import InputError
from boundreg.estimates import PointEstimate
from boundreg.fitting.likelihood import likelihood_density
from boundreg.fitting.mixed import marginal_likelihood, working_vector
from boundreg.inference.quasi_newton import Function, ascend, rough_hessian
from boundreg.model.layout import lay_out
from boundreg.model.model import Model
from boundreg.model.points import Label, Points

# An end that is further than this, in logits for each SD of a predictor, is infinite.
_FURTHEST = 100.0


def profile_intervals(
    model: Model, estimate: PointEstimate, labels: Sequence[Label], level: float
) -> tuple[Floats, Floats]:
    if estimate.log_likelihood is None or estimate.covariance in ("sandwich", "cluster"):
        raise InputError(
            "Profile intervals trust the likelihood, so they need method='ml' without sampling "
            "weights, clusters or a sandwich covariance. Leave interval out."
        )
    layout = lay_out(model.design, model.observed.weights)
    density = likelihood_density(model, layout)
    likelihood: Function = density.likelihood.value_and_gradient
    if model.has_blocks:
        likelihood = marginal = marginal_likelihood(model, layout)
        x = working_vector(layout, marginal, estimate.points)
    else:
        x = layout.from_user({name: c[:, 0] for name, c in estimate.points.coefficients.items()})
    profile = _Profile(likelihood, x, NormalDist().inv_cdf((1 + level) / 2))
    combinations = Points(layout.to_user(np.eye(x.size))).labelled_coefficients(model)
    ends = [
        [-profile.end(-combinations[label]), profile.end(combinations[label])] for label in labels
    ]
    return np.array(ends)[:, 0], np.array(ends)[:, 1]


class _Profile:
    def __init__(self, function: Function, x: Floats, reach: float) -> None:
        self._function, self._x, self._reach = function, x, reach
        self._top, self._hessian = function(x)[0], rough_hessian(function, x)
        curvatures, axes = np.linalg.eigh(self._hessian)
        self._covariance = (axes / np.maximum(np.abs(curvatures), 1e-8)) @ axes.T

    def end(self, combination: Floats) -> float:
        """The largest value of `combination @ x` within the interval."""
        others = null_space(combination[None])
        # The direction in which the other parameters follow; one unit is a standard error.
        path = (
            self._covariance @ combination / math.sqrt(combination @ self._covariance @ combination)
        )
        following, hessian = np.zeros(others.shape[1]), others.T @ self._hessian @ others

        # Cached, because a mixture's profile can depend on the route, and the bracket must hold.
        @cache
        def excess(distance: float) -> float:
            nonlocal following

            def rest(shift: Floats) -> tuple[float, Floats]:
                value, gradient = self._function(self._x + distance * path + others @ shift)
                return value, gradient @ others

            start = max(
                following,
                0 * following,
                key=lambda shift: np.nan_to_num(rest(shift)[0], nan=-np.inf),
            )
            following, value, _ = ascend(rest, start, hessian, 1e-9)
            fall = self._top - value if np.isfinite(value) else 1e6
            return math.sqrt(2 * max(fall, 0)) - self._reach

        unit = max(1.0, np.abs(self._x).max() / 25) / np.abs(path).max()
        excess(0.0)
        inside, outside = 0.0, min(1.1 * self._reach, 3 * unit)
        while excess(outside) < 0:
            if outside > _FURTHEST * unit:
                return math.inf
            inside, outside = outside, 1.5 * outside
        distance = brentq(excess, inside, outside, xtol=1e-5 * outside)
        return float(combination @ (self._x + distance * path))
