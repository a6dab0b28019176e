"""Predictions against a predictor: of one fit, over its data, or of several fits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from boundreg.analysis.blocks import NotApplicable
from boundreg.analysis.quantities import quantities
from boundreg.analysis.scenarios import in_declared_units, law_reads
from boundreg.arrays import Floats
from boundreg.errors import InputError, fraction, one_of
from boundreg.model.model import Model
from boundreg.plots import canvas, typical
from boundreg.plots.canvas import Keywords, Style, literal, style
from boundreg.plots.rows import draw_rows, jittered, mark_unusual
from boundreg.plots.typical import Axis
from boundreg.result import Fit

At = Mapping[str, Any] | None
_SYMBOLS = {"mu": "μ", "high_mean": "λ₁, the high part", "low_mean": "λ₂, the low part"}
_TITLES = {"icc": "Intraclass correlation", "phi": "Precision φ", "rho": "Dispersion ρ"}
_TITLES["dispersion"] = _TITLES["rho"]


@dataclass(frozen=True)
class _Sweep:
    """A fit along an axis, with everything else held at `row`."""

    fit: Fit
    axis: Axis
    row: dict[str, Any]
    level: float
    # The levels of a factor are drawn this far to the side, to make room for other series.
    shift: float = 0
    rows: Any = None

    @property
    def groups(self) -> str | None:
        """A number that is a grouping too would jump at each of the groups' values."""
        grouped = self.axis.name in self.fit.model.design.grouping_columns
        return "population" if grouped and self.axis.levels is None else None

    def predict(self, kind: str) -> tuple[Floats, pd.DataFrame]:
        places, values = self.axis.grid(slice(None) if self.rows is None else self.rows)
        grid = pd.DataFrame(self.row | {self.axis.name: values})
        return places + self.shift, self.fit.predict(
            grid, kind, level=self.level, groups=self.groups
        )

    def draw(self, ax: Axes, kind: str, look: Style, name: str, *, shade: float = 0.2) -> None:
        x, table = self.predict(kind)
        line: Keywords = {"color": look.colour, "label": literal(name), "gid": kind, "zorder": 3}
        if self.axis.levels is not None or len(x) == 1:
            ax.plot(x, table["estimate"], look.marker, markersize=7, mec="white", **line)
            if shade:
                ax.vlines(x, table["lower"], table["upper"], color=look.colour, lw=2, gid="band")
            return
        ax.plot(x, table["estimate"], linestyle=look.dashes, linewidth=2, **line)
        if shade:
            ends = table["lower"], table["upper"]
            ax.fill_between(x, *ends, color=look.colour, alpha=shade, lw=0, zorder=2, gid="band")

    def draw_predictive(self, ax: Axes, look: Style, name: str) -> None:
        x, table = self.predict("observation")
        shade: Keywords = {"color": look.colour, "label": name, "gid": "predictive", "zorder": 0.5}
        if self.axis.levels is None:
            ax.fill_between(x, table["lower"], table["upper"], alpha=0.1, lw=0, **shade)
        else:
            ax.vlines(x, table["lower"], table["upper"], alpha=0.2, linewidth=8, **shade)

    def conditions(self, kind: str, by: str | None = None) -> str:
        """The values held that matter to this kind of prediction."""
        model = self.fit.model
        reads = law_reads(model) if kind == "observation" else quantities(model)[kind].reads
        names = {name for side in reads for name in model.design.variables.get(side, ())}
        names |= {*model.design.grouping_columns}
        if "trials" in reads:
            names.add(str(model.specification.trials))
        averaged = typical.other_groupings(model, [] if self.groups else [*self.row, by])
        held = typical.held_at(self.row, names - {self.axis.name, by})
        held = held.replace("At", "Fit at", 1)
        return f"{held} {f'Averaged over {averaged}.' * bool(averaged)}".strip()


def curve(
    fit: Fit,
    variable: str | None,
    by: str | None,
    kind: str,
    at: At,
    level: float,
    predictive: bool,
    data: bool,
    ax: Axes | None,
) -> Axes:
    model, axis = fit.model, Axis.of(fit.model, variable)
    _require_kind(model, kind)
    if predictive and kind != "mean":
        raise InputError("A predictive band goes with kind='mean'. Leave one of them out.")
    if by == axis.name:
        raise InputError(f"{by!r} is on the horizontal axis already. Choose another for by=.")
    row, level = _row(model, axis, at), fraction("level", level)
    values, codes = ([None], None) if by is None else typical.split(model, by)
    shifts, ax = _shifts(axis, len(values)), canvas.axes(ax)
    for number, value in enumerate(values):
        own, rows = (row, None) if by is None else (row | {by: value}, codes == number)
        sweep, look = _Sweep(fit, axis, own, level, shifts[number], rows), style(number)
        name = typical.shown(value) if by else "fitted mean" * (kind == "mean")
        sweep.draw(ax, kind, look, name)
        if predictive:
            name = f"{canvas.percent(level)} of new responses" * (number == len(values) - 1)
            sweep.draw_predictive(ax, look, name)
    notes = [_bands(axis, fit, level), sweep.conditions("observation" if predictive else kind, by)]
    if predictive and any(part.errors for part in model.law.parts):
        notes.append("New responses include outliers.")
    if data and _is_response(kind):
        x = jittered(axis, 0.4 / len(values)) + (0 if codes is None else shifts[codes])
        notes.append(draw_rows(ax, fit, x, codes))
        mark_unusual(ax, fit, x, in_declared_units(model, model.observed.shares))
    return _finish(ax, model, axis, kind, notes, by)


