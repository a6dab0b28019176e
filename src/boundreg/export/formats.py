"""The formats of a table's file. A new one is a module with `document(grids)`, and a line here."""

from boundreg.io.suffixes import Format

# By name, so that a format's library is imported only when it is needed.
WRITERS = {
    ".docx": "boundreg.export.word",
    ".xlsx": "boundreg.export.excel",
    ".tex": "boundreg.export.latex",
    ".md": "boundreg.export.markdown",
    ".html": "boundreg.export.markup",
    ".htm": "boundreg.export.markup",
}
TABLE = Format("a table", tuple(WRITERS))
