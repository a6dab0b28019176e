"""How each kind of response is drawn. No other file of plots or reports asks which it has."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes

from boundreg.arrays import Floats
from boundreg.families.supports import Support
from boundreg.model.model import Model
from boundreg.plots.canvas import Keywords, Style, number_ticks

_GRID, _MOST_STEMS = 400, 80


def overviews(model: Model) -> tuple[str, ...]:
    """The plots of all the rows at once, by their names in `Plots`."""
    if categories := len(model.margins):
        return ("shares", "ternary") if categories == 3 else ("shares",)
    return ("density",) if model.family.has_distribution else ()


def ruler_of(support: Support) -> "Ruler":
    return CountRuler() if support.is_discrete else Ruler()


class Ruler:
    """A continuous response along the horizontal axis. Counts override it."""

    noun, measure = "Proportion", "Density"

    def masses(self, bounds: Iterable[float]) -> list[float]:
        """Those of the bounds whose probability cannot be drawn among the other responses."""
        return list(bounds)

    def grid(self, sample: Floats, top: float) -> Floats:
        """Where to evaluate. Draws of regular rows show where a narrow distribution lies."""
        inside = sample[(sample > 0) & (sample < top)]
        inside = inside if inside.size else sample.ravel()
        y, near = _around(inside, top, 0), np.geomspace(1e-6, 1e-2, 25)
        # A density may rise without limit at a bound. That of outliers does, too late to matter.
        gaps = [near[0] if gap < near[-1] else 2e-3 for gap in (inside.min(), 1 - inside.max())]
        y = np.concatenate([y, near[near > y[0]], 1 - near[1 - near < y[-1]]])
        return np.unique(np.clip(y, gaps[0], 1 - gaps[1]))

    def draw(self, ax: Axes, x: Floats, y: Floats, look: Style, name: str, alone: bool) -> float:
        """Returns the height that the axes should reach."""
        _draw_curve(ax, x, y, look, name)
        if 0 < y.argmax() < len(x) - 1:
            return y.max()
        # A density may be infinite at a bound, and would flatten all the rest.
        inner = np.interp(np.linspace(x[0], x[-1], 101)[1:-1], x, y)
        return min(y.max(), 1.3 * inner.max())

    def edges(self, seen: Floats, wanted: Floats, bins: int) -> Floats:
        """Of a histogram over the range `seen`, and as much of that `wanted` as leaves it clear."""
        low, high = _widened(seen, wanted, np.ptp(seen) / 3)
        return np.linspace(low, high, bins + 1)

    def set_ticks(self, ax: Axes) -> None:
        pass


class CountRuler(Ruler):
    noun, measure = "Count", "Probability"

    def masses(self, bounds: Iterable[float]) -> list[float]:
        return []

    def grid(self, sample: Floats, top: float) -> Floats:
        if top <= _MOST_STEMS:
            return np.arange(top + 1.0)
        return np.unique(np.rint(_around(sample.ravel(), top, 2)))

    def draw(self, ax: Axes, x: Floats, y: Floats, look: Style, name: str, alone: bool) -> float:
        if len(x) > _MOST_STEMS + 1:
            _draw_curve(ax, x, y, look, name)
            return y.max()
        line: Keywords = {"color": look.colour, "label": name, "gid": "density", "lw": 1}
        ax.plot(x, y, marker=look.marker, ms=4.5, ls="none" if alone else ":", **line)
        if alone:
            ax.vlines(x, 0, y, color=look.colour, linewidth=1.5)
        return y.max()

    def edges(self, seen: Floats, wanted: Floats, bins: int) -> Floats:
        low, high = _widened(seen, wanted, np.ceil((np.ptp(seen) + 1) / 3))
        width = 1 if high - low < 30 else np.ceil((high - low + 1) / bins)
        return np.arange(low, high + width + 1, width) - 0.5

    def set_ticks(self, ax: Axes) -> None:
        number_ticks(ax, whole=True)


def _around(sample: Floats, top: float, margin: float) -> Floats:
    reach = 0.25 * np.ptp(sample) + margin
    low, high = max(sample.min() - reach, 0), min(sample.max() + reach, top)
    if high - low > 0.5 * top:
        low, high = 0, top
    return np.union1d(np.linspace(low, high, _GRID), np.quantile(sample, np.linspace(0, 1, _GRID)))


def _widened(seen: Floats, wanted: Floats, reach: float) -> Floats:
    return np.clip(wanted, seen - np.array([reach, 0]), seen + np.array([0, reach]))


def _draw_curve(ax: Axes, x: Floats, y: Floats, look: Style, name: str) -> None:
    ax.plot(x, y, color=look.colour, linestyle=look.dashes, linewidth=2, label=name, gid="density")
    ax.fill_between(x, y, color=look.colour, alpha=0.1, linewidth=0)
