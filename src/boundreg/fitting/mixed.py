"""Maximum likelihood with random effects and smooths, which are integrated out."""

from collections.abc import Iterator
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
from boundreg.inference.em_step import em_step
from boundreg.inference.laplace import LaplaceApproximation
from boundreg.inference.marginal import Block, Marginal
from boundreg.inference.newton import step_up
from boundreg.inference.pilot import pilot_of
from boundreg.inference.propagation import Propagation
from boundreg.inference.quadrature import Quadrature
from boundreg.model.layout import Layout
from boundreg.model.model import Model
from boundreg.model.starts import starting_points
from boundreg.progress import Report

FIRST_SD = 0.4
_ROUNDS = 8
# Twice the gain in log-likelihood that is left when a search stops.
ROUGHLY, CLOSE = 1e-2, 1e-7
# After an ascent that gains less, an integration is as accurate as where it started.
_SHORT_ASCENT = 0.2
# The log-likelihood that setting a variance to zero costs: twice the foreseen, and the actual.
NO_LOSS, _CLEAR_LOSS = 1e-3, 0.02
# The curvature at which a correlation between levels needs no other start.
_DECIDED = 10.0
# Laplace's error in the estimates, in standard errors, as measured. That finds a third or more.
_NEGLIGIBLE_SHIFT, _MISLEADING_SHIFT = 0.05, 0.3
# The last correction, in standard errors. It leaves an error of up to a fifth of itself.
_LARGEST_CORRECTION = 1.5
# A rule that is accurate at one point is so at others this near, in the working units.
_NEARBY = 0.2
# The square of an error that even a rough Hessian shows to be more than negligible.
_PLAIN = (2 * _NEGLIGIBLE_SHIFT) ** 2

_MEASURED = ", whose error was measured and is negligible"
_CORRECTED = ", because the Laplace approximation is not accurate enough here"
# A point, and a rough Hessian there.
_Start = tuple[Floats, Floats]


@dataclass(frozen=True)
class _Optimum:
    marginal: Marginal
    x: Floats
    hessian: Floats
    curvature: Curvature
    # The slopes of the standard effects along the parameters.
    following: Floats
    # Parameters that are held at a boundary, such as the entries of a factor that are zero.
    bounded: list[int]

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
    start = search.approach(marginal)
    if not isinstance(marginal, LaplaceApproximation):
        return _estimation(model, layout, search.finish(marginal, *start))
    if not model.specification.integration:
        return _estimation(model, layout, *_accurate(search, marginal, start, accept_laplace))
    optimum = search.finish(marginal, *start)
    shift = optimum.shift(_laplace_error(marginal, optimum.x)) if accept_laplace else np.inf
    if shift <= _NEGLIGIBLE_SHIFT:
        return _estimation(model, layout, optimum, _MEASURED)
    estimation = _estimation(model, layout, optimum, ", as asked")
    if shift <= _MISLEADING_SHIFT:
        return estimation
    warning = (
        "The Laplace approximation is poor here: its error in the estimates is of the order of "
        "their standard errors, or more. Leave integration out for the exact likelihood."
    )
    return replace(estimation, warnings=(*estimation.warnings, warning))


def _accurate(
    search: "_Search", laplace: LaplaceApproximation, start: _Start, accept_laplace: bool
) -> tuple[_Optimum, str]:
    """Laplace's optimum if its error is negligible, or else a corrected one; and a remark."""
    dependent = any(block.root for block in laplace.blocks)
    # Such levels often have a row each. Then the error is plain before the search is finished.
    if dependent and not step_up(start[0], _laplace_error(laplace, start[0]), start[1])[1] < _PLAIN:
        if corrected := _corrected(search, laplace, start) or _corrected(search, laplace, None):
            return corrected, _CORRECTED
        raise _inaccurate(search.model)
    optimum = search.finish(laplace, *start)
    # Laplace also undervalues the rows' own noise, but shows no error once that has vanished.
    vanished = dependent and optimum.curvature.flat.shape[1] > len(optimum.bounded)
    if vanished and (corrected := _corrected(search, laplace, None)):
        return corrected, _CORRECTED
    if accept_laplace and optimum.shift(_laplace_error(laplace, optimum.x)) <= _NEGLIGIBLE_SHIFT:
        return optimum, _MEASURED
    if corrected := _corrected(search, laplace, (optimum.x, optimum.hessian)):
        return corrected, _CORRECTED
    raise _inaccurate(search.model)


def _inaccurate(model: Model) -> ConvergenceError:
    return ConvergenceError(
        f"The likelihood cannot be computed accurately for the effects of {_terms(model)}: each "
        "holds too little information for the Laplace approximation or its corrections, or their "
        "SD grows without limit. Use method='bayes', which needs neither, or keep to one grouping "
        "factor with at most two effects."
    )


def _laplace_error(laplace: LaplaceApproximation, x: Floats) -> Floats:
    """What a better approximation adds to the gradient; NaN if that cannot be found."""
    _, gradient = laplace(x)
    value, better = Propagation(laplace, rough=True)(x)
    return better - gradient if np.isfinite(value) else np.full(x.size, np.nan)


