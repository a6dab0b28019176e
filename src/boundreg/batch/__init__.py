"""One design fitted to many responses."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

import pandas as pd
from numpy.typing import ArrayLike

from boundreg.arrays import TableLike
from boundreg.batch.executors import run
from boundreg.batch.features import read_features
from boundreg.batch.job import TermName, prepare
from boundreg.batch.rounding import rounding_warnings_of_many
from boundreg.batch.table import ResultColumns
from boundreg.errors import InputError, warn
from boundreg.families import Family
from boundreg.memory import explaining_shortage
from boundreg.model.methods import Method
from boundreg.priors import Priors
from boundreg.progress import progress_bar

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["fit_many"]


@explaining_shortage
def fit_many(
    formula: str,
    data: TableLike,
    responses: TableLike | ArrayLike,
    *,
    trials: TableLike | ArrayLike | str | int | None = None,
    family: str | Family | None = None,
    method: Literal["ml", "bayes", "mdpde", "lmdpde"] = "ml",
    test: TermName | Sequence[TermName] | None = None,
    contrasts: Mapping[str, Mapping[TermName, float]] | None = None,
    p_values: Literal["small_sample", "likelihood_ratio", "wald"] = "small_sample",
    bounds: tuple[float, float] | None = None,
    squeeze: bool = False,
    resolution: float | None = None,
    submodels: Mapping[str, str] | None = None,
    related: Mapping[str, TableLike] | None = None,
    links: Mapping[str, str] | None = None,
    priors: Priors | None = None,
    sampler: Literal["auto", "metropolis", "nuts"] | None = None,
    chains: int | None = None,
    draws: int | None = None,
    tuning: float | None = None,
    integration: Literal["quadrature", "laplace"] | None = None,
    seed: int | None = None,
    executor: 'Literal["threads", "dask"] | Client | None' = None,
    progress: bool | None = None,
    weights: None = None,
) -> pd.DataFrame:
    """Fit one design to every column of `responses`, as `fit` would to each alone.

    Args:
        formula: Without a left side: `"~ group + age"`, or `"~ group | group"`.
        data: The predictors: a pandas, polars or Arrow table, or a dict of columns.
        responses: A table, an array or a Dask array, with a row for each row of `data` and a
            column for each feature. Missing cells are left out, feature by feature. Where both
            label their rows, in an index or a column, the labels must agree.
        trials: For counts: a table or array like `responses`, the name of a column of `data`, or
            one n for all.
        family: By default `"beta"` or, with `trials`, `"beta_binomial"`. Any name or family
            object that `fit` takes, apart from those of compositions.
        method: Maximum likelihood is the quickest by far, and the one with likelihood-ratio tests.
        test: A term whose coefficients are tested jointly, by likelihood ratio, in a row named
            after it. Also a (component, term) pair, or a list of terms and pairs.
        contrasts: Weighted sums of coefficients to estimate and test, each in a row of its name:
            `{"c - b": {"group[T.c]": 1, "group[T.b]": -1}}`. Outside the mean, a coefficient is a
            (component, name) pair.
        p_values: `"small_sample"`, a likelihood-ratio test that holds its level with few rows;
            `"likelihood_ratio"`, the same uncorrected; or `"wald"`, as in `Fit.coefficients()`.
        bounds: The responses' scale, such as `(0, 100)`. By default `(0, 1)`.
        squeeze: Move each response inward, to `(y (n - 1) + 0.5) / n`, to clear the bounds.
        resolution: The step to which the responses were rounded, in their units.
        submodels: Formulas of other components, such as `{"zero": "group"}`.
        related: A known covariance between the levels of a grouping, as in `fit`.
        links: Such as `{"mean": "probit"}`.
        priors: For `method="bayes"`, as in `fit`.
        sampler: For `method="bayes"`, as in `fit`.
        chains: For `method="bayes"`; four by default.
        draws: For each chain. By default, enough to converge.
        tuning: The α of a divergence estimator. By default it is chosen for each feature.
        integration: How `method="ml"` integrates random effects out.
        seed: Feature number i, from 0, is fitted with `seed + i`.
        executor: `"threads"`, `"dask"` or a `distributed.Client`. By default threads, or Dask
            for a Dask array.
        progress: Whether a long run shows a progress bar. By default, where a person is watching.
        weights: Refused. The n of a count or a proportion goes in `trials`.

    Returns:
        A row for each feature and coefficient: `feature`, `component`, `term`, `estimate`, `se`,
        `p_value`, `q_value` and `status`, which is `"ok"` or says what is amiss. A feature that
        cannot be fitted has a single row, with the reason.

    Raises:
        InputError: The arguments or the predictors cannot be used, whatever the feature.

    Examples:
        Methylated reads out of 20, at three sites of six samples:

        >>> samples = {"group": ["a", "a", "a", "b", "b", "b"]}
        >>> reads = {"p": [2, 5, 3, 15, 12, 18], "q": [9, 4, 12, 8, 13, 6], "r": [0] * 6}
        >>> table = br.fit_many("~ group", samples, reads, trials=20)
        >>> effects = table[table.term == "group[T.b]"]
        >>> print(effects[["feature", "estimate", "q_value"]].round(3).to_string(index=False))
        feature  estimate  q_value
              p     2.706    0.015
              q     0.145    0.830
        >>> print(table.status.iloc[-1])
        not fitted: all zero (every response is at the lower bound)
    """
    if weights is not None:
        raise InputError(
            "fit_many has no weights. For the n of a count or a proportion, use trials=; for "
            "frequency_weights= or sampling_weights=, use fit."
        )
    job = prepare(
        formula,
        data,
        family=family,
        trials=trials,
        method=method,
        test=test,
        contrasts=contrasts,
        p_values=p_values,
        bounds=bounds,
        squeeze=squeeze,
        resolution=resolution,
        submodels=submodels,
        related=related,
        links=links,
        priors=priors,
        sampler=sampler,
        chains=chains,
        draws=draws,
        tuning=tuning,
        integration=integration,
        seed=seed,
    )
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
    if job.specification.method is Method.BAYES:
        frame.attrs["seed"] = job.specification.seed
    return frame
