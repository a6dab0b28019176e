"""The arguments of a fit, checked before any data are read."""

import math
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from typing import Any

from boundreg import limits
from boundreg.design import split_formula, states_trials
from boundreg.design.columns import plain_level
from boundreg.errors import InputError, one_of, whole_number
from boundreg.families import Family, find_family
from boundreg.families.asymptotes import with_asymptotes
from boundreg.families.divergence import has_divergence
from boundreg.families.fractional import no_distribution
from boundreg.families.supports import Support
from boundreg.model.compositions import with_categories
from boundreg.model.methods import Method
from boundreg.priors import Prior

SAMPLERS = ("auto", "metropolis", "nuts")
COVARIANCES = ("observed", "expected", "sandwich", "cluster")
INTEGRATIONS = ("quadrature", "laplace")
P_VALUES = ("small_sample", "likelihood_ratio", "wald")
PRIOR_SETS = ("default", "classic", "hierarchical_t", "vague")
COLUMN_ROLES = ("trials", "frequency_weights", "sampling_weights")


@dataclass(frozen=True)
class Specification:
    """Make one with `specify`, which fills in the family and the seed."""

    formula: str
    family: Family
    # The family's, with the units that the arguments declare.
    support: Support
    method: Method
    seed: int
    trials: str | int | None = None
    bounds: tuple[float, float] | None = None
    squeeze: bool = False
    resolution: float | None = None
    submodels: Mapping[str, str] = field(default_factory=dict)
    links: Mapping[str, str] = field(default_factory=dict)
    # The name of a set, a prior for all coefficients of the mean and dispersion, or a mapping
    # from a name or a (component, term) pair.
    priors: str | Prior | Mapping[Any, Prior | str] | None = None
    sampler: str | None = None
    chains: int | None = None
    draws: int | None = None
    frequency_weights: str | None = None
    sampling_weights: str | None = None
    covariance: str | None = None
    cluster: str | None = None
    tuning: float | None = None
    integration: str | None = None
    p_values: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"family": self.family.source or self.family}

    def __setstate__(self, state: dict[str, Any]) -> None:
        family = _as_stated(state["family"], state["formula"], state["submodels"])
        vars(self).update(state, family=family)

    def formulas(self, *, response: bool = True) -> tuple[str | None, dict[str, str | None]]:
        """The response, and every component's right-hand side: None for the mean's fixed terms."""
        left, mean, dispersion = split_formula(self.formula, response=response)
        family = self.family
        given = {**self.submodels, "mean": mean}
        if dispersion is not None:
            if "dispersion" not in family.names:
                raise InputError(
                    f"The family {family.name!r} has no dispersion, so its formula takes nothing "
                    "after a bar. A random effect needs brackets, as in (1 | group)."
                )
            if "dispersion" in self.submodels:
                raise InputError(
                    "Give the dispersion's formula once: after the bar, or in submodels."
                )
            given["dispersion"] = dispersion
        return left, {
            c.name: given.get(c.role, None if c.follows_mean else "1") for c in family.components
        }

    def columns(self) -> dict[str, str | int]:
        """The numeric columns that are named by an argument, by role. Trials may be a number."""
        return {
            role: getattr(self, role) for role in COLUMN_ROLES if getattr(self, role) is not None
        }


def specify(formula: Any, **given: Any) -> Specification:
    """Check the arguments of `fit`. One that is None counts as left out."""
    given = {name: value for name, value in given.items() if value is not None}
    if not isinstance(formula, str):
        raise InputError(
            f"The formula comes first, and is text such as 'y ~ x', not {type(formula).__name__}."
        )
    has_trials = "trials" in given or states_trials(formula)
    method = Method(one_of("method", given.get("method", "bayes"), [*map(str, Method)]))
    family = find_family(given.get("family"), has_trials=has_trials, plain=method.is_divergence)
    family = _as_stated(family, formula, given.get("submodels", {}))
    if not family.has_distribution:
        _check_mean_only(given)
        method = Method.ML
    _check_method(method, family, given)
    given |= {name: check(given[name]) for name, check in _CHECKS.items() if name in given}
    _check_covariance(method, family, given)
    support = family.support.declared(
        family,
        has_trials=has_trials,
        bounds=given.get("bounds"),
        squeeze=given.get("squeeze", False),
        resolution=given.get("resolution"),
    )
    given |= {
        "family": family,
        "method": method,
        "seed": checked_seed(given.get("seed")),
        "submodels": _submodels(family, given.get("submodels", {})),
        "links": _links(family, given.get("links", {})),
    }
    return Specification(formula, support=support, **given)


