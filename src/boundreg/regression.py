"""From a formula and a table to a `Fit`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from boundreg.errors import ConvergenceWarning, warn
from boundreg.families import Family
from boundreg.fitting.methods import estimate
from boundreg.fitting.rounding import rounding_warnings
from boundreg.fitting.subgroup import subgroup_warnings
from boundreg.memory import explaining_shortage
from boundreg.model.model import build_model
from boundreg.model.specification import refuse_weights, specify
from boundreg.priors import Prior
from boundreg.progress import progress_bar
from boundreg.result import Fit


@explaining_shortage
def fit(
    formula: str,
    data: Any,
    *,
    family: str | Family | None = None,
    trials: str | int | None = None,
    bounds: tuple[float, float] | None = None,
    squeeze: bool = False,
    resolution: float | None = None,
    submodels: Mapping[str, str] | None = None,
    links: Mapping[str, str] | None = None,
    priors: str | Prior | Mapping[Any, Any] | None = None,
    method: str | None = None,
    sampler: str | None = None,
    chains: int | None = None,
    draws: int | None = None,
    seed: int | None = None,
    frequency_weights: str | None = None,
    sampling_weights: str | None = None,
    covariance: str | None = None,
    cluster: str | None = None,
    tuning: float | None = None,
    integration: str | None = None,
    p_values: str | None = None,
    progress: bool | None = None,
    weights: None = None,
) -> Fit:
    """Fit a regression for a bounded outcome.

    Args:
        formula: `"y ~ mean terms"` or `"y ~ mean terms | dispersion terms"`. Counts may be given
            as `"cbind(successes, failures) ~ ..."`.
        data: A pandas, polars or Arrow table, or a dict of columns.
        family: By default `"robust_beta"` or, with `trials`, `"flexible_beta_binomial"`.
        trials: For counts, the column that holds each row's n, or one n for all. A yes-or-no
            response needs none, with `family="binomial"`.
        bounds: The response's scale, such as `(0, 100)`. By default `(0, 1)`.
        squeeze: Move the response inward, to `(y (n - 1) + 0.5) / n`, to clear the bounds.
        resolution: The step to which the responses were rounded, in their units; 0 for exact
            values. By default a mixture finds it from the data, and other families take 0.
        submodels: Formulas of other components, such as `{"zero": "x"}`.
        links: Such as `{"mean": "probit", "dispersion": "sqrt"}`.
        priors: `"hierarchical_t"`, `"vague"`, or a mapping from components or terms to priors.
        method: `"bayes"` (the default), `"ml"`, `"mdpde"` or `"lmdpde"`. The family `"fractional"`
            has its own.
        sampler: `"auto"`, `"metropolis"` or `"nuts"`.
        chains: Four by default.
        draws: For each chain. By default, enough for R-hat < 1.01 and 1,000 effective draws.
        seed: The same seed gives the same draws. The summary shows the one used.
        frequency_weights: A column that counts how many identical rows each row stands for.
        sampling_weights: A column of survey weights.
        covariance: `"observed"`, `"expected"` or `"sandwich"`, for methods other than `"bayes"`.
        cluster: A column of clusters, for cluster-robust standard errors.
        tuning: The α of a divergence estimator. By default it is chosen from the data.
        integration: How `method="ml"` integrates random effects out: `"quadrature"` or
            `"laplace"`, which gives glmmTMB's numbers.
        p_values: For methods other than `"bayes"`. `"wald"` gives the p-values and intervals that
            R prints; the default holds its level in small samples.
        progress: Whether a long fit shows a progress bar. By default, where a person is watching.
        weights: Refused, as it could mean `trials`, `frequency_weights` or `sampling_weights`.

    Raises:
        InputError: The data or the arguments cannot be used, no estimate was found, or the
            default family would set aside so many rows that they may be a subgroup.
    """
    refuse_weights(weights)
    specification = specify(
        formula,
        family=family,
        trials=trials,
        bounds=bounds,
        squeeze=squeeze,
        resolution=resolution,
        submodels=submodels,
        links=links,
        priors=priors,
        method=method,
        sampler=sampler,
        chains=chains,
        draws=draws,
        seed=seed,
        frequency_weights=frequency_weights,
        sampling_weights=sampling_weights,
        covariance=covariance,
        cluster=cluster,
        tuning=tuning,
        integration=integration,
        p_values=p_values,
    )
    model = build_model(specification, data)
    with progress_bar(progress) as report:
        estimation = estimate(model, report)
    draws_made = estimation.estimate.draws
    cautions = subgroup_warnings(model, draws_made, chosen=family is not None)
    cautions += rounding_warnings(model, draws_made)
    estimation = replace(estimation, warnings=(*cautions, *estimation.warnings))
    result = Fit(model, estimation)
    for message in result.warnings[len(estimation.unconverged) :]:
        warn(message)
    for message in estimation.unconverged:
        warn(message, ConvergenceWarning)
    return result
