"""Profile-likelihood intervals: the values that a likelihood-ratio test would not reject."""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import brentq

from boundreg.arrays import Floats
from boundreg.errors import InputError
from boundreg.estimates import PointEstimate
from boundreg.fitting.covariance import FLAT
from boundreg.fitting.hypotheses import Hypothesis
from boundreg.fitting.likelihood import likelihood_density
from boundreg.fitting.marginals import fitted_marginal, user_points
from boundreg.fitting.small_sample.correction import WorkingModel
from boundreg.fitting.small_sample.ratios import ratio_test_of
from boundreg.inference.quasi_newton import Function, ascend, rough_hessian
from boundreg.inference.reference import normal_reach
from boundreg.model.model import Model
from boundreg.model.points import Label, Points
from boundreg.model.starts import starting_points

# An end that is further than this, in logits for each SD of a predictor, is infinite.
_FURTHEST = 100.0
# The precision of a ridge that is too weak to move a parameter that the data hold.
_PULL = 0.01
# An optimum whose log-likelihood is so much lower lies outside any interval.
_HOPELESS = 8.0


def has_profile(model: Model, estimate: PointEstimate) -> bool:
    trusted = estimate.covariance not in ("sandwich", "cluster")
    return trusted and estimate.log_likelihood is not None and model.design.has_rows


class FittedLikelihood:
    """The function that a fit maximised, over its working parameters, and the maximum `x`."""

    function: Function
    # From working vectors, as columns.
    points: Callable[[Floats], Points]

    def __init__(self, model: Model, estimate: PointEstimate) -> None:
        if not has_profile(model, estimate):
            raise InputError(
                "Profile intervals trust the likelihood, so they need method='ml' without sampling "
                "weights, clusters or a sandwich covariance. Leave interval out."
            )
        self.working = WorkingModel(model, estimate)
        layout = self.working.layout
        if model.has_blocks:
            marginal, self.x = fitted_marginal(model, layout, estimate)
            room = (0, marginal.effects.size), (0, 0)
            self.function = marginal
            self.points = lambda x: user_points(layout, marginal, np.pad(x, room))
        else:
            self.x = layout.from_user({n: c[:, 0] for n, c in estimate.points.coefficients.items()})
            self.function = likelihood_density(model, layout).likelihood.value_and_gradient
            self.points = lambda x: Points(layout.to_user(x))
        self.top = self.function(self.x)[0]

    def critical_root(self, values: Floats, level: float) -> float:
        """For a quantity with these values at the estimate's points."""
        estimate = self.working.estimate
        if estimate.correction is None:
            return normal_reach(level)
        slopes = np.nan_to_num(estimate.slopes(values[None]), nan=0, posinf=0, neginf=0)
        reference = estimate.correction.reference(slopes)
        return _critical_root(lambda r: reference.ratio_test(np.array(r), np.ones(1)).item(), level)

    @cached_property
    def starts(self) -> list[Floats]:
        """From which to maximise under a constraint: the interior point, and its rivals."""
        model, layout, interior = self.working.model, self.working.layout, self._interior[0]
        others = interior[layout.coefficients :]
        rivals = (np.append(x, others) for x in starting_points(model, layout, resistant=False))
        apart = (x for x in rivals if np.linalg.norm(np.linalg.solve(self.axes, x - interior)) > 1)
        return [interior, *(x for x in apart if self.function(x)[0] > self.top - _HOPELESS)]

    @cached_property
    def axes(self) -> Floats:
        """Columns: steps of about one standard error, which are finite even along a plateau."""
        curvatures, axes = np.linalg.eigh(self._interior[1])
        return axes / np.sqrt(np.maximum(np.abs(curvatures), _PULL))

    @cached_property
    def hessian(self) -> Floats:
        """The one that has those `axes`."""
        return -np.linalg.inv(self.axes @ self.axes.T).astype(np.float64)

    @cached_property
    def _interior(self) -> tuple[Floats, Floats]:
        """The maximum, with whatever has run off to infinity drawn back; and the Hessian there."""

        def pulled(x: Floats) -> tuple[float, Floats]:
            value, gradient = self.function(x)
            return value - _PULL * float(x @ x) / 2, gradient - _PULL * x

        x = ascend(pulled, self.x, rough_hessian(pulled, self.x), 1e-4)[0]
        return x, np.nan_to_num(rough_hessian(pulled, x))


def profile_intervals(
    model: Model, estimate: PointEstimate, labels: Sequence[Label], level: float
) -> tuple[Floats, Floats]:
    likelihood = FittedLikelihood(model, estimate)
    working, profile = likelihood.working, _Profile(likelihood.function, likelihood.x)
    combinations = Points(working.layout.to_user(np.eye(profile.size))).labelled_coefficients(model)
    ends = []
    for label in labels:
        test = partial(ratio_test_of, working, Hypothesis.of(model.design, label))
        reach = _critical_root(test, level)
        ends.append([side * profile.end(side * combinations[label], reach) for side in (-1, 1)])
    return np.array(ends)[:, 0], np.array(ends)[:, 1]


def _critical_root(p_value: Callable[[float], float], level: float) -> float:
    """The square root of the likelihood ratio at which a test rejects."""

    def excess(root: float) -> float:
        return p_value(root * root) - (1 - level)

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
