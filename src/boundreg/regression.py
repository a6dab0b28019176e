"""From a formula and a table to a `Fit`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from boundreg.arrays import TableLike
from boundreg.errors import ConvergenceWarning, warn
from boundreg.families import Family
from boundreg.fitting.methods import estimate
from boundreg.fitting.plateaus import plateau_warnings
from boundreg.fitting.rounding import rounding_warnings
from boundreg.fitting.subgroup import subgroup_warnings
from boundreg.memory import explaining_shortage
from boundreg.model.model import build_model
from boundreg.model.specification import refuse_weights, specify
from boundreg.priors import Priors
from boundreg.progress import progress_bar
from boundreg.result import Fit


@explaining_shortage
def fit(
    formula: str,
    data: TableLike,
    *,
    family: str | Family | None = None,
    trials: str | int | None = None,
    bounds: tuple[float, float] | None = None,
    squeeze: bool = False,
    resolution: float | None = None,
    submodels: Mapping[str, str] | None = None,
    links: Mapping[str, str] | None = None,
    related: Mapping[str, TableLike] | None = None,
    priors: Priors | None = None,
    method: Literal["bayes", "ml", "mdpde", "lmdpde"] | None = None,
    sampler: Literal["auto", "metropolis", "nuts"] | None = None,
    chains: int | None = None,
    draws: int | None = None,
    seed: int | None = None,
    frequency_weights: str | None = None,
    sampling_weights: str | None = None,
    covariance: Literal["observed", "expected", "sandwich", "cluster"] | None = None,
    cluster: str | None = None,
    tuning: float | None = None,
    integration: Literal["quadrature", "laplace"] | None = None,
    p_values: Literal["small_sample", "likelihood_ratio", "wald"] | None = None,
    progress: bool | None = None,
    weights: None = None,
) -> Fit:
    """Fit a regression for a bounded outcome.

    Formulas:
        `y ~ x + z | w`         the mean's terms, then after a bar the dispersion's
        `cbind(k, f) ~`         successes and failures; or `k ~` with `trials=`
        `cbind(a, b, c) ~`      a composition: shares or counts in several categories
        `interval(lo, hi) ~`    a response known only to lie between two values
        `a:b`, `a * b`, `a / b` an interaction; with its main effects; b within a
        `C(x)`, `I(x ** 2)`     a number as a factor; arithmetic. Also `log(x)`, `offset(o)`, `.`
        `poly(x, 2)`, `bs(x, 5)` a polynomial; a spline
        `s(x)`, `s(x, by=g)`    a penalised curve; one for each level. `s(x, y)` is a surface
        `(1 + x | g)`           random effects, correlated unless the bar is `||`
        `ar1(time | g)`         effects that are correlated in time
        Backticks quote a name that has spaces or signs.

    Families:
        Proportions: `robust_beta` (the default, which sets outliers aside), `beta`,
            `flexible_beta`, `variance_inflated_beta`, `beta_rectangular` and `beta_uniform`.
        With exact zeros or ones: any of those after `zero_inflated_`, `one_inflated_` or
            `zero_one_inflated_`; `ordered_beta`; or `fractional`, for the mean alone.
        Counts out of n: `flexible_beta_binomial` (the default), `beta_binomial` and `binomial`;
            the last two also after `zero_inflated_`.
        Compositions of shares: `dirichlet`, `flexible_dirichlet`, `extended_flexible_dirichlet`,
            or with zeros `fractional_multinomial`.
        Compositions of counts: `multinomial`, `dirichlet_multinomial`,
            `flexible_dirichlet_multinomial` and `extended_flexible_dirichlet_multinomial`.

    Args:
        formula: As above.
        data: A pandas, polars or Arrow table, or a dict of columns.
        family: One of those above, or one from `define_family`.
        trials: For counts, the column that holds each row's n, or one n for all. A yes-or-no
            response needs none, with `family="binomial"`.
        bounds: The response's scale, such as `(0, 100)`. By default `(0, 1)`.
        squeeze: Move the response inward, to `(y (n - 1) + 0.5) / n`, to clear the bounds.
        resolution: The step to which the responses were rounded, in their units; 0 for exact
            values. By default a mixture finds it from the data, and other families take 0.
        submodels: Formulas of other components, such as `{"zero": "x"}`. `{"floor": "1",
            "ceiling": "1"}` gives the mean asymptotes of its own, as in a dose-response curve.
        links: Such as `{"mean": "probit", "dispersion": "sqrt"}`.
        related: A known covariance between the levels of a grouping, such as a phylogeny or a
            kinship matrix: `{"species": frame}`, with the levels as its index and its columns.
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

    Returns:
        The fit. Its `summary()` is the place to start.

    Raises:
        InputError: The data or the arguments cannot be used, no estimate was found, or the
            default family would set aside so many rows that they may be a subgroup.

    Examples:
        >>> rowers = br.datasets.load("rowers")
        >>> fit = br.fit("Bfat ~ LBM", rowers, bounds=(0, 100), seed=1)
        >>> fit.outliers().query("probability > 0.5").index.tolist()
        [15, 29]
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
    model = build_model(specification, data, related=related)
    with progress_bar(progress) as report:
        estimation = estimate(model, report)
    draws_made = estimation.estimate.draws
    cautions = subgroup_warnings(model, draws_made, chosen=family is not None)
    cautions += rounding_warnings(model, draws_made)
    cautions += tuple(plateau_warnings(model, estimation.estimate))
    estimation = replace(estimation, warnings=(*cautions, *estimation.warnings))
    result = Fit(model, estimation)
    for message in result.warnings[len(estimation.unconverged) :]:
        warn(message)
    for message in estimation.unconverged:
        warn(message, ConvergenceWarning)
    return result
