"""A family of the user's own, from its log density."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from boundreg.arrays import Floats
from boundreg.errors import InputError, one_of
from boundreg.families.base import DISPERSION, MEAN, Component, Family
from boundreg.families.custom_distributions import CustomCountDistribution, CustomDistribution
from boundreg.families.distribution import RESPONSE, Distribution
from boundreg.families.inflation import inflated
from boundreg.families.registry import NAMES
from boundreg.families.supports.counts import TRIALS
from boundreg.numerics import functions as f
from boundreg.numerics.evaluate import evaluate
from boundreg.numerics.expression import Expression, variable
from boundreg.numerics.links import IDENTITY, LOG, Share
from boundreg.numerics.tracing import Trace, trace
from boundreg.records import saved_as

Range = Literal["share", "positive", "real"]

_RESERVED = {"y", "trials", "mu", "phi"}
_TAKEN = {"mean", "dispersion", "rho", "zero", "one", "floor", "ceiling", "response", "upper"}
# Where a definition is checked, and how far from right it may be there.
_TRIED = {"mu": [0.2, 0.5, 0.7], "phi": [8.0, 3.0, 20.0], "trials": [12.0] * 3}
_TOLERANCE = 1e-3


@saved_as("family definition")
@dataclass(frozen=True)
class Definition:
    """All that the user said, as plain data."""

    name: str
    # The density's arguments other than y, and the range of each that is not reserved.
    arguments: tuple[str, ...]
    ranges: tuple[tuple[str, str], ...]
    log_density: Trace
    cdf: Trace | None
    icc: Trace | None
    masses: tuple[str, ...]
    mu_is_mean: bool = False

    def family(self) -> "CustomFamily":
        return _family(self)

    def elementary(self, values: Mapping[str, Expression]) -> Any:
        given = self.log_density, self.arguments, tuple(values[name] for name in self.arguments)
        if self.icc is not None:
            return CustomCountDistribution(*given, self.icc)
        return CustomDistribution(*given, self.cdf, self.mu_is_mean)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CustomFamily(Family):
    definition: Definition

    def __reduce__(self) -> tuple[Any, ...]:
        return _family, (self.definition,)


def define_family(
    name: str,
    log_density: Callable[..., Any],
    *,
    ranges: Mapping[str, Range] | None = None,
    masses: Sequence[Literal["zero", "one"]] = (),
    cdf: Callable[..., Any] | None = None,
    icc: Callable[..., Any] | None = None,
) -> Family:
    """A family of your own, for `fit(family=...)`. Its derivatives, CDF, quantiles, moments and
    draws are derived from the density, and a saved fit holds it whole.

    Args:
        name: What summaries call it.
        log_density: A function written with NumPy and `scipy.special`, with all of its constants.
            Its arguments are `y`, between 0 and 1; `mu`, the location that the main formula
            models; if it has one, `phi`, the precision; and any others. With an argument
            `trials`, `y` is a count and `mu` its expected share.
        ranges: For each of the other arguments: `"share"`, `"positive"` or `"real"`. Each is a
            component, and takes a formula in `submodels`.
        masses: The bounds at which to add a mass, as the inflated families have.
        cdf: The distribution function, with the same arguments. It only makes things quicker.
        icc: For counts, the correlation of two trials in a row, from any of the parameters. By
            default 1 / (1 + phi), or 0 without `phi`.

    Returns:
        The family.

    Raises:
        InputError: The function cannot be followed, or is not a density.

    Examples:
        >>> import numpy as np
        >>> def simplex(y, mu, phi):
        ...     deviance = (y - mu) ** 2 / (y * (1 - y) * (mu * (1 - mu)) ** 2)
        ...     return (np.log(phi / (2 * np.pi * (y * (1 - y)) ** 3)) - phi * deviance) / 2
        >>> family = br.define_family("simplex", simplex)
        >>> br.fit("share ~ temp", br.datasets.load("gasoline"), family=family, method="ml").family
        'simplex'
    """
    if not isinstance(name, str) or not name.strip() or name in NAMES:
        raise InputError(f"Name the family with text that no built-in family has, not {name!r}.")
    every = _arguments("log_density", log_density)
    arguments = tuple(argument for argument in every if argument != "y")
    counts, parameters = "trials" in every, [a for a in arguments if a != "trials"]
    if not {"y", "mu"} <= set(every) or _TAKEN & set(every):
        raise InputError(
            f"log_density takes {', '.join(every)}. It needs y and mu, may have phi and trials, "
            f"and may not call another argument {', '.join(sorted(_TAKEN))}."
        )
    if cdf if counts else icc:
        raise InputError("cdf is for proportions, and icc for counts. Leave the other out.")
    if counts and icc is None:
        icc = (lambda phi: 1 / (1 + phi)) if "phi" in every else (lambda: 0.0)
    bounds = {one_of("mass", mass, ["zero"] if counts else ["zero", "one"]) for mass in masses}
    definition = Definition(
        name,
        arguments,
        _ranges([argument for argument in every if argument not in _RESERVED], ranges or {}),
        trace(log_density, every),
        _traced("cdf", cdf, every),
        _traced("icc", icc, parameters),
        tuple(sorted(bounds, reverse=True)),
    )
    return (_checked_counts if counts else _checked_shares)(definition).family()


def _arguments(what: str, function: Callable[..., Any]) -> list[str]:
    if not callable(function):
        raise InputError(f"{what} must be a function, not {type(function).__name__}.")
    return list(inspect.signature(function).parameters)


def _traced(what: str, function: Callable[..., Any] | None, allowed: Sequence[str]) -> Trace | None:
    if function is None:
        return None
    names = [one_of(f"argument of {what}", name, allowed) for name in _arguments(what, function)]
    return trace(function, names)


def _ranges(others: list[str], given: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    if set(others) != set(given):
        example = dict.fromkeys(others, "positive")
        raise InputError(f"Give the range of each further argument, as in ranges={example}.")
    return tuple((n, one_of("range", given[n], ("share", "positive", "real"))) for n in others)


@lru_cache(maxsize=64)
def _family(definition: Definition) -> CustomFamily:
    components = [MEAN, DISPERSION] if "phi" in definition.arguments else [MEAN]
    for name, kind in definition.ranges:
        link = LOG if kind == "positive" else IDENTITY
        unbounded = Component(name, "positive" if link is LOG else "real", {link.name: link}, None)
        components.append(Component(name) if kind == "share" else unbounded)

    def build(mean: Share, dispersion: Expression | None = None, **others: Any) -> Distribution:
        values = {name: v.value if isinstance(v, Share) else v for name, v in others.items()}
        values |= {"mu": mean.value, "phi": dispersion, "trials": TRIALS}
        return Distribution.single(definition.elementary(values))

    family = Family(definition.name, tuple(components), build)
    if definition.masses:
        family = inflated(family, *definition.masses)
    settings = {field.name: getattr(family, field.name) for field in fields(family)}
    return CustomFamily(**settings, definition=definition)


def _at_tried_values(definition: Definition) -> tuple[Any, dict[str, Floats]]:
    """The distribution with an input for each argument, and their values, as columns."""
    inputs = {
        name: np.array(_TRIED.get(name, [0.6, 0.5, 0.8]))[:, None] for name in definition.arguments
    }
    return definition.elementary({name: variable(name) for name in inputs}), inputs


def _require(
    found: Floats, wanted: Floats | float, inputs: Mapping[str, Floats], what: str, remedy: str
) -> None:
    found, wanted = np.broadcast_arrays(np.ravel(found), np.ravel(wanted))
    for case in np.flatnonzero(~(np.abs(found - wanted) < _TOLERANCE))[:1]:
        at = ", ".join(f"{name} = {values[case, 0]:g}" for name, values in inputs.items())
        raise InputError(f"At {at}, {what} {found[case]:.4g}, not {wanted[case]:.4g}. {remedy}")


_NORMALISE = "Check log_density, which needs all of its constants."


def _checked_shares(definition: Definition) -> Definition:
    own, inputs = _at_tried_values(definition)
    by_density = replace(own, distribution_function=None)
    formulas = [f.exp(own.log_integral(own.log_density, own.nodes)), own.mean]
    whole, mean = evaluate(formulas, inputs)
    _require(whole, 1.0, inputs, "the density integrates to", _NORMALISE)
    at = inputs["mu"] * 0.9, *inputs.values()
    _require(own.cdf(*at), by_density.cdf(*at), inputs, "cdf(0.9 mu) is", "Check it, or omit it.")
    return replace(definition, mu_is_mean=bool(np.allclose(mean, inputs["mu"], rtol=1e-6)))


def _checked_counts(definition: Definition) -> Definition:
    own, inputs = _at_tried_values(definition)
    counts = np.arange(_TRIED["trials"][0] + 1)
    formulas = [f.exp(own.log_density(RESPONSE)), Distribution.single(own).variance]
    masses, variance = evaluate(formulas, inputs | {RESPONSE.value: counts})
    shares, mu = counts / counts[-1], inputs["mu"]
    _require(masses.sum(axis=1), 1.0, inputs, "the probabilities add up to", _NORMALISE)
    remedy = "Write the density so that mu is the expected share."
    _require(masses @ shares, mu, inputs, "the expected share is", remedy)
    spread, remedy = (masses * (shares - mu) ** 2).sum(axis=1), "Give the right icc=."
    _require(spread / variance[:, 0], 1.0, inputs, "the variance over that of icc is", remedy)
    return definition
