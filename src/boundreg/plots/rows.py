"""The rows used, drawn behind a curve, and which of them stand out."""

import numpy as np
from matplotlib.axes import Axes

from boundreg.analysis.checking.unusual import unusual_rows
from boundreg.analysis.prediction.scenarios import in_declared_units
from boundreg.analysis.prediction.sweeps import Axis
from boundreg.arrays import Floats, Ints
from boundreg.fitting.fitted import Fitted
from boundreg.plots.canvas import ALERT, GREY, Keywords, dots, literal, style

_MOST_RANGES = 1_000
_MOST_NAMED = 6
_MEANINGS = {"weight": "weight below 0.5", "probability": "outlier (probability > 0.5)"}


def mark_unusual(ax: Axes, fit: Fitted, x: Floats, y: Floats) -> None:
    flags, _, score_name, _ = unusual_rows(fit)
    if not (count := int(flags.sum())):
        return
    size, edge = (8, 1.3) if count <= 50 else (4, 0.7) if count <= 500 else (2.5, 0.4)
    ring: Keywords = {
        "mfc": "none",
        "mec": ALERT,
        "ms": size,
        "mew": edge,
        "rasterized": count > 2_000,
    }
    ax.plot(
        x[flags], y[flags], "o", label=_MEANINGS[score_name], gid="outliers", zorder=1.5, **ring
    )
    if count <= _MOST_NAMED:
        name_rows(ax, fit, np.flatnonzero(flags), x, y)


def name_rows(ax: Axes, fit: Fitted, rows: Ints, x: Floats, y: Floats) -> None:
    for row in rows:
        name = literal(fit.model.design.frame.index[row], 16)
        ax.annotate(
            name, (x[row], y[row]), (6, 3), textcoords="offset points", size="x-small", usetex=False
        )


def jittered(axis: Axis, width: float) -> Floats:
    """Rows of one level are spread sideways, evenly and the same way every time."""
    if axis.levels is None:
        return axis.places
    golden = (np.arange(len(axis.places)) * 0.6180339887) % 1
    return axis.places + width * (golden - 0.5)


def draw_rows(ax: Axes, fit: Fitted, x: Floats, series: Ints | None = None) -> list[str]:
    """Points, or ranges for censored rows. Returns what a reader must be told about them."""
    model = fit.model
    y = in_declared_units(model, model.observed.shares)
    low, high = in_declared_units(model, model.observed.written_ends)
    wide = high > low
    ranges = np.flatnonzero(wide)
    step = max(-(-len(ranges) // _MOST_RANGES), 1)
    codes = np.full(fit.rows, -1) if series is None else series
    for code in np.unique(codes):
        colour, _, marker = (GREY, "", "o") if code < 0 else style(code)
        exact, some = (codes == code) & ~wide, ranges[::step][codes[ranges[::step]] == code]
        look: Keywords = dots(fit.rows) | {"color": colour, "marker": marker, "zorder": 1}
        ax.plot(x[exact], y[exact], gid="data", **look)
        if some.size:
            look = {"color": colour, "alpha": dots(len(ranges) // step)["alpha"] * 0.7, "zorder": 1}
            ax.vlines(x[some], low[some], high[some], linewidth=1, gid="ranges", **look)
    notes = []
    if ranges.size:
        notes.append("Vertical lines are censored rows.")
    if step > 1:
        notes.append(f"One in {step:,} of them is drawn.")
    if np.ptp(model.observed.weights):
        notes.append("Points are not sized by their weights.")
    return notes
