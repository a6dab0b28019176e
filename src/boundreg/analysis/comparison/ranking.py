"""Ranks fits of the same data, and tests one against another."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from boundreg.analysis.comparison.bootstrap import simulated_ratios
from boundreg.analysis.comparison.criteria import Scores, splits_by_row
from boundreg.analysis.comparison.kfold import group_codes
from boundreg.analysis.comparison.nesting import Nesting, nesting, require_same_data
from boundreg.analysis.refits import refit, respecified
from boundreg.errors import (
    ConvergenceError,
    ConvergenceWarning,
    InputError,
    one_of,
    warn,
    whole_number,
)
from boundreg.estimates import PointEstimate
from boundreg.fitting.small_sample.ratios import corrected_ratio_test
from boundreg.model.rounding import as_intervals
from boundreg.numerics.threads import one_blas_thread
from boundreg.progress import silent
from boundreg.result import Fit

CRITERIA = ("loo", "waic", "aic", "bic", "kfold")
_SIMULATIONS, _ENOUGH_REACHED = 199, 15
# Optima are found to within this, so a smaller statistic is 0.
_NO_GAIN = 1e-4
# Quadrature's error grows with the number of groups, and so does the loss that it can explain.
_CLEAR_LOSS, _GROUPS_FOR_A_LOSS = 0.02, 500


@dataclass(frozen=True)
class _Entry:
    value: float
    parameters: float
    # None where the criterion is not a sum over rows.
    scores: Scores | None


def compare(
    fits: Mapping[str, Fit],
    criterion: str | None = None,
    *,
    folds: int = 10,
    group: Any = None,
    seed: int | None = None,
    max_refits: int = 10,
) -> pd.DataFrame:
    """Rank fits of the same rows, best first, on the deviance scale.

    Args:
        fits: A name for each fit.
        criterion: `"loo"`, `"waic"`, `"aic"`, `"bic"` or `"kfold"`. By default `"loo"` for
            Bayesian fits, `"aic"` for maximum likelihood, and otherwise or with `group`, `"kfold"`.
        folds, group, seed: As in `Fit.kfold`. Every fit gets the same folds.
        max_refits: As in `Fit.loo`.

    Returns:
        By name: `value`, `se`, `difference` from the best, `difference_se`, `parameters`
        (effective, or counted), and the `criterion` used. Where some fits take rounded responses
        as intervals, all are scored on those, and `refitted_as_rounded` marks the others.
    """
    if not isinstance(fits, Mapping) or not fits or not _all_fits(*fits.values()):
        raise InputError("compare takes a name for each fit, as in {'plain': a, 'robust': b}.")
    given, fits = fits, _of_same_events(fits)
    refitted = pd.Series({name: fits[name] is not given[name] for name in fits})
    criterion = _criterion(fits, criterion, group)
    for name, fit in fits.items():
        if not fit.converged:
            warn(f"{name!r} has not converged, so its rank cannot be trusted.", ConvergenceWarning)
    if criterion in ("aic", "bic"):
        fits = _integrated_alike(fits)
    seed = next(iter(fits.values())).model.specification.seed if seed is None else seed
    splitting = {"folds": folds, "group": _shared_groups(fits, group), "seed": seed}
    entries = {}
    for name, fit in fits.items():
        try:
            entries[name] = _entry(fit, criterion, splitting, max_refits)
        except InputError as error:
            raise type(error)(f"{name!r}: {error}") from None
    table = _ranked(entries).assign(criterion=criterion)
    return table.assign(refitted_as_rounded=refitted) if refitted.any() else table


def _of_same_events(fits: Mapping[str, Fit]) -> dict[str, Fit]:
    """Where one fit takes rounded responses as intervals, the others are refitted on those."""
    require_same_data({name: fit.model for name, fit in fits.items()})
    rounded = [fit.model for fit in fits.values() if fit.model.observed.rounding]
    if not rounded:
        return dict(fits)
    step = max((model.specification.resolution or 0) / np.ptp(model.bounds) for model in rounded)
    heaps = any(model.family.is_mixture for model in rounded)

    def on_intervals(fit: Fit) -> Fit:
        model, observed = fit.model, fit.model.observed
        data = observed.written_ends, observed.frequencies, model.family, model.bounds
        ends, rounding = as_intervals(*data, step * np.ptp(model.bounds), heaps=heaps)
        if not model.family.has_distribution or np.allclose(ends, observed.ends(), 1e-9, 0):
            return fit
        model = replace(model, observed=observed.rounded(ends, rounding))
        return Fit(model, refit(model))

    return {name: on_intervals(fit) for name, fit in fits.items()}


def _all_fits(*fits: object) -> bool:
    return all(isinstance(fit, Fit) for fit in fits)


def _integrated_alike(fits: Mapping[str, Fit]) -> Mapping[str, Fit]:
    """The Laplace approximation's error cancels only against its own. Beside a likelihood that
    is integrated exactly, a fit that used it is done again without it."""
    mixed = {
        name: (fit.model, fit.estimate)
        for name, fit in fits.items()
        if fit.model.has_blocks and isinstance(fit.estimate, PointEstimate)
    }
    if len(mixed) < 2:
        return fits
    from boundreg.fitting.marginals import integration_of
    from boundreg.fitting.mixed import maximise_marginal_likelihood

    approximate = [name for name in mixed if integration_of(*mixed[name]) == "laplace"]
    alike = dict(fits)
    for name in approximate if len(approximate) < len(mixed) else ():
        model = respecified(fits[name].model, integration=None)
        try:
            with one_blas_thread:
                estimation = maximise_marginal_likelihood(model, silent, accept_laplace=False)
        except ConvergenceError as error:
            raise ConvergenceError(
                f"{name!r} used the Laplace approximation and another fit did not, so their "
                f"likelihoods cannot be compared, and fitting it again failed. {error}"
            ) from None
        alike[name] = Fit(model, estimation)
        if fits[name].model.specification.integration:
            warn(
                f"{name!r} was fitted again without integration='laplace', which another fit does "
                "not use. To compare Laplace approximations, give it to every fit."
            )
    return alike


def _criterion(fits: Mapping[str, Fit], criterion: str | None, group: Any) -> str:
    if criterion is not None:
        if one_of("criterion", criterion, CRITERIA) != "kfold" and group is not None:
            raise InputError(f"group is for criterion='kfold'. Leave out it or {criterion!r}.")
        return criterion
    methods = {fit.method for fit in fits.values()}
    if group is None and all(f.model.observed.sampling_weights is None for f in fits.values()):
        if methods == {"bayes"}:
            return "loo"
        if methods == {"ml"}:
            return "aic"
    return "kfold"


def _shared_groups(fits: Mapping[str, Fit], group: Any) -> Any:
    """A column's name need be known to one of the fits only."""
    if group is None:
        return None
    models = [fit.model for fit in fits.values()]
    knowing = [m for m in models if isinstance(group, str) and group in m.design.frame.columns]
    return group_codes((knowing or models)[0], group)


