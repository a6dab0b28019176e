"""Decides which prior each parameter has, from the named set and the user's own."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from boundreg.design import Predictor
from boundreg.errors import InputError, unknown
from boundreg.families import Component
from boundreg.model.model import Model
from boundreg.model.points import Label
from boundreg.model.shared_priors import SharedPrior, UniformOnAverage, of_log_ratios
from boundreg.priors import (
    Beta,
    HierarchicalT,
    InverseGamma,
    Normal,
    Prior,
    StudentT,
    Uniform,
    require_for_positive,
)
from boundreg.records import saved_as

_WEAK = StudentT(3, 0, 2.5)
_WEAK_DISPERSION = StudentT(3, 0, 5)
# With an effect for each row, the likelihood may stay level as the noise vanishes beside it. The
# priors of its SD and of the dispersion then need light tails.
_FOLLOWING_ROWS = Normal(0, 2.5)
_MAIN_COMPONENTS = ("mean", "dispersion")


@saved_as("chosen prior")
@dataclass(frozen=True)
class Choice:
    prior: Prior
    # Whether it is on the intercept at the predictors' means or a slope per SD, rather than on
    # the coefficient in the user's units.
    standard: bool
    # For the standard slope of an indicator: the change in its column that stands in for an SD.
    step: float | None = None
    # Where the categories with this same choice for a term have it jointly.
    shared: SharedPrior | None = None


@saved_as("chosen priors")
@dataclass(frozen=True)
class PriorChoices:
    coefficients: dict[Label, Choice]
    sds: dict[Label, Choice]


def choose_priors(model: Model) -> PriorChoices:
    return model.design.aggregate("priors", lambda: _chosen(model))


def _chosen(model: Model) -> PriorChoices:
    given = model.specification.priors
    own: dict[Any, Any] = {}
    if isinstance(given, Prior):
        own = {c.role: given for c in model.family.components if c.role in _MAIN_COMPONENTS}
    elif isinstance(given, Mapping):
        own = dict(given)
    named = given if isinstance(given, str) else own.pop("others", "default")
    own = {_full_key(model, key): prior for key, prior in own.items()}
    coefficients = {}
    for component in model.family.components:
        predictor, names = model.design.predictors[component.name], (component.name, component.role)
        for j, term in enumerate(predictor.names):
            label, intercept = (component.name, term), j in predictor.intercepts
            prior = _first(own, product(names, (term, predictor.terms[j])))
            shared = _first(own, names)
            if prior is None and (intercept or not isinstance(shared, Beta | Uniform)):
                prior = shared
            choice = (
                _from_set(model, named, component, intercept)
                if prior is None
                else _from_user(model, prior, component, label, intercept)
            )
            if choice.standard and not intercept and named != "classic":
                choice = replace(choice, step=_step(predictor, j))
            if component.kind == "log_ratio" and len(model.family.means) > 1:
                choice = replace(choice, shared=of_log_ratios(choice.prior))
            coefficients[label] = choice
    sds = {}
    roles = {component.name: component.role for component in model.family.components}
    for (name, _), block in model.blocks():
        for sd in block.sd_names:
            prior = _first(own, [*product((name, roles[name]), (sd, "sd")), "sd"])
            default = _FOLLOWING_ROWS if block.follows_rows else _WEAK
            choice = Choice(require_for_positive(sd, prior or default), standard=prior is None)
            sds[name, sd] = choice
    return PriorChoices(coefficients, sds)


def _first(priors: Mapping[Any, Prior], keys: Iterable[Any]) -> Prior | None:
    return next((priors[key] for key in keys if key in priors), None)


def _step(predictor: Predictor, j: int) -> float | None:
    """A rare level's SD is tiny, and a prior per SD would let its effect be tens of logits."""
    if predictor.names[j] in predictor.indicators:
        return 1.0
    column = predictor.matrix[j]
    for values in (column[:20], column):
        low, high = values.min(), values.max()
        if ((values > low) & (values < high)).any():
            return None
    return float(high - low) or None


def _full_key(model: Model, key: Any) -> str | Label:
    """A component, "sd", or (component, term). A bare term belongs to the mean."""
    if key == "rho" and "dispersion" in model.family.names:
        return "dispersion"
    # A role stands for all of its components, and has the terms of the first.
    known: dict[str, str] = {}
    for component in model.family.components:
        known |= {component.role: known.get(component.role, component.name)}
        known[component.name] = component.name
    if key in known or (key == "sd" and model.has_blocks):
        return str(key)
    name, term = key if isinstance(key, tuple) and len(key) == 2 else ("mean", key)
    if name not in known:
        raise unknown("component in priors", name, known)
    predictor = model.design.predictors[known[name]]
    valid = [*predictor.names, *predictor.terms]
    valid += [sd for block in predictor.blocks for sd in ("sd", *block.sd_names)]
    if term not in valid:
        others = () if isinstance(key, tuple) else known
        raise unknown("name in priors", term, list(dict.fromkeys([*others, *valid])))
    return name, term


def _from_set(model: Model, named: str, component: Component, intercept: bool) -> Choice:
    if named == "hierarchical_t" and component.role in _MAIN_COMPONENTS:
        return Choice(HierarchicalT(), standard=False)
    if named == "vague":
        constant = model.design.predictors[component.name].is_constant
        if not constant or component.role == "mean" or component.kind == "cutpoint":
            return Choice(Normal(0, 100), standard=False)
        component = replace(component, beta_prior=component.beta_prior or (1, 1))
    if not intercept:
        return Choice(_WEAK, standard=True)
    if component.prior_given_trials and named == "default":
        observed = model.observed
        trials = observed.columns.get("trials", np.ones(model.rows))
        log_trials = np.average(np.log(trials), weights=observed.frequencies)
        return Choice(component.prior_given_trials(float(log_trials)), standard=True)
    if component.kind == "share" and component.role != component.name and named == "default":
        # Were each category's gap uniform, precise data would rather empty a part than close it.
        return Choice(Beta(), standard=True, shared=UniformOnAverage())
    if component.beta_prior:
        return Choice(Beta(*component.beta_prior), standard=True)
    if component.kind != "precision":
        return Choice(_WEAK, standard=True)
    followed = any(b.follows_rows for (name, _), b in model.blocks() if name in model.family.means)
    return Choice(Beta() if followed else _WEAK_DISPERSION, standard=True)


def _from_user(
    model: Model, prior: Prior, component: Component, label: Label, intercept: bool
) -> Choice:
    what = f"{prior} cannot be the prior of {label[1]!r} in {label[0]!r}"
    if isinstance(prior, InverseGamma):
        raise InputError(f"{what}: it is for group SDs and τ. Use Normal or StudentT.")
    if not isinstance(prior, Beta | Uniform):
        return Choice(prior, standard=False)
    if not intercept or component.kind == "cutpoint":
        raise InputError(f"{what}: it is for a share. Use Normal or StudentT.")
    plain = model.links[component.name].name == next(iter(component.links))
    narrowed = isinstance(prior, Uniform) and prior != Uniform()
    if narrowed and not (plain and model.design.predictors[component.name].is_constant):
        raise InputError(f"{what}: it needs a constant share with the default link. Use Beta.")
    return Choice(prior, standard=True)
