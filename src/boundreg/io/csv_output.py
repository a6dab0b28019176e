"""Write a frame as a CSV file that is safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import os
from typing import TYPE_CHECKING, Any, TextIO

from boundreg.atomic import replacing
from boundreg.io.suffixes import CSV, refuse_other_formats

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(frame: pd.DataFrame, destination: str | os.PathLike[str] | TextIO) -> None:
    """Write `frame`, with the named levels of its index, to a path (atomically) or a text stream.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    if isinstance(destination, str | os.PathLike):
        refuse_other_formats(destination, CSV)
        with replacing(destination) as path, path.open("w", encoding="utf-8", newline="") as stream:
            write_csv(frame, stream)
        return
    table = with_named_index_as_columns(frame)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biufcmM":
            table.isetitem(position, table.iloc[:, position].astype(object).map(_inert))
    table.columns = [_inert(_flat_name(name)) for name in table.columns]
    # All text is quoted, or a spreadsheet set to semicolons would start a new cell inside it.
    table.to_csv(destination, index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def with_named_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy whose rows are numbered from 0, and whose first columns are the named index levels."""
    named = [level for level, name in enumerate(frame.index.names) if name is not None]
    if named:
        frame = frame.reset_index(level=named, allow_duplicates=True)
    return frame.reset_index(drop=True)


def _flat_name(name: Any) -> str:
    parts = name if isinstance(name, tuple) else (name,)
    return ":".join(str(part) for part in parts if part != "")


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
