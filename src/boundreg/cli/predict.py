"""`boundreg predict` and `probabilities`: results for each row of a file."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from boundreg.cli import options as o
from boundreg.cli.arguments import given, numbers
from boundreg.cli.output import check_outputs, emit_csv
from boundreg.cli.saved import load_each, read_rows
from boundreg.errors import InputError, warn
from boundreg.io.suffixes import CSV


def predict(
    models: Annotated[
        list[Path], Argument(metavar="MODEL", help="A file from fit --save; several with --pool.")
    ],
    file: o.File,
    kind: Annotated[
        str, Option(metavar="NAME", help="mean, observation, quantile, variance, a component, ...")
    ] = "mean",
    level: o.Level = 0.95,
    quantile: Annotated[float | None, Option(metavar="P", help="For --kind quantile.")] = None,
    groups: o.Groups = None,
    seed: o.Seed = None,
    keep: o.Keep = None,
    pool: o.Pool = False,
    output: o.Output = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header_row: o.HeaderRow = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """Predict each row of a file from a saved fit, as CSV."""
    flags = dict(locals())
    if len(models) > 1 and not pool:
        raise InputError("Give one model or, if they are fits to imputed tables, --pool.")
    if pool and (quantile, seed) != (None, None):
        raise InputError("--quantile and --seed are for one model. Leave them out with --pool.")
    asked = given(flags, "level", "quantile", "groups", "seed")
    _emit_rows(models, flags, lambda fit, data: fit.predict(data, kind, **asked))


def probabilities(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from fit --save.")],
    file: o.File,
    breaks: Annotated[
        str, Option(metavar="NUMBER,...", help="Where the ranges meet, such as 5,25,50.")
    ],
    level: o.Level = 0.95,
    groups: o.Groups = None,
    keep: o.Keep = None,
    output: o.Output = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header_row: o.HeaderRow = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """Each row's probabilities of ranges of the response."""
    flags = dict(locals())
    asked = {"breaks": numbers("--breaks", breaks), "level": level, "groups": groups}
    _emit_rows([model], flags, lambda fit, data: fit.probabilities(data, **asked))


def _emit_rows(
    models: list[Path], flags: Mapping[str, Any], compute: Callable[[Any, Any], Any]
) -> None:
    """Where a row of the file has several results, such as one for each category, they name it."""
    from boundreg.design.columns import name_rows

    check_outputs({"--output": (flags["output"], CSV)}, [*models, flags["file"]])
    (fit,) = load_each(models, flags.get("pool", False)).values()
    kept = list(dict.fromkeys(flags["keep"] or []))
    data = read_rows(fit, flags["file"], flags, kept)
    found = compute(fit, data)
    rows = found.index.get_level_values(0)
    if (empty := data.index.isin(rows[found["estimate"].isna()])).any():
        warn(
            f"No prediction for {name_rows(data.index, empty)} with missing values, or with a "
            "combination of levels that the fit has not seen."
        )
    if found.index.nlevels > 1:
        found = found.rename_axis(["row", *found.index.names[1:]]).reset_index()
    for position, name in enumerate(kept):
        if name in found:
            raise InputError(f"The predictions have their own column {name!r}. Rename yours.")
        found.insert(position, name, data[name].loc[rows].set_axis(found.index))
    emit_csv(found, flags["output"])
