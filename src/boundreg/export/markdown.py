"""A grid as a pipe table, for GitHub, Pandoc and Quarto."""

import re
from collections.abc import Sequence

from tabulate import tabulate

from boundreg.export.grid import Grid

# What would start emphasis, code, a link, mathematics, a citation, an attribute or a new cell.
_SPECIAL = re.compile(r"[\\`*\[\]{}|~^$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
# A backslash does not disarm a tag in every dialect. "< 0.001" is no tag in any.
_TAG = re.compile(r"<(?! )")


def document(grids: Sequence[Grid]) -> bytes:
    return "\n".join(map(_as_markdown, grids)).encode()


def _as_markdown(grid: Grid) -> str:
    header = list(map(_escaped, grid.header))
    for name, first, count in grid.spanners():
        # A pipe table has one row of headings.
        for column in range(first, first + count):
            header[column] = f"{_escaped(name)}: {header[column]}"
    rows = []
    for heading, cells in grid.lines():
        if heading:
            rows.append([f"**{_escaped(heading)}**", *[""] * (len(header) - 1)])
        rows.append([_escaped(cell.text) for cell in cells])
    sides = ["left" if left else "right" for left in grid.flush_left]
    blocks = [tabulate(rows, header, "pipe", disable_numparse=True, colalign=sides)]
    if grid.caption:
        blocks.insert(0, f"**{_escaped(grid.caption)}**")
    if grid.footnote:
        blocks.append(f"*Note.* {_escaped(grid.footnote)}")
    return "\n\n".join(blocks) + "\n"


def _escaped(text: str) -> str:
    return _TAG.sub("&lt;", _SPECIAL.sub(r"\\\g<0>", text.strip()).replace("&", "&amp;"))
