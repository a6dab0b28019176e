"""What was observed against what was predicted: points that should lie on the diagonal."""

from typing import Literal

from matplotlib.axes import Axes

from boundreg.analysis.categories import CATEGORY
from boundreg.analysis.checking.at_a_glance import fitted_means
from boundreg.analysis.checking.scores import calibration as calibration_table
from boundreg.analysis.wording import percent, response_name
from boundreg.arrays import TableLike
from boundreg.fitting.fitted import Fitted
from boundreg.plots import canvas
from boundreg.plots.canvas import GREY, Keywords, style
from boundreg.plots.lettering import abridged, literal
from boundreg.plots.rows import mark_unusual


def calibration(
    fit: Fitted,
    responses: dict[str, Fitted],
    data: TableLike | None,
    kind: Literal["mean", "quantile"],
    bins: int,
    level: float,
    groups: str | None,
    ax: Axes | None,
) -> Axes:
    whole = calibration_table(fit, data, kind, bins=bins, level=level, groups=groups)
    tables = [whole.xs(name, level=CATEGORY) if name else whole for name in responses]
    ax = canvas.axes(ax)
    for number, (name, table) in enumerate(zip(_names(responses), tables, strict=True)):
        x, (colour, _, marker) = table["predicted"], style(number)
        ax.vlines(x, table["lower"], table["upper"], color=colour, linewidth=1.5, gid="band")
        ax.plot(x, table["observed"], marker, color=colour, ms=5, label=name, gid="calibration")
    whose = "the rows used" if data is None else "the new rows"
    if kind == "mean":
        _finish(ax, f"Predicted {_outcome(responses)}", f"Observed {_outcome(responses)}")
        what = f"Means in bins of {whose}, by their prediction."
    else:
        _finish(ax, "Level of the predicted quantile", "Share of responses below it")
        what = f"Over {whose}."
    canvas.footnote(ax, what, f"Bars: {percent(level)} intervals, which should cross the line.")
    return ax


def shares(responses: dict[str, Fitted], ax: Axes | None) -> Axes:
    ax = canvas.axes(ax)
    for number, (name, fit) in enumerate(zip(_names(responses), responses.values(), strict=True)):
        colour, _, marker = style(number)
        x, y = fitted_means(fit), fit.model.support.in_declared_units(fit.model.observed.shares)
        look: Keywords = canvas.dots(fit.rows) | {"color": colour, "marker": marker}
        ax.plot(x, y, label=name, gid="data", **look)
        mark_unusual(ax, fit, x, y)
    _finish(ax, f"Fitted {_outcome(responses)}", f"Observed {_outcome(responses)}")
    return ax


def _names(responses: dict[str, Fitted]) -> list[str]:
    return [literal(name, 100) for name in abridged(list(responses))]


def _outcome(responses: dict[str, Fitted]) -> str:
    first, *others = responses.values()
    return "share" if others else response_name(first.model)


def _finish(ax: Axes, x: str, y: str) -> None:
    low = min(ax.get_xlim()[0], ax.get_ylim()[0])
    high = max(ax.get_xlim()[1], ax.get_ylim()[1])
    ax.plot([low, high], [low, high], color=GREY, linewidth=0.8, zorder=0, gid="diagonal")
    ax.set(xlim=(low, high), ylim=(low, high))
    canvas.label(ax, x, y)
    canvas.legend(ax)
