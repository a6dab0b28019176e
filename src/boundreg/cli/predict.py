"""`boundreg predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import boundreg as br
from boundreg.cli import options as o
from boundreg.cli.arguments import reading_arguments
from boundreg.cli.output import check_outputs, emit_csv
from boundreg.errors import InputError, one_of, warn
from boundreg.io.suffixes import CSV

if TYPE_CHECKING:
    from boundreg.result import Fit


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from fit --save.")],
    file: o.File,
    kind: Annotated[
        str, Option(metavar="NAME", help="mean, observation, quantile, variance, a component, ...")
    ] = "mean",
    level: o.Level = 0.95,
    quantile: Annotated[float | None, Option(metavar="P", help="For --kind quantile.")] = None,
    groups: Annotated[
        str | None, Option(metavar="NAME", help="known, new, typical or population.")
    ] = None,
    seed: o.Seed = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Copy it to the output. Repeatable.")
    ] = None,
    output: o.Output = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header_row: o.HeaderRow = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """Predict each row of a file from a saved fit, as CSV."""
    flags = dict(locals())
    from boundreg.design.columns import name_rows
    from boundreg.design.tables import respelt

    check_outputs({"--output": (output, CSV)}, [model, file])
    fit, kept = br.load(model), list(dict.fromkeys(keep or []))
    # Labels are matched and copied as they are written: 007 is not 7.
    used = fit.model.design.frame.columns
    unused = [name for name in kept if name not in used]
    data = br.read_table(file, **reading_arguments(flags), text=[*_text_columns(fit), *unused])
    data = respelt(data, [*used, *kept])
    for name in kept:
        one_of("column", name, data.columns.tolist())
    found = fit.predict(data, kind, level=level, quantile=quantile, groups=groups, seed=seed)
    if (empty := found["estimate"].isna().to_numpy()).any():
        warn(
            f"No prediction for {name_rows(data.index, empty)} with missing values, or with a "
            "combination of levels that the fit has not seen."
        )
    for position, name in enumerate(kept):
        if name in found:
            raise InputError(f"The predictions have their own column {name!r}. Rename yours.")
        found.insert(position, name, data[name])
    emit_csv(found, output)
    for message in fit.estimation.unconverged:
        warn(message, br.ConvergenceWarning)


def _text_columns(fit: "Fit") -> list[str]:
    return [
        name
        for name, dtype in fit.model.design.frame.dtypes.items()
        if any(isinstance(level, str) for level in getattr(dtype, "categories", ()))
    ]