def _corrected(
    search: "_Search", laplace: LaplaceApproximation, start: _Start | None
) -> _Optimum | None:
    """From a start, or afresh. None where the correction fails, or is too large to trust."""
    with suppress(ConvergenceError):
        marginal = CorrectedPropagation(laplace)
        x, hessian = start or search.approach(marginal)
        marginal.add_nodes(x)
        while True:
            x, _, hessian = search.ascend(marginal, checked := x, hessian, ROUGHLY)
            optimum = search.finish(marginal, x, hessian)
            x = optimum.x
            if np.abs(x - checked).max() < _NEARBY or not marginal.add_nodes(x):
                break
        if optimum.shift(marginal.correction(x)[1]) <= _LARGEST_CORRECTION:
            return optimum
    return None


def _terms(model: Model) -> str:
    return some(dict.fromkeys(repr(block.label) for _, block in model.blocks()))


def _first_spreads(block: Block, guess: int = 0) -> Floats:
    """A start for the parameters of a block's root and factor."""
    factor = FIRST_SD * (block.basis.trace(axis1=1, axis2=2) > 0)
    return factor if block.root is None else np.append(block.root.guesses[guess], factor)


def _guesses(block: Block, x: Floats) -> Iterator[Floats]:
    """The point with each of a block's starts in its place."""
    assert block.root is not None
    for guess in range(len(block.root.guesses)):
        own = _first_spreads(block, guess)
        yield np.r_[x[: block.dependence.start], own, x[block.parameters.stop :]]


@dataclass(frozen=True)
class _Search:
    model: Model
    layout: Layout
    report: Report

    def approach(self, marginal: Marginal) -> _Start:
        """The best of the points to which the starts lead, and a rough Hessian."""
        if pilot := pilot_of(marginal):
            x, hessian = self.approach(pilot)
            # A sample may lack what some parameter needs, such as a rare level's rows.
            if np.linalg.eigvalsh(hessian)[-1] < -1:
                return x, hessian * (marginal.objective.rows / pilot.objective.rows)
        spreads = np.concatenate([_first_spreads(block) for block in marginal.blocks])
        starts = starting_points(self.model, self.layout, resistant=False)
        tied = [block for block in marginal.blocks if block.root and block.root.parameters]
        found = []
        for x in (np.append(start, spreads) for start in starts):
            for block in tied:
                x = max(_guesses(block, x), key=lambda at: marginal(at)[0])
            found.append(self._roughly(marginal, x))
        best = max(found, key=lambda result: result[1])
        for block in tied:
            # A correlation that is in doubt can have a second optimum, or hide behind an SD of 0.
            if -np.diag(best[2])[block.dependence].max() < _DECIDED:
                found = [best, *(self._roughly(marginal, x) for x in _guesses(block, best[0]))]
                best = max(found, key=lambda result: result[1])
        return best[0], best[2]

    def _roughly(self, marginal: Marginal, x: Floats) -> tuple[Floats, float, Floats]:
        if isinstance(marginal, LaplaceApproximation) and marginal.is_large:
            x = em_step(marginal, x)
        # A start's curvature can be far from the optimum's, so it is measured again on the way.
        x, _, _ = self.ascend(marginal, x, marginal.rough_hessian(x), ROUGHLY, 2)
        return self.ascend(marginal, x, marginal.rough_hessian(x), ROUGHLY)

    def finish(self, marginal: Marginal, x: Floats, hessian: Floats) -> _Optimum:
        for tried in range(_ROUNDS):
            marginal.refine(x)
            for _ in range(_ROUNDS):
                before, _ = marginal(x)
                x, value, hessian = self.ascend(marginal, x, hessian, CLOSE)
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
            if tried and isinstance(marginal, Quadrature):
                marginal.sharpen()
        raise self._failure()

    def _on_boundaries(
        self, marginal: Marginal, x: Floats, value: float, hessian: Floats, following: Floats
    ) -> _Optimum:
        """A factor's column at zero has no standard error, though it has a curvature."""
        bounded = []
        for block in marginal.blocks:
            for column in block.columns:
                if abs(x[column] @ hessian[np.ix_(column, column)] @ x[column]) < NO_LOSS:
                    bounded += column.tolist()
        bounded = sorted(set(bounded))
        x, held = x.copy(), hessian.copy()
        x[bounded] = 0.0
        # Nor has a correlation between levels, at an end of its range or without a variance.
        for block in marginal.blocks:
            vanished = not x[block.parameters].any()
            own = range(x.size)[block.dependence]
            bounded += [j for j in own if vanished or abs(hessian[j, j]) < NO_LOSS]
        held[bounded] = held[:, bounded] = 0.0
        curvature = analyse_curvature(self.model, self.layout, x, held)
        # A variance on its way to infinity has no curvature either.
        if curvature is None or (bounded and marginal(x)[0] < value - _CLEAR_LOSS):
            raise self._failure()
        return _Optimum(marginal, x, hessian, curvature, following, bounded)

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
    flat[optimum.bounded] *= 0.01
    points = user_points(layout, marginal, around(np.append(x, marginal.effects), root, flat))
    estimate = PointEstimate.from_steps(
        points, root.shape[1], log_likelihood, x.size, "observed", integration=marginal.name
    )
    if find_collapse(model, estimate.draws):
        raise ConvergenceError(collapse_message(model))
    warnings = (*boundary_warnings(model, estimate), *singular_warnings(model, estimate))
    method = INTEGRATION_NAMES[marginal.name]
    note = f"Random effects and smooths are integrated out by {method}{remark}."
    return Estimation(estimate, warnings, (note,))
