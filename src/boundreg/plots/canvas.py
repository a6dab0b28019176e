"""What all plots share: axes, colours, and labels that keep clear of each other and the data."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.ticker import AutoLocator
from matplotlib.transforms import BboxTransformTo, ScaledTranslation, Transform

from boundreg.errors import InputError
from boundreg.fitting.fitted import Fitted
from boundreg.plots.lettering import (
    SpacedLocator,
    abridged,
    font_size,
    literal,
    text_width,
    wrapped,
)

# Arguments for matplotlib.
Keywords = dict[str, Any]

SIZE = (6.4, 4.2)
# Okabe and Ito's palette. Vermilion is kept for rows that stand out.
BLUE, ALERT, GREY = "#0072B2", "#D55E00", "#757575"
# None stands for the colour of text, which shows on a dark style as black does on a light one.
_COLOURS: tuple[str | None, ...] = (
    BLUE,
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    None,
    "#8C6D1F",
)
# From Tol's muted palette, for the series after those.
_COLOURS += ("#332288", "#999933", "#882255", "#44AA99", "#AA4499")
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^DvP"
MOST_SERIES = 12
_SMALLEST_FONT = 5.5


class Style(NamedTuple):
    """Series differ in more than colour, so that they survive printing in grey."""

    colour: str
    dashes: str
    marker: str


def style(number: int) -> Style:
    colour = _COLOURS[number % len(_COLOURS)] or rcParams["text.color"]
    return Style(colour, _DASHES[number % len(_DASHES)], _MARKERS[number % len(_MARKERS)])


def axes(ax: Axes | None, rows: int = 0, columns: int = 0) -> Axes:
    """The user's axes, or those of a new figure with room for so many rows or columns of labels."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size_for(rows, columns), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    return ax


def size_for(rows: int, columns: int = 0) -> tuple[float, float]:
    width = min(max(SIZE[0], 1.2 + 0.2 * columns), 2 * SIZE[0])
    return width, max(2.4, 1.4 + 0.24 * rows) if rows else SIZE[1]


def room(ax: Axes) -> tuple[float, float]:
    """The axes' width and height in points, once a layout has made way for long tick labels."""
    width, height = np.multiply(ax.get_position().size, ax.figure.bbox.size) * 72 / ax.figure.dpi

    def excess(labels: list[Text]) -> float:
        return max(
            [0, *(text_width(t.get_text(), font_size(t.get_fontsize())) - 30 for t in labels)]
        )

    slanted = [text for text in ax.get_xticklabels() if text.get_rotation()]
    return max(width - excess(ax.get_yticklabels()), 90), max(height - excess(slanted), 90)


def number_ticks(ax: Axes, *, whole: bool = False) -> None:
    steps = [1, 2, 5, 10] if whole else [1, 2, 2.5, 5, 10]
    ax.xaxis.set_major_locator(SpacedLocator(steps=steps, integer=whole))


def label(ax: Axes, x: str, y: str = "") -> None:
    if isinstance(ax.xaxis.get_major_locator(), AutoLocator):
        number_ticks(ax)
    (width, height), size = room(ax), font_size(rcParams["axes.labelsize"])
    ax.set_xlabel(wrapped(abridged([x], 100)[0], width, size), usetex=False)
    ax.set_ylabel(wrapped(abridged([y], 80)[0], height, size), usetex=False)


def footnote(ax: Axes, *sentences: str) -> None:
    """Adds small print under the axes. Its gid is "note", for users who would drop it."""
    for earlier in [text for text in ax.texts if text.get_gid() == "note"]:
        sentences = (str(earlier.get_label())[1:], *sentences)
        earlier.remove()
    if not (text := " ".join(dict.fromkeys(filter(None, sentences)))):
        return
    ax.annotate(
        wrapped(text, room(ax)[0], font_size("small")),
        (0.5, 0),
        (0, -5),
        xycoords=ax.xaxis.label,
        textcoords="offset points",
        ha="center",
        va="top",
        fontsize="small",
        color=GREY,
        gid="note",
        # Unwrapped, for the next note. Legends pass over what starts with an underscore.
        label=f"_{text}",
        usetex=False,
    )


