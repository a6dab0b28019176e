"""A summary, laid out as plain text and as HTML for a notebook."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape

from boundreg.report.cells import Table
from boundreg.report.description import Fact
from boundreg.report.findings import Findings

WIDTH = 80
_LONGEST_LABEL = 24
# Tables may run wider than prose, to keep a name beside its numbers.
_TABLE_WIDTH = 100


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Text when printed, and HTML in a notebook. Its fields hold plain, unescaped text."""

    title: str
    facts: tuple[Fact, ...]
    priors: tuple[Fact, ...]
    tables: tuple[Table, ...]
    level: float
    findings: Findings

    def remarks(self) -> list[tuple[str, tuple[str, ...]]]:
        """The headings and sentences that follow the tables."""
        sections = {
            "Warnings": self.findings.warnings,
            "Convergence": (self.findings.convergence,),
            "Outliers": (self.findings.outliers,),
            "Notes": self.findings.notes,
        }
        return [(heading, lines) for heading, lines in sections.items() if any(lines)]

    def __str__(self) -> str:
        return _as_text(self)

    __repr__ = __str__

    def __contains__(self, text: str) -> bool:
        """Whether the text says this, wherever its lines break."""
        return " ".join(text.split()) in " ".join(str(self).split())

    def _repr_html_(self) -> str:
        return _as_html(self)


def _as_text(summary: Summary) -> str:
    blocks = [
        [summary.title, "=" * len(summary.title)],
        *(_wrap(alert, "! ", "  ") for alert in summary.findings.alerts),
        _facts(summary.facts, ""),
        *_text_tables(summary),
    ]
    for heading, sentences in summary.remarks():
        bullet = "  - " if len(sentences) > 1 else "  "
        blocks.append(
            [heading, *(x for s in sentences for x in _wrap(s, bullet, " " * len(bullet)))]
        )
    if summary.priors:
        blocks.append(["Priors", *_facts(summary.priors, "  ")])
    return "\n\n".join("\n".join(line.rstrip() for line in block) for block in blocks)


def printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)


def _wrap(text: str, first: str, others: str) -> list[str]:
    return textwrap.wrap(
        printable(text),
        WIDTH,
        initial_indent=first,
        subsequent_indent=others,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _name_width(names: Iterable[str], room: int) -> int:
    """The longest name that fits. A longer one gets a line of its own."""
    return max((len(name) for name in names if len(name) <= room), default=0)


def _facts(facts: Sequence[Fact], indent: str) -> list[str]:
    width, lines = _name_width((fact.label for fact in facts), _LONGEST_LABEL), []
    margin = indent + " " * (width + 2)
    for label, text in facts:
        start = indent + printable(label)
        if len(label) > width:
            lines.append(start)
            start = ""
        lines += _wrap(text, start.ljust(len(margin)), margin)
    return lines


def _text_tables(summary: Summary) -> Iterator[list[str]]:
    """The tables share their columns' widths, so that they read as one."""
    headers = [table.header(summary.level) for table in summary.tables]
    bodies = [table.rows() for table in summary.tables]
    rows = [row for body in bodies for row in body]
    longest = max(headers, key=len, default=[])
    columns = [[row[at] for row in rows if at < len(row)] for at in range(1, len(longest) + 1)]
    tails = [max(map(_tail, column)) for column in columns]
    widths = [
        max(len(name), tail + max(len(cell) - _tail(cell) for cell in column))
        for name, column, tail in zip(longest, columns, tails, strict=True)
    ]
    room = _TABLE_WIDTH - 2 - sum(width + 2 for width in widths)
    name_width = _name_width((printable(row[0]) for row in rows), room)

    def line(name: str, cells: Iterable[str]) -> str:
        aligned = (cell.rjust(width) for cell, width in zip(cells, widths, strict=False))
        return "  ".join(["", name.ljust(name_width), *aligned])

    for table, header, body in zip(summary.tables, headers, bodies, strict=True):
        lines = [table.title, line("", header)]
        for name, *cells in body:
            name = printable(name)
            if len(name) > name_width:
                lines.append(f"  {name}")
                name = ""
            padded = (c + " " * (t - _tail(c)) for c, t in zip(cells, tails, strict=False))
            lines.append(line(name, padded))
        yield lines


def _tail(cell: str) -> int:
    """The characters from the decimal point on, by which a column is aligned."""
    return len(cell) - cell.index(".") if "." in cell else 0


def _as_html(summary: Summary) -> str:
    """A fragment without a style sheet or colours of its own, to suit any notebook's theme."""
    alert = '<p role="alert" style="border-left:4px solid #d97706;padding-left:0.7em">{}</p>'
    parts = [
        f"<h3>{escape(summary.title)}</h3>",
        *(alert.format(escape(text)) for text in summary.findings.alerts),
        _html_table([], summary.facts, "left"),
    ]
    for table in summary.tables:
        parts.append(f"<h4>{escape(table.title)}</h4>")
        parts.append(_html_table(["", *table.header(summary.level)], table.rows(), "right"))
    for heading, sentences in summary.remarks():
        parts += [f"<h4>{heading}</h4>", *(f"<p>{escape(text)}</p>" for text in sentences)]
    if summary.priors:
        parts += ["<h4>Priors</h4>", _html_table([], summary.priors, "left")]
    # The classes keep notebooks from typesetting a name with dollar signs as mathematics.
    opening = '<div class="boundreg-summary tex2jax_ignore mathjax_ignore" style="max-width:52em">'
    return "\n".join([opening, *parts, "</div>"])


def _html_table(header: Sequence[str], rows: Iterable[Sequence[str]], align: str) -> str:
    def cell(tag: str, text: str, side: str = align) -> str:
        return f'<{tag} style="text-align:{side};padding:0.15em 0.6em">{escape(text)}</{tag}>'

    names = "".join(cell("th", name) for name in header)
    head = f"<thead><tr>{names}</tr></thead>" if header else ""
    body = "".join(
        f"<tr>{cell('th', name, 'left')}{''.join(cell('td', text) for text in cells)}</tr>"
        for name, *cells in rows
    )
    return f"<table>{head}<tbody>{body}</tbody></table>"
