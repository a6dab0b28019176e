"""Arrow's CSV reader, for files whose rows need not be equally long."""

from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from boundreg.errors import InputError
from boundreg.io.layout import Row, is_blank

_LONGEST_ROW = 2**26


class Split:
    """The rows of `width` cells as columns, and the others one by one, numbered from 1."""

    def __init__(self, text: bytes, separator: str, width: int) -> None:
        keys = [str(position) for position in range(width)]
        by_width: dict[int, dict[int, str]] = defaultdict(dict)

        def set_aside(row: Any) -> str:
            by_width[row.actual_columns][row.number] = row.text
            return "skip"

        try:
            self.columns = pyarrow.csv.read_csv(
                pa.py_buffer(text or b"\n"),
                # On threads, the reader does not number the rows.
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=_LONGEST_ROW, column_names=keys
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(keys, pa.string()), check_utf8=False
                ),
            ).columns
        except pa.ArrowInvalid as error:
            raise InputError(f"A row is too long ({error}). Check the quotes.") from None
        self.others: dict[int, list[str]] = {}
        for other_width, texts in by_width.items():
            again = Split("\n".join(texts.values()).encode(), separator, other_width)
            self.others |= zip(texts, again.cells().values(), strict=True)
        numbers = np.arange(1, len(self.columns[0]) + len(self.others) + 1)
        self.numbers = np.delete(numbers, np.fromiter(self.others, np.int64) - 1)

    def cells(self, chosen: Any = slice(None)) -> dict[int, list[str]]:
        """The rows of `columns` in a slice or a mask, and all the others."""
        is_run = isinstance(chosen, slice)
        columns = (cells[chosen] if is_run else cells.filter(chosen) for cells in self.columns)
        rows = map(list, zip(*(cells.to_numpy() for cells in columns), strict=True))
        return dict(zip(self.numbers[chosen].tolist(), rows, strict=True)) | self.others

    def rows(self, chosen: Any = slice(None)) -> list[Row]:
        """The same, trimmed and in order, without those that are empty."""
        found = sorted(self.cells(chosen).items())
        rows = (Row(number, [cell.strip() for cell in cells]) for number, cells in found)
        return [row for row in rows if any(row.cells)]

    def keep_data(self, header: int) -> None:
        """Drop the rows down to this one, and the empty rows of `columns`."""
        self.others = {number: cells for number, cells in self.others.items() if number > header}
        first = int(np.searchsorted(self.numbers, header, side="right"))
        self.columns, self.numbers = [cells[first:] for cells in self.columns], self.numbers[first:]
        empty = np.ones(len(self.numbers), dtype=bool)
        for cells in self.columns:
            if empty.any():
                empty &= is_blank(cells)
        if empty.any():
            self.columns = [cells.filter(~empty) for cells in self.columns]
            self.numbers = self.numbers[~empty]
