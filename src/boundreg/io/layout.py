"""Find the table among a file's rows: its header, its column names and where it ends."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boundreg.errors import InputError, plural, some, warn
from boundreg.io.numerals import looks_like_number

ROWS_SEARCHED = 200
GIVE_HEADER_ROW = "give the row of column names with header_row= (--header-row)"


class StoredNumber(str):
    """A cell that a workbook holds as a number, written with a point and without grouping."""


class Row(NamedTuple):
    """A row's trimmed cells, and its number as a spreadsheet shows it."""

    number: int
    cells: list[str]

    def filled(self) -> list[int]:
        return [position for position, cell in enumerate(self.cells) if cell]

    def numbers(self) -> list[str]:
        return [cell for cell in self.cells if looks_like_number(cell)]

    def __str__(self) -> str:
        return f"row {self.number} ({some((repr(cell[:40]) for cell in self.cells if cell), 4)})"


@dataclass(frozen=True)
class Grid:
    """Named columns of text, each row's number in the file, and a text file's separator."""

    columns: dict[str, pa.ChunkedArray]
    rows: np.ndarray
    separator: str | None
    # For a workbook's columns, which cells are stored numbers.
    stored: dict[str, np.ndarray] = field(default_factory=dict)


def find_header(rows: Sequence[Row], header_row: int | None) -> Row:
    """The row of column names, among rows that are not empty."""
    if not rows:
        raise InputError("It is empty.")
    if header_row is not None:
        for row in rows:
            if row.number == header_row:
                return row
        raise InputError(f"There are no column names in row {header_row}: {GIVE_HEADER_ROW}.")
    rows = rows[:ROWS_SEARCHED]
    header = _names_at_or_above(_first_full_row(rows), rows)
    for row in rows[: rows.index(header)]:
        if len(row.filled()) > 1 and not _is_set_apart(row, header):
            warn(
                f"The column names were taken from {header}, and {row} was left out. "
                f"To confirm or change that, {GIVE_HEADER_ROW}."
            )
            break
    return header


def _first_full_row(rows: Sequence[Row]) -> Row:
    """The first row that spans the table and is not a title."""
    wide = [row for row in rows if len(row.filled()) > 1] or rows
    sample = wide[len(wide) // 2 :]
    counts = Counter(position for row in sample for position in row.filled())
    busy = sorted(position for position, count in counts.items() if 2 * count > len(sample))
    needed = set(busy[1:] or busy)  # a first column of row names often has no name
    full = [row for row in rows if needed.issubset(row.filled())] or rows
    for position, (row, below) in enumerate(pairwise(full), 1):
        if not (_is_set_apart(row, below) and _leads_to_names(full[position:])):
            return row
    return full[-1]


def _leads_to_names(rows: Sequence[Row]) -> bool:
    """Whether, after any 'key:' and comment rows, a row of text stands over rows with numbers."""
    first, *others = [row for row in rows if not _is_remark(row)] or rows[-1:]
    return not first.numbers() and "NA" not in first.cells and any(map(Row.numbers, others))


def _is_remark(row: Row) -> bool:
    first = row.cells[row.filled()[0]]
    return first.startswith("#") or first.endswith(":")


def _is_set_apart(row: Row, below: Row) -> bool:
    """Whether a row is a comment, a 'key:' and its value, or has a gap under it."""
    return _is_remark(row) or below.number > row.number + 1


def _names_at_or_above(row: Row, rows: Sequence[Row]) -> Row:
    """`row`, unless it holds data: then the header above it has left some columns unnamed."""
    if not row.numbers():
        return row
    position = rows.index(row)
    for above in reversed(rows[:position]):
        if len(above.filled()) > 1 and not above.numbers() and not above.cells[0].startswith("#"):
            return above
    # Years and sample numbers do name columns, beside a name that is not one of the levels.
    below = {cell for other in rows[position + 1 :] for cell in other.cells}
    names = set(row.cells) - set(row.numbers()) - below - {""}
    if names and all(number.isdigit() for number in row.numbers()):
        return row
    raise InputError(
        f"The table starts with {row}, which looks like data and not like column names. "
        f"Add a row of names, or {GIVE_HEADER_ROW}, or check separator= (--separator)."
    )


def without_footer(rows: Sequence[Row], header: Row) -> Sequence[Row]:
    """The rows of data, without the notes under them. Warns of what it leaves out."""
    end = len(rows)
    while end and len(header.filled()) > 1 and is_note(rows[end - 1]):
        end -= 1
    # With nothing to set it apart, a lone label is a row whose other cells are missing.
    while 0 < end < len(rows) and _continues(rows[end], rows[end - 1]):
        end += 1
    if end in (0, len(rows)):
        return rows
    warn(f"Left out {plural(len(rows) - end, 'row')} of notes under the table, from {rows[end]}.")
    return rows[:end]


def is_note(row: Row) -> bool:
    """Whether a row at the end would be a note under the table."""
    return len(row.filled()) == 1 and not row.numbers()


def _continues(row: Row, above: Row) -> bool:
    marked = row.cells[0].startswith(("#", "*")) or ": " in row.cells[0]
    return not marked and row.number == above.number + 1 and len(row.cells) == len(above.cells)


def grid_of_rows(names: Sequence[str], rows: Sequence[Row], separator: str | None) -> Grid:
    """The grid of rows whose cells lie under `names`. Short rows are filled with empty cells."""
    columns = [
        pa.chunked_array([[row.cells[at] if at < len(row.cells) else "" for row in rows]], "string")
        for at in range(len(names))
    ]
    grid = grid_of_columns(names, columns, np.array([row.number for row in rows]), separator)
    if separator is not None:
        return grid
    stored = {
        name: np.array([isinstance(row.cells[at], StoredNumber) for row in rows])
        for at, name in enumerate(column_names(names))
    }
    return replace(grid, stored=stored)


def grid_of_columns(
    names: Sequence[str],
    columns: Sequence[pa.ChunkedArray],
    rows: np.ndarray,
    separator: str | None,
) -> Grid:
    """The grid of these columns, less the unnamed ones that are empty or only number the rows."""
    if not len(rows):
        raise InputError("It has no rows of data under the column names.")
    kept = {
        name: cells
        for at, (name, cells) in enumerate(zip(column_names(names), columns, strict=True))
        if names[at] or not (is_blank(cells).all() or (at == 0 and _counts_rows(cells)))
    }
    return Grid(kept, rows, separator)


def is_blank(cells: pa.ChunkedArray) -> np.ndarray:
    """Which cells hold nothing but spaces."""
    return pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells)).to_numpy()


def _counts_rows(cells: pa.ChunkedArray) -> bool:
    """Whether these are the row numbers that R (from 1) and pandas (from 0) write."""
    try:
        numbers = cells.cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        return False
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def column_names(header: Sequence[str]) -> list[str]:
    """Names on one line with single spaces. The third column, if unnamed, is `column_3`."""
    names = [
        unicodedata.normalize("NFC", " ".join(name.split())) or f"column_{position}"
        for position, name in enumerate(header, 1)
    ]
    repeated = [repr(name) for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(
            f"More than one column is named {some(repeated)}. Rename them, or {GIVE_HEADER_ROW}."
        )
    return names
