"""Read a table from a file, as people save or type it."""

from __future__ import annotations

import os
from collections.abc import Collection
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from boundreg.errors import InputError, one_of, warn, whole_number
from boundreg.memory import explaining_shortage

if TYPE_CHECKING:
    import pandas as pd

_PARQUET_SIGNATURE = b"PAR1\x15"
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@explaining_shortage
def read_table(
    path: str | os.PathLike[str],
    *,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    text: str | Collection[str] = (),
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file, whichever its content shows it to be.

    Whatever is not given is worked out from the file. Where the file leaves it open, an
    `InputError` names the argument that settles it. `12.5%` reads as 12.5, but an Excel cell
    that is only formatted as 12.5% reads as the 0.125 that it stores.

    Args:
        path: The file.
        separator: The character between a text file's columns, or "tab" or "space".
        decimal: The decimal mark, "." or ",".
        header_row: The row of column names, counted from 1.
        sheet: A workbook's sheet, by name or counted from 1.
        encoding: A text file's encoding, if it is neither Unicode nor Windows-1252.
        text: Columns of labels, such as `007`, that are not to be read as numbers.

    Returns:
        The table, with its rows numbered from 0.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("cover.csv").write_text("Survey\\n\\nsite;cover\\nnorth;12,5\\nsouth;3\\n")
        >>> br.read_table("cover.csv")["cover"].tolist()
        [12.5, 3.0]
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"read_table needs the path of a file, not a {type(path).__name__}.")
    if decimal is not None:
        one_of("decimal mark", decimal, (".", ","))
    if header_row is not None:
        header_row = whole_number("header_row", header_row, 1)
    text = {text} if isinstance(text, str) else set(text)
    try:
        content = _read_bytes(path)
        table = _read_content(content, separator, decimal, header_row, sheet, encoding, text)
    except InputError as error:
        raise InputError(f"Cannot read {os.fspath(path)}. {error}") from error.__cause__
    from boundreg.design.cautions import totals_row_of_table

    # Said here too, as totals may be refused for their size before a fit can warn of them.
    for message in totals_row_of_table(table):
        warn(message)
    return table


def _read_bytes(path: str | os.PathLike[str]) -> bytes:
    file = Path(os.path.expanduser(path))
    try:
        return file.read_bytes()
    except FileNotFoundError:
        raise InputError(f"There is no such file in {file.absolute().parent}.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{getattr(error, 'strerror', None) or error}.") from error


def _read_content(
    content: bytes,
    separator: str | None,
    decimal: str | None,
    header_row: int | None,
    sheet: str | int | None,
    encoding: str | None,
    text: Collection[str],
) -> pd.DataFrame:
    from boundreg.io.columns import to_frame
    from boundreg.io.delimited import read_delimited
    from boundreg.io.workbooks import read_workbook

    if content.startswith(_PARQUET_SIGNATURE):
        return _read_parquet(content)
    if content.startswith(_WORKBOOK_SIGNATURES):
        return to_frame(read_workbook(content, sheet, header_row), decimal, text)
    return to_frame(read_delimited(content, encoding, separator, header_row), decimal, text)


def _read_parquet(content: bytes) -> pd.DataFrame:
    import pyarrow.parquet

    from boundreg.design.tables import arrow_to_frame
    from boundreg.io.csv_output import with_named_index_as_columns
    from boundreg.io.layout import column_names

    try:
        table = pyarrow.parquet.ParquetFile(BytesIO(content)).read()
        table.validate(full=True)
        frame = with_named_index_as_columns(arrow_to_frame(table))
    except Exception as error:  # damaged metadata can raise nearly anything
        raise InputError(f"It is a damaged Parquet file ({error}). Save it again.") from error
    if frame.empty:
        raise InputError("It has no rows of data.")
    return frame.set_axis(column_names([str(name) for name in frame.columns]), axis="columns")
