"""The covariance of a point estimate, and the directions in which the data say nothing."""

from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Floats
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
    """None at a point that is not a maximum. Parameters past the coefficients have unit scale."""
    if not np.isfinite(hessian).all():
        return None
    units = np.ones(x.size)
    for component in model.family.components:
        if component.kind == "precision" and model.links[component.name].name != "log":
            at = layout.places[component.name]
            units[at] = np.abs(x[at]).max(initial=1)
    curvatures, axes = np.linalg.eigh(-hessian * np.outer(units, units))
    # A rare level's column is tall, so a small curvature alone does not tell: what counts is the
    # curvature for a unit move of the predictors. Rounding sets a floor under what can be told.
    noise = 1e-13 * np.abs(curvatures).max()
    reach = np.ones(x.size)
    for j in np.flatnonzero(curvatures < FLAT * model.rows + noise):
        moves = layout.linear.predictors(axes[:, j], model.rows).values()
        reach[j] = max(np.abs(np.concatenate([*moves, axes[layout.coefficients :, j]])).max(), 1e-3)
    flat = np.abs(curvatures) < FLAT * reach**2 + noise
    if (curvatures[~flat] < 0).any():
        return None
    axes = axes * units[:, None]
    return Curvature(axes[:, ~flat] / np.sqrt(curvatures[~flat]), axes[:, flat] / reach[flat])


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
