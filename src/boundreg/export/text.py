"""A grid for a terminal."""

import textwrap
from collections.abc import Iterable

from rich.cells import cell_len

from boundreg.export.grid import Grid
from boundreg.report.rendering import WIDTH

_GAP = "  "


def as_text(grid: Grid) -> str:
    indent = _GAP if grid.has_sections else ""
    widths, flush_left = grid.widths(), grid.flush_left

    def aligned(texts: Iterable[str]) -> str:
        padded = []
        for text, width, left in zip(texts, widths, flush_left, strict=True):
            room = " " * (width - cell_len(text))
            padded.append(text + room if left else room + text)
        return indent + _GAP.join(padded)

    def start(column: int) -> int:
        return len(indent) + sum(widths[:column]) + len(_GAP) * column

    spanners = ""
    for name, first, count in grid.spanners():
        room = start(first + count) - start(first) - len(_GAP) - cell_len(name) + len(name)
        spanner = f" {name} ".center(room, "-") if room > len(name) + 1 else name
        spanners += " " * (start(first) - cell_len(spanners)) + spanner
    rule = "-" * (start(len(widths)) - len(_GAP))
    lines = [grid.caption, spanners, aligned(grid.header), rule]
    for heading, cells in grid.lines():
        lines += [heading, aligned(cell.text for cell in cells)]
    lines += [rule, *textwrap.wrap(grid.footnote, max(len(rule), WIDTH), break_on_hyphens=False)]
    return "\n".join(line.rstrip() for line in lines if line)
