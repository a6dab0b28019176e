"""What all plots share: axes, colours, and text that is drawn as it is written."""

import textwrap
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes

from boundreg.errors import InputError
from boundreg.fitting.fitted import Fitted

# Arguments for matplotlib.
Keywords = dict[str, Any]

SIZE = (6.4, 4.2)
# Okabe and Ito's palette. Vermilion is kept for rows that stand out.
BLUE, ALERT, GREY = "#0072B2", "#D55E00", "#757575"
# None stands for the colour of text, which shows on a dark style as black does on a light one.
_COLOURS = (BLUE, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", None, "#8C6D1F")
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^DvP"
MOST_SERIES = 12
_LONGEST_NAME = 48


class Style(NamedTuple):
    """Series differ in more than colour, so that they survive printing in grey."""

    colour: str
    dashes: str
    marker: str


def style(number: int) -> Style:
    colour = _COLOURS[number % len(_COLOURS)] or rcParams["text.color"]
    return Style(colour, _DASHES[number % len(_DASHES)], _MARKERS[number % len(_MARKERS)])


def axes(ax: Axes | None, rows: int = 0) -> Axes:
    """The user's axes, or those of a new figure with room for so many rows of labels."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size_for(rows), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    return ax


def size_for(rows: int) -> tuple[float, float]:
    return (SIZE[0], max(2.0, 1.2 + 0.24 * rows)) if rows else SIZE


def literal(text: object, longest: int = _LONGEST_NAME) -> str:
    """Text that matplotlib neither typesets as mathematics nor leaves out of a legend.

    Draw it with `usetex=False`: LaTeX would read a % or a _ in it, and lacks most scripts.
    """
    plain = "".join(c if c.isprintable() else " " for c in str(text))
    if len(plain) > longest:
        plain = f"{plain[: longest // 2]}…{plain[1 - longest // 2 :]}"
    if rcParams["text.parse_math"]:
        plain = plain.replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" * plain.startswith("_") + plain


def label(ax: Axes, x: str, y: str = "") -> None:
    ax.set_xlabel(literal(x, 80), usetex=False)
    ax.set_ylabel(literal(y, 56), usetex=False)


def footnote(ax: Axes, *sentences: str) -> None:
    """Small print under the axes. Its gid is "note", for users who would rather drop it."""
    if not (text := " ".join(filter(None, sentences))):
        return
    inches = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
    lines = textwrap.wrap(text, max(30, int(15.5 * inches)))
    ax.annotate(
        "\n".join(literal(line, 1000) for line in lines),
        (0.5, 0),
        (0, -5),
        xycoords=ax.xaxis.label,
        textcoords="offset points",
        ha="center",
        va="top",
        fontsize="small",
        color=GREY,
        gid="note",
        usetex=False,
    )


def legend(ax: Axes, title: str | None = None, *, beside: bool = False) -> None:
    handles, names = ax.get_legend_handles_labels()
    if not handles:
        return
    outside = beside or len(handles) > 7
    place: Keywords = (
        {"loc": "upper left", "bbox_to_anchor": (1, 1)} if outside else {"loc": "best"}
    )
    box = ax.legend(
        handles,
        names,
        title=title and literal(title),
        fontsize="small",
        title_fontsize="small",
        edgecolor="none",
        **place,
    )
    for text in (box.get_title(), *box.get_texts()):
        text.set_usetex(False)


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


def name_ticks(ax: Axes, names: list[Any]) -> None:
    """Levels along the horizontal axis, at 0, 1, 2, ..."""
    step = -(-len(names) // 30)
    shown = [literal(name, 24) for name in names[::step]]
    crowded = len(shown) * (max(map(len, shown)) + 1) > 48
    slant: Keywords = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(np.arange(0, len(names), step), shown, usetex=False, **slant if crowded else {})
    ax.set_xlim(-0.6, len(names) - 0.4)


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
