"""Maximum likelihood without random effects."""

from collections.abc import Sequence
from itertools import islice

from boundreg import limits
from boundreg.errors import ConvergenceError, InputError
from boundreg.estimates import Estimation, PointEstimate, around
from boundreg.fitting.boundaries import boundary_warnings
from boundreg.fitting.collapse import collapse_message
from boundreg.fitting.covariance import Curvature, analyse_curvature, covariance_root
from boundreg.fitting.search import is_spike, search
from boundreg.inference.kinks import sharpened
from boundreg.inference.newton import Mode
from boundreg.model.composition_starts import basis_of_commonest
from boundreg.model.layout import Layout, lay_out, row_objective
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.target.objective import Density, Objective

_MOST_FINISHED = 4
# No sharpening of kinks makes up so much log-likelihood.
_HOPELESS = 100.0
# Integrating out group effects takes third derivatives along every three categories.
_MOST_MIXED_CATEGORIES = 15
_SPIKE_NOTE = (
    "The likelihood is higher still where a narrow part sits on a few rows that the formula "
    "happens to fit. That spike is set aside as spurious."
)


def identified_layout(model: Model) -> Layout:
    """The layout, if the data can tell the coefficients apart without priors."""
    if model.has_blocks:
        what, most = "categories for ML with groups or smooths", _MOST_MIXED_CATEGORIES
        remedy = "Use method='bayes', or add up the rare categories."
        limits.enforce(what, len(model.family.means), most, remedy)
    layout = lay_out(model.design, model.observed.weights)
    rows = int(model.observed.frequencies.sum())
    # A row of a composition holds a number for each category but one.
    numbers = sum(bool(model.design.predictors[name].names) for name in model.family.means)
    if rows * max(numbers, 1) < layout.coefficients:
        raise InputError(
            f"The model has {layout.coefficients} parameters, but there are only {rows} rows. "
            "Simplify the formula or the family, or use method='bayes'."
        )
    if layout.collinearity:
        raise InputError(f"Collinear columns. {layout.collinearity} Drop one of the terms.")
    return layout


def likelihood_density(model: Model, layout: Layout) -> Density:
    likelihood = row_objective(model, layout.linear).compacted()
    basis = basis_of_commonest(model, layout)
    return Density(layout.coefficients, likelihood, Objective.nothing(), basis=basis)


def maximise_likelihood(model: Model) -> Estimation:
    layout = identified_layout(model)
    density = likelihood_density(model, layout)
    modes = search(model, layout, density, rough=False)
    mode, curvature = best_optimum(model, layout, density, modes)
    spiked = modes[0].value > mode.value and is_spike(model, layout, modes[0].x)
    kind, root = covariance_root(model, layout, mode.x, curvature)
    points = Points(layout.to_user(around(mode.x, root, curvature.flat)))
    estimate = PointEstimate.from_steps(
        points, root.shape[1], mode.value, layout.coefficients, kind
    )
    return Estimation(estimate, boundary_warnings(model, estimate), (_SPIKE_NOTE,) * spiked)


def best_optimum(
    model: Model, layout: Layout, density: Density, modes: Sequence[Mode]
) -> tuple[Mode, Curvature]:
    """The highest mode that is a real maximum."""
    sound = (mode for mode in modes if not is_spike(model, layout, mode.x))
    best = list(islice(sound, _MOST_FINISHED))
    finished = sharpened(density, [mode for mode in best if mode.value > best[0].value - _HOPELESS])
    if modes and not finished:
        raise ConvergenceError(collapse_message(model))
    finished.sort(key=lambda mode: -mode.value)
    for mode in finished:
        # An optimum is no result if the search saw higher ground and could not reach its top.
        if mode.value < finished[0].value - 1e-3:
            break
        curvature = (
            analyse_curvature(model, layout, mode.x, mode.hessian) if mode.converged else None
        )
        if curvature is not None:
            return mode, curvature
    raise no_optimum(model)


def no_optimum(model: Model) -> ConvergenceError:
    return ConvergenceError(
        f"method={model.specification.method!r} found no optimum for {model.family.name!r}. That "
        "happens where the formula fits some rows exactly, so that their spread shrinks without "
        "limit, or where the data cannot support every parameter. Simplify the formula or the "
        "family, or use method='bayes'."
    )
