"""`boundreg compare`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import boundreg as br
from boundreg.cli import options as o
from boundreg.cli.arguments import related_files, table_and_arguments
from boundreg.cli.output import emit_json, records
from boundreg.cli.results import check_table_output, emit_tables

if TYPE_CHECKING:
    import pandas as pd


def compare(
    file: o.File,
    formula: o.Formula,
    families: Annotated[
        list[str] | None,
        Option("--family", metavar="NAME", help="Repeatable. By default, all that suit the data."),
    ] = None,
    trials: o.Trials = None,
    bounds: o.Bounds = None,
    squeeze: o.Squeeze = False,
    resolution: o.Resolution = None,
    submodels: o.Submodels = None,
    related: o.Related = None,
    links: o.Links = None,
    priors: o.Priors = None,
    method: Annotated[str, Option(metavar="NAME", help="bayes or ml.")] = "bayes",
    sampler: o.Sampler = None,
    chains: o.Chains = None,
    draws: o.Draws = None,
    seed: o.Seed = None,
    frequency_weights: o.FrequencyWeights = None,
    sampling_weights: o.SamplingWeights = None,
    integration: o.Integration = None,
    criterion: Annotated[
        str | None,
        Option(metavar="NAME", help="loo, waic, aic, bic or kfold. By default loo, or aic for ml."),
    ] = None,
    output: o.TableOutput = None,
    json: o.Json = False,
    progress: o.Progress = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header_row: o.HeaderRow = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """Fit every family that suits the data, and rank them."""
    flags = dict(locals())
    check_table_output(flags, [file, *related_files(flags).values()])
    data, arguments = table_and_arguments(flags)
    found = br.compare_families(formula, data, families, **arguments, criterion=flags["criterion"])
    if json:
        failed = [{"family": name, "reason": reason} for name, reason in found.failures.items()]
        emit_json({"ranking": records(found.ranking), "failed": failed, "seed": found.seed})
    elif output is not None:
        emit_tables({"": found.ranking}, flags)
    else:
        print(_as_text(found.ranking, list(found.failures), found.seed))


def _as_text(ranking: "pd.DataFrame", failed: list[str], seed: int | None) -> str:
    criterion = ranking["criterion"].iloc[0]
    shown = ranking.drop(columns="criterion").rename(columns={"value": criterion})
    refitted = (
        shown.index[shown.pop("refitted_as_rounded")] if "refitted_as_rounded" in shown else []
    )
    shown = shown.assign(converged=shown["converged"].map({True: "yes", False: "NO"}))
    lines = [
        shown.rename_axis(None).to_string(float_format="{:.1f}".format, na_rep="-"),
        "",
        "Lower is better. A difference of less than twice its standard error is not clear.",
    ]
    if len(refitted):
        lines.append(
            f"Refitted with the responses as rounded, like the rest: {', '.join(refitted)}."
        )
    lines += [f"Not ranked: {', '.join(failed)}."] * bool(failed)
    lines += [f"Seed {seed}."] * (seed is not None)
    return "\n".join(lines)
