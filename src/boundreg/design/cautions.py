"""Signs that a table is not what its owner thinks, as sentences for warnings."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from boundreg.arrays import Floats
from boundreg.design.columns import LONG_INTEGER, Column, factorize, name_rows, read_column
from boundreg.design.labels import bare, match_labels, near_matches
from boundreg.design.matrices import RandomBlock
from boundreg.design.rows import Rows
from boundreg.design.tokens import spell
from boundreg.errors import plural, some

_COLUMNS_SEARCHED = 50
_MISSING = "(missing)"
_TOTAL = re.compile(r"\W*((grand |sub-?)?total(s|e|es)?|sum|summe|gesamt|overall)\W*", re.I)


def numbers_stored_as_text(columns: Mapping[str, Column]) -> Iterator[str]:
    for name, column in columns.items():
        if column.was_text and isinstance(column.values, pd.Categorical):
            yield (
                f"Column {name!r} was read as categories, since different cells, as with '007' and "
                f"'7', are the same number. Write C({spell(name)}) to confirm, or make it numeric."
            )
        elif column.was_text:
            yield (
                f"Column {name!r} holds numbers stored as text, and was read as numbers. "
                f"If they are categories, write C({spell(name)})."
            )


def similar_levels(rows: Rows) -> Iterator[str]:
    for name, values in rows.columns.items():
        if not isinstance(values, pd.Categorical):
            continue
        spellings = defaultdict(list)
        for level in factorize(values)[1]:
            spellings[bare(str(level))].append(repr(level))
        if alike := [" and ".join(group) for group in spellings.values() if len(group) > 1]:
            yield (
                f"Column {name!r} has levels that differ only in case or spaces, or stray marks: "
                f"{some(alike)}. They count as different levels; if they are the same, correct the "
                "spelling."
            )


def rounded_labels(rows: Rows, names: Iterable[str]) -> Iterator[str]:
    """Judge the columns that serve as labels."""
    for name in dict.fromkeys(names):
        values = rows.columns[name]
        if values.dtype == np.float64 and np.abs(np.asarray(values)).max() >= LONG_INTEGER:
            yield (
                f"Column {name!r} holds labels as floats, which round whole numbers this long, so "
                "different labels may have become one. Read it as text or as 'Int64'."
            )


def unseen_groups(table: pd.DataFrame, blocks: Iterable[RandomBlock]) -> Iterator[str]:
    """The rows of a new table whose groups the fit says nothing of."""
    for block in {block.structure.grouping.label: block for block in blocks}.values():
        if block.codes is None:
            continue
        grouping, groups = block.structure.grouping, block.structure.unknown_groups(block.codes)
        if not (new := groups >= 0).any():
            continue
        columns = [read_column(table[name][new], "labels") for name in grouping.columns]
        labels = pd.DataFrame(dict(enumerate(map(_as_text, columns)))).drop_duplicates()
        slips = "".join(map(_slips, columns, (k for k, _ in grouping.steps), grouping.columns))
        yield (
            f"The fit has not seen {plural(len(np.unique(groups[new])), 'group')} of "
            f"{grouping.label!r}, in {name_rows(table.index, new)}: "
            f"{some(repr(':'.join(row)) for row in labels.itertuples(index=False))}. "
            f"Such rows are predicted as from new groups.{slips}"
        )


def _as_text(column: Column) -> np.ndarray:
    codes, levels = factorize(column.values)
    texts = np.array([*map(str, levels), _MISSING], object)[codes]
    return texts if column.missing is None else np.where(column.missing, _MISSING, texts)


def _slips(column: Column, known: list[Any], name: str) -> str:
    given = factorize(column.values)[1]
    return near_matches(compress(given, match_labels(given, known, name) < 0), known)


def totals_row(table: pd.DataFrame, rows: Rows, position: int) -> Iterator[str]:
    """Judge the last row used, which is at `position` in the table."""
    label = rows.index[-1]
    if sign := _total_label(table, label, position) or _column_sums(rows):
        yield (
            f"The last row ({label}) looks like a row of totals: {sign}. "
            "If it is not an observation, remove it."
        )


def totals_row_of_table(table: pd.DataFrame) -> Iterator[str]:
    """Judge a table's last row, before any model has chosen among its columns."""
    first = table.iloc[:, :_COLUMNS_SEARCHED]
    numbers = {
        name: column.to_numpy(np.float64, na_value=np.nan)
        for name, column in first.items()
        if column.dtype.kind in "iuf"
    }
    return totals_row(first, Rows(numbers, table.index), len(table) - 1)


def _total_label(table: pd.DataFrame, label: Any, position: int) -> str | None:
    if _says_total(label):
        return f"it is labelled {label!r}"
    for number, dtype in enumerate(table.dtypes.tolist()):
        cell = table.iat[position, number] if dtype.kind in "OU" else None
        # Where other rows have it too, it is an ordinary level.
        if _says_total(cell) and table.iloc[:, number].isin([cell]).sum() == 1:
            return f"its {table.columns[number]!r} is {cell!r}"
    return None


def _says_total(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_TOTAL.fullmatch(cell))


def _column_sums(rows: Rows) -> str | None:
    addends = {
        name: count
        for name, values in rows.columns.items()
        if values.dtype == np.float64 and (count := _addends_of_last(np.asarray(values))) >= 3
    }
    # A few small counts add up to the next by chance, so one short column is not enough.
    if len(addends) > 1 or sum(addends.values()) >= 8:
        return f"it holds the sum of the rows above in {some(map(repr, addends))}"
    return None


def _addends_of_last(values: Floats) -> int:
    """How many values other than zero add up to the last, if they do."""
    above, last = values[:-1], float(values[-1])
    if abs(last) <= np.abs(above[:100]).max(initial=0):
        return 0
    # Values of both signs can cancel to about the size of any one of them, by chance.
    if abs(last) < 1.5 * np.abs(above).max(initial=0) and above.min() < 0 < above.max():
        return 0
    with np.errstate(all="ignore"):
        is_sum = abs(above.sum() - last) <= 1e-3 * abs(last)  # totals are often rounded
    return int(np.count_nonzero(above)) if is_sum else 0
