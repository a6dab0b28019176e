"""Grids as the sheets of a workbook. Numbers stay numbers, and text is never a formula."""

import io
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from xlsxwriter import Workbook

from boundreg.export.grid import Cell, Grid

_LINE_HEIGHT, _NARROWEST = 15, 9


def document(grids: Sequence[Grid]) -> bytes:
    stream = io.BytesIO()
    with Workbook(stream, {"in_memory": True}) as book:
        style = cache(lambda **properties: book.add_format(properties))
        for number, grid in enumerate(grids, 1):
            _fill(book.add_worksheet(f"Table {number}"), _with_ends_apart(grid), style)
    return stream.getvalue()


def _with_ends_apart(grid: Grid) -> Grid:
    columns = (replace(end, spanner=c.spanner) for c in grid.columns for end in c.ends or (c,))
    return replace(grid, columns=tuple(columns))


def _fill(sheet: Any, grid: Grid, style: Callable[..., Any]) -> None:
    def write(row: int, column: int, cell: Cell, **properties: Any) -> None:
        if cell.value is not None:
            digits = style(num_format=_number_format(cell.text), **properties)
            sheet.write_number(row, column, cell.value, digits)
        elif not cell.text:
            sheet.write_blank(row, column, None, style(**properties))
        elif cell.text.startswith("<r>"):
            # The library would take it, whole, for its own XML of formatted text.
            sheet.write_rich_string(row, column, "<", "r", cell.text[2:], style(**properties))
        else:
            sheet.write_string(row, column, cell.text, style(num_format="@", **properties))

    def across(row: int, first: int, count: int, text: str, **properties: Any) -> None:
        if count > 1:
            sheet.merge_range(row, first, row, first + count - 1, "", style(**properties))
        write(row, first, Cell(text), **properties)

    sides = ["left" if left else "right" for left in grid.flush_left]
    widths = [max(width, _NARROWEST) + 3 for width in grid.widths()]
    for column, width in enumerate(widths):
        sheet.set_column(column, column, width)
    row, indent = 0, int(grid.has_sections)
    if grid.caption:
        write(row, 0, Cell(grid.caption), bold=True)
        row += 1
    for name, first, count in (spanners := list(grid.spanners())):
        across(row, first, count, name, bold=True, align="center", bottom=1)
    row += bool(spanners)
    for column, text in enumerate(grid.header):
        write(row, column, Cell(text), bold=True, bottom=1, align=sides[column])
    sheet.freeze_panes(row + 1, 0)
    for heading, cells in grid.lines():
        if heading:
            write(row := row + 1, 0, Cell(heading), italic=True)
        row += 1
        for column, cell in enumerate(cells):
            write(row, column, cell, align=sides[column], indent=0 if column else indent)
    across(row + 1, 0, len(widths), grid.footnote, text_wrap=True, valign="top", top=1)
    sheet.set_row(row + 1, _LINE_HEIGHT * (1 + math.floor(1.1 * len(grid.footnote) / sum(widths))))
    sheet.fit_to_pages(1, 0)


def _number_format(text: str) -> str:
    """That which shows a number as this text does."""
    decimals = re.search(r"\.\d+", text)
    shape = "0" + ("." + "0" * (len(decimals[0]) - 1) if decimals else "")
    return f"{shape}E+00" if "e" in text else shape
