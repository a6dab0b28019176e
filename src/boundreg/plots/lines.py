"""One response's predictions against a predictor, over its data."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from boundreg.analysis.pieces import NotApplicable
from boundreg.analysis.prediction.curves import average_curve, predictive_band
from boundreg.analysis.prediction.quantities import quantities
from boundreg.analysis.prediction.scenarios import distribution_reads, in_declared_units
from boundreg.analysis.prediction.settings import At, Setting
from boundreg.analysis.prediction.sweeps import (
    Axis,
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
class Sweep:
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
    reads = distribution_reads(model) if predictive else reads_of(model, kind)
    axis = Axis.of(model, variable, reads, log)
    if predictive and kind != "mean":
        raise InputError("A predictive band goes with kind='mean'. Leave one of them out.")
    if by == axis.name:
        raise InputError(f"{by!r} is on the horizontal axis already. Choose another for by=.")
    setting, level = setting_along(model, axis, at), fraction("level", level)
    values, codes = ([None], None) if by is None else split(model, by)
    names = series_names(by, values) if by else ["fitted mean" if kind == "mean" else ""]
    shifts = horizontal.shifts(len(values))
    ax, notes = canvas.axes(ax, columns=horizontal.columns(axis)), []
    for number, value in enumerate(values):
        own = setting if by is None else setting.within(np.asarray(codes == number), {by: value})
        sweep = Sweep(fit, axis, own, level, style(number), shifts[number])
        notes += sweep.draw(ax, kind, names[number])
        if predictive:
            last = number == len(values) - 1
            sweep.draw_predictive(ax, f"{percent(level)} of new responses" if last else "")
    notes = [intervals_note(axis, [fit], level), own.note(reads, axis.name, by), *notes]
    if predictive and model.distribution.has_errors:
        notes.append("New responses include outliers.")
    horizontal.draw_scale(ax, axis)
    if data and is_response(kind):
        x = horizontal.jittered(axis, 0.4 / len(values), 0 if codes is None else shifts[codes])
        notes += draw_rows(ax, fit, x, codes)
        mark_unusual(ax, fit, x, in_declared_units(model, model.observed.shares))
    return finish(ax, response_name(model), axis, kind, notes, by)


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
    reads = reads_of(model, "low_mean")
    axis = Axis.of(model, variable, reads)
    setting, level = setting_along(model, axis, at), fraction("level", level)
    ax = canvas.axes(ax, columns=horizontal.columns(axis))
    notes = [intervals_note(axis, [fit], level), setting.note(reads, axis.name)]
    for number, (kind, shift) in enumerate(zip(_SYMBOLS, horizontal.shifts(3), strict=True)):
        sweep = Sweep(fit, axis, setting, level, style(number), shift)
        notes += sweep.draw(ax, kind, _SYMBOLS[kind], shade=0.1)
    horizontal.draw_scale(ax, axis)
    if data:
        notes += draw_rows(ax, fit, horizontal.jittered(axis, 0.5))
    return finish(ax, response_name(model), axis, "mean", notes)


def has_two_means(model: Model) -> bool:
    return _SYMBOLS.keys() <= model.distribution.values.keys()


def setting_along(model: Model, axis: Axis, at: At, others: Collection[Model] = ()) -> Setting:
    setting = Setting.of(model, at, others)
    if at and axis.name in at:
        raise InputError(f"{axis.name!r} varies along the horizontal axis. Take it out of at=.")
    return setting


def reads_of(model: Model, kind: str) -> Collection[str]:
    named = quantities(model)
    return named[one_of(f"kind of curve for {model.family.name!r}", kind, named)].reads


def not_drawn(levels: Iterable[Any]) -> str:
    return (
        f"Not drawn: {some(map(shown, levels))}, whose average needs a combination of levels "
        "that no row has. Use by= or at=."
    )


def is_response(kind: str) -> bool:
    return kind == "mean" or kind in _SYMBOLS


def intervals_note(axis: Axis, fits: Iterable[Fitted], level: float) -> str:
    return f"{'Bands' if axis.levels is None else 'Bars'}: {interval_name(*fits, level=level)}s."


def title_of(response: str, kind: str) -> str:
    return response if is_response(kind) else _TITLES.get(kind, kind.replace("_", " ").capitalize())


def finish(
    ax: Axes, response: str, axis: Axis, kind: str, notes: list[str], by: str | None = None
) -> Axes:
    canvas.label(ax, axis.name, title_of(response, kind))
    if kind == "icc":
        # From zero, so that a near-constant correlation does not look like a trend.
        ax.update_datalim([(1, 0)], updatex=False)
        ax.autoscale_view(scalex=False)
    canvas.legend(ax, by)
    canvas.footnote(ax, *notes)
    return ax
