"""Split a text file into a grid of cells."""

import codecs
import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from boundreg.errors import InputError, plural, some, warn
from boundreg.io import layout
from boundreg.io.layout import Grid, Row
from boundreg.io.numerals import looks_like_number
from boundreg.io.splitting import Split

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_GARBLED = re.compile(rb"[\x80-\xff]{4}")  # No Western word has four accents in a row.
_SEPARATORS = [",", ";", "\t", "|"]
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_SEPARATOR_LINE = re.compile(rb'"?sep=([ -~\t])"?[,;\t]*(?=\n)', re.IGNORECASE)
_SAMPLE_BYTES = 16_384
_GIVE_ENCODING = "give its encoding with encoding= (--encoding)"
_GIVE_SEPARATOR = "give the character between columns with separator= (--separator)"


def read_delimited(
    content: bytes, encoding: str | None, separator: str | None, header_row: int | None
) -> Grid:
    """The cells of a CSV or TSV file. Lines that are passed over stay, empty, for the numbering."""
    text = _as_utf8(content, encoding)
    if declared := _SEPARATOR_LINE.match(text):
        text, separator = text[declared.end() :], separator or declared[1].decode()
    if header_row:
        *above, rest = text.split(b"\n", min(header_row - 1, len(text)))
        if len(above) < header_row - 1 or not rest.strip():
            raise InputError(f"It ends before row {header_row}: {layout.GIVE_HEADER_ROW}.")
        text = b"\n" * len(above) + rest
    given = separator is not None
    separator = _find_separator(text) if separator is None else _checked(separator)
    text = _without_leading_spaces(text, separator)
    head = Split(_first_lines(text, layout.ROWS_SEARCHED), separator, width=1).rows()
    header = layout.find_header(head, header_row)
    body = head[head.index(header) + 1 :]
    if body and not given:
        _refuse_unsplit_rows(header, body, separator)
    names = _names_over(body, header, separator, quoted=text.startswith(b'"'))
    table = Split(text, separator, len(names))
    _refuse_open_quotes(table, text, separator)
    table.keep_data(header.number)
    if not table.others and not any(map(layout.is_note, table.rows(slice(-1, None)))):
        return layout.grid_of_columns(names, table.columns, table.numbers, separator)
    data = layout.without_footer(table.rows(), header)
    _refuse_ragged_rows(data, names, header)
    return layout.grid_of_rows(names, data, separator)


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    """With \\n at the ends of lines."""
    text: bytes | None
    try:
        if encoding:
            text = content.decode(encoding).encode()
        else:
            text = content if content.isascii() else _decoded(content)
    except (LookupError, TypeError):
        raise InputError(f"Unknown encoding {encoding!r}. Try 'cp1250' or 'shift_jis'.") from None
    except ValueError:
        text = None
    if text is None or b"\0" in text:
        raise InputError(
            "It is not an Excel or Parquet file, nor plain text in "
            f"{encoding or 'UTF-8, UTF-16 or Windows-1252'}: it has "
            f"{'NUL bytes' if text else 'bytes that are not characters'}. "
            f"If it is text, {_GIVE_ENCODING}."
        )
    text = text.removeprefix(codecs.BOM_UTF8)
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _decoded(content: bytes) -> bytes | None:
    from charset_normalizer import from_bytes

    # With one byte to judge as prose, which a table is not, it takes the first that decodes.
    match = from_bytes(
        content, 1, 1, math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match and match.encoding == "cp1252" and _GARBLED.search(content) and b"\0" not in content:
        warn(f"The file is read as Windows-1252. If its text looks garbled, {_GIVE_ENCODING}.")
    return match.output() if match else None


def _first_lines(text: bytes, count: int) -> bytes:
    """Empty ones do not count."""
    return next(re.finditer(rb"(?:\n*+[^\n]++){,%d}" % count, text))[0]


def _find_separator(text: bytes) -> str:
    from clevercsv import Detector

    # It is slow, so it sees the top, and some lines that are likely to lie under any title.
    lines = _first_lines(text, 60).lstrip(b"\n").splitlines(keepends=True)
    sample = b"".join(lines[:10] + lines[10:][-12:])[:_SAMPLE_BYTES].decode(errors="ignore")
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


def _without_leading_spaces(text: bytes, separator: str) -> bytes:
    """The reader takes a quote after a space for text, and each space for a separator."""
    if separator != " " and (b'"' not in text or b' "' not in text):
        return text
    start = rb"(?<![^\n%b])" % re.escape(separator).encode()
    return re.sub(start + rb' *("(?:[^"]|"")*+")?', rb"\1", text)


def _refuse_open_quotes(table: Split, text: bytes, separator: str) -> None:
    """A cell of several lines may be the rest of the file, or the rows between two stray quotes."""
    last = len(table.numbers) + len(table.others)
    if b'"' not in text or text.count(b"\n") < last + text.endswith(b"\n"):
        return
    spanning = np.any([pc.match_substring(cells, "\n") for cells in table.columns], axis=0)
    for number, cells in sorted(table.cells(spanning).items()):
        lines = separator.join(cells).split("\n")
        unclosed = number == last and "\n" in cells[-1] and not text.rstrip().endswith(b'"')
        alike = {line.count(separator) for line in lines if line} == {len(cells) - 1}
        if unclosed or (alike and len(lines) > 1 and len(cells) > 1):
            raise InputError(
                f'A cell in row {number} runs on, as when a quote (") is opened and not closed. '
                "Close or remove the quote."
            )


def _refuse_unsplit_rows(header: Row, body: Sequence[Row], separator: str) -> None:
    """The message for 'a, mg;b, kg' over '1,5;2,5', which splits at commas as well."""
    rows = ["".join(row.cells) for row in (header, *body)]
    left = [other for other in ";\t" if other != separator and all(other in row for row in rows)]
    if len(header.cells) == 1:
        left += [other for other in ",|" if all(other in row for row in rows)]
        if all(" " in row and any(map(looks_like_number, row.split())) for row in rows[1:]):
            left += ["space"] * (" " in rows[0])
    if left:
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
