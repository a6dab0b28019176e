"""Maximum likelihood with random effects and smooths, which are integrated out."""

from collections.abc import Iterator

import numpy as np

from boundreg.arrays import Floats
from boundreg.errors import ConvergenceError, InputError
from boundreg.estimates import Outcome, PointEstimate, around
from boundreg.fitting.boundaries import boundary_warnings
from boundreg.fitting.covariance import analyse_curvature, covariance_kind
from boundreg.fitting.likelihood import identified_layout, no_optimum
from boundreg.inference import quasi_newton
from boundreg.inference.corners import has_corners
from boundreg.inference.laplace import Laplace
from boundreg.inference.marginal import Block, Marginal
from boundreg.inference.newton import Peak, step_up
from boundreg.inference.quadrature import MOST_DIMENSIONS, Quadrature
from boundreg.inference.quasi_newton import Function
from boundreg.model.layout import BlockLayout, Layout, row_objective
from boundreg.model.model import Model
from boundreg.model.objective import Objective
from boundreg.model.points import Points, parameter_name
from boundreg.model.prior_density import tie_penalty
from boundreg.model.starts import starting_points
from boundreg.progress import Report

_FIRST_SD = 0.4
# How near to the optimum is near enough, in standard errors. Where the density has kinks, the
# quadrature's gradient is too rough to do better than the second figure.
_NEAR, _NEAR_WITH_KINKS = 0.01, 0.05
_QUADRATURE_ERROR = 2e-3
_ROUNDS = 8
_CLOSE = 1e-7


def marginal_likelihood(model: Model, layout: Layout) -> Marginal:
    blocks, parameters, effects = [], layout.coefficients, 0
    for entry in layout.blocks:
        basis, codes = _basis(entry), np.array(entry.block.codes, dtype=np.int64)
        places = slice(parameters, parameters + len(basis)), slice(effects, effects + entry.size)
        owner, values = (
            layout.linear.names.index(entry.key[0]),
            entry.values[:, : model.rows].copy(),
        )
        blocks.append(Block(owner, entry.shape[0], codes, values, basis, *places))
        parameters, effects = places[0].stop, places[1].stop
    objective = row_objective(model, layout.linear)
    if not model.family.is_mixture:
        return Laplace(objective, blocks)
    one_factor = all(np.array_equal(block.codes, blocks[0].codes) for block in blocks)
    if not one_factor or sum(len(block.values) for block in blocks) > MOST_DIMENSIONS:
        raise InputError(
            f"The Laplace approximation is unreliable for the mixture {model.family.name!r}, and "
            f"quadrature covers one grouping factor with at most {MOST_DIMENSIONS} effects and no "
            "smooth. Use method='bayes'."
        )
    return Quadrature(objective, blocks)


def _basis(entry: BlockLayout) -> Floats:
    size = entry.shape[1]
    if entry.block.structure == "smooth":
        return np.eye(size)[None]
    rows, columns = np.tril_indices(size) if entry.correlations else np.diag_indices(size)
    basis = np.zeros((len(rows), size, size))
    basis[np.arange(len(rows)), rows, columns] = 1
    return basis


def penalised(function: Function, penalty: Objective) -> Function:
    def total(x: Floats) -> tuple[float, Floats]:
        (value, gradient), (extra, pull) = function(x), penalty.value_and_gradient(x)
        return value + extra, gradient + pull

    return total if penalty.rows else function


def maximise_marginal_likelihood(model: Model, report: Report) -> Outcome:
    if covariance_kind(model) != "observed":
        raise InputError(
            "With random effects or smooths, standard errors come from the observed information: "
            "leave out covariance, cluster and sampling_weights, or leave out those terms."
        )
    layout = identified_layout(model)
    marginal = marginal_likelihood(model, layout)
    exact = penalised(marginal, tie_penalty(model, layout))

    def function(x: Floats) -> tuple[float, Floats]:
        report("Maximising", 1, 30 + 4 * marginal.size)
        return exact(x)

    diagonal = np.concatenate(
        [block.basis.trace(axis1=1, axis2=2) > 0 for block in marginal.blocks]
    )
    starts = [
        np.append(x, _FIRST_SD * diagonal) for x in starting_points(model, layout, resistant=False)
    ]
    tolerance = _CLOSE if len(starts) == 1 else 1e-2
    found = [_approach(function, x, tolerance) for x in starts]
    x, _, hessian = max(found, key=lambda result: result[1])
    if isinstance(marginal, Quadrature):
        x, hessian = _on_a_fine_grid(marginal, function, x, hessian)
    peak, following = _finished(model, marginal, function, x, hessian)
    # On the boundary, a variance has no standard error, though its square root has a curvature.
    at_zero = layout.coefficients + np.flatnonzero(diagonal)
    at_zero = at_zero[peak.x[at_zero] ** 2 * np.abs(peak.hessian[at_zero, at_zero]) < 10 * _NEAR**2]
    x, hessian = peak.x.copy(), peak.hessian.copy()
    x[at_zero] = hessian[at_zero] = hessian[:, at_zero] = 0.0
    if (curvature := analyse_curvature(model, layout, x, hessian)) is None:
        raise no_optimum(model)
    log_likelihood, _ = marginal(x)
    axes = marginal.conditional_axes()
    root = np.block(
        [[curvature.root, np.zeros((x.size, axes.shape[1]))], [following @ curvature.root, axes]]
    )
    flat = np.vstack([curvature.flat, np.zeros((len(axes), curvature.flat.shape[1]))])
    flat[at_zero] *= 0.01
    points = _points(layout, marginal, around(np.append(x, marginal.effects), root, flat))
    estimate = PointEstimate(points, root.shape[1], log_likelihood, x.size, "observed")
    method = "quadrature" if isinstance(marginal, Quadrature) else "the Laplace approximation"
    warnings = (*boundary_warnings(model, estimate), *_variance_warnings(model, points))
    return Outcome(
        estimate, warnings, (f"Random effects and smooths are integrated out by {method}.",)
    )