def _as_stated(family: Family, formula: str, submodels: Any) -> Family:
    """With the components that the formula and the submodels give it."""
    family = with_categories(family.source or family, formula, submodels)
    return with_asymptotes(family, submodels)


def checked_seed(seed: Any) -> int:
    """The seed, or a fresh one that can be reported."""
    return secrets.randbelow(2**31) if seed is None else whole_number("seed", seed, 0)


def _check_mean_only(given: dict[str, Any]) -> None:
    """Refuse what only a distribution gives a meaning to."""
    allowed: dict[str, list[Any]] = {
        "method": ["ml"],
        "covariance": ["sandwich", "cluster"],
        "p_values": ["small_sample", "wald"],
        "resolution": [0],
    }
    for name, values in allowed.items():
        if name in given and given[name] not in values:
            raise no_distribution(f"{name}={given[name]!r}", f"Leave {name} out.")
    for name in given.keys() & {"priors", "sampler", "chains", "draws", "tuning", "integration"}:
        raise no_distribution(name, f"Leave {name} out.")


def refuse_weights(weights: Any) -> None:
    """Packages disagree on what `weights` are, so no meaning is assumed."""
    if weights is not None:
        raise InputError(
            "There are three kinds of weights, so say which: trials= for the n of a count or a "
            "proportion, as in R's binomial glm; frequency_weights= where a row stands for several "
            "identical rows; or sampling_weights= for survey weights. For rows that differ in "
            "precision, model the dispersion, as in 'y ~ x | log(size)'."
        )


def _check_method(method: Method, family: Family, given: dict[str, Any]) -> None:
    for name in given:
        takers = [other for other in Method if name in other.arguments]
        if takers and method not in takers:
            raise InputError(
                f"{name} does not apply to method={method!r}. Leave it out, or use "
                f"method={' or '.join(map(repr, takers))}."
            )
    if method.is_divergence and given.get("resolution"):
        raise InputError(
            f"method={method!r} takes responses as exact. Leave out resolution, or use "
            "the default method and family, which also resist outliers."
        )
    if method.is_divergence and not has_divergence(family.distribution()):
        raise InputError(
            f"method={method!r} is defined for the family 'beta' only, and for your own. "
            f"Fit {family.name!r} with method='bayes' or 'ml'."
        )


def _check_covariance(method: Method, family: Family, given: dict[str, Any]) -> None:
    covariance = given.get("covariance")
    if covariance == "cluster" and "cluster" not in given:
        raise InputError(
            "covariance='cluster' needs the clusters: name their column with cluster=."
        )
    if covariance in ("observed", "expected") and {"cluster", "sampling_weights"} & given.keys():
        raise InputError(
            f"covariance={covariance!r} ignores clusters and sampling weights. Leave it out."
        )
    if covariance == "observed" and method.is_divergence:
        raise InputError("A divergence estimator needs covariance='sandwich' or 'expected'.")
    if covariance == "expected" and not has_divergence(family.distribution()):
        raise InputError("covariance='expected' is for the family 'beta'. Use 'observed'.")