def _entry(fit: Fit, criterion: str, splitting: dict[str, Any], max_refits: int) -> _Entry:
    if criterion in ("aic", "bic"):
        value, scores, frequencies = getattr(fit, criterion), None, fit.model.observed.frequencies
        if splits_by_row(fit.model, fit.estimate):
            deviances = -2 * fit.pointwise_log_likelihood().to_numpy() / frequencies
            scores = Scores(deviances, frequencies)
        return _Entry(value, _parameters(fit), scores)
    arguments = {"kfold": splitting, "loo": {"max_refits": max_refits}, "waic": {}}[criterion]
    found = getattr(fit, criterion)(**arguments)
    return _Entry(found.value, found.effective_parameters, found.scores)


def _parameters(fit: Fit) -> int:
    assert isinstance(fit.estimate, PointEstimate)
    return fit.estimate.parameters


def _ranked(entries: dict[str, _Entry]) -> pd.DataFrame:
    names = sorted(entries, key=lambda name: entries[name].value)
    best = entries[names[0]]

    def row(entry: _Entry) -> dict[str, float]:
        gap = (entry.scores - best.scores).se if entry.scores and best.scores else math.nan
        return {
            "value": entry.value,
            "se": entry.scores.se if entry.scores else math.nan,
            "difference": entry.value - best.value,
            "difference_se": 0.0 if entry is best else gap,
            "parameters": entry.parameters,
        }

    index = pd.Index(names, name="name", tupleize_cols=False)
    return pd.DataFrame([row(entries[name]) for name in names], index=index)


