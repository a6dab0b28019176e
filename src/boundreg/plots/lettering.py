"""Users' names as text that is drawn as written and fits its room. Sizes are in points."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import chain, takewhile

import numpy as np
from matplotlib import rcParams
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import MaxNLocator

_LONGEST_NAME = 48
# A name may be broken or cut after each of these.
_WORD = re.compile(r"[^\s_:/-]*[\s_:/-]*")
# Widths in ems, of matplotlib's default font, which is among the widest.
_WIDTHS = {**dict.fromkeys("fijlrt I.,:;()[]/|'-", 0.36), **dict.fromkeys("mwMW%…", 0.97)}


def literal(text: object, longest: int = _LONGEST_NAME) -> str:
    """Text that matplotlib neither typesets as mathematics nor leaves out of a legend.

    Draw it with `usetex=False`: LaTeX would read a % or a _ in it, and lacks most scripts.
    """
    plain = _shortened("".join(c if c.isprintable() else " " for c in str(text)), longest)
    if rcParams["text.parse_math"]:
        plain = plain.replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{plain}" if plain.startswith("_") else plain


def font_size(size: str | float) -> float:
    return FontProperties(size=size).get_size_in_points()


def text_width(text: str, size: float) -> float:
    """An estimate, as a figure has no renderer until it is drawn."""

    def ems(c: str) -> float:
        if unicodedata.east_asian_width(c) in "WF":
            return 1.0
        return _WIDTHS.get(c, 0.72 if c.isupper() else 0.62)

    return size * max(sum(map(ems, line)) for line in text.split("\n"))


def wrapped(text: str, room: float, size: float, *, cut: bool = True) -> str:
    """`literal` lines that fit the room. A wider word breaks at its _ or -, or else is `cut`."""
    parts = re.findall(r"\S+\s*", text)
    for smaller in (_WORD, re.compile(r"\S\s*")) if cut else (_WORD,):
        split = (smaller.findall(p) if text_width(p.rstrip(), size) > room else [p] for p in parts)
        parts = list(filter(None, chain(*split)))
    lines = [""]
    for part in parts:
        if lines[-1] and text_width((lines[-1] + part).rstrip(), size) > room:
            lines.append("")
        lines[-1] += part
    return "\n".join(literal(line.rstrip(), len(text)) for line in lines)


def abridged(names: Sequence[object], longest: int = _LONGEST_NAME) -> list[str]:
    """Long names lose the words that all of them share, then their middles, but stay distinct."""
    texts = [str(name) for name in names]
    if len(set(texts)) > 1 and max(map(len, texts)) > longest:
        texts = _without_shared_ends(texts)
    while len({_shortened(text, longest) for text in texts}) < len(set(texts)):
        longest += 2
    return [_shortened(text, longest) for text in texts]


class SpacedLocator(MaxNLocator):
    """Horizontal ticks whose labels fit. Matplotlib's own assume about three digits."""

    def __call__(self) -> Sequence[float]:
        axis = self.axis
        assert isinstance(axis, Axis)
        size = font_size(rcParams["xtick.labelsize"])
        scale = 72 * axis.axes.bbox.width / axis.axes.figure.dpi / np.ptp(axis.get_view_interval())
        for bins in range(max(min(axis.get_tick_space(), 9), 1), 0, -1):
            self.set_params(nbins=bins)
            ticks = list(super().__call__())
            texts = axis.get_major_formatter().format_ticks(ticks)
            # Under LaTeX or mathtext, the digits come wrapped in commands.
            widest = max(text_width(re.sub(r"[$\\{}a-z]", "", text), size) for text in texts)
            if widest + size < scale * (ticks[1] - ticks[0]):
                break
        return ticks


def _without_shared_ends(texts: list[str]) -> list[str]:
    words = [_WORD.findall(text)[:-1] for text in texts]
    spare = max(min(map(len, words)) - 1, 0)
    start = min(_shared(words), spare)
    end = min(_shared([own[::-1] for own in words]), spare - start)
    before, after = "…" if start else "", "…" if end else ""
    return [before + "".join(own[start : len(own) - end]).rstrip() + after for own in words]


def _shared(words: list[list[str]]) -> int:
    return len(list(takewhile(lambda same: len(set(same)) == 1, zip(*words, strict=False))))


def _shortened(text: str, longest: int) -> str:
    if len(text) <= longest:
        return text
    return f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
