"""Read one sheet of an Excel or OpenDocument workbook as a grid of cells."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from boundreg.errors import InputError, some, unknown, warn
from boundreg.io import layout
from boundreg.io.layout import Grid, Row, StoredNumber

_STYLES_BYTES = 10_000_000
_PERCENT_STYLE = re.compile(
    rb'<cellXfs(?:(?!</cellXfs).)*?numFmtId="(?:9|10)"|formatCode="[^"]*[0#] ?%', re.DOTALL
)


def read_workbook(content: bytes, sheet: str | int | None, header_row: int | None) -> Grid:
    """The cells of the sheet asked for, or else of the only sheet that holds data."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with _refusing_damage():
        book = CalamineWorkbook.from_filelike(BytesIO(content))
        sheets = [one for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
        if sheet is None:
            names = [one.name for one in sheets if one.visible == SheetVisibleEnum.Visible]
        else:
            names = [_sheet_name(sheet, [one.name for one in sheets])]
        rows = _only_table({name: _rows(book, name) for name in names})
        has_percent_cells = _has_percent_style(content)
    if has_percent_cells:
        warn(
            "This workbook formats cells as percentages. Such a cell is read as the fraction that "
            "it stores, 0.125 for 12.5%, so its bounds are 0 and 1, not 0 and 100."
        )
    header = layout.find_header(rows, header_row)
    data = layout.without_footer(rows[rows.index(header) + 1 :], header)
    return layout.grid_of_rows(header.cells, data, separator=None)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the reader's Rust code is not an Exception
        raise InputError(
            f"It is damaged, password-protected or not a workbook ({error}). "
            "Save it again as .xlsx or CSV."
        ) from error


def _sheet_name(sheet: str | int, names: list[str]) -> str:
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    name = str(sheet) if sheet in names else by_number.get(str(sheet), str(sheet))
    if name not in names:
        raise unknown("sheet", sheet, names)
    return name


def _rows(book: Any, name: str) -> list[Row]:
    """A sheet's rows that are not empty."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    first = sheet.start[0] + 1 if sheet.start else 1
    rows = (
        Row(number, [_as_text(value) for value in values])
        for number, values in enumerate(sheet.to_python(preserve_errors=True), first)
    )
    return [row for row in rows if any(row.cells)]


def _as_text(value: Any) -> str:
    """A cell as a CSV file would hold it, so that both are read by the same rules."""
    if isinstance(value, float):
        return StoredNumber(repr(value).removesuffix(".0"))
    return str(getattr(value, "value", value)).strip()  # an error's value is like '#DIV/0!'


def _only_table(sheets: dict[str, list[Row]]) -> list[Row]:
    used = [name for name, rows in sheets.items() if rows]
    # Beside a sheet with numbers, one without any holds notes.
    tables = [name for name in used if any(row.numbers() for row in sheets[name])] or used
    if len(tables) > 1:
        raise InputError(
            f"It has several sheets with data: {some(map(repr, tables), 20)}. "
            "Choose one with sheet= (--sheet)."
        )
    return sheets[tables[0]] if tables else []


def _has_percent_style(content: bytes) -> bool:
    """Whether an .xlsx file has a percent format. The reader gives values without formats."""
    try:
        with zipfile.ZipFile(BytesIO(content)) as archive, archive.open("xl/styles.xml") as styles:
            return _PERCENT_STYLE.search(styles.read(_STYLES_BYTES)) is not None
    except (zipfile.BadZipFile, KeyError):
        return False