def _approach(function: Function, x: Floats, tolerance: float) -> tuple[Floats, float, Floats]:
    """A start's curvature can be far from the optimum's, so it is measured again on the way."""
    x, _, _ = quasi_newton.ascend(
        function, x, quasi_newton.rough_hessian(function, x), tolerance, 2
    )
    return quasi_newton.ascend(function, x, quasi_newton.rough_hessian(function, x), tolerance)


def _on_a_fine_grid(
    marginal: Quadrature, function: Function, x: Floats, hessian: Floats
) -> tuple[Floats, Floats]:
    """Refine the grid until a finer one leaves the optimum's value where it is."""
    while True:
        x, value, hessian = quasi_newton.ascend(function, x, hessian, 1e-6)
        if not marginal.refine():
            raise ConvergenceError(
                "Quadrature cannot resolve these groups' effects accurately. Use method='bayes'."
            )
        if abs(function(x)[0] - value) < _QUADRATURE_ERROR * max(1, marginal.effects.size / 100):
            return x, hessian


def _finished(
    model: Model, marginal: Marginal, function: Function, x: Floats, hessian: Floats
) -> tuple[Peak, Floats]:
    """The optimum with its measured Hessian, and how the effects follow the parameters there."""

    def gradient_and_effects(at: Floats) -> Floats:
        return np.append(function(at)[1], marginal.effects)

    near = _NEAR_WITH_KINKS if has_corners(marginal.objective.formula) else _NEAR
    for tried in range(_ROUNDS):
        x, _, hessian = quasi_newton.ascend(function, x, hessian, _CLOSE)
        steps = near * np.minimum(3 / np.sqrt(np.abs(np.diag(hessian))), np.maximum(1, np.abs(x)))
        jacobian = quasi_newton.differences(gradient_and_effects, x, steps)
        hessian = (jacobian[: x.size] + jacobian[: x.size].T) / 2
        value, gradient = function(x)
        if not (np.isfinite(value) and np.isfinite(hessian).all()):
            break
        curvatures, axes = np.linalg.eigh(hessian)
        if curvatures[-1] > 1e-3:
            # A saddle, such as a variance at zero that should not be: step off it.
            x = x + 0.1 * axes[:, -1] * np.copysign(1, gradient @ axes[:, -1])
        elif (remaining := step_up(x, gradient, hessian)[1]) < near**2:
            return Peak(x, value, hessian, remaining), jacobian[x.size :]
        elif tried and isinstance(marginal, Quadrature):
            # A kink between two nodes blurs the gradient, in proportion to their distance.
            marginal.refine()
    raise no_optimum(model)


def _points(layout: Layout, marginal: Marginal, vectors: Floats) -> Points:
    effects, factors = {}, {}
    for entry, block in zip(layout.blocks, marginal.blocks, strict=True):
        factor = np.einsum("mp,mij->ijp", vectors[block.parameters], entry.to_user @ block.basis)
        factors[entry.key] = factor
        effects[entry.key] = np.einsum(
            "ijp,gjp->gip", factor, block.by_level(vectors[marginal.size :])
        )
    return Points(layout.to_user(vectors), effects, factors)


def working_vector(layout: Layout, marginal: Marginal, points: Points) -> Floats:
    """The inverse of `_points`, for the first point's coefficients and factors."""
    parts = [layout.from_user({name: c[:, 0] for name, c in points.coefficients.items()})]
    for entry, block in zip(layout.blocks, marginal.blocks, strict=True):
        factor = np.linalg.solve(entry.to_user, points.factors[entry.key][..., 0])
        parts.append(np.tensordot(block.basis, factor, 2) / block.basis.sum(axis=(1, 2)))
    return np.concatenate(parts)


def _variance_warnings(model: Model, points: Points) -> Iterator[str]:
    for label, values in points.take(slice(1)).spreads(model):
        name = parameter_name(label)
        if label[1].startswith("sd") and values[0] == 0:
            cause = (
                "The curve is a straight line"
                if "|" not in name
                else "The groups differ no more than chance allows"
            )
            yield (
                f"{name} is at zero, its boundary, so it has no standard error. {cause}, and the "
                "fit is that without the term; method='bayes' gives an interval."
            )
        elif label[1].startswith("corr") and abs(values[0]) > 1 - 1e-9:
            yield (
                f"{name} is at its boundary, {values[0]:.0f}: a singular fit, with one variance at "
                "zero. Drop the correlation with ||, or use method='bayes'."
            )
