"""One series along a predictor: a line with a band, or points with bars."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from boundreg.analysis.prediction.sweeps import Axis
from boundreg.arrays import Flags, Floats
from boundreg.plots import horizontal
from boundreg.plots.canvas import Keywords, Style

OPEN_POINTS = "Open points have no interval: their estimates are at a boundary."


@dataclass(frozen=True)
class Series:
    axis: Axis
    places: Floats
    look: Style
    # The levels of a factor are drawn this far to the side, to make room for other series.
    shift: float = 0

    @property
    def x(self) -> Floats:
        return horizontal.placed(self.axis, self.places, self.shift)

    @property
    def apart(self) -> Flags:
        """The places that no line joins: levels, a lone value, and a log axis's controls."""
        controls = (self.places == 0) & self.axis.is_logarithmic
        return controls | (self.axis.levels is not None) | ((~controls).sum() == 1)

    def draw(self, ax: Axes, values: Floats, name: str, gid: str, shade: float = 0.2) -> list[str]:
        """`values` are the estimates, lower ends and upper ends. Returns notes for the reader."""
        x, apart, colour = self.x, self.apart, self.look.colour
        line: Keywords = {"color": colour, "label": name, "gid": gid, "zorder": 3}
        if not apart.all():
            y, *ends = values[:, ~apart]
            ax.plot(x[~apart], y, linestyle=self.look.dashes, linewidth=2, **line)
            if shade:
                ax.fill_between(x[~apart], *ends, color=colour, alpha=shade, lw=0, gid="band")
            line |= {"label": "", "gid": "control"}
        if not apart.any():
            return []
        x, (y, *ends) = x[apart], values[:, apart]
        point: Keywords = {"ls": "none", "marker": self.look.marker, "ms": 7 if len(x) < 12 else 5}
        ax.plot(x, y, mec=ax.get_facecolor(), mew=0.6, **point, **line)
        if not shade:
            return []
        ax.vlines(x, *ends, color=colour, lw=2 if len(x) < 12 else 1.3, zorder=2.5, gid="band")
        if not (bare := np.isfinite(y) & np.isnan(ends).any(axis=0)).any():
            return []
        ax.plot(x[bare], y[bare], mec=colour, mfc=ax.get_facecolor(), zorder=4, gid="open", **point)
        return [OPEN_POINTS]

    def draw_range(self, ax: Axes, ends: Floats, name: str) -> None:
        """A pale band for new responses."""
        x, apart = self.x, self.apart
        pale: Keywords = {"color": self.look.colour, "gid": "predictive", "zorder": 0.5}
        if not apart.all():
            ax.fill_between(x[~apart], *ends[:, ~apart], alpha=0.1, lw=0, label=name, **pale)
        if apart.any():
            name = name if apart.all() else ""
            ax.vlines(x[apart], *ends[:, apart], alpha=0.2, linewidth=8, label=name, **pale)
