"""Grids as the tables of a Word document, with a journal's three rules."""

import io
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt

from boundreg.export.grid import Grid

_FONT, _SIZE, _SMALLEST = "Times New Roman", 10, 7
# The width of an average character in font sizes, and of a cell's margins in points.
_CHARACTER, _PADDING = 0.53, 12
_ROWS_OF_A_PAGE = 25
_SHORT_SIDE, _LONG_SIDE, _MARGIN = Inches(8.5), Inches(11), Inches(1)
_LEFT, _CENTRE, _RIGHT = (
    WD_ALIGN_PARAGRAPH.LEFT,
    WD_ALIGN_PARAGRAPH.CENTER,
    WD_ALIGN_PARAGRAPH.RIGHT,
)


def document(grids: Sequence[Grid]) -> bytes:
    file = docx.Document()
    about, page = file.core_properties, file.sections[0]
    about.author = about.comments = ""
    about.created = about.modified = datetime.now(UTC)
    page.left_margin = page.right_margin = _MARGIN
    room = _SHORT_SIDE - 2 * _MARGIN
    if any(sum(_widths(grid.widths(), _SIZE - 2)) > room for grid in grids):
        page.orientation, room = WD_ORIENT.LANDSCAPE, _LONG_SIDE - 2 * _MARGIN
        page.page_width, page.page_height = _LONG_SIDE, _SHORT_SIDE
    normal = file.styles["Normal"]
    normal.font.name, normal.font.size = _FONT, Pt(_SIZE)
    normal.paragraph_format.space_before = normal.paragraph_format.space_after = Pt(1.5)
    normal.paragraph_format.line_spacing = 1
    for grid in grids:
        _add(file, grid, room)
    stream = io.BytesIO()
    file.save(stream)
    return stream.getvalue()


def _widths(characters: Sequence[int], size: float) -> list[int]:
    return [Pt(count * size * _CHARACTER + _PADDING) for count in characters]


def _fitted(grid: Grid, room: int) -> tuple[int, list[int]]:
    """The largest font at which the table fits, and its columns. In the smallest, names wrap."""
    characters = grid.widths()
    for size in range(_SIZE, _SMALLEST - 1, -1):
        if sum(widths := _widths(characters, size)) <= room:
            return size, widths
    while sum(widths) > room:
        widths = [min(width, int(0.95 * max(widths))) for width in widths]
    return size, widths


def _add(file: Any, grid: Grid, room: int) -> None:
    size, widths = _fitted(grid, room)
    sides = [_LEFT if left else _RIGHT for left in grid.flush_left]
    caption = file.add_paragraph()
    caption.add_run(grid.caption).bold = True
    caption.paragraph_format.keep_with_next = True
    table = file.add_table(0, len(widths))
    table.autofit = False
    for column, width in zip(table.columns, widths, strict=True):
        column.width = width

    def write(cell: Any, text: str, side: WD_ALIGN_PARAGRAPH) -> Any:
        paragraph = cell.paragraphs[0]
        paragraph.alignment, run = side, paragraph.add_run(text)
        run.font.size = Pt(size)
        paragraph.paragraph_format.keep_with_next = len(grid.rows) <= _ROWS_OF_A_PAGE
        return run

    def add_row(texts: Sequence[str] = ()) -> Any:
        cells = table.add_row().cells
        for cell, text, side in zip(cells, texts, sides, strict=False):
            write(cell, text, side)
        return cells

    if spanners := list(grid.spanners()):
        cells = add_row()
        for name, first, count in spanners:
            write(merged := cells[first].merge(cells[first + count - 1]), name, _CENTRE)
            _rule([merged], "bottom")
    add_row(grid.header)
    for row in table.rows:
        row._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))  # repeats on each page
    _rule(table.rows[0].cells, "top")
    _rule(table.rows[-1].cells, "bottom")
    for heading, values in grid.lines():
        if heading:
            cells = add_row()
            write(merged := cells[0].merge(cells[-1]), heading, _LEFT).italic = True
            merged.paragraphs[0].paragraph_format.keep_with_next = True
        cells = add_row([value.text for value in values])
        if grid.has_sections:
            cells[0].paragraphs[0].paragraph_format.left_indent = Pt(_PADDING / 2)
    _rule(cells, "bottom")
    note = file.add_paragraph()
    note.add_run(grid.footnote).font.size = Pt(min(size, _SIZE - 1))
    note.paragraph_format.space_after = Pt(2 * _SIZE)


def _rule(cells: Sequence[Any], side: str) -> None:
    """The library has no call for a border. A top one must come before a bottom one."""
    for properties in {cell._tc.get_or_add_tcPr() for cell in cells}:
        if (borders := properties.find(qn("w:tcBorders"))) is None:
            properties.append(borders := OxmlElement("w:tcBorders"))
        line = OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): "6"})
        borders.insert(0 if side == "top" else len(borders), line)
