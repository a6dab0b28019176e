"""The rows used, drawn behind a curve, and which of them stand out."""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.axes import Axes

from boundreg.analysis.checking.membership import outlier_probabilities
from boundreg.analysis.prediction.scenarios import in_declared_units
from boundreg.analysis.streams import within_budget
from boundreg.arrays import Flags, Floats, Ints
from boundreg.plots.canvas import ALERT, GREY, Keywords, dots, literal, style
from boundreg.plots.typical import Axis
from boundreg.result import Fit

_MOST_RANGES = 1_000
_MOST_NAMED = 6


def with_fewer_draws(fit: Fit, evaluations: int = 20_000_000, fewest: int = 100) -> Fit:
    """The fit, with its draws `within_budget`."""
    fewer = within_budget(fit.estimate, fit.rows, evaluations, fewest)
    return fit if fewer is fit.estimate else Fit(fit.model, replace(fit.estimation, estimate=fewer))


class Unusual(NamedTuple):
    """The rows that the family or the method sets aside."""

    flags: Flags
    meaning: str = ""
    # Each row's probability of being an outlier, or its weight.
    scores: Floats | None = None
    score_name: str = ""


# A report draws many plots of one fit, and each rings the same rows.
_unusual: WeakKeyDictionary[Fit, Unusual] = WeakKeyDictionary()


def unusual_rows(fit: Fit) -> Unusual:
    if fit not in _unusual:
        _unusual[fit] = _find_unusual(fit)
    return _unusual[fit]


def _find_unusual(fit: Fit) -> Unusual:
    if fit.tuning is not None:
        weights = fit.weights()["weight"].to_numpy()
        return Unusual(weights < 0.5, "weight below 0.5", weights, "weight")
    if fit.model.family.is_mixture:
        chances = outlier_probabilities(fit.model, with_fewer_draws(fit).estimate)
        if chances is not None:
            return Unusual(chances > 0.5, "outlier (probability > 0.5)", chances, "probability")
    return Unusual(np.zeros(fit.rows, bool))


def mark_unusual(ax: Axes, fit: Fit, x: Floats, y: Floats) -> None:
    flags, meaning, *_ = unusual_rows(fit)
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
    ax.plot(x[flags], y[flags], "o", label=meaning, gid="outliers", zorder=1.5, **ring)
    if count <= _MOST_NAMED:
        name_rows(ax, fit, np.flatnonzero(flags), x, y)


def name_rows(ax: Axes, fit: Fit, rows: Ints, x: Floats, y: Floats) -> None:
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


def draw_rows(ax: Axes, fit: Fit, x: Floats, series: Ints | None = None) -> str:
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
    notes = ["Vertical lines are censored rows." * bool(ranges.size)]
    notes.append(f"One in {step:,} of them is drawn." * (step > 1))
    notes.append("Points are not sized by their weights." * bool(np.ptp(model.observed.weights)))
    return " ".join(filter(None, notes))
