"""A predictor along the horizontal axis: its levels, or its values on a linear or a log scale."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from boundreg.analysis.prediction.sweeps import Axis
from boundreg.analysis.wording import shown
from boundreg.arrays import Floats
from boundreg.plots import canvas

# On a log axis, zero stands this share of the other values' span to their left.
_GAP = 0.22


def placed(axis: Axis, places: Floats, shift: Floats | float = 0) -> Floats:
    """Where these are drawn. A log axis has no 0, so its controls stand apart, as a level does."""
    if axis.levels is not None:
        return places + shift
    if not axis.is_logarithmic:
        return places
    low, high = _span(axis)
    return np.where(places == 0, low / max(high / low, 2) ** (_GAP - 0.1 * shift), places)


def jittered(axis: Axis, width: float, shift: Floats | float = 0) -> Floats:
    """Rows of one level are spread sideways, evenly and the same way every time."""
    golden = (np.arange(len(axis.places)) * 0.6180339887) % 1
    return placed(axis, axis.places, shift + (width * (golden - 0.5) if axis.levels else 0))


def shifts(count: int) -> Floats:
    """How far to the side of a level each of several series stands."""
    return min(0.8 / count, 0.25) * (np.arange(count) - (count - 1) / 2)


def columns(axis: Axis) -> int:
    return len(axis.levels or ())


def draw_scale(ax: Axes, axis: Axis) -> None:
    if axis.levels is not None:
        canvas.name_ticks(ax, [shown(level) for level in axis.levels])
    elif axis.is_logarithmic:
        _draw_log_scale(ax, axis)
    else:
        canvas.number_ticks(ax, whole=not (axis.places % 1).any())


def _span(axis: Axis) -> tuple[float, float]:
    assert axis.logged is not None
    positive = axis.logged[axis.logged > 0]
    return positive.min(), positive.max()


def _draw_log_scale(ax: Axes, axis: Axis) -> None:
    low, high = _span(axis)
    zero, margin = placed(axis, np.zeros(1))[0], max(high / low, 2) ** 0.05
    ax.set_xscale("log")

    def within(locator: LogLocator | MaxNLocator) -> list[float]:
        return [t for t in locator.tick_values(low, high) if low / margin <= t <= high * margin]

    locators = [LogLocator(subs=subs, numticks=7) for subs in ((1,), (1, 3), (1, 2, 5))]
    ticks = next((t for t in map(within, locators) if len(t) >= 3), within(MaxNLocator(4)))
    names = [f"{tick:,g}" for tick in ticks]
    ax.set_xticks(within(LogLocator(subs="auto", numticks=99)), [], minor=True)
    if has_controls := not np.all(axis.logged):
        ticks, names = [zero, *ticks], ["0", *names]
        ax.axvline(np.sqrt(zero * low), color=canvas.GREY, ls=":", lw=0.8, zorder=0, gid="break")
    ax.set_xticks(ticks, names)
    ax.set_xlim((zero if has_controls else low) / margin, high * margin)
