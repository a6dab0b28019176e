"""One design fitted to many responses."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from boundreg.batch.executors import run
from boundreg.batch.features import read_features
from boundreg.batch.job import TermName, prepare
from boundreg.batch.rounding import rounding_warnings_of_many
from boundreg.batch.table import ResultColumns
from boundreg.errors import InputError, warn
from boundreg.families import find_family
from boundreg.memory import explaining_shortage
from boundreg.priors import Prior
from boundreg.progress import progress_bar

__all__ = ["fit_many"]


@explaining_shortage
def fit_many(
    formula: str,
    data: Any,
    responses: Any,
    *,
    trials: Any = None,
    family: str | None = None,
    method: str = "ml",
    test: TermName | Sequence[TermName] | None = None,
    p_values: str = "small_sample",
    bounds: tuple[float, float] | None = None,
    squeeze: bool = False,
    resolution: float | None = None,
    submodels: Mapping[str, str] | None = None,
    links: Mapping[str, str] | None = None,
    priors: str | Prior | Mapping[Any, Any] | None = None,
    sampler: str | None = None,
    chains: int | None = None,
    draws: int | None = None,
    tuning: float | None = None,
    integration: str | None = None,
    seed: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
    weights: None = None,
) -> pd.DataFrame:
    """Fit one design to every column of `responses`. Other arguments are those of `fit`.

    Args:
        formula: Without a left side: `"~ group + age"`, or `"~ group | group"`.
        data: The predictors: a pandas, polars or Arrow table, or a dict of columns.
        responses: A table, an array or a Dask array, with a row for each row of `data` and a
            column for each feature. Missing cells are left out, feature by feature. Where both
            label their rows, in an index or a column, the labels must agree.
        trials: For counts: a table or array like `responses`, the name of a column of `data`, or
            one n for all.
        family: By default `"beta"` or, with `trials`, `"beta_binomial"`.
        test: A term whose coefficients are tested jointly, by likelihood ratio, in a row named
            after it. Also a (component, term) pair, or a list of terms and pairs.
        p_values: `"small_sample"`, a likelihood-ratio test that holds its level with few rows;
            `"likelihood_ratio"`, the same uncorrected; or `"wald"`, as in `Fit.coefficients()`.
        seed: Feature number i, from 0, is fitted with `seed + i`.
        executor: `"threads"`, `"dask"` or a `distributed.Client`. By default threads, or Dask
            for a Dask array.

    Returns:
        A row for each feature and coefficient: `feature`, `component`, `term`, `estimate`, `se`,
        `p_value`, `q_value` and `status`, which is `"ok"` or says what is amiss. A feature that
        cannot be fitted has a single row, with the reason.

    Raises:
        InputError: The arguments or the predictors cannot be used, whatever the feature.
    """
    if weights is not None:
        raise InputError(
            "fit_many has no weights. For the n of a count or a proportion, use trials=; for "
            "frequency_weights= or sampling_weights=, use fit."
        )
    if trials is None and family is not None and find_family(family).support.inputs:
        if len(find_family(family).components) > 1:
            raise InputError(f"The family {family!r} is for counts out of n. Give n with trials=.")
        trials = 1  # yes or no
    arguments = dict(locals())
    del arguments["weights"], arguments["responses"], arguments["executor"], arguments["progress"]
    job = prepare(**arguments)
    features = read_features(data, responses, None if isinstance(trials, str) else trials)
    table = ResultColumns(job.labels, features.names)
    with progress_bar(progress) as report:
        run(job, features, executor, table, report)
    for message in (
        *job.design.warnings,
        *table.warnings(),
        *rounding_warnings_of_many(job, features),
    ):
        warn(message)
    frame = table.frame()
    if method == "bayes":
        frame.attrs["seed"] = job.specification.seed
    return frame
