"""Curves on one axis: of several fits, or of a composition's categories."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from boundreg.analysis.margins import chosen_responses
from boundreg.analysis.prediction.averages import factor_levels, predictors
from boundreg.analysis.prediction.settings import At
from boundreg.analysis.prediction.sweeps import Axis, chosen_predictor, level_codes
from boundreg.analysis.wording import response_name
from boundreg.errors import InputError, fraction
from boundreg.fitting.fitted import Fitted
from boundreg.model.model import Model
from boundreg.plots import canvas, horizontal
from boundreg.plots.canvas import style
from boundreg.plots.lettering import abridged, literal
from boundreg.plots.lines import Sweep, finish, intervals_note, is_response, reads_of, setting_along
from boundreg.plots.rows import draw_rows


def curves(
    fits: Mapping[str, Fitted],
    variable: str | None = None,
    kind: str = "mean",
    *,
    at: At = None,
    level: float = 0.95,
    bands: bool = True,
    data: bool = True,
    log: bool | None = None,
    category: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Several fits' predictions against one predictor, each averaged over its own rows.

    Args:
        fits: The fits by name. One that lacks the variable is drawn flat.
        variable: The predictor on the horizontal axis; by default the first.
        kind: A kind of prediction that every fit has, such as `"mean"`, `"icc"` or `"phi"`.
        at: Values at which to hold other predictors, such as `{"sex": "male"}`.
        level: The intervals' probability.
        bands: Whether to draw the intervals.
        data: Whether to draw the responses, which are those of the fit with most rows.
        log: Whether the axis is logarithmic; by default, if a formula takes the variable's log.
        category: For compositions, the one to show; by default the largest.
        ax: The axes to draw on; by default those of a new figure.

    Returns:
        The axes.

    Examples:
        >>> oil = br.datasets.load("gasoline")
        >>> sides = ("temp", "log(temp)")
        >>> fits = {s: br.fit(f"share ~ {s}", oil, family="beta", method="ml") for s in sides}
        >>> ax = br.plots.curves(fits, "temp")
        >>> ax.get_legend_handles_labels()[1]
        ['temp', 'log(temp)']
    """
    fits, level = canvas.named_fits(fits), fraction("level", level)
    for name, fit in fits.items():
        ((chosen, fits[name]),) = chosen_responses(fit, category, 1).items()
        category = chosen or None
    widest = max(fits.values(), key=lambda fit: fit.rows)
    axis = _shared_axis(fits, variable, kind, log)
    ax = canvas.axes(ax, columns=horizontal.columns(axis))
    notes = _draw(ax, fits, axis, kind, at, level, bands)
    if data and is_response(kind) and axis.name in widest.model.design.frame:
        notes += draw_rows(ax, widest, horizontal.jittered(_own_part(axis, widest.model), 0.5))
    return finish(ax, response_name(widest.model), axis, kind, notes)


def categories(
    fits: dict[str, Fitted],
    variable: str | None,
    kind: str,
    at: At,
    level: float,
    data: bool,
    log: bool | None,
    ax: Axes | None,
) -> Axes:
    """A composition's margins, each over its own responses."""
    axis = _shared_axis(fits, variable, kind, log)
    ax = canvas.axes(ax, columns=horizontal.columns(axis))
    notes = _draw(ax, fits, axis, kind, at, fraction("level", level), bands=True)
    shifts = horizontal.shifts(len(fits))
    for number, fit in enumerate(fits.values() if data and is_response(kind) else ()):
        x = horizontal.jittered(axis, 0.4 / len(fits), shifts[number])
        notes += draw_rows(ax, fit, x, np.full(fit.rows, number))
    return finish(ax, "Share", axis, kind, notes)


def _draw(
    ax: Axes, fits: dict[str, Fitted], axis: Axis, kind: str, at: At, level: float, bands: bool
) -> list[str]:
    models = [fit.model for fit in fits.values()]
    settings = [setting_along(model, axis, at, models) for model in models]
    notes = [max((own.note(reads_of(own.model, kind), axis.name) for own in settings), key=len)]
    shade, shifts = 0.0, horizontal.shifts(len(fits))
    if bands:
        shade = 0.2 if len(fits) < 3 else 0.12
        notes.insert(0, intervals_note(axis, fits.values(), level))
    for number, (name, fit) in enumerate(zip(abridged(list(fits)), fits.values(), strict=True)):
        own = _own_part(axis, fit.model)
        sweep = Sweep(fit, own, settings[number], level, style(number), shifts[number])
        notes += sweep.draw(ax, kind, literal(name, 100), shade=shade)
    horizontal.draw_scale(ax, axis)
    return notes


def _shared_axis(
    fits: dict[str, Fitted], variable: str | None, kind: str, log: bool | None
) -> Axis:
    """A fit that leaves the variable out is drawn flat, along the axis of one that has it."""
    models = sorted((fit.model for fit in fits.values()), key=lambda model: -model.rows)
    reads = {model: reads_of(model, kind) for model in models}
    if is_response(kind) and len({model.bounds for model in models}) > 1:
        raise InputError("These fits have different bounds. Plot them apart, or refit them alike.")
    having = [m for m in models if variable in predictors(m)]
    having = having or [m for m in models if predictors(m)] or models
    name = chosen_predictor(having[0], variable)
    having = [model for model in having if name in predictors(model)]
    # Where one fit takes the variable as a number and another as a factor, its levels serve both.
    deciding = [m for m in having if factor_levels(m, name, reads[m])] or having
    found = [Axis.of(model, name, reads[model], log) for model in deciding]
    axis = max(found, key=lambda axis: (len(axis.levels or ()) or np.inf, axis.is_logarithmic))
    if not axis.is_logarithmic:
        return axis
    spanned = np.concatenate([own.places for own in found])
    return replace(axis, logged=np.unique(spanned) if spanned.min() >= 0 else None)


def _own_part(axis: Axis, model: Model) -> Axis:
    """The shared axis, with the places of this model's rows if it has the column."""
    if axis.name not in model.design.frame:
        return axis
    if axis.levels is None:
        return replace(axis, places=model.design.frame[axis.name].to_numpy(float))
    codes = level_codes(model, axis.name, axis.levels)
    if (codes < 0).any():
        raise InputError(f"These fits have different levels of {axis.name!r}. Plot them apart.")
    return Axis(axis.name, axis.levels, codes.astype(float))
