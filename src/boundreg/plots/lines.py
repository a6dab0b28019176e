"""Predictions against a predictor: of one fit, over its data, or of several fits."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from boundreg.analysis.pieces import NotApplicable
from boundreg.analysis.prediction.averages import factor_levels, predictors
from boundreg.analysis.prediction.curves import average_curve, predictive_band
from boundreg.analysis.prediction.quantities import quantities
from boundreg.analysis.prediction.scenarios import distribution_reads, in_declared_units
from boundreg.analysis.prediction.settings import At, Setting
from boundreg.analysis.prediction.sweeps import Axis, chosen_predictor, level_codes, split
from boundreg.analysis.wording import interval_name, percent, response_name, shown
from boundreg.arrays import Floats
from boundreg.errors import InputError, fraction, one_of, some
from boundreg.fitting.fitted import Fitted
from boundreg.model.model import Model
from boundreg.plots import canvas
from boundreg.plots.canvas import Keywords, Style, literal, style
from boundreg.plots.rows import draw_rows, jittered, mark_unusual

_SYMBOLS = {"mu": "μ", "high_mean": "λ₁, the high part", "low_mean": "λ₂, the low part"}
_TITLES = {"icc": "Intraclass correlation", "phi": "Precision φ", "rho": "Dispersion ρ"}
_TITLES["dispersion"] = _TITLES["rho"]


@dataclass(frozen=True)
class _Sweep:
    """A fit along an axis, with everything else held or averaged as `setting` says."""

    fit: Fitted
    axis: Axis
    setting: Setting
    level: float
    # The levels of a factor are drawn this far to the side, to make room for other series.
    shift: float = 0

    def draw(self, ax: Axes, kind: str, look: Style, name: str, *, shade: float = 0.2) -> list[str]:
        """Returns the levels that cannot be estimated."""
        axis, quantity = self.axis, quantities(self.fit.model)[kind]
        places, values = axis.grid(self.setting.rows)
        sample, x = self.setting.sample(quantity.reads, axis.name), places + self.shift
        y, *ends = average_curve(sample, self.fit.estimate, axis.name, values, quantity, self.level)
        line: Keywords = {"color": look.colour, "label": literal(name), "gid": kind, "zorder": 3}
        if axis.levels is not None or len(x) == 1:
            ax.plot(x, y, look.marker, markersize=7, mec=ax.get_facecolor(), **line)
            if shade:
                ax.vlines(x, *ends, color=look.colour, lw=2, gid="band")
            return [shown(values[i]) for i in np.flatnonzero(np.isnan(y))]
        ax.plot(x, y, linestyle=look.dashes, linewidth=2, **line)
        if shade:
            ax.fill_between(x, *ends, color=look.colour, alpha=shade, lw=0, zorder=2, gid="band")
        return []

    def draw_predictive(self, ax: Axes, look: Style, name: str) -> None:
        places, values = self.axis.grid(self.setting.rows)
        sample = self.setting.sample(distribution_reads(self.fit.model), self.axis.name)
        ends = predictive_band(sample, self.fit.estimate, self.axis.name, values, self.level)
        shade: Keywords = {"color": look.colour, "label": name, "gid": "predictive", "zorder": 0.5}
        if self.axis.levels is None:
            ax.fill_between(places + self.shift, *ends, alpha=0.1, lw=0, **shade)
        else:
            ax.vlines(places + self.shift, *ends, alpha=0.2, linewidth=8, **shade)


def curve(
    fit: Fitted,
    variable: str | None,
    by: str | None,
    kind: str,
    at: At,
    level: float,
    predictive: bool,
    data: bool,
    ax: Axes | None,
) -> Axes:
    model = fit.model
    reads = distribution_reads(model) if predictive else _reads(model, kind)
    axis = Axis.of(model, variable, reads)
    if predictive and kind != "mean":
        raise InputError("A predictive band goes with kind='mean'. Leave one of them out.")
    if by == axis.name:
        raise InputError(f"{by!r} is on the horizontal axis already. Choose another for by=.")
    setting, level, lost = _setting(model, axis, at), fraction("level", level), []
    values, codes = ([None], None) if by is None else split(model, by)
    remedy = "Merge some, or choose one with at= instead of by=."
    canvas.require_few(len(values), f"levels of {by!r}", remedy)
    shifts, ax = _shifts(axis, len(values)), canvas.axes(ax)
    for number, value in enumerate(values):
        own = setting if by is None else setting.within(np.asarray(codes == number), {by: value})
        sweep, look = _Sweep(fit, axis, own, level, shifts[number]), style(number)
        name = shown(value) if by else "fitted mean" if kind == "mean" else ""
        lost += sweep.draw(ax, kind, look, name)
        if predictive:
            last = number == len(values) - 1
            sweep.draw_predictive(ax, look, f"{percent(level)} of new responses" if last else "")
    notes = [_bands(axis, fit, level), own.note(reads, axis.name, by), _not_drawn(lost)]
    if predictive and any(part.errors for part in model.distribution.parts):
        notes.append("New responses include outliers.")
    if data and _is_response(kind):
        x = jittered(axis, 0.4 / len(values)) + (0 if codes is None else shifts[codes])
        notes += draw_rows(ax, fit, x, codes)
        mark_unusual(ax, fit, x, in_declared_units(model, model.observed.shares))
    return _finish(ax, model, axis, kind, notes, by)


def means(
    fit: Fitted, variable: str | None, at: At, level: float, data: bool, ax: Axes | None
) -> Axes:
    model = fit.model
    if not has_two_means(model):
        raise NotApplicable(
            f"The family {fit.family!r} has no high and low means: only the flexible families do. "
            "Use plot.curve()."
        )
    reads = _reads(model, "low_mean")
    axis = Axis.of(model, variable, reads)
    setting, level, ax = _setting(model, axis, at), fraction("level", level), canvas.axes(ax)
    for number, (kind, shift) in enumerate(zip(_SYMBOLS, _shifts(axis, 3), strict=True)):
        sweep = _Sweep(fit, axis, setting, level, shift)
        lost = sweep.draw(ax, kind, style(number), _SYMBOLS[kind], shade=0.1)
    notes = [_bands(axis, fit, level), setting.note(reads, axis.name), _not_drawn(lost)]
    if data:
        notes += draw_rows(ax, fit, jittered(axis, 0.5))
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
    ax: Axes | None = None,
) -> Axes:
    """Several fits' predictions of one `kind`, such as `"mean"` or `"icc"`, against a predictor.

    Each is averaged over its own rows. The data are those of the fit with most rows.
    """
    fits, level = canvas.named_fits(fits), fraction("level", level)
    widest = max(fits.values(), key=lambda fit: fit.rows)
    axis = _shared_axis(fits, variable, kind)
    models = [fit.model for fit in fits.values()]
    settings = [_setting(model, axis, at, models) for model in models]
    ax, shifts, lost = canvas.axes(ax), _shifts(axis, len(fits)), []
    shade = 0.2 if len(fits) < 3 else 0.1
    for number, (name, fit) in enumerate(fits.items()):
        sweep = _Sweep(fit, _own_part(axis, fit.model), settings[number], level, shifts[number])
        lost += sweep.draw(ax, kind, style(number), name, shade=shade if bands else 0)
    shape = "Bands" if axis.levels is None else "Bars"
    notes = [
        f"{shape}: {percent(level)} intervals." if bands else "",
        max((own.note(_reads(own.model, kind), axis.name) for own in settings), key=len),
        _not_drawn(lost),
    ]
    if data and _is_response(kind) and axis.name in widest.model.design.frame:
        notes += draw_rows(ax, widest, jittered(_own_part(axis, widest.model), 0.5))
    return _finish(ax, widest.model, axis, kind, notes)


def _shared_axis(fits: dict[str, Fitted], variable: str | None, kind: str) -> Axis:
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
    found = [Axis.of(model, name, reads[model]) for model in deciding]
    return max(found, key=lambda axis: len(axis.levels) if axis.levels else np.inf)


def _own_part(axis: Axis, model: Model) -> Axis:
    """The shared axis, with the places of this model's rows if it has the column."""
    if axis.name not in model.design.frame:
        return axis
    if axis.levels is None:
        return Axis(axis.name, None, model.design.frame[axis.name].to_numpy(float))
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


