"""Split a text file into a grid of cells."""

import codecs
import csv
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from io import BytesIO, TextIOWrapper
from itertools import chain, islice, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from boundreg.errors import InputError, plural, some, warn
from boundreg.io import layout
from boundreg.io.layout import Grid, Row
from boundreg.io.numerals import looks_like_number

# In order of trust. Tables have too few words to tell Windows-1252 from its many relatives.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_GARBLED = 0.2  # the disorder past which charset-normalizer doubts a reading
_SEPARATORS = [",", ";", "\t", "|"]
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_SEPARATOR_LINE = re.compile(rb'"?sep=([ -~\t])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_SAMPLE_BYTES = 16_384
_GIVE_ENCODING = "give its encoding with encoding= (--encoding)"
_GIVE_SEPARATOR = "give the character between columns with separator= (--separator)"


def read_delimited(
    content: bytes, encoding: str | None, separator: str | None, header_row: int | None
) -> Grid:
    """The cells of a CSV or TSV file."""
    text = _as_utf8(content, encoding)
    if declared := _SEPARATOR_LINE.match(text):
        text = text[declared.end() :]  # the line end stays, so that rows keep their numbers
        separator = separator or declared[1].decode()
    given = separator is not None
    separator = _find_separator(text, header_row) if separator is None else _checked(separator)
    rows = _rows(text, separator, first_line=header_row or 1)
    head = list(islice(rows, layout.ROWS_SEARCHED))
    if not head and header_row:
        raise InputError(f"It ends before row {header_row}: {layout.GIVE_HEADER_ROW}.")
    header = layout.find_header(head, header_row)
    body = head[head.index(header) + 1 :]
    if not given:
        _refuse_unsplit_rows(header, body, separator)
    names = _names_over(body, header, separator, quoted=text.startswith(b'"'))
    if grid := _read_rectangle(text, separator, header, names):
        return grid
    data = layout.without_footer([*body, *rows], header)
    _refuse_ragged_rows(data, names, header)
    return layout.grid_of_rows(names, data, separator)


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    found = None if encoding else _find_encoding(content)
    text = content if found == "utf_8" else _recode(content, encoding or found)
    if text is None or b"\0" in text:
        raise InputError(
            "It is not an Excel or Parquet file, nor plain text in "
            f"{encoding or 'UTF-8, UTF-16 or Windows-1252'}: it has "
            f"{'NUL bytes' if text else 'bytes that are not characters'}. "
            f"If it is text, {_GIVE_ENCODING}."
        )
    return text.removeprefix(codecs.BOM_UTF8)


def _find_encoding(content: bytes) -> str | None:
    from charset_normalizer import from_bytes

    sample = content[:_SAMPLE_BYTES] if content.isascii() else content
    # The library's ranking is for prose, and would garble a UTF-8 table full of symbols.
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match and match.encoding == "cp1252" and match.chaos > _GARBLED and b"\0" not in sample:
        warn(f"The file is read as Windows-1252. If its text looks garbled, {_GIVE_ENCODING}.")
    return match.encoding if match else None


def _recode(content: bytes, encoding: str | None) -> bytes | None:
    try:
        return content.decode(encoding).encode() if encoding else None
    except (LookupError, TypeError):
        raise InputError(f"Unknown encoding {encoding!r}. Try 'cp1250' or 'shift_jis'.") from None
    except ValueError:
        return None


def _find_separator(text: bytes, header_row: int | None) -> str:
    from clevercsv import Detector

    lines = islice(_lines(text), min(header_row or 1, len(text) + 1) - 1, None)
    sample = "".join(line[:_SAMPLE_BYTES] for line in islice(lines, 50))[:_SAMPLE_BYTES]
    dialect = Detector().detect(sample, delimiters=_SEPARATORS) if sample.strip() else None
    if dialect is None and sample.strip():
        raise InputError(f"Its columns cannot be told apart: {_GIVE_SEPARATOR}.")
    # A single column has no separator, and its commas are decimal marks or text.
    return (dialect and dialect.delimiter) or "\t"


def _checked(separator: str) -> str:
    character = _SEPARATOR_NAMES.get(str(separator), str(separator))
    if len(character) != 1 or not character.isascii() or character in '"\r\n\0':
        raise InputError(
            f"The separator must be one character, such as ';', or 'tab' or 'space', "
            f"not {separator!r}."
        )
    return character


def _lines(text: bytes) -> Iterator[str]:
    return TextIOWrapper(BytesIO(text), encoding="utf-8")


def _rows(text: bytes, separator: str, first_line: int) -> Iterator[Row]:
    """The rows that are not empty, from `first_line` on."""
    end_mark = "\0"  # an unclosed quote swallows it
    skipped = min(first_line - 1, len(text))
    lines = chain(islice(_lines(text), skipped, None), [end_mark])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    last_line = skipped
    try:
        for cells in reader:
            if cells == [end_mark]:
                return
            row = Row(last_line + 1, skipped + reader.line_num, [cell.strip() for cell in cells])
            if row.last_line > row.number and _swallows_rows(cells, separator):
                break
            if cells and cells[-1].endswith(end_mark):
                break
            last_line = row.last_line
            if any(row.cells):
                yield row
    except csv.Error:  # a cell of absurd length
        pass
    raise InputError(
        f'A cell in row {last_line + 1} runs on, as when a quote (") is opened and not closed. '
        "Close or remove the quote."
    )


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Whether a row of several lines is really several rows, joined by two stray quotes."""
    counts = {line.count(separator) for line in separator.join(cells).split("\n") if line}
    return len(cells) > 1 and counts == {len(cells) - 1}


def _refuse_unsplit_rows(header: Row, body: Sequence[Row], separator: str) -> None:
    """Refuse a split that leaves another separator in the header and in every row."""
    rows = ["".join(row.cells) for row in (header, *body)]
    left = [other for other in ";\t" if other != separator and all(other in row for row in rows)]
    if len(header.cells) == 1:
        left += [other for other in ",|" if all(other in row for row in rows)]
        if all(" " in row and any(map(looks_like_number, row.split())) for row in rows[1:]):
            left += ["space"] * (" " in rows[0])
    if left and body:
        raise InputError(f"Its separator may be {left[0]!r}, as in {body[0]}: {_GIVE_SEPARATOR}.")


def _names_over(body: Sequence[Row], header: Row, separator: str, quoted: bool) -> list[str]:
    """The header's names, with empty ones for row names and for separators that end each row."""
    widths = Counter(len(row.cells) for row in body if len(row.cells) > 1)
    width = max(widths, key=widths.__getitem__, default=0)
    extra = width - len(header.cells)
    usual = [row.cells for row in body if len(row.cells) == width]
    if extra <= 0:
        return header.cells[: max(width, header.filled()[-1] + 1)]
    if not any(any(cells[-extra:]) for cells in usual):
        return header.cells + [""] * extra
    # R's write.table names no column for its row names. Between bare commas, though, one
    # cell too many is more likely a decimal comma.
    distinct = len({cells[0] for cells in usual}) == len(usual) == len(body)
    if extra == 1 and distinct and (quoted or separator != ","):
        return ["", *header.cells]
    return header.cells


def _read_rectangle(text: bytes, separator: str, header: Row, names: list[str]) -> Grid | None:
    """Read the usual file quickly: every line under the header is one whole row. Otherwise None."""
    if separator == " " or len(text) < _SAMPLE_BYTES:
        return None
    keys = [str(position) for position in range(len(names))]
    end = len(text) - sum(1 for _ in takewhile(b"\r\n".__contains__, reversed(text)))
    try:
        columns = pyarrow.csv.read_csv(
            pa.py_buffer(text)[:end],
            pyarrow.csv.ReadOptions(skip_rows=header.last_line, column_names=keys),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()), check_utf8=False
            ),
        ).columns
    except pa.ArrowInvalid:
        return None
    if b'"' in text and any(map(_has_doubtful_quoting, columns)):
        return None
    rows = np.arange(len(columns[0])) + header.last_line + 1
    if len(rows) and len(columns) > 1 and sum(bool(c[-1].as_py().strip()) for c in columns) < 2:
        return None  # it may end in notes
    if (empty := _empty_rows(columns)).any():
        columns, rows = [cells.filter(~empty) for cells in columns], rows[~empty]
    return layout.grid_of_columns(names, columns, rows, separator)