@dataclass(frozen=True, repr=False)
class LikelihoodRatioTest:
    statistic: float
    df: int
    p_value: float
    # In words: the distribution from which the p-value comes.
    null_distribution: str

    def __repr__(self) -> str:
        return (
            f"<Likelihood ratio {self.statistic:,.2f}, df {self.df}, p = {self.p_value:.3g}, "
            f"from {self.null_distribution}>"
        )


def likelihood_ratio_test(
    small: Fit, large: Fit, *, simulations: int | None = None, seed: int | None = None
) -> LikelihoodRatioTest:
    """Test a maximum-likelihood fit against a larger one that contains it.

    The p-value allows for a variance, ρ or share that the smaller model holds at its boundary.
    It is simulated where no χ² distribution applies, as for a mixture's second part, and wherever
    `simulations` is given. In small samples the ratio is referred to an F distribution, unless a
    fit was given `p_values="wald"` or `"likelihood_ratio"`.

    If only one of the fits used the Laplace approximation, it is first fitted again without it.
    """
    _check_testable(small, large)
    small, large = _of_same_events({"small": small, "large": large}).values()
    nested, df = nesting(small.model, large.model), _parameters(large) - _parameters(small)
    if df < 1:
        raise InputError("The second fit has no more parameters than the first: nothing to test.")
    small, large = _integrated_alike({"small": small, "large": large}).values()
    statistic = 2 * (large.log_likelihood - small.log_likelihood)
    groups = max((len(block.levels) for _, block in large.model.blocks()), default=0)
    if statistic < -_CLEAR_LOSS * max(1, groups / _GROUPS_FOR_A_LOSS):
        raise ConvergenceError(
            f"The larger fit's log-likelihood is lower, by {-statistic / 2:.3g}: it is at a local "
            "optimum. Use compare()."
        )
    statistic = statistic if statistic > _NO_GAIN else 0.0
    if simulations is None and nested.identified:
        assert isinstance(large.estimate, PointEstimate)
        corrected = not nested.on_boundary and corrected_ratio_test(
            small.model, large.model, large.estimate, statistic, df
        )
        return LikelihoodRatioTest(statistic, df, *corrected or _asymptotic(statistic, df, nested))
    ratios = simulated_ratios(small.model, small.estimate, large.model, seed)
    return LikelihoodRatioTest(statistic, df, *_simulated(statistic, ratios, simulations))


def _simulated(statistic: float, ratios: Iterator[float], asked: int | None) -> tuple[float, str]:
    """Left to itself, it stops once the p-value is clearly large (Besag and Clifford 1991)."""
    most = _SIMULATIONS if asked is None else whole_number("simulations", asked, 19)
    count = reached = failed = 0
    for ratio in islice(ratios, most):
        # A data set on which a fit fails counts against rejecting.
        count, failed = count + 1, failed + math.isnan(ratio)
        reached += statistic == 0 or not ratio < statistic - _NO_GAIN
        if asked is None and reached == _ENOUGH_REACHED:
            p_value = reached / count
            break
    else:
        p_value = (1 + reached) / (1 + count)
    caveat = f" (conservative: {failed} found no optimum)" if failed else ""
    return p_value, f"{count:,} simulations{caveat}"


def _check_testable(small: Fit, large: Fit) -> None:
    if not _all_fits(small, large) or {small.method, large.method} != {"ml"}:
        raise InputError(
            "A likelihood-ratio test takes two fits with method='ml'. For others, use compare()."
        )
    for given in (small.model.specification, large.model.specification):
        if given.sampling_weights is not None or given.cluster is not None:
            raise InputError(
                "With sampling weights or clusters the likelihood is a pseudo-likelihood, whose "
                "ratio is not chi-squared. Use the p-values of coefficients()."
            )


def _asymptotic(statistic: float, df: int, nested: Nesting) -> tuple[float, str]:
    """Self and Liang (1987) for one boundary; for more, the bound of Kodde and Palm (1986)."""
    from scipy.special import chdtrc

    def tail(df: int) -> float:
        return float(chdtrc(df, statistic)) if df else float(statistic == 0)

    if not nested.on_boundary:
        return tail(df), f"chi-squared({df})"
    reason = "one parameter is on its boundary"
    if nested.on_boundary > 1:
        reason = f"conservative: {nested.on_boundary} parameters are on their boundaries"
    distribution = f"0.5 chi-squared({df - 1}) + 0.5 chi-squared({df})"
    return (tail(df - 1) + tail(df)) / 2, f"{distribution} ({reason})"
