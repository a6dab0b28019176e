"""One column of a table as float64, booleans or a categorical, with nothing silently misread."""

import re
import unicodedata
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from boundreg.arrays import Flags, Floats, Ints
from boundreg.design.dates import looks_like_date
from boundreg.design.precision import widen
from boundreg.design.tokens import spell
from boundreg.errors import InputError, plural, some

Values: TypeAlias = Floats | Flags | pd.Categorical
# What the model makes of a column: "labels" for groups and inside C(), "either" for a plain term.
Reading = Literal["numbers", "labels", "either"]

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", re.ASCII)
# With a currency, a percent sign, or the (5) and 5- that ledgers write for -5.
_DECORATED_NUMBER = re.compile(r"\s*[-+−(]?[$€£]?\d[\d.,]*\s*[%€]?[-)]?\s*")
# Serial numbers, and numbering such as 1.9, 1.10, 2.1: never the 0.5 or 1.05 of measurements.
_IDENTIFIER = re.compile(r"\d+|[1-9]\d*\.[1-9]\d*", re.ASCII)
TRUTHS = {"true": True, "false": False}
# From here on, floats skip whole numbers.
LONG_INTEGER = 2**53


@dataclass(frozen=True)
class Column:
    values: Values
    missing: Flags | None = None
    was_text: bool = False


def name_rows(index: pd.Index, chosen: Flags) -> str:
    """'2 rows (4, 17)', by the table's own labels."""
    positions = np.flatnonzero(chosen)
    return f"{plural(len(positions), 'row')} ({some(index[positions[:6]].tolist())})"


def plain_level(level: Any) -> Any:
    """1 and 1.0 are the same level."""
    return int(level) if isinstance(level, float) and level.is_integer() else level


def composed(text: str) -> str:
    """An accent is the same, whether it is part of its letter or a character of its own."""
    return unicodedata.normalize("NFC", text)


def factorize(values: Values) -> tuple[Ints, list[Any]]:
    """Codes, with -1 for missing, and the levels that occur: in declared order, or else sorted."""
    codes, levels = pd.factorize(values, sort=True)
    return codes.astype(np.int64, copy=False), [plain_level(level) for level in levels.tolist()]


def read_column(series: pd.Series, reading: Reading, *, decimals: bool = True) -> Column:
    """With `decimals`, single-precision numbers are read as the decimals that they stand for."""
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        if dtype.categories.dtype.kind == "f":
            series = series.cat.rename_categories(_floats(dtype.categories, decimals))
        return _read_declared(series, reading)
    if dtype.kind == "b":
        return Column(series.to_numpy(bool, na_value=False), _if_any(series.isna().to_numpy()))
    if dtype.kind in "iu" and reading == "labels" and _has_long_integers(series):
        return _labels(*pd.factorize(series, sort=True))
    if dtype.kind in "iuf":
        return _numbers(_floats(series, decimals))
    return _read_cells(series, reading)


def _floats(values: pd.Series | pd.Index, decimals: bool) -> Floats:
    stored = getattr(values.dtype, "numpy_dtype", getattr(values.dtype, "subtype", values.dtype))
    wanted = stored if decimals and stored.kind == "f" else np.float64
    return widen(values.to_numpy(wanted, na_value=np.nan))


def _if_any(flags: Flags) -> Flags | None:
    return flags if flags.any() else None


def _has_long_integers(series: pd.Series) -> bool:
    return bool(series.astype("Float64").abs().ge(LONG_INTEGER).any())


def _numbers(values: Floats, *, was_text: bool = False) -> Column:
    return Column(values, _if_any(np.isnan(values)), was_text)


def _labels(codes: Ints, levels: Any) -> Column:
    return Column(pd.Categorical.from_codes(codes, list(levels)), _if_any(codes < 0))


def _read_declared(series: pd.Series, reading: Reading) -> Column:
    if reading == "numbers":
        return _read_cells(series, reading)
    values = series.array
    if blank := [level for level in values.categories.tolist() if _is_blank(level)]:
        values = values.remove_categories(blank)
    if not all(map(_is_number, levels := values.categories.tolist())):
        # Intervals and dates become text, which any file format can hold.
        texts = pd.Index([str(plain_level(level)) for level in levels])
        merged, distinct = pd.factorize(texts)
        return _labels(np.append(merged, -1)[values.codes], distinct)
    return Column(values, _if_any(values.codes < 0))


def _is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _is_number(cell: Any) -> bool:
    return isinstance(cell, Real | Decimal | np.bool_)


