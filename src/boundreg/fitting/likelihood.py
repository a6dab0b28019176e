"""Maximum likelihood without random effects."""

from collections.abc import Sequence

from boundreg.errors import ConvergenceError, InputError
from boundreg.estimates import Outcome, PointEstimate, around
from boundreg.fitting.boundaries import boundary_warnings
from boundreg.fitting.collapse import collapse_message
from boundreg.fitting.covariance import Curvature, analyse_curvature, covariance_root
from boundreg.fitting.search import is_spike, search
from boundreg.inference.corners import sharpened
from boundreg.inference.newton import Peak
from boundreg.model.layout import Layout, lay_out, row_objective
from boundreg.model.model import Model
from boundreg.model.objective import Density, Objective
from boundreg.model.points import Points

_MOST_FINISHED = 4
_SPIKE_NOTE = (
    "The likelihood is higher still where a narrow part sits on a few rows that the formula "
    "happens to fit. That spike is set aside as spurious."
)


def identified_layout(model: Model) -> Layout:
    """The layout, if the data can tell the coefficients apart without priors."""
    layout = lay_out(model.design, model.observed.weights)
    rows = int(model.observed.frequencies.sum())
    if rows < layout.coefficients:
        raise InputError(
            f"The model has {layout.coefficients} parameters, but there are only {rows} rows. "
            "Simplify the formula or the family, or use method='bayes'."
        )
    if layout.collinearity:
        raise InputError(f"Collinear columns. {layout.collinearity} Drop one of the terms.")
    return layout


def likelihood_density(model: Model, layout: Layout) -> Density:
    likelihood = row_objective(model, layout.linear).compacted()
    return Density(layout.coefficients, likelihood, Objective.nothing())


def maximise_likelihood(model: Model) -> Outcome:
    layout = identified_layout(model)
    density = likelihood_density(model, layout)
    peaks = search(model, layout, density, rough=False)
    peak, curvature = best_optimum(model, layout, density, peaks)
    spiked = peaks[0].value > peak.value and is_spike(model, layout, peaks[0].x)
    kind, root = covariance_root(model, layout, peak.x, curvature)
    points = Points(layout.to_user(around(peak.x, root, curvature.flat)))
    estimate = PointEstimate(points, root.shape[1], peak.value, layout.coefficients, kind)
    return Outcome(estimate, boundary_warnings(model, estimate), (_SPIKE_NOTE,) * spiked)


def best_optimum(
    model: Model, layout: Layout, density: Density, peaks: Sequence[Peak]
) -> tuple[Peak, Curvature]:
    """The highest peak that is a real maximum."""
    sound = (peak for peak in peaks if not is_spike(model, layout, peak.x))
    finished = [
        sharpened(density, peak) for peak, _ in zip(sound, range(_MOST_FINISHED), strict=False)
    ]
    if peaks and not finished:
        raise ConvergenceError(collapse_message(model))
    finished.sort(key=lambda peak: -peak.value)
    for peak in finished:
        # An optimum is no result if the search saw higher ground and could not reach its top.
        if peak.value < finished[0].value - 1e-3:
            break
        curvature = (
            analyse_curvature(model, layout, peak.x, peak.hessian) if peak.converged else None
        )
        if curvature is not None:
            return peak, curvature
    raise no_optimum(model)


def no_optimum(model: Model) -> ConvergenceError:
    return ConvergenceError(
        f"method={model.specification.method!r} found no optimum for {model.family.name!r}. That "
        "happens where the formula fits some rows exactly, so that their spread shrinks without "
        "limit, or where the data cannot support every parameter. Simplify the formula or the "
        "family, or use method='bayes'."
    )
