"""`table`, and what it returns."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from boundreg import limits
from boundreg.atomic import replacing
from boundreg.errors import InputError, fraction, some, unknown
from boundreg.export import markup, text
from boundreg.export.columns import offered
from boundreg.export.fits import HasCoefficients, grids_of_fits
from boundreg.export.formats import WRITERS
from boundreg.export.grid import Grid, side_by_side
from boundreg.export.labels import Wording
from boundreg.export.results import Style, grid_of_results

Shown: TypeAlias = HasCoefficients | pd.DataFrame | pd.Series
_MOST_CELLS = 100_000


@dataclass(frozen=True, repr=False)
class PaperTable:
    """The result of `table`. It prints as text, and shows as HTML in a notebook."""

    grids: tuple[Grid, ...]

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the table to a file, completely or not at all.

        Args:
            path: Its ending chooses the format: `.docx`, `.xlsx`, `.tex`, `.md` or `.html`.

        Returns:
            The path.

        Examples:
            >>> import tempfile
            >>> fit = br.fit("share ~ temp", br.datasets.load("gasoline"), family="fractional")
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     br.table(fit).save(f"{folder}/gasoline.docx").name
            'gasoline.docx'
        """
        if (writer := WRITERS.get(Path(path).suffix.lower())) is None:
            raise InputError(
                f"Cannot tell a table's format from the name {os.fspath(path)}. End it in one of: "
                f"{', '.join(WRITERS)}."
            )
        content = import_module(writer).document(self.grids)
        with replacing(path) as temporary:
            temporary.write_bytes(content)
        return Path(path)

    def __repr__(self) -> str:
        return "\n\n".join(map(text.as_text, self.grids))

    def _repr_html_(self) -> str:
        return "\n".join(map(markup.as_html, self.grids))


def table(
    results: Shown | Mapping[str, Shown] | Sequence[Shown],
    *,
    title: str | None = None,
    labels: Mapping[Any, str] | None = None,
    columns: Sequence[str] | None = None,
    level: float | None = None,
) -> PaperTable:
    """Lay out fits, or tables of results, for a paper.

    Args:
        results: A fit, a pooled result, or a table such as that of `coefficients`, `means`,
            `effects`, `anova`, `score`, `effective_dose` or `compare`. Several fits go side by
            side, and so do named tables that share rows. Other tables follow one another.
        title: In place of the first table's own.
        labels: Your words for columns, levels, terms and headings, such as `{"trt": "Treatment"}`.
        columns: Which to show, in order, such as `["estimate", "se"]`. `"interval"` is both ends.
        level: Of the fits' intervals, 0.95 by default. A table of results keeps its own.

    Returns:
        A table that prints, shows in a notebook, and has `save(path)` for Word, Excel, LaTeX,
        Markdown and HTML.

    Examples:
        >>> reading = br.datasets.load("reading")
        >>> fit = br.fit("accuracy ~ dyslexia", reading, family="beta", method="ml")
        >>> br.table(fit.coefficients().loc[["mean"]], columns=["estimate", "p_value"])
          Term           Estimate        p
        ----------------------------------
        Mean
          Intercept         2.492  < 0.001
          dyslexia: yes    -2.098  < 0.001
        ----------------------------------
    """
    if not isinstance(labels, Mapping | None):
        raise InputError("labels gives your word for each name, as in {'trt': 'Treatment'}.")
    columns = [columns] if isinstance(columns, str) else columns
    style = Style(
        Wording(labels or {}), None if level is None else fraction("level", level), columns
    )
    named = _named(results)
    _check_columns(columns, named)
    fits = {name: one for name, one in named.items() if isinstance(one, HasCoefficients)}
    grids = grids_of_fits(fits, style)
    grids = {name: grids.get(name) or grid_of_results(one, style) for name, one in named.items()}
    if not all(grid.columns for grid in grids.values()):
        raise InputError(f"One of the tables has none of the columns {some(columns or ())}.")
    if "" not in named and (len(fits) == len(named) or _match(results, grids)):
        laid_out = [side_by_side(grids)]
    elif isinstance(results, Mapping):
        laid_out = [replace(grid, title=name) for name, grid in grids.items()]
    else:
        laid_out = list(grids.values())
    if title is not None:
        laid_out[0] = replace(laid_out[0], title=str(title))
    return PaperTable(tuple(laid_out))


def _named(results: object) -> dict[str, Any]:
    if isinstance(results, Mapping):
        named = {str(name): one for name, one in results.items()}
    elif isinstance(results, list | tuple):
        named = {f"({number})": one for number, one in enumerate(results, 1)}
    else:
        named = {"": results}
    if not named or not all(isinstance(one, Shown) for one in named.values()):
        raise InputError(
            "table takes a fit, a table of results such as fit.means('arm'), or several of them, "
            "as in {'plain': a, 'robust': b}."
        )
    cells = sum(getattr(one, "size", 0) for one in named.values())
    limits.enforce("cells of a table", cells, _MOST_CELLS, "Choose some rows, or write it as CSV.")
    return named


def _check_columns(asked: Sequence[str] | None, named: Mapping[str, Any]) -> None:
    if asked is None:
        return
    frames = [
        one.coefficients() if isinstance(one, HasCoefficients) else pd.DataFrame(one)
        for one in named.values()
    ]
    valid = dict.fromkeys(str(name) for frame in frames for name in (*offered(frame), *frame))
    for name in asked:
        if name not in valid:
            raise unknown("column", name, valid)


def _match(results: object, grids: Mapping[str, Grid]) -> bool:
    """Whether named tables are of one kind, and have a row in common."""
    shapes = {(grid.stubs, grid.title) for grid in grids.values()}
    shared = set.intersection(*(set(grid.rows) for grid in grids.values()))
    return isinstance(results, Mapping) and len(shapes) == 1 and bool(shared)
