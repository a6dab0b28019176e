"""Three parts of a composition as points in a triangle."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from boundreg.analysis.checking.at_a_glance import fitted_means
from boundreg.analysis.margins import chosen_responses, responses
from boundreg.analysis.pieces import NotApplicable
from boundreg.analysis.prediction.averages import predictors
from boundreg.analysis.prediction.curves import average_curve
from boundreg.analysis.prediction.quantities import quantities
from boundreg.analysis.prediction.settings import At
from boundreg.analysis.prediction.sweeps import Axis
from boundreg.analysis.wording import shown
from boundreg.arrays import Floats
from boundreg.errors import InputError, some
from boundreg.fitting.fitted import Fitted
from boundreg.plots import canvas
from boundreg.plots.canvas import BLUE, GREY, Keywords, style
from boundreg.plots.lettering import abridged, font_size, wrapped
from boundreg.plots.lines import series_names, setting_along

# Bottom left, bottom right and top.
_CORNERS = np.array([[0, 1, 0.5], [0, 0, np.sqrt(3) / 2]])
_GRID = (0.2, 0.4, 0.6, 0.8)


def ternary(
    fit: Fitted, variable: str | None, categories: Sequence[str] | None, at: At, ax: Axes | None
) -> Axes:
    parts = _three_parts(fit, categories)
    model = next(iter(parts.values())).model
    observed = _in_triangle(np.array([own.model.observed.shares for own in parts.values()]))
    look: Keywords = canvas.dots(fit.rows) | {"gid": "data", "zorder": 2}
    axis = Axis.of(model, variable) if variable is not None or predictors(model) else None
    ax, notes = canvas.axes(ax, rows=16), []
    _draw_triangle(ax, list(parts))
    if axis is None:
        ax.plot(*observed, marker="o", color=GREY, label="observed", **look)
        means = _in_triangle(np.array([fitted_means(own) for own in parts.values()]))
        ax.plot(*means.mean(axis=1), "o", color=BLUE, ms=8, label="fitted mean", gid="mean")
    else:
        values = axis.grid()[1]
        path = _in_triangle(np.array([_curve(own, axis, values, at) for own in parts.values()]))
        notes.append(setting_along(model, axis, at).note(model.family.means, axis.name))
        if axis.levels is None:
            ax.plot(*observed, marker="o", color=GREY, label="observed", **look)
            _draw_path(ax, path, axis.name, values)
        for number, name in enumerate(series_names(axis.name, axis.levels or ())):
            colour, _, marker = style(number)
            pale: Keywords = look | {
                "alpha": 0.6 * look["alpha"],
                "color": colour,
                "marker": marker,
            }
            ax.plot(*observed[:, axis.places == number], **pale)
            ax.plot(*path[:, number], marker, color=colour, ms=9, mec="w", label=name, gid="mean")
        if axis.levels:
            notes.insert(0, "Large points are fitted means.")
    if len(parts) < len(fit.model.responses):
        notes.append("The other categories are left out, and these three scaled to add up to one.")
    canvas.legend(ax, axis.name if axis and axis.levels else None)
    canvas.footnote(ax, "Each side's scale rises to 100% at its category's corner.", *notes)
    return ax


def _three_parts(fit: Fitted, categories: Sequence[str] | None) -> dict[str, Fitted]:
    names = list(responses(fit))
    if len(names) < 3:
        raise NotApplicable(
            "A ternary plot needs a composition of three categories or more, as in "
            "cbind(a, b, c) ~ x. Use plot.curve()."
        )
    if categories is None and len(names) > 3:
        raise InputError(
            f"A ternary plot shows three categories, and this fit has {len(names)} "
            f"({some(names, 10)}). Choose three, as in categories={names[:3]}."
        )
    if len(parts := chosen_responses(fit, categories, len(names))) != 3:
        raise InputError(f"Give three different categories, not {categories!r:.60}.")
    return parts


def _curve(part: Fitted, axis: Axis, values: list[object], at: At) -> Floats:
    mean = quantities(part.model)["mean"]
    sample = setting_along(part.model, axis, at).sample(mean.reads, axis.name)
    return average_curve(sample, part.estimate, axis.name, values, mean, 0.95)[0]


def _in_triangle(shares: Floats) -> Floats:
    """A row with none of the three parts has no place."""
    with np.errstate(invalid="ignore"):
        return _CORNERS @ (shares / shares.sum(axis=0))


def _draw_triangle(ax: Axes, names: list[str]) -> None:
    ax.plot(*_CORNERS[:, [0, 1, 2, 0]], color=GREY, linewidth=0.8, zorder=1)
    size, width = font_size("medium"), canvas.room(ax)[0]
    for k, name in enumerate(abridged(names, 40)):
        corner, after, before = (_CORNERS[:, (k + step) % 3] for step in range(3))
        # Each side carries the scale of the corner at its end, where that corner's lines meet it.
        outward = (corner + before) / 2 - after
        for share in _GRID:
            ends = [share * corner + (1 - share) * other for other in (before, after)]
            ax.plot(*np.transpose(ends), color=GREY, linewidth=0.4, alpha=0.4, zorder=0)
            _write(ax, f"{share:.0%}", ends[0], outward * [16, 10], size="x-small", color=GREY)
        text, top = wrapped(name, 0.4 * width, size), k == 2
        _write(ax, text, corner, [0, 4 if top else -4], va="bottom" if top else "top")
    ax.set(aspect="equal", xlim=(-0.2, 1.2), ylim=(-0.1, 0.95), xticks=[], yticks=[])
    ax.spines[:].set_visible(False)


def _write(ax: Axes, text: str, place: Floats, offset: Floats | list[int], **look: object) -> None:
    words: Keywords = {"ha": "center", "va": "center", "usetex": False} | look
    ax.annotate(
        text, (place[0], place[1]), (offset[0], offset[1]), textcoords="offset points", **words
    )


def _draw_path(ax: Axes, path: Floats, name: str, values: list[object]) -> None:
    ax.plot(*path, color=BLUE, linewidth=2, label="fitted mean", gid="mean", zorder=3)
    for end, fill in ((0, ax.get_facecolor()), (-1, BLUE)):
        label = series_names(name, [f"{name} = {shown(values[end])}"])[0]
        ax.plot(*path[:, end], "o", mec=BLUE, mfc=fill, ms=7, label=label, zorder=4)
