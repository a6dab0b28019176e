"""Fits the families that suit a table, and ranks them, whichever of them fail."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from boundreg.analysis.comparison.ranking import CRITERIA, CriterionName, rank
from boundreg.arrays import TableLike
from boundreg.design import split_formula
from boundreg.errors import FitWarning, InputError, one_of, some, warn
from boundreg.families import Family, find_family
from boundreg.families.registry import NAMES
from boundreg.model.model import Model, build_model
from boundreg.model.specification import checked_seed, specify
from boundreg.regression import fit
from boundreg.result import Fit

# The arguments of `fit` that say what the responses are, and which rows count.
_OF_THE_RESPONSE = ("trials", "bounds", "squeeze", "resolution")
_OF_THE_ROWS = ("method", "frequency_weights", "sampling_weights")


@dataclass(frozen=True, eq=False, repr=False)
class FamilyRanking:
    """The result of `compare_families`.

    Attributes:
        ranking: The table of `compare` by family, best first, with a column `converged`.
        fits: The fit of each family in the ranking, in its order.
        failures: For each family that is not ranked, the reason.
        seed: That of the draws and the folds, or None where nothing was random.
    """

    ranking: pd.DataFrame
    fits: dict[str, Fit]
    failures: dict[str, str]
    seed: int | None

    def __repr__(self) -> str:
        failed = f"\nNot ranked: {', '.join(self.failures)}." if self.failures else ""
        return f"{self.ranking}{failed}"


def compare_families(
    formula: str,
    data: TableLike,
    families: Iterable[str | Family] | None = None,
    *,
    criterion: CriterionName | None = None,
    **arguments: Any,
) -> FamilyRanking:
    """Fit one formula in several families, and rank them.

    A family that cannot be fitted or scored is named in a warning, and the rest are ranked.

    Args:
        formula: As in `fit`.
        data: As in `fit`.
        families: By default, all that can produce every response and are not inflated at a
            bound that no row reaches.
        criterion: As in `compare`: by default `"loo"` or, with `method="ml"`, `"aic"`.
        **arguments: Any others of `fit`. Each family takes those `submodels` and `links` for
            which it has a component.

    Returns:
        The `ranking`, the `fits` from best to worst, the `failures` and the `seed`.

    Raises:
        InputError: No family could be ranked.

    Examples:
        >>> litters = br.datasets.load("litters")
        >>> families = ["binomial", "beta_binomial"]
        >>> found = br.compare_families("R ~ hb", litters, families, trials="N", method="ml")
        >>> list(found.fits)
        ['beta_binomial', 'binomial']
    """
    if criterion is not None:
        one_of("criterion", criterion, CRITERIA)
    if "family" in arguments or isinstance(families, str):
        raise InputError("Give a list of families, as in families=['beta', 'robust_beta'].")
    arguments["seed"] = checked_seed(arguments.get("seed"))
    chosen = list(dict.fromkeys(map(find_family, families or ())))
    fits, failures = _fit_each(
        formula, data, chosen or _suitable(formula, data, arguments), arguments
    )
    if not fits:
        raise _nothing_ranked(failures)
    ranking = rank(fits, criterion, lambda name, error: failures.update({name: str(error)}))
    if ranking.empty:
        raise _nothing_ranked(failures)
    for name, reason in failures.items():
        warn(f"{name} is not ranked. {reason}")
    fits = {name: fits[name] for name in ranking.index}
    ranking = ranking.rename_axis("family").assign(converged=[f.converged for f in fits.values()])
    is_random = arguments.get("method") in (None, "bayes") or "kfold" in ranking["criterion"].values
    return FamilyRanking(ranking, fits, failures, arguments["seed"] if is_random else None)


def _suitable(formula: str, data: TableLike, arguments: Mapping[str, Any]) -> list[Family]:
    """Each family reads the responses for itself."""
    reading = {name: arguments.get(name) for name in (*_OF_THE_RESPONSE, *_OF_THE_ROWS)}
    plain_formula = "{} ~ {}".format(*split_formula(str(formula)))
    suits, likelihoods, refusals = [], set(), set()
    for family in (f for f in map(find_family, NAMES) if f.has_distribution):
        try:
            specification = specify(plain_formula, family=family, **reading)
        except InputError:
            continue  # It is for another kind of response.
        try:
            model = build_model(specification, data)
        except InputError as error:
            refusals.add(str(error))
            continue
        likelihoods.add(model.support.likelihood_words)
        if _needs_its_masses(model):
            suits.append(family)
    if len(likelihoods) > 1:
        raise InputError(
            f"These responses can be fitted by {' or by '.join(sorted(likelihoods))}, which cannot "
            f"be ranked together. Name families of one kind: {some((f.name for f in suits), 20)}."
        )
    if not suits and len(refusals) != 1:
        build_model(specify(formula, **reading), data)  # The default's refusal has the remedy.
    if not suits:
        raise InputError(min(refusals))
    return suits


def _needs_its_masses(model: Model) -> bool:
    at_bounds = [c for c in model.family.components if c.bound is not None]
    idle = [c for c in at_bounds if not (model.observed.shares == c.bound).any()]
    # Cutpoints share the mean's predictor, so one bound is enough for them to be of use.
    return all(c.kind == "cutpoint" and len(idle) < len(at_bounds) for c in idle)


def _fit_each(
    formula: str, data: TableLike, families: list[Family], arguments: Mapping[str, Any]
) -> tuple[dict[str, Fit], dict[str, str]]:
    """The fits and the failures. A warning that several fits share is given once."""
    components = {name for family in families for name in family.names}
    fits, failures = {}, {}
    for family in families:
        lacking = components - set(family.names)
        own: dict[str, Any] = {
            kind: {name: value for name, value in arguments[kind].items() if name not in lacking}
            for kind in ("submodels", "links")
            if isinstance(arguments.get(kind), Mapping)
        }
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", FitWarning)
                fits[family.name] = fit(formula, data, family=family, **{**arguments, **own})
        except InputError as error:
            failures[family.name] = str(error)
    for message in dict.fromkeys(m for one in fits.values() for m in one.warnings):
        names = [name for name, one in fits.items() if message in one.warnings]
        warn(message if len(names) == len(fits) else f"{', '.join(names)}: {message}")
    return fits, failures


def _nothing_ranked(failures: Mapping[str, str]) -> InputError:
    name, reason = next(iter(failures.items()))
    if set(failures.values()) == {reason}:
        return InputError(reason)
    return InputError(f"None of {', '.join(failures)} could be ranked. For {name}: {reason}")
