"""`boundreg means`, `effects` and `effective-dose`: results in the outcome's own units."""

from collections.abc import Mapping
from typing import Annotated, Any

from typer import Option

from boundreg.cli import options as o
from boundreg.cli.arguments import contrasts, given, variables
from boundreg.cli.results import emit_tables, for_each_model
from boundreg.cli.saved import read_rows
from boundreg.errors import InputError

_VARIABLE = "VARIABLE[=VALUE,...]"


def means(
    models: o.Models,
    of: Annotated[
        list[str] | None, Option(metavar=_VARIABLE, help="Such as trt or dose=1,10. Repeatable.")
    ] = None,
    by: o.By = None,
    weights: o.Weighting = "observed",
    letters: Annotated[
        bool, Option("--letters", help="Means that share a letter are not shown to differ.")
    ] = False,
    adjust: Annotated[
        str | None, Option(metavar="NAME", help="For letters: tukey (default), holm, bh or none.")
    ] = None,
    separately: o.Separately = False,
    data: o.Rows = None,
    level: o.Level = 0.95,
    pool: o.Pool = False,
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
    """The mean at each level of some variables, from saved fits."""
    flags = dict(locals())
    if not of and len(models) > 1 and not models[-1].suffix and not models[-1].exists():
        raise InputError(f"There is no file {models[-1]}. For a variable, write --of {models[-1]}.")
    if adjust and not letters:
        raise InputError("--adjust is for --letters. For adjusted contrasts, use boundreg effects.")

    def compute(fit: Any) -> Any:
        return fit.means(variables(of), letters=adjust or letters, **_averaging(fit, flags))

    emit_tables(for_each_model(flags, compute, data), flags)


def effects(
    models: o.Models,
    of: Annotated[
        list[str], Option(metavar=_VARIABLE, help="Give it twice for interaction contrasts.")
    ],
    by: o.By = None,
    contrast: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="reference, pairwise, or such as 'drugs: a=1/2, b=1/2, c=-1'."),
    ] = None,
    reference: Annotated[
        str | None, Option(metavar="LEVEL", help="With which the others are compared.")
    ] = None,
    scale: Annotated[
        str, Option(metavar="NAME", help="response, ratio or odds_ratio.")
    ] = "response",
    adjust: Annotated[
        str | None, Option(metavar="NAME", help="tukey, dunnett, holm or bh.")
    ] = None,
    separately: o.Separately = False,
    weights: o.Weighting = "observed",
    data: o.Rows = None,
    level: o.Level = 0.95,
    pool: o.Pool = False,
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
    """A factor's contrasts or a number's slope, from saved fits."""
    flags = dict(locals())
    asked = {"contrast": contrasts(contrast), "reference": reference}

    def compute(fit: Any) -> Any:
        averaging = _averaging(fit, flags)
        return fit.effects(variables(of), scale=scale, adjust=adjust, **asked, **averaging)

    emit_tables(for_each_model(flags, compute, data), flags)


def _averaging(fit: Any, flags: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that means and effects share."""
    data = flags["data"] and read_rows(fit, flags["data"], flags, flags["by"] or ())
    return given(flags, "by", "weights", "separately", "level") | {"data": data}


def effective_dose(
    models: o.Models,
    of: Annotated[str, Option(metavar="VARIABLE", help="The dose.")],
    target: Annotated[float, Option(metavar="NUMBER", help="The mean, or its change: see --risk.")],
    by: Annotated[str | None, Option(metavar="COLUMN", help="For each of its levels.")] = None,
    risk: Annotated[
        str, Option(metavar="NAME", help="absolute, added, extra or relative.")
    ] = "absolute",
    contrast: Annotated[
        str | None, Option(metavar="NAME", help="ratio, between the levels of --by.")
    ] = None,
    interval: Annotated[str | None, Option(metavar="NAME", help="By ml: wald or profile.")] = None,
    level: o.Level = 0.95,
    output: o.TableOutput = None,
    title: o.Title = None,
    labels: o.Labels = None,
    columns: o.Columns = None,
    json: o.Json = False,
) -> None:
    """The dose at which the mean reaches a target."""
    flags = dict(locals())
    asked = given(flags, "risk", "contrast", "interval", "level")
    emit_tables(
        for_each_model(flags, lambda fit: fit.effective_dose(of, target, by, **asked)), flags
    )
