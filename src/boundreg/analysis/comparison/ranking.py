"""Ranks fits of the same rows by how well they predict."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, NoReturn, get_args

import pandas as pd
from numpy.typing import ArrayLike

from boundreg.analysis.comparison.comparable import (
    integrated_alike,
    of_same_events,
    parameter_count,
)
from boundreg.analysis.comparison.criteria import (
    Scores,
    pointwise_log_likelihood,
    splits_by_row,
    waic,
)
from boundreg.analysis.comparison.kfold import group_codes, kfold
from boundreg.analysis.comparison.loo import loo
from boundreg.analysis.tables import information_criterion, require_distribution
from boundreg.arrays import Ints
from boundreg.errors import ConvergenceWarning, InputError, one_of, warn
from boundreg.fitting.fitted import Fitted
from boundreg.progress import with_progress

CriterionName = Literal["loo", "waic", "aic", "bic", "kfold"]
CRITERIA = get_args(CriterionName)


@dataclass(frozen=True)
class _Entry:
    value: float
    parameters: float
    # None where the criterion is not a sum over rows.
    scores: Scores | None


@with_progress
def compare(
    fits: Mapping[str, Fitted],
    criterion: CriterionName | None = None,
    *,
    folds: int = 10,
    group: str | ArrayLike | None = None,
    seed: int | None = None,
    max_refits: int = 10,
) -> pd.DataFrame:
    """Rank fits of the same rows, best first, on the deviance scale.

    Args:
        fits: A name for each fit.
        criterion: `"loo"`, `"waic"`, `"aic"`, `"bic"` or `"kfold"`. By default `"loo"` for
            Bayesian fits, `"aic"` for maximum likelihood, and otherwise or with `group`, `"kfold"`.
        folds: How many folds `"kfold"` makes. Every fit gets the same ones.
        group: A column's name, or a value for each row. A group's rows are held out together.
        seed: For the folds. By default, the first fit's.
        max_refits: How many doubtful rows `"loo"` may refit, for each fit.

    Returns:
        By name: `value`, `se`, `difference` from the best, `difference_se`, `parameters`
        (effective, or counted), and the `criterion` used. Where some fits take rounded responses
        as intervals, all are scored on those, and `refitted_as_rounded` marks the others.

    Raises:
        InputError: The fits are not of the same rows, or the criterion does not apply to one.

    Examples:
        >>> cattle = br.datasets.load("cbpp")
        >>> fits = {
        ...     family: br.fit("incidence ~ 1", cattle, trials="size", family=family, method="ml")
        ...     for family in ("binomial", "beta_binomial")
        ... }
        >>> br.compare(fits).difference.round(1).to_dict()
        {'beta_binomial': 0.0, 'binomial': 47.9}
    """
    given = list(fits.values()) if isinstance(fits, Mapping) else []
    if not given or not all(isinstance(fit, Fitted) for fit in given):
        raise InputError("compare takes a name for each fit, as in {'plain': a, 'robust': b}.")
    return rank(fits, criterion, _refuse, folds, group, seed, max_refits)


def _refuse(name: str, error: InputError) -> NoReturn:
    raise type(error)(f"{name!r}: {error}") from None


def rank(
    given: Mapping[str, Fitted],
    asked: str | None,
    on_failure: Callable[[str, InputError], None],
    folds: int = 10,
    group: str | ArrayLike | None = None,
    seed: int | None = None,
    max_refits: int = 10,
) -> pd.DataFrame:
    """The table of `compare`. A fit that cannot be scored goes to `on_failure`, and is left out."""
    fits: Mapping[str, Fitted] = of_same_events(given)
    refitted = pd.Series({name: fits[name] is not given[name] for name in fits})
    criterion = _criterion(fits, asked, group)
    for name, fit in fits.items():
        if not fit.converged:
            warn(f"{name!r} has not converged, so its rank cannot be trusted.", ConvergenceWarning)
    if criterion in ("aic", "bic"):
        fits = integrated_alike(fits)
    seed = next(iter(fits.values())).model.specification.seed if seed is None else seed
    groups, entries = _shared_groups(fits, group), {}
    for name, fit in fits.items():
        try:
            entries[name] = _entry(fit, criterion, folds, groups, seed, max_refits)
        except InputError as error:
            on_failure(name, error)
    table = _ranked(entries).assign(criterion=criterion)
    return table.assign(refitted_as_rounded=refitted[table.index]) if refitted.any() else table


def _criterion(
    fits: Mapping[str, Fitted], criterion: str | None, group: str | ArrayLike | None
) -> str:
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


def _shared_groups(fits: Mapping[str, Fitted], group: str | ArrayLike | None) -> Ints | None:
    """A column's name need be known to one of the fits only."""
    if group is None:
        return None
    models = [fit.model for fit in fits.values()]
    knowing = [m for m in models if isinstance(group, str) and group in m.design.frame.columns]
    return group_codes((knowing or models)[0], group)


def _entry(
    fit: Fitted, criterion: str, folds: int, groups: Ints | None, seed: int | None, max_refits: int
) -> _Entry:
    model, estimate = fit.model, fit.estimate
    if criterion in ("aic", "bic"):
        value, scores = information_criterion(model, estimate, criterion), None
        if splits_by_row(model, estimate):
            frequencies = model.observed.frequencies
            deviances = -2 * pointwise_log_likelihood(model, estimate).to_numpy() / frequencies
            scores = Scores(deviances, frequencies)
        return _Entry(value, parameter_count(fit), scores)
    if criterion == "kfold":
        found = kfold(model, estimate, folds, groups, seed)
    elif criterion == "waic":
        found = waic(model, estimate)
    else:
        require_distribution(model, "loo()")
        found = loo(model, estimate, max_refits)
    return _Entry(found.value, found.effective_parameters, found.scores)


def _ranked(entries: dict[str, _Entry]) -> pd.DataFrame:
    names = sorted(entries, key=lambda name: entries[name].value)

    def row(entry: _Entry) -> dict[str, float]:
        best = entries[names[0]]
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
