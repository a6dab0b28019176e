"""`boundreg fit-many`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import boundreg as br
from boundreg.cli import options as o
from boundreg.cli.arguments import (
    contrasts,
    model_arguments,
    reading_arguments,
    term_name,
    trials_in,
)
from boundreg.cli.output import check_outputs, emit_csv
from boundreg.cli.terminal import tell
from boundreg.errors import InputError, some, unknown
from boundreg.io.suffixes import CSV

if TYPE_CHECKING:
    import pandas as pd

    from boundreg.arrays import Ints


def fit_many(
    file: Annotated[Path, Argument(metavar="FILE", help="The predictors: a row for each sample.")],
    formula: Annotated[str, Argument(metavar="FORMULA", help="Such as '~ group + age'.")],
    responses: Annotated[
        Path,
        Argument(metavar="RESPONSES", help="A row for each sample, a column for each feature."),
    ],
    id_column: Annotated[
        str | None,
        Option("--id", metavar="COLUMN", help="Match samples by this column, not by their order."),
    ] = None,
    transpose: Annotated[
        bool, Option("--transpose", help="Features are in rows, named by the first column.")
    ] = False,
    family: Annotated[
        str | None, Option(metavar="NAME", help="By default beta or, with trials, beta_binomial.")
    ] = None,
    trials: o.Trials = None,
    trials_file: Annotated[
        Path | None, Option(metavar="FILE", help="Each cell's n, laid out like RESPONSES.")
    ] = None,
    test: Annotated[
        list[str] | None, Option(metavar="TERM", help="Test a term as a whole. Repeatable.")
    ] = None,
    contrast: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Such as 'c - b: group[T.c]=1, group[T.b]=-1'. Repeatable."),
    ] = None,
    p_values: o.PValues = "small_sample",
    bounds: o.Bounds = None,
    squeeze: o.Squeeze = False,
    resolution: o.Resolution = None,
    submodels: o.Submodels = None,
    links: o.Links = None,
    priors: o.Priors = None,
    method: o.Method = "ml",
    sampler: o.Sampler = None,
    chains: o.Chains = None,
    draws: o.Draws = None,
    seed: o.Seed = None,
    tuning: o.Tuning = None,
    integration: o.Integration = None,
    output: o.Output = None,
    progress: o.Progress = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header_row: o.HeaderRow = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """Fit one design to many responses, and write the results as CSV."""
    flags = dict(locals())
    from boundreg.design.tables import respelt

    check_outputs({"--output": (output, CSV)}, [file, responses, trials_file])
    if trials is not None and trials_file is not None:
        raise InputError("Give the trials once: with --trials, or with --trials-file.")
    arguments = model_arguments(flags)
    reading: dict[str, Any] = reading_arguments(flags) | {"text": id_column or ()}
    sums = _weighted_sums(contrast)
    data = br.read_table(file, **reading)
    arguments["trials"] = trials_in(data, trials)
    samples = None if id_column is None else _labels(data, id_column, file)
    features = _read_features(responses, reading, samples, transpose)
    if trials_file is not None:
        totals = _read_features(trials_file, reading, samples, transpose)
        totals = respelt(totals, features.columns)
        columns = _positions(features.columns, totals.columns, "features", trials_file)
        arguments["trials"] = totals.iloc[:, columns].set_axis(features.columns, axis="columns")
    tests = [term_name(term) for term in test] if test else None
    found = br.fit_many(formula, data, features, test=tests, contrasts=sums, **arguments)
    if seed is None and "seed" in found.attrs:
        tell(f"Seed {found.attrs['seed']}.")
    emit_csv(found, output)


def _weighted_sums(entries: list[str] | None) -> Any:
    if (named := contrasts(entries)) is None:
        return None
    if not (isinstance(named, dict) and all(isinstance(own, dict) for own in named.values())):
        raise InputError(
            "--contrast takes a name and each coefficient's weight, as in "
            "'c - b: group[T.c]=1, group[T.b]=-1'."
        )
    return {name: {term_name(t): w for t, w in own.items()} for name, own in named.items()}


def _read_features(
    path: Path, reading: dict[str, Any], samples: "pd.Index | None", transpose: bool
) -> "pd.DataFrame":
    """A column for each feature, and a row for each sample in the order of the predictors."""
    from boundreg.design.tables import respelt

    table = br.read_table(path, **reading)
    first = table.columns[0]
    if transpose:
        if samples is not None:
            names = set(map(str, samples))
            table = respelt(table, names)
            first = next((name for name in table.columns if name not in names), first)
        table = table.drop(columns=first).set_axis(_labels(table, first, path).astype(str)).T
    elif samples is not None:
        table = respelt(table, [str(samples.name)])
        table = table.set_axis(_labels(table, str(samples.name), path)).drop(columns=samples.name)
    elif table[first].dtype.kind == "O" and not any(map(_is_digits, table[first])):
        raise InputError(
            f"The first column of {path}, {first!r}, holds names. If they are those of samples, "
            f"give --id {first}; if they are those of features, give --transpose."
        )
    if samples is None:
        return table  # fit_many refuses labels that contradict the order
    return table.iloc[_positions(samples, table.index, "samples", path)].reset_index(drop=True)


def _is_digits(cell: Any) -> bool:
    return str(cell).replace(".", "").isdecimal()


def _labels(table: "pd.DataFrame", name: str, path: Path) -> "pd.Index":
    from boundreg.design.tables import respelt

    table = respelt(table, [name])
    if name not in table.columns:
        raise InputError(f"In {path}: {unknown('column', name, table.columns.tolist())}")
    labels = table.set_index(name).index
    rule = f"In {path}, each row needs its own name in {name!r}"
    if labels.hasnans:
        raise InputError(
            f"{rule}. Fill or delete the rows with none: {some(table.index[labels.isna()])}."
        )
    if not labels.is_unique:
        repeated = some(map(repr, labels[labels.duplicated()].unique()))
        raise InputError(f"{rule}. These are repeated: {repeated}.")
    return labels


def _positions(wanted: "pd.Index", found: "pd.Index", what: str, path: Path) -> "Ints":
    from boundreg.design.labels import match_labels, near_matches

    positions = match_labels(wanted.tolist(), found.tolist(), str(path))
    if absent := wanted[positions < 0].tolist():
        raise InputError(
            f"{path} lacks the {what} {some(map(repr, absent))}. Check their spelling."
            f"{near_matches(absent, found.tolist())}"
        )
    return positions
