"""A prediction over two predictors, as a map."""

from collections.abc import Collection
from numbers import Real

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from boundreg.analysis.pieces import NotApplicable
from boundreg.analysis.prediction.averages import compared_levels, predictors
from boundreg.analysis.prediction.maps import average_map, near_rows
from boundreg.analysis.prediction.quantities import quantities
from boundreg.analysis.prediction.settings import At, Setting
from boundreg.analysis.prediction.sweeps import Axis
from boundreg.analysis.wording import interval_name, percent, response_name
from boundreg.arrays import Flags, Floats
from boundreg.errors import InputError, fraction, one_of
from boundreg.fitting.fitted import Fitted
from boundreg.model.model import Model
from boundreg.plots import canvas
from boundreg.plots.lettering import abridged, literal
from boundreg.plots.lines import reads_of, title_of

_STEPS, _SHADES = 61, 12
# Each as a combination of the estimate and the ends of its interval, and its words.
_SHOWN = {
    "estimate": ((1, 0, 0), ""),
    "lower": ((0, 1, 0), "Lower end"),
    "upper": ((0, 0, 1), "Upper end"),
    "width": ((0, -1, 1), "Width"),
}


def surface(
    fit: Fitted,
    names: tuple[str | None, str | None],
    kind: str,
    show: str,
    at: At,
    level: float,
    reach: float,
    data: bool,
    ax: Axes | None,
) -> Axes:
    model, reads = fit.model, reads_of(fit.model, kind)
    combination, words = _SHOWN[one_of("choice for show", show, _SHOWN)]
    across, up = _axes(model, names, reads)
    setting, level = Setting.of(model, at), fraction("level", level)
    if varied := {across.name, up.name} & set(setting.held):
        raise InputError(f"{varied.pop()!r} varies over the map. Take it out of at=.")
    places = np.column_stack([across.places, up.places])[_rows_of_levels(setting)]
    grid = np.stack(np.meshgrid(_steps(across), _steps(up)), axis=-1)
    spans = np.ptp(grid, axis=(0, 1))
    if not isinstance(reach, Real) or not reach >= 1 / (_STEPS - 1):
        raise InputError(f"reach must be 0.02 or more, as a share of the axes, not {reach!r}.")
    near = near_rows(places / spans, grid / spans, reach)
    cells = pd.DataFrame(grid[near], columns=[across.name, up.name])
    found = average_map(setting.sample(reads), fit.estimate, cells, quantities(model)[kind], level)
    heights = np.full(near.shape, np.nan)
    heights[near] = sum(sign * own for sign, own in zip(combination, found, strict=True) if sign)
    title, known = title_of(response_name(model), kind), heights[np.isfinite(heights)]
    if not known.size:
        raise InputError(f"The fit has no {show} here. Choose other values for at=.")
    if np.allclose(known, known[0], rtol=1e-9, atol=0):
        raise NotApplicable(
            f"{title} is the same at every {across.name} and {up.name}, so it has no map. "
            "Choose another kind, or other predictors."
        )
    ax = canvas.axes(ax)
    _draw(
        ax,
        grid,
        heights,
        f"{title}: {words.lower()}" if words else title,
        "cividis" if show == "width" else "viridis",
    )
    if data:
        ax.plot(*places.T, "o", color="black", gid="rows", **_small_dots(len(places)))
    canvas.label(ax, across.name, up.name)
    canvas.footnote(
        ax,
        f"{words} of the {interval_name(fit, level=level)}." if words else "",
        setting.note(reads, across.name, up.name),
        "" if near.all() else f"Blank: further from any row than {percent(reach)} of the axes.",
    )
    return ax


def _axes(
    model: Model, names: tuple[str | None, str | None], reads: Collection[str]
) -> tuple[Axis, Axis]:
    """By default the variables of a surface, or else the first numeric predictors."""
    numeric = [n for n in predictors(model) if compared_levels(model, n, reads) is None]
    sides = sorted(model.design.sides.items(), key=lambda pair: pair[0] not in reads)
    smooths = (own for _, side in sides for own in side.smooths if len(own.variables) == 2)
    usual = [name for own in smooths for variable in own.variables for name, _ in variable.uses]
    spare = (n for n in dict.fromkeys([*usual, *numeric]) if n in numeric and n not in names)
    x, y = (next(spare, None) if name is None else name for name in names)
    if x is None or y is None:
        raise NotApplicable("A map needs two numeric predictors. Use plot.curve().")
    if x == y:
        raise InputError(f"{x!r} is on both axes. Choose another predictor for one.")
    across, up = (Axis.of(model, name, reads, log=False) for name in (x, y))
    for axis in (across, up):
        if axis.levels is not None:
            raise InputError(
                f"{axis.name!r} has levels, and a map needs numbers. Use plot.curve() with by=."
            )
    return across, up


def _steps(axis: Axis) -> Floats:
    return np.linspace(axis.places.min(), axis.places.max(), _STEPS)


def _rows_of_levels(setting: Setting) -> Flags:
    """Where a factor with surfaces of its own is held, only that level's rows support the map."""
    design = setting.model.design
    smooths = (own for side in design.sides.values() for own in side.smooths)
    held = {name for own in smooths if own.by for name, _ in own.by.uses if name in setting.held}
    own = [design.frame[name] == setting.held[name] for name in held & set(design.factors)]
    rows = np.logical_and.reduce([setting.model.observed.weights > 0, *own])
    return rows if rows.any() else setting.model.observed.weights > 0


def _draw(ax: Axes, grid: Floats, heights: Floats, title: str, colours: str) -> None:
    shades = ax.contourf(*grid.transpose(2, 0, 1), heights, _SHADES, cmap=colours)
    shades.set_gid("surface")
    ax.contour(shades, colors="white", linewidths=0.4, alpha=0.6)
    bar = ax.figure.colorbar(shades, ax=ax)
    bar.set_label(literal(abridged([title], 50)[0], 100), usetex=False)
    bar.outline.set_visible(False)
    ax.ticklabel_format(useOffset=False, scilimits=(-4, 8))
    ax.locator_params(nbins=6)


def _small_dots(count: int) -> canvas.Keywords:
    look = canvas.dots(count)
    return look | {"markersize": 0.6 * look["markersize"]}
