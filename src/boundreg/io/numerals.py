"""Numbers as people write them: either decimal mark, grouped digits, percent signs."""

import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

_SPACES = " \u00a0\u2009\u202f"
_MINUS_SIGNS = "−–"
_GROUPING = {".": f",'’{_SPACES}", ",": f".'’{_SPACES}"}
PROBED_CELLS = 200


def _number_pattern(mark: str) -> str:
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:[{_GROUPING[mark]}][0-9]{{3}})+"
    sign = f"[-+{_MINUS_SIGNS}]?"
    digits = f"(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE]{sign}[0-9]+)?"
    return f"{sign}(?:{digits}|[Ii]nf(?:inity)?)[{_SPACES}]?%?"


_NUMBER = {mark: _number_pattern(mark) for mark in _GROUPING}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()))


def looks_like_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark: '1.5', '1.234,5', '12 %'."""
    return _ANY_NUMBER.fullmatch(cell.strip()) is not None


def readings(cells: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
    """The cells as numbers, for each decimal mark under which every one of them is a number."""
    if _first_cells_match(cells, "[0-9]+") and _are_digits(cells):  # no mark, so read once
        return dict.fromkeys(_NUMBER, _cast(cells))
    by_mark = {mark: _read(cells, mark) for mark in _NUMBER}
    return {mark: numbers for mark, numbers in by_mark.items() if numbers is not None}


def all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    """Whether every cell that is not missing matches, spaces around it aside."""
    return _first_cells_match(cells, pattern) and _match(cells, pattern)


def _first_cells_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    return _match(cells[:PROBED_CELLS], pattern)


def _match(cells: pa.ChunkedArray, pattern: str) -> bool:
    matches = pc.match_substring_regex(pc.utf8_trim_whitespace(cells), f"^(?:{pattern})$")
    return bool(pc.all(matches, min_count=0).as_py())


def _read(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray | None:
    if not _first_cells_match(cells, _NUMBER[mark]):
        return None
    if mark == ".":
        with suppress(pa.ArrowInvalid):
            return _cast(cells)
    if not _match(cells, _NUMBER[mark]) or _mixes_percentages_with_numbers(cells):
        return None
    plain = pc.replace_substring_regex(cells, f"[{_GROUPING[mark]}%]", "")
    plain = pc.replace_substring_regex(plain, f"[{_MINUS_SIGNS}]", "-")
    return _cast(pc.replace_substring(pc.utf8_trim_whitespace(plain), mark, "."))


def _mixes_percentages_with_numbers(cells: pa.ChunkedArray) -> bool:
    # Beside 12.5%, a bare 0.3 could be 0.3% or 30%. Only a zero is the same either way.
    return pc.any(pc.match_substring(cells, "%")).as_py() and not all_match(cells, ".*%|[0.,]+")


def _are_digits(cells: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.ascii_is_decimal(cells), min_count=0).as_py())


def _cast(plain: pa.ChunkedArray) -> pa.ChunkedArray:
    whole = _first_cells_match(plain, "-?[0-9]+")
    # Every cell is checked, since the cast to integers would accept hexadecimal.
    if whole and (_are_digits(plain) or _are_digits(pc.ascii_ltrim(plain, "-"))):
        with suppress(pa.ArrowInvalid):
            return plain.cast(pa.int64())
    return plain.cast(pa.float64())
