"""A table as cells of plain text, which every format lays out in its own way."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple, TypeVar

from rich.cells import cell_len

from boundreg.report.rendering import printable

Item = TypeVar("Item")
# That of a lone column without a name. Beside others it takes the name of its fit.
SERIES_HEADING = "Value"


class Cell(NamedTuple):
    text: str = ""
    # The number that the text shows, for a spreadsheet.
    value: float | None = None


class Row(NamedTuple):
    # Rows of one section follow each other, under its heading if it has one.
    section: str
    names: tuple[str, ...]


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Mapping[Row, Cell]
    is_text: bool = False
    # The name of the fit, over all of its columns.
    spanner: str = ""
    # The columns that take an interval's place in a spreadsheet.
    ends: tuple["Column", ...] = ()


class Line(NamedTuple):
    """A row as it is shown, after its section's heading if it is the first of them."""

    heading: str
    cells: list[Cell]


@dataclass(frozen=True)
class Grid:
    """It holds users' text as it came. What its methods return has no control characters."""

    title: str
    # The headings of the rows' names.
    stubs: tuple[str, ...]
    rows: tuple[Row, ...]
    columns: tuple[Column, ...]
    notes: tuple[str, ...] = ()

    @property
    def caption(self) -> str:
        return printable(self.title)

    @property
    def footnote(self) -> str:
        return printable(" ".join(self.notes))

    @property
    def header(self) -> list[str]:
        return [printable(text) for text in (*self.stubs, *(c.heading for c in self.columns))]

    @property
    def has_sections(self) -> bool:
        """If so, rows are indented under their headings."""
        return any(row.section for row in self.rows)

    @property
    def flush_left(self) -> list[bool]:
        return [True] * len(self.stubs) + [column.is_text for column in self.columns]

    def spanners(self) -> Iterator[tuple[str, int, int]]:
        """Each fit's name, its first column, and how many columns it has."""
        first = len(self.stubs)
        for name, columns in groupby(column.spanner for column in self.columns):
            count = len(list(columns))
            if name:
                yield printable(name), first, count
            first += count

    def lines(self) -> Iterator[Line]:
        """A leading name is left out where it is that of the row above."""
        above = Row("", ())
        for row in self.rows:
            same = row.section == above.section
            names = [
                "" if same and row.names[:end] == above.names[:end] else name
                for end, name in enumerate(row.names[:-1], 1)
            ]
            cells = [Cell(name) for name in (*names, *row.names[-1:])]
            cells += [column.cells.get(row, Cell()) for column in self.columns]
            heading = "" if same else printable(row.section)
            yield Line(heading, [cell._replace(text=printable(cell.text)) for cell in cells])
            above = row

    def widths(self) -> list[int]:
        """In characters, with room for the spanners."""
        texts = [self.header, *([cell.text for cell in line.cells] for line in self.lines())]
        widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
        for name, first, count in self.spanners():
            widths[first] += max(0, cell_len(name) - sum(widths[first : first + count]))
        return widths


def side_by_side(grids: Mapping[str, Grid]) -> Grid:
    """Rows are matched by name. A note that is not true of all says whose it is."""
    first = next(iter(grids.values()))
    columns = [replace(c, spanner=name) for name, grid in grids.items() for c in grid.columns]
    if all(column.heading == SERIES_HEADING for column in columns):
        columns = [replace(column, heading=column.spanner, spanner="") for column in columns]
    notes: dict[tuple[str, ...], list[str]] = {}
    for note in dict.fromkeys(note for grid in grids.values() for note in grid.notes):
        whose = tuple(name for name, grid in grids.items() if note in grid.notes)
        notes.setdefault(whose if len(whose) < len(grids) else (), []).append(note)
    shared = notes.pop((), [])
    own = [f"{' and '.join(whose)}: {' '.join(said)}" for whose, said in notes.items()]
    sections = _merged([[row.section for row in grid.rows] for grid in grids.values()])
    rows = _merged([grid.rows for grid in grids.values()])
    return Grid(
        "; ".join(dict.fromkeys(grid.title for grid in grids.values())),
        first.stubs,
        tuple(sorted(rows, key=lambda row: sections.index(row.section))),
        tuple(columns),
        (*shared, *own),
    )


def _merged(orders: Sequence[Sequence[Item]]) -> list[Item]:
    """One order that keeps each of them: a newcomer goes before what follows it in its own."""
    merged: list[Item] = []
    for order in orders:
        place = len(merged)
        for item in reversed(dict.fromkeys(order)):
            if item not in merged:
                merged.insert(place, item)
            place = merged.index(item)
    return merged