def means(
    fit: Fit, variable: str | None, at: At, level: float, data: bool, ax: Axes | None
) -> Axes:
    model = fit.model
    if not has_two_means(model):
        raise NotApplicable(
            f"The family {fit.family!r} has no high and low means: only the flexible families do. "
            "Use plot.curve()."
        )
    axis = Axis.of(model, variable)
    row, level, ax = _row(model, axis, at), fraction("level", level), canvas.axes(ax)
    for number, (kind, shift) in enumerate(zip(_SYMBOLS, _shifts(axis, 3), strict=True)):
        sweep = _Sweep(fit, axis, row, level, shift)
        sweep.draw(ax, kind, style(number), _SYMBOLS[kind], shade=0.1)
    notes = [_bands(axis, fit, level), sweep.conditions("low_mean")]
    if data:
        notes.append(draw_rows(ax, fit, jittered(axis, 0.5)))
    return _finish(ax, model, axis, "mean", notes)


def has_two_means(model: Model) -> bool:
    return _SYMBOLS.keys() <= model.law.values.keys()


def curves(
    fits: Mapping[str, Fit],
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

    The data, and the typical values of other predictors, are those of the fit with most rows.
    """
    fits, level = canvas.named_fits(fits), fraction("level", level)
    widest = max(fits.values(), key=lambda fit: fit.rows)
    axis = _shared_axis(fits, variable, kind)
    row: dict[str, Any] = {}
    for fit in sorted(fits.values(), key=lambda fit: fit is widest):
        row |= typical.typical_row(fit.model, None)
    known = {*row, *(name for fit in fits.values() for name in fit.model.design.grouping_columns)}
    row = typical.overridden(row, at, known)
    ax, notes = canvas.axes(ax), []
    shifts = _shifts(axis, len(fits))
    for number, (name, fit) in enumerate(fits.items()):
        sweep = _Sweep(fit, _own_part(axis, fit.model), row, level, shifts[number])
        sweep.draw(ax, kind, style(number), name, shade=bands * (0.2 if len(fits) < 3 else 0.1))
        notes.append(sweep.conditions(kind))
    shape = "Bands" if axis.levels is None else "Bars"
    notes = [f"{shape}: {canvas.percent(level)} intervals." * bands, max(notes, key=len)]
    if data and _is_response(kind) and axis.name in widest.model.design.frame:
        notes.append(draw_rows(ax, widest, jittered(_own_part(axis, widest.model), 0.5)))
    return _finish(ax, widest.model, axis, kind, notes)


def _shared_axis(fits: dict[str, Fit], variable: str | None, kind: str) -> Axis:
    """A fit that leaves the variable out is drawn flat, along the axis of one that has it."""
    models = sorted((fit.model for fit in fits.values()), key=lambda model: -model.rows)
    for model in models:
        _require_kind(model, kind)
    if _is_response(kind) and len({model.bounds for model in models}) > 1:
        raise InputError("These fits have different bounds. Plot them apart, or refit them alike.")
    having = [m for m in models if variable in typical.predictors(m)]
    having = having or [m for m in models if typical.predictors(m)] or models
    name = typical.chosen_predictor(having[0], variable)
    found = [Axis.of(model, name) for model in having if name in typical.predictors(model)]
    # Where one fit takes the variable as a number and another as a factor, its levels serve both.
    return max(found, key=lambda axis: len(axis.levels or ()))


def _own_part(axis: Axis, model: Model) -> Axis:
    """The shared axis, with the places of this model's rows if it has the column."""
    if axis.name not in model.design.frame:
        return axis
    if axis.levels is None:
        return Axis(axis.name, None, model.design.frame[axis.name].to_numpy(float))
    codes = typical.level_codes(model, axis.name, axis.levels)
    if (codes < 0).any():
        raise InputError(f"These fits have different levels of {axis.name!r}. Plot them apart.")
    return Axis(axis.name, axis.levels, codes.astype(float))


def _row(model: Model, axis: Axis, at: At) -> dict[str, Any]:
    row = typical.typical_row(model, at)
    if at and axis.name in at:
        raise InputError(f"{axis.name!r} varies along the horizontal axis. Take it out of at=.")
    return row


def _require_kind(model: Model, kind: str) -> None:
    one_of(f"kind of curve for {model.family.name!r}", kind, quantities(model))


def _is_response(kind: str) -> bool:
    return kind == "mean" or kind in _SYMBOLS


def _shifts(axis: Axis, count: int) -> Floats:
    spacing = 0 if axis.levels is None else min(0.8 / count, 0.25)
    return spacing * (np.arange(count) - (count - 1) / 2)


def _bands(axis: Axis, fit: Fit, level: float) -> str:
    return f"{'Bands' if axis.levels is None else 'Bars'}: {canvas.interval_name(fit, level)}s."


def _finish(
    ax: Axes, model: Model, axis: Axis, kind: str, notes: list[str], by: str | None = None
) -> Axes:
    title = _TITLES.get(kind, kind.replace("_", " ").capitalize())
    canvas.label(ax, axis.name, canvas.response_name(model) if _is_response(kind) else title)
    if axis.levels is not None:
        canvas.name_ticks(ax, [typical.shown(level) for level in axis.levels])
    if kind == "icc":
        # From zero, so that a near-constant correlation does not look like a trend.
        ax.update_datalim([(axis.places[0], 0)])
        ax.autoscale_view()
    canvas.legend(ax, by)
    canvas.footnote(ax, *notes)
    return ax
