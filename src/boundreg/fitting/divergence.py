"""Minimum density power divergence estimation, with a given or a chosen α."""

from dataclasses import dataclass, replace

import numpy as np

from boundreg.arrays import Floats
from boundreg.errors import ConvergenceError, InputError
from boundreg.estimates import Estimation, PointEstimate, around
from boundreg.families.divergence import TUNING, beta_shapes, closeness
from boundreg.families.supports.ties import find_ties
from boundreg.fitting.boundaries import boundary_warnings
from boundreg.fitting.covariance import Curvature, covariance_root
from boundreg.fitting.expectations import expected_sandwich
from boundreg.fitting.likelihood import best_optimum, identified_layout
from boundreg.inference.modes import find_modes
from boundreg.model.layout import Layout, row_objective
from boundreg.model.methods import Method
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.model.starts import starting_points
from boundreg.numerics.expression import Expression
from boundreg.target.objective import Density, Objective

# The rule of Ribeiro and Ferrari (2022): its grid, the change that counts as stable, and the
# number of stable steps needed from 0 and from any later α.
_GRID = np.arange(26) * 0.02
_STABLE_CHANGE = 0.02
_FIRST_RUN, _LATER_RUN = 10, 3


@dataclass(frozen=True)
class _Solution:
    tuning: float
    model: Model
    formula: Expression
    x: Floats
    curvature: Curvature


def minimise_divergence(model: Model) -> Estimation:
    method, observed = model.specification.method, model.observed
    if observed.rounding is not None:
        # A comparison scores it on another fit's intervals, but a divergence needs exact values.
        exact = replace(observed, columns={"response": observed.shares}, rounding=None)
        model = replace(model, observed=exact)
    if model.has_blocks or model.observed.censored:
        raise InputError(
            f"method={method!r} takes no random effects, smooths or censored responses. For "
            "resistance to outliers with those, use family='robust_beta' and method='bayes'."
        )
    layout = identified_layout(model)
    # The divergence rewards a spike on a heap of ties, and resistant starts would lead to it.
    ties = find_ties(model.observed.shares, model.observed.frequencies)
    starts = starting_points(model, layout, resistant=ties is None or not ties.towers.any())
    warnings: tuple[str, ...] = ()
    if (tuning := model.specification.tuning) is None:
        solution, warnings = _chosen(model, layout, starts)
    else:
        solution = _solve(
            model, layout, tuning, [_solve(model, layout, 0.0, starts[:1]).x, *starts]
        )
    x, curvature = solution.x, solution.curvature
    if not np.isfinite(expected_sandwich(solution.model, layout, x, solution.tuning)).all():
        warnings += (
            f"Some rows' densities rise too steeply at a bound for 'mdpde' at tuning="
            f"{solution.tuning:g}: the estimates are biased there, and their variance is infinite. "
            "Use method='lmdpde', or a lower tuning.",
        )
    kind, root = covariance_root(
        solution.model, layout, x, curvature, solution.formula, solution.tuning
    )
    points = Points(layout.to_user(around(x, root, curvature.flat)))
    estimate = PointEstimate.from_steps(
        points, root.shape[1], None, layout.coefficients, kind, solution.tuning
    )
    return Estimation(estimate, warnings + boundary_warnings(model, estimate))


def _solve(model: Model, layout: Layout, tuning: float, starts: list[Floats]) -> _Solution:
    formula = model.log_density
    if tuning and model.specification.method is Method.MDPDE and beta_shapes(model.distribution):
        _require_defined(model, layout, tuning, starts)
    if tuning:
        formula = closeness(
            model.distribution, logit_scale=model.specification.method.on_logit_scale
        )
        columns = model.observed.columns | {TUNING.value: np.full(model.rows, tuning)}
        model = replace(model, observed=replace(model.observed, columns=columns))
    objective = row_objective(model, layout.linear, formula).compacted()
    density = Density(layout.coefficients, objective, Objective.nothing())
    modes = [mode for mode in find_modes(density, starts, rough=False) if mode.converged]
    if not modes and tuning:
        raise ConvergenceError(
            f"The divergence has no optimum at tuning={tuning:g}. Lower the tuning or leave it "
            "out. For heavily tied responses, use family='robust_beta' with method='bayes'."
        )
    mode, curvature = best_optimum(model, layout, density, modes)
    return _Solution(tuning, model, formula, mode.x, curvature)


def _require_defined(model: Model, layout: Layout, tuning: float, starts: list[Floats]) -> None:
    """Where the data's shapes are too small for the integral, its optimum says nothing of them."""
    on_logit_scale = replace(
        model, specification=replace(model.specification, method=Method.LMDPDE)
    )
    x, shapes = (
        _solve(on_logit_scale, layout, tuning, starts).x,
        beta_shapes(model.distribution) or (),
    )
    least = min(row_objective(model, layout.linear, shape).by_row(x, 0).min() for shape in shapes)
    if least <= tuning / (1 + tuning):
        raise ConvergenceError(
            f"method='mdpde' at tuning={tuning:g} needs shapes above tuning / (1 + tuning) in "
            f"every row, but these data have one of {least:.2g}. Use method='lmdpde', or a lower "
            "tuning."
        )


def _chosen(
    model: Model, layout: Layout, starts: list[Floats]
) -> tuple[_Solution, tuple[str, ...]]:
    """The smallest α on the grid after which the standardised estimates stay stable."""
    path = [_solve(model, layout, 0.0, starts[:1])]
    standardised, changes, first = [_standardised(path[0], layout)], [], 0
    for tuning in _GRID[1:]:
        try:
            path.append(_solve(model, layout, round(float(tuning), 2), [path[-1].x, *starts[1:]]))
        except ConvergenceError:
            break
        standardised.append(_standardised(path[-1], layout))
        change = np.linalg.norm(standardised[-1] - standardised[-2]) / layout.coefficients
        changes.append(change if np.isfinite(change) else np.inf)
        if changes[-1] >= _STABLE_CHANGE:
            first = len(changes)
        if len(changes) >= max(_FIRST_RUN, first + _LATER_RUN):
            return path[first], ()
    runs = [max(changes[at : at + _LATER_RUN]) for at in range(len(changes) - _LATER_RUN + 1)]
    calmest = path[int(np.argmin(runs)) if runs else 0]
    caution = "" if calmest.tuning else ": that is maximum likelihood, which outliers sway"
    return calmest, (
        f"The estimates do not settle at any alpha up to {path[-1].tuning:g}. This fit uses "
        f"alpha = {calmest.tuning:g}, where they change least{caution}. "
        "Compare a few values of tuning, or use family='robust_beta' with method='bayes'.",
    )


def _standardised(solution: _Solution, layout: Layout) -> Floats:
    """Each coefficient over √n times its standard error."""
    covariance = expected_sandwich(solution.model, layout, solution.x, solution.tuning)
    to_user = np.concatenate(list(layout.to_user(np.eye(layout.coefficients)).values()))
    variances = np.einsum("ij,jk,ik->i", to_user, covariance, to_user)
    return to_user @ solution.x / np.sqrt(solution.model.observed.weights.sum() * variances)
