"""A grid as HTML. Its styles are inline, so that they survive a notebook and a paste into Word."""

from collections.abc import Sequence
from html import escape

from boundreg.export.grid import Grid

_RULE = "1px solid currentColor"


def document(grids: Sequence[Grid]) -> bytes:
    head = f'<meta charset="utf-8"><title>{escape(grids[0].caption or "Table")}</title>'
    body = "\n".join(map(as_html, grids))
    page = f'<head>{head}</head>\n<body style="font-family:sans-serif">\n{body}\n</body>'
    return f'<!DOCTYPE html>\n<html lang="en">\n{page}\n</html>\n'.encode()


def as_html(grid: Grid) -> str:
    sides = ["left" if left else "right;white-space:nowrap" for left in grid.flush_left]
    head, at = [], 0
    for name, first, count in grid.spanners():
        head += [_cell("td", "", "left")] * (first - at)
        underlined = f'<div style="border-bottom:{_RULE}">{escape(name)}</div>'
        head.append(f'<th colspan="{count}" style="text-align:center">{underlined}</th>')
        at = first + count
    header = [_cell("th", text, side) for text, side in zip(grid.header, sides, strict=True)]
    body = []
    if grid.has_sections:
        sides[0] += ";padding-left:1.6em"
    for heading, cells in grid.lines():
        if heading:
            body.append([_cell("th", heading, "left;font-style:italic", len(sides))])
        body.append([_cell("td", c.text, side) for c, side in zip(cells, sides, strict=True)])
    parts = [
        # The classes keep notebooks from typesetting a name with dollar signs as mathematics.
        '<table class="tex2jax_ignore mathjax_ignore" '
        'style="border-collapse:collapse;margin:1em 0">',
        f'<caption style="caption-side:top;text-align:left">{escape(grid.caption)}</caption>',
        f'<thead style="border-top:{_RULE}">\n{_rows([head, header])}</thead>',
        f'<tbody style="border-top:{_RULE};border-bottom:{_RULE}">\n{_rows(body)}</tbody>',
    ]
    if grid.footnote:
        # With no width of its own, the note wraps to that of the table.
        note = _cell("td", grid.footnote, "left;font-size:smaller;max-width:0", len(sides))
        parts.append(f"<tfoot>{_rows([[note]])}</tfoot>")
    return "\n".join([*parts, "</table>"])


def _cell(tag: str, text: str, side: str, span: int = 1) -> str:
    columns = f' colspan="{span}"' if span > 1 else ""
    return f'<{tag}{columns} style="padding:0.15em 0.6em;text-align:{side}">{escape(text)}</{tag}>'


def _rows(rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"<tr>{''.join(cells)}</tr>\n" for cells in rows if cells)
