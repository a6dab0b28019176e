"""`boundreg table`, `anova` and `score`: tables of whole models."""

from typing import Annotated, Any

from typer import Option

from boundreg.cli import options as o
from boundreg.cli.results import emit_for_a_paper, emit_tables, for_each_model, wants_every_digit
from boundreg.cli.saved import read_rows


def table(
    models: o.Models,
    level: o.Level = 0.95,
    pool: o.Pool = False,
    output: o.TableOutput = None,
    title: o.Title = None,
    labels: o.Labels = None,
    columns: o.Columns = None,
    json: o.Json = False,
) -> None:
    """The coefficients of saved fits, side by side or pooled."""
    flags = dict(locals())
    if wants_every_digit(flags):
        emit_tables(for_each_model(flags, lambda fit: fit.coefficients(level)), flags)
    else:
        emit_for_a_paper(for_each_model(flags, lambda fit: fit), flags, level)


def anova(
    models: o.Models,
    test: Annotated[
        str | None, Option(metavar="NAME", help="By ml: likelihood_ratio (the default) or wald.")
    ] = None,
    pool: o.Pool = False,
    output: o.TableOutput = None,
    title: o.Title = None,
    labels: o.Labels = None,
    columns: o.Columns = None,
    json: o.Json = False,
) -> None:
    """A test of each term, from saved fits."""
    flags = dict(locals())
    emit_tables(for_each_model(flags, lambda fit: fit.anova(test=test)), flags)


def score(
    models: o.Models,
    file: o.File,
    groups: o.Groups = None,
    level: o.Level = 0.95,
    output: o.TableOutput = None,
    title: o.Title = None,
    labels: o.Labels = None,
    columns: o.Columns = None,
    json: o.Json = False,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header_row: o.HeaderRow = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """How well saved fits predict the rows of a file."""
    flags = dict(locals())

    def compute(fit: Any) -> Any:
        return fit.score(read_rows(fit, file, flags), level=level, groups=groups)

    emit_tables(for_each_model(flags, compute, file), flags)
