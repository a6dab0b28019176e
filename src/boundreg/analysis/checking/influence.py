"""How far the coefficients move when one row is left out."""

import numpy as np
import pandas as pd

from boundreg.analysis.importance import held_out_weights, largest_reliable_k, tail_size
from boundreg.analysis.pieces import Estimate, over_rows
from boundreg.analysis.pointwise import over_log_densities
from boundreg.analysis.refits import refit, respecified, warn_of_unreliable, without_worst_rows
from boundreg.arrays import Floats
from boundreg.errors import whole_number
from boundreg.estimates import PointEstimate, Posterior
from boundreg.families.divergence import TUNING, closeness
from boundreg.model.layout import lay_out
from boundreg.model.model import Model
from boundreg.model.points import parameter_name
from boundreg.numerics import derivatives
from boundreg.numerics.evaluate import evaluate

# One Newton step is trusted up to this length, in standard errors.
_LONGEST_STEP = 0.5
_DRAWS_FOR_LEVERAGE = 100


def influence(model: Model, estimate: Estimate, max_refits: int = 10) -> pd.DataFrame:
    max_refits = whole_number("max_refits", max_refits, 0)
    values = _coefficients(model, estimate)
    summary = estimate.summarise(values)
    if isinstance(estimate, Posterior):
        shifts, badness = _by_importance(model, estimate)
        limit, extra = largest_reliable_k(len(estimate.points)), {"pareto_k": badness}
        root = (values - summary.estimate[:, None]) / np.sqrt(values.shape[1] - 1)
    else:
        model = respecified(model, tuning=estimate.tuning)
        shifts, badness = _by_one_step(model, estimate)
        limit, extra, root = _LONGEST_STEP, {}, estimate.slopes(values)
    refitted = np.zeros(model.rows, bool)
    for row, _, found in without_worst_rows(model, badness, limit, max_refits):
        moved = found.summarise(_coefficients(model, found))
        shifts[row], refitted[row] = moved.estimate - summary.estimate, True
    if isinstance(estimate, Posterior):
        failed = min(max_refits, int((badness > limit).sum())) - int(refitted.sum())
        remedy = "Their shifts may be too small: refit without them to see."
        warn_of_unreliable(model, (badness > limit) & ~refitted, failed, "influence()", remedy)
    known = summary.se > 0
    shifts[:, ~known] = np.nan
    labels = estimate.points.labelled_coefficients(model)
    columns = {
        "leverage": _leverage(model, estimate),
        "cooks_distance": _cooks_distance(shifts[:, known], root[known]),
        **{f"shift({parameter_name(k)})": v for k, v in zip(labels, shifts.T, strict=True)},
        **extra,
        "refitted": refitted,
    }
    return pd.DataFrame(columns, index=model.design.frame.index)


def _coefficients(model: Model, estimate: Estimate) -> Floats:
    return estimate.points.stacked(estimate.points.labelled_coefficients(model))


def _by_importance(model: Model, posterior: Posterior) -> tuple[Floats, Floats]:
    """The shifts of the posterior means, (rows, coefficients), and each row's Pareto k."""
    values, tail = _coefficients(model, posterior), tail_size(model, posterior)
    centred = values - values.mean(axis=1, keepdims=True)

    def shift(log_densities: Floats) -> Floats:
        weights, k = held_out_weights(log_densities, tail)
        return np.vstack([centred @ weights.T, k])

    found = over_log_densities(model, posterior.draws, shift)
    return found[:-1].T, found[-1]


def _by_one_step(model: Model, estimate: PointEstimate) -> tuple[Floats, Floats]:
    """A Newton step on the objective without each row, and its length in standard errors."""
    if estimate.covariance != "observed":
        # The step needs the objective's own curvature, whatever the fit reports.
        plain = refit(respecified(model, covariance="observed", cluster=None)).estimate
        assert isinstance(plain, PointEstimate)
        estimate = plain
    formula, names = model.log_density, model.family.names
    if estimate.tuning:
        formula = closeness(
            model.distribution, logit_scale=model.specification.method.on_logit_scale
        )
    formulas, size = derivatives.up_to(formula, names, 2)[1:], len(names)
    upper = np.triu_indices(size)
    to_coefficients = estimate.slopes(_coefficients(model, estimate))
    weights = model.observed.weights / model.observed.frequencies

    def step(rows: slice) -> Floats:
        inputs = estimate.points.inputs(model, rows)
        at_estimate = {n: v[:, 0] for n, v in inputs.items()} | {TUNING.value: estimate.tuning or 0}
        found = (evaluate(formulas, at_estimate) * weights[rows]).T
        score, hessian = found[:, :size, None], np.empty((len(found), size, size))
        hessian[:, upper[0], upper[1]] = hessian[:, upper[1], upper[0]] = found[:, size:]
        # The predictors' slopes along axes on which the information is the identity matrix.
        shape = len(found), estimate.axes
        slopes = np.stack([np.broadcast_to(estimate.slopes(inputs[n]), shape) for n in names], 1)
        # By Woodbury's identity, taking a row out of the information is a small system.
        system = np.eye(size) + hessian @ slopes @ slopes.mT
        # A row that alone holds a coefficient in place leaves no maximum to step towards.
        lost = ~(np.linalg.det(system) > 1e-4)
        system[lost] = np.eye(size)
        move = -(slopes.mT @ np.linalg.solve(system, score))[..., 0]
        length = np.where(lost, np.inf, np.linalg.norm(move, axis=1))
        return np.column_stack([np.where(lost[:, None], np.nan, move @ to_coefficients.T), length])

    found = np.concatenate(over_rows(model.rows, size * len(estimate.points), step))
    return found[:, :-1], found[:, -1]


def _cooks_distance(shifts: Floats, root: Floats) -> Floats:
    """The squared Mahalanobis length for each dimension; the covariance is root @ root.T."""
    if not root.size:
        return np.full(len(shifts), np.nan)
    se = np.linalg.norm(root, axis=1)
    axes, spreads, _ = np.linalg.svd(root / se[:, None], full_matrices=False)
    kept = spreads > 1e-8 * spreads[0]
    return np.square(shifts / se @ (axes[:, kept] / spreads[kept])).mean(axis=1)


def _leverage(model: Model, estimate: Estimate) -> Floats:
    """The diagonal of the mean's hat matrix, as in a generalised linear model, if that is one."""
    if model.family.means != ("mean",) or model.design.predictors["mean"].blocks:
        return np.full(model.rows, np.nan)
    draws = estimate.draws.thinned(_DRAWS_FOR_LEVERAGE)
    formulas = [
        *derivatives.gradient(model.distribution.mean, ["mean"]),
        model.distribution.variance,
    ]

    def information(rows: slice) -> Floats:
        slope, variance = evaluate(formulas, draws.inputs(model, rows))
        return (slope * slope / np.maximum(variance, 1e-300)).mean(axis=1)

    weights = np.concatenate(over_rows(model.rows, len(draws), information))
    layout = lay_out(model.design, model.observed.weights)
    design = layout.linear.design[layout.places["mean"], : model.rows]
    design = design * np.sqrt(weights * model.observed.weights)
    inverse = np.linalg.pinv(design @ design.T, 1e-13, hermitian=True)
    return np.einsum("jr,jr->r", inverse @ design, design) / model.observed.frequencies
