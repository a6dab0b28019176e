"""`boundreg fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import boundreg as br
from boundreg.cli import options as o
from boundreg.cli.arguments import related_files, table_and_arguments
from boundreg.cli.output import check_outputs, emit_json, records
from boundreg.errors import InputError, fraction
from boundreg.io.suffixes import HTML, SAVED_FIT

if TYPE_CHECKING:
    from boundreg.result import Fit


def fit(
    file: o.File,
    formula: o.Formula,
    family: o.Family = None,
    trials: o.Trials = None,
    bounds: o.Bounds = None,
    squeeze: o.Squeeze = False,
    resolution: o.Resolution = None,
    submodels: o.Submodels = None,
    related: o.Related = None,
    links: o.Links = None,
    priors: o.Priors = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="bayes (the default), ml, mdpde or lmdpde.")
    ] = None,
    sampler: o.Sampler = None,
    chains: o.Chains = None,
    draws: o.Draws = None,
    seed: o.Seed = None,
    frequency_weights: o.FrequencyWeights = None,
    sampling_weights: o.SamplingWeights = None,
    covariance: Annotated[
        str | None, Option(metavar="NAME", help="observed, expected or sandwich.")
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="COLUMN", help="For cluster-robust standard errors.")
    ] = None,
    tuning: o.Tuning = None,
    integration: o.Integration = None,
    p_values: o.PValues = None,
    weights: Annotated[str | None, Option(hidden=True)] = None,  # refused, with the kinds to use
    level: o.Level = 0.95,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")] = None,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Save the fit, for the other commands.")
    ] = None,
    no_rows: Annotated[
        bool, Option("--no-rows", help="Save none of your rows. The fit still predicts.")
    ] = False,
    json: o.Json = False,
    progress: o.Progress = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header_row: o.HeaderRow = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """Fit a model, and print its summary."""
    flags = dict(locals())
    inputs = [file, *related_files(flags).values()]
    check_outputs({"--save": (save, SAVED_FIT), "--report": (report, HTML)}, inputs)
    fraction("--level", level)
    if no_rows and save is None:
        raise InputError("--no-rows is for a saved fit. Name its file with --save.")
    data, arguments = table_and_arguments(flags)
    result = br.fit(formula, data, **arguments)
    # Files first: a reader that closes the pipe ends the command.
    if save is not None:
        result.save(save, rows=not no_rows)
    if report is not None:
        result.report(report)
    if json:
        emit_json(_as_record(result, level))
    else:
        print(result.summary(level))


def _as_record(result: "Fit", level: float) -> dict[str, Any]:
    findings = result.summary(level).findings
    return {
        "formula": result.formula,
        "family": result.family,
        "method": result.method,
        "seed": result.model.specification.seed if result.method == "bayes" else None,
        "rows": result.rows,
        "rows_dropped": result.model.design.rows_given - result.rows,
        "converged": result.converged,
        "level": level,
        "coefficients": records(result.coefficients(level)),
        "parameters": records(result.parameters(level)),
        **{
            name: getattr(result, name, None) for name in ("log_likelihood", "aic", "bic", "tuning")
        },
        "warnings": result.warnings,
        "notes": [text for text in (*findings.alerts, findings.outliers, *findings.notes) if text],
    }