def legend(ax: Axes, title: str | None = None, *, above: float = 0) -> None:
    """Over the axes and any strip of `above` points, where it hides nothing. Columns fill it."""
    handles, names = ax.get_legend_handles_labels()
    if not handles:
        _reserve(ax, above)
        return
    size, width = font_size("small"), room(ax)[0]
    entries = sorted((text_width(name, size) + 3.2 * size for name in names), reverse=True)
    lines = -(-len(names) // max(int((np.cumsum(entries) <= width).sum()), 1))
    box = ax.legend(
        handles,
        names,
        title=title and literal(title),
        ncols=-(-len(names) // lines),
        loc="lower left",
        bbox_to_anchor=(0, above / 72),
        bbox_transform=_corner(ax),
        alignment="left",
        frameon=False,
        fontsize=size,
        title_fontsize=size,
        borderaxespad=0,
        handlelength=1.8,
        handletextpad=0.4,
        columnspacing=1,
        labelspacing=0.3,
    )
    for text in (box.get_title(), *box.get_texts()):
        text.set_usetex(False)
    _reserve(ax, above + (1.4 * (lines + bool(title)) + 0.5) * size)


def _corner(ax: Axes) -> Transform:
    """Inches from the top left of the axes."""
    return ax.figure.dpi_scale_trans + ScaledTranslation(0, 1, BboxTransformTo(ax.bbox))


def _reserve(ax: Axes, points: float) -> None:
    """A title that the user adds keeps clear of child axes, though not of a legend."""
    if points:
        ax.inset_axes((0, 0, 0.01, points / 72), transform=_corner(ax)).set_axis_off()


def dots(count: int) -> Keywords:
    """Markers that shrink and fade as rows grow many, and that keep a vector file small."""
    crowding = max(count / 100, 1)
    return {
        "linestyle": "none",
        "markersize": max(5 / crowding**0.22, 1.2),
        "markeredgewidth": 0,
        "alpha": max(0.65 / crowding**0.25, 0.1),
        "rasterized": count > 2_000,
    }


def name_ticks(ax: Axes, names: Sequence[object]) -> None:
    """Levels along the horizontal axis, at 0, 1, 2, ...: upright if they fit, or else slanted."""
    size, slot = font_size(rcParams["xtick.labelsize"]), room(ax)[0] / (len(names) + 0.2)
    ax.set_xlim(-0.6, len(names) - 0.4)
    for longest in (60, 20):
        texts = [wrapped(name, slot - 4, size, cut=False) for name in abridged(names, longest)]
        if all(text_width(text, size) <= slot - 4 and text.count("\n") < 3 for text in texts):
            ax.set_xticks(range(len(names)), texts, usetex=False)
            return
    # Lines of text need 1.2 times their size, measured across them.
    angle, across = (45, slot / 1.7) if slot / 1.7 >= 0.8 * size else (90, slot / 1.2)
    step = math.ceil(_SMALLEST_FONT / across)
    ax.set_xticks(
        range(0, len(names), step),
        [literal(name) for name in abridged(names, 20)[::step]],
        fontsize=min(size, step * across),
        rotation=angle,
        rotation_mode="anchor",
        ha="right",
        va="top" if angle == 45 else "center",
        usetex=False,
    )


def name_lines(ax: Axes, names: Sequence[object]) -> None:
    """Names down the vertical axis, at 0, 1, 2, ..."""
    across = room(ax)[1] / (len(names) + 0.2) / 1.15
    step = math.ceil(_SMALLEST_FONT / across)
    ax.set_yticks(
        range(0, len(names), step),
        [literal(name, 100) for name in abridged(names, 32)[::step]],
        fontsize=min(font_size(rcParams["ytick.labelsize"]), step * across),
        usetex=False,
    )


def named(things: Any, kind: type, noun: str, example: str) -> dict[str, Any]:
    """`{name: thing}`, checked. One thing alone gets an empty name."""
    if isinstance(things, kind):
        return {"": things}
    listed = list(things.values()) if isinstance(things, Mapping) else []
    if not listed or not all(isinstance(thing, kind) for thing in listed):
        raise InputError(f"Give a {noun}, or several by name, such as {example}.")
    require_few(len(listed), f"{noun.lower()}s", "Plot some of them at a time.")
    return {str(name): thing for name, thing in things.items()}


def named_fits(fits: Any) -> dict[str, Fitted]:
    return named(fits, Fitted, "Fit", "{'plain': plain, 'robust': robust}")


def require_few(count: int, what: str, remedy: str, most: int = MOST_SERIES) -> None:
    if count > most:
        raise InputError(f"One plot can tell {most} {what} apart, not {count:,}. {remedy}")
