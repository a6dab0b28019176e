"""Fits several families to one table and ranks them, whichever of them fail."""

import warnings
from typing import Any

import pandas as pd

from boundreg.analysis.comparison.ranking import CRITERIA, compare
from boundreg.cli.terminal import tell
from boundreg.design import states_trials
from boundreg.errors import FitWarning, InputError, one_of
from boundreg.families import FAMILIES, Family, find_family
from boundreg.model.model import build_model
from boundreg.model.specification import checked_seed, specify
from boundreg.regression import fit
from boundreg.result import Fit


def hold_contest(
    formula: str, data: Any, names: list[str] | None, criterion: str | None, given: dict[str, Any]
) -> tuple[pd.DataFrame, dict[str, str], int | None]:
    """The ranking, the reasons why other families are not in it, and the seed if it matters."""
    if criterion is not None:
        one_of("criterion", criterion, CRITERIA)
    given = given | {"seed": checked_seed(given["seed"])}
    families = (
        [find_family(n) for n in dict.fromkeys(names)] if names else _suitable(formula, data, given)
    )
    components = dict.fromkeys(name for family in families for name in family.names)
    for name in (*given["submodels"], *given["links"]):
        one_of("component of these families", name, components)
    fits, failures = {}, {}
    for family in families:
        try:
            fits[family.name] = _fit_quietly(formula, data, family, given)
        except InputError as error:
            failures[family.name] = str(error)
    _tell_warnings(fits)
    ranking = _rank(fits, failures, criterion)
    for name, reason in failures.items():
        tell(f"Warning: {name} is not ranked. {reason}")
    is_random = given["method"] == "bayes" or ranking["criterion"].iloc[0] == "kfold"
    return ranking, failures, given["seed"] if is_random else None


def _suitable(formula: str, data: Any, given: dict[str, Any]) -> list[Family]:
    """Those that can produce every response, and have no mass that no row would inform."""
    counts = given["trials"] is not None or states_trials(formula)
    families = [family for family in FAMILIES.values() if bool(family.support.inputs) == counts]
    tolerant = next(
        family
        for family in families
        if "dispersion" in family.names and (given["squeeze"] or len(family.masses) == 2)
    )
    reading = ("trials", "bounds", "squeeze", "method", "frequency_weights", "sampling_weights")
    specification = specify(formula, family=tolerant.name, **{n: given[n] for n in reading})
    shares = build_model(specification, data).observed.shares
    met = {bound for bound in (0.0, 1.0) if (shares == bound).any()}

    def suits(family: Family) -> bool:
        idle = [c for c in family.components if c.bound is not None and c.bound not in met]
        # Cutpoints share the mean's predictor, so one bound is enough for them to be of use.
        tolerable = all(met and component.kind == "cutpoint" for component in idle)
        # A rounded value on a bound may have come from near it.
        return tolerable and (bool(given["resolution"]) or set(met) <= set(family.masses))

    return list(filter(suits, families))


def _fit_quietly(formula: str, data: Any, family: Family, given: dict[str, Any]) -> Fit:
    own: dict[str, Any] = {
        kind: {name: value for name, value in given[kind].items() if name in family.names}
        for kind in ("submodels", "links")
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)  # each fit keeps them
        return fit(formula, data, family=family.name, **given | own)


def _tell_warnings(fits: dict[str, Fit]) -> None:
    for message in dict.fromkeys(m for one in fits.values() for m in one.warnings):
        names = [name for name, one in fits.items() if message in one.warnings]
        tell(f"Warning: {'' if len(names) == len(fits) else ', '.join(names) + ': '}{message}")


def _rank(fits: dict[str, Fit], failures: dict[str, str], criterion: str | None) -> pd.DataFrame:
    """A fit that cannot be scored moves to `failures`."""
    while fits:
        try:
            ranking = compare(fits, criterion).rename_axis("family")
            return ranking.assign(converged=[fits[name].converged for name in ranking.index])
        except InputError as error:
            culprit, _, reason = str(error).partition(": ")
            if fits.pop(culprit.strip("'"), None) is None:
                raise
            failures[culprit.strip("'")] = reason
    reasons = {reason: name for name, reason in reversed(failures.items())}
    if len(reasons) == 1:
        raise InputError(*reasons)
    listed = " ".join(f"{name}: {reason}" for reason, name in reversed(reasons.items()))
    raise InputError(f"No family could be ranked. {listed}")
