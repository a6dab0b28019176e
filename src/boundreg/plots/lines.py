"""Predictions against a predictor: of one fit, over its data, or of several fits."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from boundreg.analysis.pieces import NotApplicable
from boundreg.analysis.prediction.averages import factor_levels, predictors
from boundreg.analysis.prediction.curves import average_curve, predictive_band
from boundreg.analysis.prediction.quantities import quantities
from boundreg.analysis.prediction.scenarios import distribution_reads, in_declared_units
from boundreg.analysis.prediction.settings import At, Setting
from boundreg.analysis.prediction.sweeps import (
    Axis,
    chosen_predictor,
    level_codes,
    split,
    without_spread,
)
from boundreg.analysis.wording import interval_name, percent, response_name, shown
from boundreg.errors import InputError, fraction, one_of, some
from boundreg.fitting.fitted import Fitted
from boundreg.model.model import Model
from boundreg.plots import canvas, horizontal
from boundreg.plots.canvas import Style, style
from boundreg.plots.lettering import abridged, literal
from boundreg.plots.rows import draw_rows, mark_unusual
from boundreg.plots.series import Series

_SYMBOLS = {"mu": "μ", "high_mean": "λ₁, the high part", "low_mean": "λ₂, the low part"}
_TITLES = {"icc": "Intraclass correlation", "phi": "Precision φ", "rho": "Dispersion ρ"}
_TITLES["dispersion"] = _TITLES["rho"]


# What describes the spread of responses, which those that are all on one bound do not have.
_SPREADS = {*_TITLES, "gap"}


@dataclass(frozen=True)
class _Sweep:
    """A fit along an axis, with everything else held or averaged as `setting` says."""

    fit: Fitted
    axis: Axis
    setting: Setting
    level: float
    look: Style
    shift: float = 0

    def draw(self, ax: Axes, kind: str, name: str, *, shade: float = 0.2) -> list[str]:
        """Returns notes for the reader."""
        model, axis, rows = self.fit.model, self.axis, self.setting.rows
        quantity, (places, values) = quantities(model)[kind], axis.grid(rows)
        sample = self.setting.sample(quantity.reads, axis.name)
        found = average_curve(sample, self.fit.estimate, axis.name, values, quantity, self.level)
        notes = []
        if axis.levels is not None and (empty := np.isnan(found[0])).any():
            notes.append(not_drawn(np.array(values, object)[empty]))
        if kind in _SPREADS and axis.name in model.design.frame:
            found[:, flat := without_spread(model, axis, rows, places)] = np.nan
            if flat.any():
                notes.append("Not drawn where all responses are on one bound, and have no spread.")
        return notes + Series(axis, places, self.look, self.shift).draw(
            ax, found, name, kind, shade
        )

    def draw_predictive(self, ax: Axes, name: str) -> None:
        places, values = self.axis.grid(self.setting.rows)
        sample = self.setting.sample(distribution_reads(self.fit.model), self.axis.name)
        ends = predictive_band(sample, self.fit.estimate, self.axis.name, values, self.level)
        Series(self.axis, places, self.look, self.shift).draw_range(ax, ends, name)


def curve(
    fit: Fitted,
    variable: str | None,
    by: str | None,
    kind: str,
    at: At,
    level: float,
    predictive: bool,
    data: bool,
    log: bool | None,
    ax: Axes | None,
) -> Axes:
    model = fit.model
    reads = distribution_reads(model) if predictive else _reads(model, kind)
    axis = Axis.of(model, variable, reads, log)
    if predictive and kind != "mean":
        raise InputError("A predictive band goes with kind='mean'. Leave one of them out.")
    if by == axis.name:
        raise InputError(f"{by!r} is on the horizontal axis already. Choose another for by=.")
    setting, level = _setting(model, axis, at), fraction("level", level)
    values, codes = ([None], None) if by is None else split(model, by)
    names = series_names(by, values) if by else ["fitted mean" if kind == "mean" else ""]
    shifts = horizontal.shifts(axis, len(values))
    ax, notes = canvas.axes(ax, columns=horizontal.columns(axis)), []
    for number, value in enumerate(values):
        own = setting if by is None else setting.within(np.asarray(codes == number), {by: value})
        sweep = _Sweep(fit, axis, own, level, style(number), shifts[number])
        notes += sweep.draw(ax, kind, names[number])
        if predictive:
            last = number == len(values) - 1
            sweep.draw_predictive(ax, f"{percent(level)} of new responses" if last else "")
    notes = [bands(axis, fit, level), own.note(reads, axis.name, by), *notes]
    if predictive and model.distribution.has_errors:
        notes.append("New responses include outliers.")
    horizontal.draw_scale(ax, axis)
    if data and _is_response(kind):
        x = horizontal.jittered(axis, 0.4 / len(values)) + (0 if codes is None else shifts[codes])
        notes += draw_rows(ax, fit, x, codes)
        mark_unusual(ax, fit, x, in_declared_units(model, model.observed.shares))
    return _finish(ax, model, axis, kind, notes, by)


def series_names(by: str, values: Sequence[Any]) -> list[str]:
    remedy = "Merge some, put it on the horizontal axis, or choose one with at=."
    canvas.require_few(len(values), f"levels of {by!r}", remedy)
    return [literal(name, 100) for name in abridged([shown(value) for value in values], 40)]


def parts(
    fit: Fitted, variable: str | None, at: At, level: float, data: bool, ax: Axes | None
) -> Axes:
    model = fit.model
    if not has_two_means(model):
        raise NotApplicable(
            f"The family {fit.family!r} has no high and low means: only the flexible families do. "
            "Leave parts out."
        )
    reads = _reads(model, "low_mean")
    axis = Axis.of(model, variable, reads)
    setting, level = _setting(model, axis, at), fraction("level", level)
    ax = canvas.axes(ax, columns=horizontal.columns(axis))
    notes = [bands(axis, fit, level), setting.note(reads, axis.name)]
    for number, (kind, shift) in enumerate(zip(_SYMBOLS, horizontal.shifts(axis, 3), strict=True)):
        sweep = _Sweep(fit, axis, setting, level, style(number), shift)
        notes += sweep.draw(ax, kind, _SYMBOLS[kind], shade=0.1)
    horizontal.draw_scale(ax, axis)
    if data:
        notes += draw_rows(ax, fit, horizontal.jittered(axis, 0.5))
    return _finish(ax, model, axis, "mean", notes)


def has_two_means(model: Model) -> bool:
    return _SYMBOLS.keys() <= model.distribution.values.keys()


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
    widest = max(fits.values(), key=lambda fit: fit.rows)
    axis = _shared_axis(fits, variable, kind, log)
    models = [fit.model for fit in fits.values()]
    settings = [_setting(model, axis, at, models) for model in models]
    ax, shifts = (
        canvas.axes(ax, columns=horizontal.columns(axis)),
        horizontal.shifts(axis, len(fits)),
    )
    notes = [max((own.note(_reads(own.model, kind), axis.name) for own in settings), key=len)]
    shade = 0.0
    if bands:
        shade = 0.2 if len(fits) < 3 else 0.1
        notes.insert(
            0, f"{'Bands' if axis.levels is None else 'Bars'}: {percent(level)} intervals."
        )
    for number, (name, fit) in enumerate(zip(abridged(list(fits)), fits.values(), strict=True)):
        own = _own_part(axis, fit.model)
        sweep = _Sweep(fit, own, settings[number], level, style(number), shifts[number])
        notes += sweep.draw(ax, kind, literal(name, 100), shade=shade)
    horizontal.draw_scale(ax, axis)
    if data and _is_response(kind) and axis.name in widest.model.design.frame:
        notes += draw_rows(ax, widest, horizontal.jittered(_own_part(axis, widest.model), 0.5))
    return _finish(ax, widest.model, axis, kind, notes)


def _shared_axis(
    fits: dict[str, Fitted], variable: str | None, kind: str, log: bool | None
) -> Axis:
    """A fit that leaves the variable out is drawn flat, along the axis of one that has it."""
    models = sorted((fit.model for fit in fits.values()), key=lambda model: -model.rows)
    reads = {model: _reads(model, kind) for model in models}
    if _is_response(kind) and len({model.bounds for model in models}) > 1:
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


def _setting(model: Model, axis: Axis, at: At, others: Collection[Model] = ()) -> Setting:
    setting = Setting.of(model, at, others)
    if at and axis.name in at:
        raise InputError(f"{axis.name!r} varies along the horizontal axis. Take it out of at=.")
    return setting


def _reads(model: Model, kind: str) -> Collection[str]:
    named = quantities(model)
    return named[one_of(f"kind of curve for {model.family.name!r}", kind, named)].reads


def not_drawn(levels: Iterable[Any]) -> str:
    return (
        f"Not drawn: {some(map(shown, levels))}, whose average needs a combination of levels "
        "that no row has. Use by= or at=."
    )


def _is_response(kind: str) -> bool:
    return kind == "mean" or kind in _SYMBOLS


def bands(axis: Axis, fit: Fitted, level: float) -> str:
    return f"{'Bands' if axis.levels is None else 'Bars'}: {interval_name(fit, level)}s."


def _finish(
    ax: Axes, model: Model, axis: Axis, kind: str, notes: list[str], by: str | None = None
) -> Axes:
    title = _TITLES.get(kind, kind.replace("_", " ").capitalize())
    canvas.label(ax, axis.name, response_name(model) if _is_response(kind) else title)
    if kind == "icc":
        # From zero, so that a near-constant correlation does not look like a trend.
        ax.update_datalim([(1, 0)], updatex=False)
        ax.autoscale_view(scalex=False)
    canvas.legend(ax, by)
    canvas.footnote(ax, *notes)
    return ax
