r"""A grid as a LaTeX table, to \input into a paper."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from pylatexenc.latexencode import unicode_to_latex

from boundreg.errors import some, warn
from boundreg.export.grid import Grid

# More rows than this do not fit on a page.
_ROWS_OF_A_PAGE = 40
# Latin, Greek, punctuation and the commonest signs, whose commands need no package.
_SPELT = re.compile("[ -\u0148\u014a-\u017e\u0391-\u03c9–—‘’“”•…€→−∞≈≠≤≥]+")
# The library leaves these to the font, which may join them or draw another sign.
_LEFT_TO_THE_FONT = {"|": r"\textbar{}", "`": r"\textasciigrave{}", "--": "-{}-"}


def document(grids: Sequence[Grid]) -> bytes:
    body = "\n\n".join("\n".join(_table(grid)) for grid in grids)
    if foreign := dict.fromkeys(character for character in body if not character.isascii()):
        warn(
            f"The table has characters that pdfLaTeX may lack ({some(foreign)}). Use LuaLaTeX or "
            "XeLaTeX with a font that has them, or replace them with labels=."
        )
    packages = "booktabs, graphicx" + ", longtable" * (r"\begin{longtable}" in body)
    return f"% Needs \\usepackage[T1]{{fontenc}} \\usepackage{{{packages}}}\n{body}\n".encode()


def _table(grid: Grid) -> list[str]:
    sides = "".join("l" if left else "r" for left in grid.flush_left)
    caption = [rf"\caption{{{_escaped(grid.caption)}}}"] if grid.caption else []
    head, body, note = list(_head(grid)), list(_body(grid)), _escaped(grid.footnote)
    if len(body) > _ROWS_OF_A_PAGE:
        return [
            rf"\begin{{longtable}}{{{sides}}}",
            *(rf"{line} \\" for line in caption),
            *(*head, r"\endfirsthead", *head, r"\endhead", r"\bottomrule", r"\endfoot"),
            *body,
            r"\end{longtable}",
            rf"{{\noindent\footnotesize {note}\par}}",
        ]
    return [
        *(r"\begin{table}[htbp]", r"\centering", *caption, r"\smallskip"),
        rf"\sbox0{{\begin{{tabular}}{{{sides}}}",
        *(*head, *body, r"\bottomrule"),
        r"\end{tabular}}",
        r"\ifdim\wd0>\linewidth \sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi",
        rf"\usebox0\par\smallskip\parbox{{\wd0}}{{\raggedright\footnotesize {note}}}",
        r"\end{table}",
    ]


def _head(grid: Grid) -> Iterator[str]:
    yield r"\toprule"
    if spanners := list(grid.spanners()):
        names = (rf"\multicolumn{{{n}}}{{c}}{{{_escaped(name)}}}" for name, _, n in spanners)
        yield _row([""] * len(grid.stubs) + list(names))
        yield "".join(rf"\cmidrule(lr){{{first + 1}-{first + n}}}" for _, first, n in spanners)
    yield _row(list(map(_escaped, grid.header)))
    yield r"\midrule"


def _body(grid: Grid) -> Iterator[str]:
    flush_left, indent = grid.flush_left, r"\quad " if grid.has_sections else ""
    for heading, cells in grid.lines():
        if heading:
            yield _row([rf"\multicolumn{{{len(cells)}}}{{l}}{{\emph{{{_escaped(heading)}}}}}"])
        yield indent + _row(
            [
                _escaped(cell.text) if left else _escaped(cell.text).replace("-", "$-$")
                for cell, left in zip(cells, flush_left, strict=True)
            ]
        )


def _row(cells: Sequence[str]) -> str:
    text = " & ".join(cells)
    # After a rule or the end of a row, LaTeX would take these for the start of an argument.
    return ("{}" if text.lstrip().startswith(("[", "*", "(")) else "") + text + r" \\"


def _escaped(text: str) -> str:
    def spelt(match: re.Match[str]) -> str:
        return unicode_to_latex(match[0], unknown_char_warning=False)

    text = _SPELT.sub(spelt, unicodedata.normalize("NFC", text))
    text = re.sub(r"\\ensuremath\{([<>])\}", r"$\1$", text)
    return re.sub(r"(?<!\\)(\||`|--)", lambda match: _LEFT_TO_THE_FONT[match[0]], text)