def _has_doubtful_quoting(cells: pa.ChunkedArray) -> bool:
    """Whether a cell spans lines, or has a space before its opening quote."""
    characters = (chunk.buffers()[2].to_pybytes() for chunk in cells.chunks)
    if not any(b'"' in part or b"\n" in part or b"\r" in part for part in characters):
        return False
    return bool(pc.any(pc.match_substring_regex(cells, '^ +"|[\r\n]')).as_py())


def _empty_rows(columns: Sequence[pa.ChunkedArray]) -> np.ndarray:
    empty = np.ones(len(columns[0]), dtype=bool)
    for cells in columns:
        if empty.any():
            empty &= layout.is_blank(cells)
    return empty


def _refuse_ragged_rows(rows: Sequence[Row], names: Sequence[str], header: Row) -> None:
    named = max(position for position, name in enumerate(names, 1) if name)
    ragged = [row for row in rows if not named <= len(row.cells) <= len(names)]
    if ragged:
        raise InputError(
            f"The header, {header}, names {plural(named, 'column')}, but {ragged[0]} has "
            f"{plural(len(ragged[0].cells), 'cell')}. Rows that do not fit: "
            f"{some(row.number for row in ragged)} ({len(ragged):,} in all). Add the missing "
            f"cells and quote any that hold the separator, or {_GIVE_SEPARATOR}, "
            f"or {layout.GIVE_HEADER_ROW}."
        )
