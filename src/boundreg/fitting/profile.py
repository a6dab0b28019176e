"""Profile-likelihood intervals: the values that a likelihood-ratio test would not reject."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import brentq

from boundreg.arrays import Floats
from boundreg.errors import InputError
from boundreg.estimates import PointEstimate
from boundreg.fitting.covariance import FLAT
from boundreg.fitting.hypotheses import Hypothesis
from boundreg.fitting.likelihood import likelihood_density
from boundreg.fitting.marginals import fitted_marginal
from boundreg.fitting.small_sample.correction import WorkingModel
from boundreg.fitting.small_sample.ratios import ratio_test_of
from boundreg.inference.quasi_newton import Function, ascend, rough_hessian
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
    working = WorkingModel(model, estimate)
    layout = working.layout
    if model.has_blocks:
        profile = _Profile(*fitted_marginal(model, layout, estimate))
    else:
        x = layout.from_user({name: c[:, 0] for name, c in estimate.points.coefficients.items()})
        profile = _Profile(likelihood_density(model, layout).likelihood.value_and_gradient, x)
    combinations = Points(layout.to_user(np.eye(profile.size))).labelled_coefficients(model)
    ends = []
    for label in labels:
        reach = _critical_root(working, Hypothesis.of(model.design, label), level)
        ends.append([side * profile.end(side * combinations[label], reach) for side in (-1, 1)])
    return np.array(ends)[:, 0], np.array(ends)[:, 1]


def _critical_root(working: WorkingModel, null: Hypothesis, level: float) -> float:
    """The square root of the likelihood ratio at which the test rejects."""

    def excess(root: float) -> float:
        return ratio_test_of(working, null, root * root) - (1 - level)

    return brentq(excess, 0, _FURTHEST) if excess(_FURTHEST) < 0 else math.inf


class _Profile:
    def __init__(self, function: Function, x: Floats) -> None:
        self._function, self._x, self.size = function, x, x.size
        self._top, self._hessian = function(x)[0], rough_hessian(function, x)
        curvatures, self._axes = np.linalg.eigh(self._hessian)
        self._curvatures = np.maximum(np.abs(curvatures), 1e-8)

    def _path(self, combination: Floats) -> Floats:
        """The direction in which the other parameters follow; one unit is a standard error."""
        along, flat = combination @ self._axes, self._curvatures < FLAT
        if np.linalg.norm(along[flat]) < 1e-2 * np.linalg.norm(along):
            # Where others are separated, rounding would send the path off along with them.
            along[flat] = 0
        path = self._axes @ (along / self._curvatures)
        return path / math.sqrt(combination @ path)

    def end(self, combination: Floats, reach: float) -> float:
        """The largest value of `combination @ x` within the interval."""
        if math.isinf(reach):
            return math.inf
        others = null_space(combination[None])
        path = self._path(combination)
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
            return math.sqrt(2 * max(fall, 0)) - reach

        unit = max(1.0, np.abs(self._x).max() / 25) / np.abs(path).max()
        excess(0.0)
        inside, outside = 0.0, min(1.1 * reach, 3 * unit)
        while excess(outside) < 0:
            if outside > _FURTHEST * unit:
                return math.inf
            inside, outside = outside, 1.5 * outside
        distance = brentq(excess, inside, outside, xtol=1e-5 * outside)
        return float(combination @ (self._x + distance * path))
