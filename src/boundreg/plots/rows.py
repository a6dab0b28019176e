"""The rows used, drawn behind a curve, and which of them stand out."""

import numpy as np
from matplotlib.axes import Axes

from boundreg.analysis.checking.unusual import unusual_rows
from boundreg.analysis.prediction.scenarios import in_declared_units
from boundreg.arrays import Floats, Ints
from boundreg.fitting.fitted import Fitted
from boundreg.plots import canvas
from boundreg.plots.canvas import ALERT, GREY, Keywords, dots, style
from boundreg.plots.lettering import font_size, literal, text_width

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
    """Rows whose names would overprint share one label. Call it once the scales are set."""
    ax.autoscale_view()
    spots = (ax.transScale + ax.transLimits).transform(np.column_stack([x[rows], y[rows]]))
    size, (width, height) = font_size("x-small"), canvas.room(ax)
    names = [literal(name, 16) for name in fit.model.design.frame.index[rows]]
    labels: list[list[int]] = []

    def reach(members: list[int]) -> float:
        return (text_width(", ".join(names[k] for k in members), size) + 10) / width

    for k in np.argsort(spots[:, 0]):
        for members in labels:
            across, up = np.abs(spots[k] - spots[members[0]])
            if across < reach([*members, k]) and up * height < 1.5 * size:
                members.append(k)
                break
        else:
            labels.append([k])
    for members in labels:
        row, side = rows[members[0]], 1 if spots[members[0], 0] + reach(members) < 1 else -1
        ax.annotate(
            ", ".join(names[k] for k in members),
            (x[row], y[row]),
            (6 * side, 3),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            size=size,
            usetex=False,
        )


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
        if code >= 0:
            # Paler than the fitted means, which have the same colour and shape.
            look["alpha"] *= 0.6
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