def _not_drawn(levels: list[str]) -> str:
    if not levels:
        return ""
    return (
        f"Not drawn: {some(dict.fromkeys(levels))}, whose average needs a combination of levels "
        "that no row has. Use by= or at=."
    )


def _is_response(kind: str) -> bool:
    return kind == "mean" or kind in _SYMBOLS


def _shifts(axis: Axis, count: int) -> Floats:
    spacing = 0 if axis.levels is None else min(0.8 / count, 0.25)
    return spacing * (np.arange(count) - (count - 1) / 2)


def _bands(axis: Axis, fit: Fitted, level: float) -> str:
    return f"{'Bands' if axis.levels is None else 'Bars'}: {interval_name(fit, level)}s."


def _finish(
    ax: Axes, model: Model, axis: Axis, kind: str, notes: list[str], by: str | None = None
) -> Axes:
    title = _TITLES.get(kind, kind.replace("_", " ").capitalize())
    canvas.label(ax, axis.name, response_name(model) if _is_response(kind) else title)
    if axis.levels is not None:
        canvas.name_ticks(ax, [shown(level) for level in axis.levels])
    if kind == "icc":
        # From zero, so that a near-constant correlation does not look like a trend.
        ax.update_datalim([(axis.places[0], 0)])
        ax.autoscale_view()
    canvas.legend(ax, by)
    canvas.footnote(ax, *notes)
    return ax
