"""Maximum likelihood with random effects and smooths, which are integrated out."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from boundreg.arrays import Floats
from boundreg.errors import ConvergenceError, InputError, some
from boundreg.estimates import Estimation, PointEstimate, around
from boundreg.fitting.boundaries import boundary_warnings
from boundreg.fitting.collapse import collapse_message, find_collapse
from boundreg.fitting.covariance import Curvature, analyse_curvature, covariance_kind
from boundreg.fitting.likelihood import identified_layout, no_optimum
from boundreg.fitting.marginals import INTEGRATION_NAMES, marginal_likelihood, user_points
from boundreg.fitting.variances import (
    require_bounded_variances,
    singular_warnings,
    unidentified_variances,
)
from boundreg.inference import quasi_newton
from boundreg.inference.corrected import CorrectedPropagation
from boundreg.inference.laplace import LaplaceApproximation
from boundreg.inference.marginal import Marginal
from boundreg.inference.newton import step_up
from boundreg.inference.propagation import Propagation
from boundreg.inference.quadrature import Quadrature
from boundreg.model.layout import Layout
from boundreg.model.model import Model
from boundreg.model.starts import starting_points
from boundreg.progress import Report

_FIRST_SD = 0.4
_ROUNDS = 8
# Twice the gain in log-likelihood that is left when a search stops.
_ROUGHLY, _CLOSE = 1e-2, 1e-7
# After an ascent that gains less, an integration is as accurate as where it started.
_SHORT_ASCENT = 0.2
# The log-likelihood that setting a variance to zero costs: twice the foreseen, and the actual.
_NO_LOSS, _CLEAR_LOSS = 1e-3, 0.02
# Laplace's error in the estimates, in standard errors, as measured. That finds a third or more.
_NEGLIGIBLE_SHIFT, _MISLEADING_SHIFT = 0.05, 0.3
# The last correction, in standard errors. It leaves an error of up to a fifth of itself.
_LARGEST_CORRECTION = 1.5


@dataclass(frozen=True)
class _Optimum:
    marginal: Marginal
    x: Floats
    hessian: Floats
    curvature: Curvature
    # The slopes of the standard effects along the parameters.
    following: Floats
    # Entries of the factors that are held at zero.
    at_zero: list[int]

    def shift(self, gradient: Floats) -> float:
        """The most that adding this to the gradient moves any estimate, in standard errors."""
        return float(np.linalg.norm(gradient @ self.curvature.root))


def maximise_marginal_likelihood(
    model: Model, report: Report, *, accept_laplace: bool = True
) -> Estimation:
    """By quadrature where the design allows. Elsewhere by Laplace, corrected where that matters."""
    if covariance_kind(model) != "observed":
        raise InputError(
            "With random effects or smooths, standard errors come from the observed information: "
            "leave out covariance, cluster and sampling_weights, or leave out those terms."
        )
    layout = identified_layout(model)
    if fault := unidentified_variances(model, layout):
        raise InputError(fault.message)
    require_bounded_variances(model)
    search = _Search(model, layout, report)
    marginal = marginal_likelihood(model, layout)
    optimum = search.finish(marginal, *search.approach(marginal))
    if not isinstance(marginal, LaplaceApproximation):
        return _estimation(model, layout, optimum)
    shift = _laplace_shift(marginal, optimum) if accept_laplace else np.inf
    if shift <= _NEGLIGIBLE_SHIFT:
        return _estimation(model, layout, optimum, ", whose error was measured and is negligible")
    if not model.specification.integration:
        reason = ", because the Laplace approximation is not accurate enough here"
        return _estimation(model, layout, _corrected(search, marginal, optimum), reason)
    estimation = _estimation(model, layout, optimum, ", as asked")
    if shift <= _MISLEADING_SHIFT:
        return estimation
    warning = (
        "The Laplace approximation is poor here: its error in the estimates is of the order of "
        "their standard errors, or more. Leave integration out for the exact likelihood."
    )
    return replace(estimation, warnings=(*estimation.warnings, warning))


def _laplace_shift(laplace: LaplaceApproximation, optimum: _Optimum) -> float:
    """How far a better approximation would move the estimates, in standard errors."""
    _, gradient = laplace(optimum.x)
    value, better = Propagation(laplace, rough=True)(optimum.x)
    return optimum.shift(better - gradient) if np.isfinite(value) else np.inf


def _corrected(search: "_Search", laplace: LaplaceApproximation, start: _Optimum) -> _Optimum:
    with suppress(ConvergenceError):
        marginal = CorrectedPropagation(laplace)
        x, _, hessian = search.ascend(marginal, start.x, start.hessian, _ROUGHLY)
        optimum = search.finish(marginal, x, hessian)
        if optimum.shift(marginal.correction(optimum.x)[1]) <= _LARGEST_CORRECTION:
            return optimum
    terms = _terms(search.model)
    raise ConvergenceError(
        f"The likelihood cannot be computed accurately for the effects of {terms}: each holds too "
        "little information for the Laplace approximation or its corrections. Use method='bayes', "
        "which needs neither, or keep to one grouping factor with at most two effects."
    )


def _terms(model: Model) -> str:
    return some(dict.fromkeys(repr(block.label) for _, block in model.blocks()))


@dataclass(frozen=True)
class _Search:
    model: Model
    layout: Layout
    report: Report

    def approach(self, marginal: Marginal) -> tuple[Floats, Floats]:
        """The best of the points to which the starts lead, and a rough Hessian."""
        traces = np.concatenate([block.basis.trace(axis1=1, axis2=2) for block in marginal.blocks])
        found = []
        for start in starting_points(self.model, self.layout, resistant=False):
            x = np.append(start, _FIRST_SD * (traces > 0))
            # A start's curvature can be far from the optimum's, so it is measured again on the way.
            x, _, _ = self.ascend(marginal, x, marginal.rough_hessian(x), _ROUGHLY, 2)
            found.append(self.ascend(marginal, x, marginal.rough_hessian(x), _ROUGHLY))
        x, _, hessian = max(found, key=lambda result: result[1])
        return x, hessian

    def finish(self, marginal: Marginal, x: Floats, hessian: Floats) -> _Optimum:
        for tried in range(_ROUNDS):
            marginal.refine(x)
            for _ in range(_ROUNDS):
                before, _ = marginal(x)
                x, value, hessian = self.ascend(marginal, x, hessian, _CLOSE)
                if value - before < _SHORT_ASCENT or not marginal.refine(x):
                    break
            value, gradient = marginal(x)
            hessian, following = marginal.curvature(x, hessian)
            if not (np.isfinite(value) and np.isfinite(hessian).all()):
                break
            curvatures, axes = np.linalg.eigh(hessian)
            if curvatures[-1] > 1e-3:
                # A saddle, such as a variance at zero that should not be: step off it.
                x = x + 0.1 * axes[:, -1] * np.copysign(1, gradient @ axes[:, -1])
            elif step_up(x, gradient, hessian)[1] < marginal.precision**2:
                return self._on_boundaries(marginal, x, value, hessian, following)
            elif tried and isinstance(marginal, Quadrature):
                marginal.sharpen()
        raise self._failure()

    def _on_boundaries(
        self, marginal: Marginal, x: Floats, value: float, hessian: Floats, following: Floats
    ) -> _Optimum:
        """A factor's column at zero has no standard error, though it has a curvature."""
        at_zero = []
        for block in marginal.blocks:
            for column in block.columns:
                if abs(x[column] @ hessian[np.ix_(column, column)] @ x[column]) < _NO_LOSS:
                    at_zero += column.tolist()
        at_zero = sorted(set(at_zero))
        x, held = x.copy(), hessian.copy()
        x[at_zero] = held[at_zero] = held[:, at_zero] = 0.0
        curvature = analyse_curvature(self.model, self.layout, x, held)
        # A variance on its way to infinity has no curvature either.
        if curvature is None or (at_zero and marginal(x)[0] < value - _CLEAR_LOSS):
            raise self._failure()
        return _Optimum(marginal, x, hessian, curvature, following, at_zero)

    def _failure(self) -> ConvergenceError:
        return ConvergenceError(
            f"{no_optimum(self.model)} Look first at the effects of {_terms(self.model)}."
        )

    def ascend(
        self, marginal: Marginal, x: Floats, hessian: Floats, tolerance: float, steps: int = 200
    ) -> tuple[Floats, float, Floats]:
        def reported(at: Floats) -> tuple[float, Floats]:
            self.report("Maximising", 1, 30)
            return marginal(at)

        return quasi_newton.ascend(reported, x, hessian, tolerance, steps)


def _estimation(model: Model, layout: Layout, optimum: _Optimum, remark: str = "") -> Estimation:
    marginal, x, curvature = optimum.marginal, optimum.x, optimum.curvature
    log_likelihood = marginal(x)[0] + marginal.remainder
    axes = marginal.conditional_axes()
    root = np.block(
        [
            [curvature.root, np.zeros((x.size, axes.shape[1]))],
            [optimum.following @ curvature.root, axes],
        ]
    )
    flat = np.vstack([curvature.flat, np.zeros((len(axes), curvature.flat.shape[1]))])
    flat[optimum.at_zero] *= 0.01
    points = user_points(layout, marginal, around(np.append(x, marginal.effects), root, flat))
    estimate = PointEstimate.from_steps(
        points, root.shape[1], log_likelihood, x.size, "observed", integration=marginal.name
    )
    if find_collapse(model, estimate.draws):
        raise ConvergenceError(collapse_message(model))
    warnings = (*boundary_warnings(model, estimate), *singular_warnings(model, points))
    method = INTEGRATION_NAMES[marginal.name]
    note = f"Random effects and smooths are integrated out by {method}{remark}."
    return Estimation(estimate, warnings, (note,))