def _mapping(name: str, value: Any, example: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{name} must be a mapping such as {example}, not {value!r}.")
    return value


def _submodels(family: Family, value: Any) -> dict[str, str]:
    submodels = dict(_mapping("submodels", value, "{'zero': 'x'}"))
    if "mean" in submodels:
        raise InputError("The mean's formula is the main one: take 'mean' out of submodels.")
    names = [*dict.fromkeys(c.role for c in family.components if c.kind != "cutpoint")][1:]
    for name, formula in submodels.items():
        one_of(f"component of {family.name!r}", name, dict.fromkeys([*names, "floor", "ceiling"]))
        if not isinstance(formula, str):
            raise InputError(f"The formula of {name!r} must be text such as 'x', not {formula!r}.")
    return submodels


def _links(family: Family, value: Any) -> dict[str, str]:
    links = dict(_mapping("links", value, "{'mean': 'probit'}"))
    components = {component.role: component for component in family.components}
    for name, link in links.items():
        one_of(f"component of {family.name!r}", name, components)
        one_of(f"link of {name!r}", link, components[name].links)
    return links


def _column(role: str, value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"{role} must be the name of a column. Add the values to the table.")
    return value


def _trials(value: Any) -> str | int:
    if isinstance(value, str):
        return value
    if not isinstance(value, Real):
        raise InputError(
            "trials must be the name of a column, or one number for all rows. Add the values to "
            "the table."
        )
    return whole_number("trials", plain_level(value), 1)


def _bounds(value: Any) -> tuple[float, float]:
    pair = list(value) if hasattr(value, "__iter__") else []
    numbers = len(pair) == 2 and all(isinstance(end, Real) for end in pair)
    if not numbers or not 0 < float(pair[1]) - float(pair[0]) < math.inf:
        raise InputError(f"bounds must be two numbers, lower first, such as (0, 100): {value!r}.")
    return float(pair[0]), float(pair[1])


def _squeeze(value: Any) -> bool:
    if isinstance(value, str) or value not in (True, False):
        raise InputError(f"squeeze must be True or False, not {value!r}.")
    return bool(value)


def _resolution(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(
            "resolution must be the step to which the responses were rounded, such as 0.01, or 0 "
            f"for exact values: {value!r}."
        )
    return float(value)


def _tuning(value: Any) -> float | None:
    if isinstance(value, str) and value == "auto":
        return None
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"tuning must be from 0 to 1, or left out to be chosen: {value!r}.")
    return float(value)


def _priors(value: Any) -> str | Prior | dict[Any, Prior | str]:
    """A mapping comes back flat, with (component, term) in place of nested keys."""
    if isinstance(value, str):
        return one_of("set of priors", value, PRIOR_SETS)
    if isinstance(value, Prior):
        return value
    flat = {}
    for key, entry in _mapping("priors", value, "{'mean': br.Normal(0, 2)}").items():
        nested = isinstance(entry, Mapping)
        flat.update({(key, term): p for term, p in entry.items()} if nested else {key: entry})
    for key, prior in flat.items():
        if key == "others" and isinstance(prior, str):
            one_of("set of priors", prior, PRIOR_SETS)
        elif not isinstance(prior, Prior):
            raise InputError(
                f"The prior of {key!r} must be one such as br.Normal(0, 2): {prior!r}."
            )
    return flat


_CHECKS: dict[str, Any] = {
    "trials": _trials,
    "frequency_weights": partial(_column, "frequency_weights"),
    "sampling_weights": partial(_column, "sampling_weights"),
    "cluster": partial(_column, "cluster"),
    "bounds": _bounds,
    "squeeze": _squeeze,
    "resolution": _resolution,
    "tuning": _tuning,
    "integration": lambda value: one_of("integration", value, INTEGRATIONS),
    "p_values": lambda value: one_of("p_values", value, P_VALUES),
    "priors": _priors,
    "sampler": lambda value: one_of("sampler", value, SAMPLERS),
    "covariance": lambda value: one_of("covariance", value, COVARIANCES),
    "chains": lambda value: whole_number("chains", value, 1, limits.CHAINS),
    "draws": lambda value: whole_number("draws", value, 10),
}
