"""Give each column of text cells its type: numbers, true and false, or text."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boundreg.design.columns import composed
from boundreg.design.tables import arrow_to_frame, header_spellings
from boundreg.errors import InputError, warn
from boundreg.io.layout import Grid
from boundreg.io.numerals import PROBED_CELLS, all_match, readings

_MISSING = ("", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NULL")
# These could name a level, so they are missing only where all else is a number. "None" is
# not among them: beside doses of 10 and 20 it is the control group.
_MISSING_AMONG_NUMBERS = (
    *_MISSING,
    *("na", "Na", "N/a", "n.a.", "N.A.", "NAN", "null", "Null", "missing", "Missing", "MISSING"),
    *("#NV", "#NULL!", "\\N", ".", "..", "-", "--", "–", "—", "?"),
)

Readings = dict[str, pa.ChunkedArray]


def to_frame(grid: Grid, decimal: str | None, text: Collection[str] = ()) -> pd.DataFrame:
    """The grid's columns, typed. One stray text cell keeps its whole column text."""
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        found = pool.map(_readings, grid.columns.values(), map(grid.stored.get, grid.columns))
        options = dict(zip(grid.columns, found, strict=True))
    options |= {name: {} for name in (*text, *header_spellings(grid.columns, text))}
    # A workbook's stored numbers say nothing of the mark in those that were typed as text.
    shown = {mark for one in options.values() if len(one) == 1 and grid.separator for mark in one}
    typed = {}
    for name, cells in grid.columns.items():
        mark = decimal or _decimal_mark(grid, name, options[name], shown)
        numbers = options[name].get(mark)
        if numbers is None and options[name]:
            warn(f"Column {name!r} is read as text: its decimal mark is not {decimal!r}.")
        if numbers is None or _would_merge_labels(name, cells, numbers, decimal):
            typed[name] = _text_or_booleans(cells)
        else:
            typed[name] = numbers
    return arrow_to_frame(pa.table(typed))


def _readings(cells: pa.ChunkedArray, stored: np.ndarray | None) -> Readings:
    """The mark is in doubt only for typed cells: stored numbers are the same under either."""
    if stored is None or not stored.any():
        return _text_readings(cells)
    with_commas = pc.if_else(pa.array(stored), pc.replace_substring(cells, ".", ","), cells)
    found = {".": _text_readings(cells).get("."), ",": _text_readings(with_commas).get(",")}
    return {mark: numbers for mark, numbers in found.items() if numbers is not None}


def _text_readings(cells: pa.ChunkedArray) -> Readings:
    def read(some_cells: pa.ChunkedArray) -> Readings:
        return readings(_with_missing(some_cells, _MISSING_AMONG_NUMBERS))

    # Most columns are settled without the cost of trimming every cell.
    if not read(pc.utf8_trim_whitespace(cells[:PROBED_CELLS])):
        return {}
    return read(cells) or read(pc.utf8_trim_whitespace(cells))


def _with_missing(cells: pa.ChunkedArray, spellings: Sequence[str]) -> pa.ChunkedArray:
    missing = pc.is_in(cells, pa.array(spellings))
    return pc.if_else(missing, None, cells) if pc.any(missing).as_py() else cells


def _decimal_mark(grid: Grid, name: str, options: Readings, shown: set[str]) -> str:
    """The mark that a column's own cells show, or else the one that the other columns show."""
    if len(options) < 2 or options["."].equals(options[","]):
        return next(iter(options), ".")
    row = pc.index(pc.not_equal(options["."], options[","]), True).as_py()
    cell = grid.columns[name][row].as_py().strip()
    # Semicolons are the sign of a country where 1.234 is likely to be over a thousand.
    likely = shown | {"."} if "." in cell and grid.separator != ";" else shown
    if len(likely) == 1:
        return next(iter(likely))
    point, comma = (f"{options[mark][row].as_py():g}" for mark in ".,")
    raise InputError(
        f"In column {name!r}, {cell!r} (row {grid.rows[row]}) could be {point} or {comma}. "
        f"Give the decimal mark: decimal='.' (--decimal .) for {point}, "
        f"or decimal=',' (--decimal ,) for {comma}."
    )


def _would_merge_labels(
    name: str, cells: pa.ChunkedArray, numbers: pa.ChunkedArray, decimal: str | None
) -> bool:
    """Whether labels such as 007 and 7, or 1.10 and 1.1, would become one number. Warns if so."""
    if _are_plain_integers(cells, numbers):
        return False
    for pattern, remedy in _label_patterns(decimal):
        first = slice(PROBED_CELLS)
        if not all_match(cells[first].filter(numbers[first].is_valid()), pattern):
            continue
        labels = pc.utf8_trim_whitespace(cells.filter(numbers.is_valid()))
        twins = _twins(labels, numbers.drop_null()) if all_match(labels, pattern) else []
        if twins:
            warn(f"Column {name!r} is read as text, to keep {' and '.join(twins)} apart. {remedy}")
            return True
    return False


def _label_patterns(decimal: str | None) -> list[tuple[str, str]]:
    serial = ("[0-9]+", "If they are the same number, write them alike.")
    # Numbering such as 1.9, 1.10, 2.1 never has the 0.5 or 1.05 that measurements have.
    outline = (
        r"[1-9][0-9]*(?:\.(?:0|[1-9][0-9]*))?",
        "If they are the same number, give decimal='.' (--decimal .).",
    )
    return [serial] if decimal else [serial, outline]


def _are_plain_integers(cells: pa.ChunkedArray, numbers: pa.ChunkedArray) -> bool:
    if not pa.types.is_integer(numbers.type):
        return False
    padded = pc.and_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 1))
    return not pc.any(pc.or_(padded, pc.starts_with(cells, " "))).as_py()


def _twins(labels: pa.ChunkedArray, numbers: pa.ChunkedArray) -> list[str]:
    """Two different labels with the same value, if there are any. 2 and 2.0 are not different."""
    distinct = pa.table({"label": labels, "value": numbers}).group_by(["label", "value"])
    pairs = distinct.aggregate([]).to_pandas()
    pairs = pairs[~pairs["label"].str.endswith(".0")]
    repeated = pairs["value"][pairs["value"].duplicated()]
    if repeated.empty:
        return []
    return sorted(map(repr, pairs["label"][pairs["value"] == repeated.min()]))[:2]


def _text_or_booleans(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    encoded = cells.dictionary_encode().combine_chunks()
    levels = pc.utf8_trim_whitespace(encoded.dictionary)
    # Not Arrow's own normalisation, which in some releases decomposes when asked to compose.
    if not pc.all(pc.string_is_ascii(levels), min_count=0).as_py():
        levels = pa.array(map(composed, levels.to_pylist()), levels.type)
    levels = _with_missing(levels.cast(pa.large_string()), _MISSING)
    if not levels.null_count and all_match(levels, "TRUE|True|true|FALSE|False|false"):
        levels = levels.cast(pa.bool_())
    return pa.chunked_array([levels.take(encoded.indices)])
