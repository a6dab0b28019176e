"""The covariance of a point estimate, and the directions in which the data say nothing."""

from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Flags, Floats
from boundreg.errors import InputError
from boundreg.fitting.expectations import expected_sandwich
from boundreg.model.layout import Layout, row_objective
from boundreg.model.model import Model
from boundreg.numerics.expression import Expression
from boundreg.numerics.threads import slices
from boundreg.target.objective import Linear

# A direction is flat if a linear predictor's standard error along it would exceed 300.
FLAT = 1e-5
_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Curvature:
    # Columns: a square root of the inverse information, and the flat directions that it leaves out.
    root: Floats
    flat: Floats


def analyse_curvature(model: Model, layout: Layout, x: Floats, hessian: Floats) -> Curvature | None:
    """None at a point that is not a maximum."""
    found, is_maximum = analyse_curvatures(model, layout, x[None], hessian[None])
    root, flat = (axes[0][:, axes[0].any(axis=0)] for axes in (found.root, found.flat))
    return Curvature(root, flat) if is_maximum[0] else None


def analyse_curvatures(
    model: Model, layout: Layout, x: Floats, hessians: Floats
) -> tuple[Curvature, Flags]:
    """For a stack of points: square matrices with zeros in unused columns, and which points are
    maxima. Parameters past the coefficients have unit scale."""
    units, is_finite = np.ones_like(x), np.isfinite(hessians).all(axis=(1, 2))
    for component in model.family.components:
        if component.kind == "precision" and model.links[component.name].name != "log":
            at = layout.places[component.name]
            units[:, at] = np.abs(x[:, at]).max(axis=1, initial=1, keepdims=True)
    information = -hessians * units[:, None] * units[:, :, None]
    information[~is_finite] = np.eye(x.shape[1])
    curvatures, axes = np.linalg.eigh(information)
    # A rare level's column is tall, so a small curvature alone does not tell: what counts is the
    # curvature for a unit move of the predictors. Rounding sets a floor under what can be told.
    noise = 1e-13 * np.abs(curvatures).max(axis=1, keepdims=True)
    reach = np.ones_like(x)
    points, weak = np.nonzero(curvatures < FLAT * model.rows + noise)
    for part in slices(weak.size, _ROWS_AT_ONCE // model.rows):
        along = axes[points[part], :, weak[part]]
        moves = [*layout.linear.predictors(along, model.rows).values()]
        moves.append(along[:, layout.coefficients :])
        reach[points[part], weak[part]] = np.abs(np.hstack(moves)).max(axis=1, initial=1e-3)
    is_flat = np.abs(curvatures) < FLAT * reach**2 + noise
    is_curved = ~is_flat & (curvatures > 0)
    axes *= units[:, :, None]
    root = axes / np.sqrt(np.where(is_curved, curvatures, np.inf))[:, None]
    is_maximum = is_finite & (is_flat | is_curved).all(axis=1)
    return Curvature(root, axes * (is_flat / reach)[:, None]), is_maximum


def covariance_kind(model: Model) -> str:
    given = model.specification
    if given.cluster is not None:
        return "cluster"
    robust = given.sampling_weights is not None or given.method != "ml"
    robust |= not model.family.has_distribution
    return given.covariance or ("sandwich" if robust else "observed")


def covariance_root(
    model: Model,
    layout: Layout,
    x: Floats,
    curvature: Curvature,
    formula: Expression | None = None,
    tuning: float = 0.0,
) -> tuple[str, Floats]:
    """The kind asked for, and its square root. `formula` replaces a row's log-likelihood."""
    kind, root = covariance_kind(model), curvature.root
    if kind == "observed":
        return kind, root
    if kind == "expected":
        if model.observed.censored:
            raise InputError("covariance='expected' needs uncensored responses. Use 'observed'.")
        covariance = expected_sandwich(model, layout, x, tuning)
        if not np.isfinite(covariance).all():
            raise InputError(
                "The expected information is infinite here. Use covariance='sandwich'."
            )
        return kind, _square_root(covariance)
    slopes = row_objective(model, layout.linear, formula).by_row(x, 1)[1:]
    return kind, root @ _square_root(root.T @ _meat(model, layout.linear, slopes) @ root)


def _meat(model: Model, linear: Linear, slopes: Floats) -> Floats:
    """The variance of the total score, from each row's slopes along the linear predictors."""
    observed, design = model.observed, linear.design[:, : model.rows]
    if (clusters := model.design.groups.get("cluster")) is not None:
        count = np.unique(clusters[observed.weights > 0]).size
        if count < 2:
            raise InputError(
                f"{model.specification.cluster!r} has one cluster. Cluster-robust standard errors "
                "need several."
            )
        slopes = slopes * observed.weights
        sums = np.array(
            [
                np.bincount(clusters, slopes[k] * c)
                for k, c in zip(linear.owners, design, strict=True)
            ]
        )
        return sums @ sums.T * (count / (count - 1))
    sampling = 1.0 if observed.sampling_weights is None else observed.sampling_weights
    slopes = slopes * (np.sqrt(observed.frequencies) * sampling)
    scores = (
        slopes[:, rows][linear.owners] * design[:, rows]
        for rows in slices(model.rows, _ROWS_AT_ONCE)
    )
    return sum((piece @ piece.T for piece in scores), np.zeros((len(design), len(design))))


def _square_root(matrix: Floats) -> Floats:
    values, axes = np.linalg.eigh(matrix)
    return axes * np.sqrt(np.maximum(values, 0))
