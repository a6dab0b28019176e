"""The arguments and flags that commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

File = Annotated[Path, Argument(metavar="FILE", help="A CSV, TSV, Excel or Parquet file.")]
Formula = Annotated[
    str, Argument(metavar="FORMULA", help="Such as 'y ~ x + group'. Dispersion terms follow a |.")
]

Family = Annotated[
    str | None,
    Option(
        metavar="NAME", help="By default robust_beta or, with --trials, flexible_beta_binomial."
    ),
]
Trials = Annotated[
    str | None, Option(metavar="COLUMN|N", help="For counts: each row's n, or one n for all.")
]
Bounds = Annotated[
    tuple[float, float] | None,
    Option(metavar="LOW HIGH", help="The response's scale, such as 0 100. By default 0 1."),
]
Squeeze = Annotated[bool, Option("--squeeze", help="Move the response inward, off its bounds.")]
Resolution = Annotated[
    float | None,
    Option(metavar="STEP", help="To which the responses were rounded, such as 0.01; 0 if exact."),
]
Submodels = Annotated[
    list[str] | None,
    Option(
        "--submodel",
        "--submodels",
        metavar="COMPONENT=TERMS",
        help="Such as zero=x or floor=1. Repeatable.",
    ),
]
Related = Annotated[
    list[str] | None,
    Option(metavar="GROUP=FILE", help="A known covariance between a grouping's levels."),
]
Links = Annotated[
    list[str] | None,
    Option("--link", "--links", metavar="[COMPONENT=]LINK", help="Such as probit. Repeatable."),
]
Priors = Annotated[
    list[str] | None,
    Option(
        "--prior",
        "--priors",
        metavar="[NAME=]PRIOR",
        help="hierarchical_t, vague, or such as 'x=Normal(0, 2)'. Repeatable.",
    ),
]
Method = Annotated[str, Option(metavar="NAME", help="bayes, ml, mdpde or lmdpde.")]
Integration = Annotated[
    str | None, Option(metavar="NAME", help="Of random effects under ml: quadrature or laplace.")
]
PValues = Annotated[
    str | None, Option(metavar="NAME", help="small_sample (the default), likelihood_ratio or wald.")
]
Sampler = Annotated[str | None, Option(metavar="NAME", help="auto, metropolis or nuts.")]
Chains = Annotated[int | None, Option(metavar="N", help="Four by default.")]
Draws = Annotated[int | None, Option(metavar="N", help="For each chain. By default, enough.")]
Seed = Annotated[int | None, Option(metavar="N", help="The same seed gives the same result.")]
FrequencyWeights = Annotated[
    str | None, Option(metavar="COLUMN", help="How many rows each row stands for.")
]
SamplingWeights = Annotated[str | None, Option(metavar="COLUMN", help="Survey weights.")]
Tuning = Annotated[
    float | None, Option(metavar="ALPHA", help="For mdpde and lmdpde. By default it is chosen.")
]
Progress = Annotated[
    bool | None,
    Option("--progress/--no-progress", help="By default, long work shows a bar on a terminal."),
]

Models = Annotated[
    list[Path],
    Argument(metavar="MODEL...", help="Files from fit --save. Several are shown side by side."),
]
Pool = Annotated[bool, Option("--pool", help="Pool the models, which are fits to imputed tables.")]
By = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="For each of its levels. Repeatable.")
]
Weighting = Annotated[
    str, Option(metavar="NAME", help="observed, or equal to balance the other factors.")
]
Rows = Annotated[
    Path | None, Option(metavar="FILE", help="Average over these rows, not over those fitted.")
]
Separately = Annotated[bool, Option("--separately", help="Adjust within each level of --by.")]
Groups = Annotated[str | None, Option(metavar="NAME", help="known, new, typical or population.")]
Keep = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Copy it to the output. Repeatable.")
]

TableOutput = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write .docx, .xlsx, .tex, .md, .html or .csv."),
]
Title = Annotated[str | None, Option(metavar="TEXT", help="The table's title.")]
Labels = Annotated[
    list[str] | None,
    Option("--label", metavar="NAME=TEXT", help="Your word for a column or a level. Repeatable."),
]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="NAME", help="Show these, such as estimate and se. Repeatable."),
]

Level = Annotated[float, Option(metavar="P", help="The level of intervals.")]
Json = Annotated[bool, Option("--json", help="Print JSON in place of text.")]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write to this file; do not print.")
]

Separator = Annotated[
    str | None, Option(metavar="CHARACTER", help="Between a text file's columns; or tab or space.")
]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark: . or ,")]
HeaderRow = Annotated[int | None, Option(metavar="N", help="The row of column names, from 1.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, by name or from 1.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="If neither Unicode nor Windows-1252.")
]