def _read_cells(series: pd.Series, reading: Reading) -> Column:
    """Text and mixed columns, judged by their distinct cells."""
    codes, cells = _distinct_cells(series)
    if reading == "numbers":  # as a file with a missing cell gives them
        cells = [
            TRUTHS.get(cell.lower(), cell) if isinstance(cell, str) else cell for cell in cells
        ]
    if cells and all(isinstance(cell, bool | np.bool_) for cell in cells):
        return Column(np.array([*cells, False])[codes], _if_any(codes < 0))
    has_text = any(isinstance(cell, str) for cell in cells)
    if not has_text and not all(map(_is_number, cells)):
        if reading != "labels":
            raise _unusable(series, cells)
    elif reading != "labels":
        numbers = np.array([*map(as_number, cells), np.nan])
        stray = np.isnan(numbers[:-1])
        if not stray.any():
            if reading == "either" and _would_merge(cells, numbers[:-1]):
                return replace(_sorted_labels(codes, cells), was_text=True)
            return _numbers(numbers[codes], was_text=has_text)
        if _mostly_dates(codes, cells):
            raise _dates(series, next(cell for cell in cells if looks_like_date(str(cell))))
        if reading == "numbers" or _mostly_numbers(codes, cells):
            raise _stray_text(series, codes, cells, stray, reading)
    return _sorted_labels(codes, cells)


def _distinct_cells(series: pd.Series) -> tuple[Ints, list[Any]]:
    try:
        codes, distinct = pd.factorize(series)
    except (TypeError, NotImplementedError):
        raise _unusable(series, series.dropna().tolist()) from None
    cells = [_widened(cell) for cell in distinct.tolist()]
    filled = np.array([not _is_blank(cell) for cell in cells], bool)
    renumbered = np.append(np.where(filled, np.cumsum(filled) - 1, -1), -1)
    return renumbered[codes], [cell for cell, keep in zip(cells, filled, strict=True) if keep]


def _widened(cell: Any) -> Any:
    return widen(np.array([cell])).item() if isinstance(cell, np.floating) else cell


def as_number(cell: Any) -> float:
    """NaN for a cell that is no number, nor plain text for one."""
    readable = _NUMBER.fullmatch(cell) if isinstance(cell, str) else _is_number(cell)
    return float(cell) if readable else np.nan


def _would_merge(cells: list[Any], numbers: Floats) -> bool:
    """Whether cells such as '007' and '7' name different things, but are the same number."""
    texts = {c.strip(): n for c, n in zip(cells, numbers, strict=True) if isinstance(c, str)}
    return len(set(texts.values())) < len(texts) and all(map(_IDENTIFIER.fullmatch, texts))


def _mostly_numbers(codes: Ints, cells: list[Any]) -> bool:
    """Most rows look like numbers, or nearly all distinct cells do (many rows of 'n.d.')."""
    numeric = np.array([_looks_like_number(cell) for cell in cells])
    return bool(numeric[codes[codes >= 0]].mean() > 0.5 or numeric.mean() >= 0.8)


def _mostly_dates(codes: Ints, cells: list[Any]) -> bool:
    dates = np.array([looks_like_date(str(cell)) for cell in cells])
    return bool(dates[codes[codes >= 0]].mean() > 0.5)


def _looks_like_number(cell: Any) -> bool:
    return not np.isnan(as_number(cell)) or bool(_DECORATED_NUMBER.fullmatch(str(cell)))


def _sorted_labels(codes: Ints, cells: list[Any]) -> Column:
    labels: list[Any]
    if all(map(_is_number, cells)):
        labels = [_exact_label(cell) for cell in cells]
    else:
        spelling: dict[str, str] = {}
        texts = (str(plain_level(cell)) for cell in cells)
        labels = [spelling.setdefault(composed(text), text) for text in texts]
    position = {level: code for code, level in enumerate(sorted(set(labels)))}
    return _labels(np.array([*(position[label] for label in labels), -1])[codes], position)


def _exact_label(number: Any) -> Any:
    if isinstance(number, Decimal) and number == number.to_integral_value() and number.is_finite():
        return int(number)
    return number if isinstance(number, Integral) else float(number)


def _unusable(series: pd.Series, cells: list[Any]) -> InputError:
    example = next((cell for cell in cells if not _is_number(cell)), None)
    if series.dtype.kind in "Mm" or hasattr(example, "isoformat") or hasattr(example, "days"):
        return _dates(series, example)
    return InputError(
        f"Column {str(series.name)!r} holds {type(example).__name__} values. "
        "Convert it to numbers or text."
    )


def _dates(series: pd.Series, example: Any) -> InputError:
    name = str(series.name)
    return InputError(
        f"Column {name!r} holds dates or times, such as {example}. Convert it to a number, "
        f"such as days since the start, or write C({spell(name)}) for one level each."
    )


def _stray_text(
    series: pd.Series, codes: Ints, cells: list[Any], stray: Flags, reading: Reading
) -> InputError:
    name = str(series.name)
    shown = some(repr(cells[code]) for code in np.flatnonzero(stray))
    rows = name_rows(series.index, np.append(stray, False)[codes])
    as_factor = f" If its values are categories, write C({spell(name)})." * (reading == "either")
    return InputError(
        f"Column {name!r} should hold numbers, but has text in {rows}: {shown}. "
        f"Correct those cells to plain numbers, or leave them empty if missing.{as_factor}"
    )
