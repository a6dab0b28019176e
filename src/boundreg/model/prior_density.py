"""The priors as one objective: a row for each, which reads a combination of the parameters."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from boundreg.arrays import Floats
from boundreg.families import Component
from boundreg.model.layout import Layout
from boundreg.model.model import Model
from boundreg.model.prior_choice import Choice
from boundreg.model.shared_priors import SharedPrior
from boundreg.numerics import functions as f
from boundreg.numerics.derivatives import gradient
from boundreg.numerics.expression import Expression, lift, substitute, total, variable
from boundreg.numerics.links import Link, Share, logistic
from boundreg.priors import Beta, HierarchicalT, Prior, Uniform
from boundreg.target.objective import Linear, Objective, pad

# The quantity that a prior is on, and a second one that its scale depends on.
VALUE, GIVEN = variable("value"), variable("given")


@dataclass(frozen=True)
class PriorRow:
    formula: Expression
    # Each is a sparse linear combination: a weight for each position in the working vector.
    value: dict[int, float]
    given: dict[int, float]
    # A joint prior that replaces `formula`, and what the rows that share it have in common.
    shared: tuple[SharedPrior, Hashable] | None = None


@dataclass(frozen=True, eq=False)
class PriorObjective(Objective):
    source: Sequence[PriorRow]


def prior_objective(rows: Sequence[PriorRow]) -> Objective:
    if not rows:
        return Objective.nothing()
    terms = [(r.formula, {"value": r.value, "given": r.given}) for r in rows if r.shared is None]
    for prior, members in _sharing(rows):
        own = {f"value {k}": rows[member].value for k, member in enumerate(members)}
        terms.append((_jointly(prior, tuple(own)), own))
    formulas = tuple(dict.fromkeys(formula for formula, _ in terms))
    names = tuple(dict.fromkeys(["value", "given", *(name for _, own in terms for name in own)]))
    design, owners, positions = [], [], []
    for owner, name in enumerate(names):
        combinations = [own.get(name, {}) for _, own in terms]
        for position in sorted(set().union(*combinations)):
            design.append([combination.get(position, 0.0) for combination in combinations])
            owners.append(owner)
            positions.append(position)
    linear = Linear.dense(names, frozenset(), pad(np.array(design)), owners, positions)
    kinds = np.array([formulas.index(formula) for formula, _ in terms], dtype=float)
    return PriorObjective(_by_kind(formulas), linear, {"kind": kinds}, np.ones(len(terms)), rows)


def taken_apart(priors: Objective) -> tuple[Objective, list[tuple[SharedPrior, list[int]]]]:
    """With a row for each parameter, as if none shared its prior; and which rows do share one."""
    rows = priors.source if isinstance(priors, PriorObjective) else ()
    return prior_objective([replace(row, shared=None) for row in rows]), _sharing(rows)


def _sharing(rows: Sequence[PriorRow]) -> list[tuple[SharedPrior, list[int]]]:
    found: dict[tuple[SharedPrior, Hashable], list[int]] = {}
    for number, row in enumerate(rows):
        if row.shared is not None:
            found.setdefault(row.shared, []).append(number)
    return [(prior, members) for (prior, _), members in found.items()]


@lru_cache(maxsize=256)
def _by_kind(formulas: tuple[Expression, ...]) -> Expression:
    terms = []
    for number, formula in enumerate(formulas):
        chosen = f.equal(variable("kind"), number)
        # Masking the inputs too keeps a formula's NaN in other rows out of the derivatives.
        masked = {name: f.where(chosen, variable(name), 0) for name in formula.inputs}
        terms.append(f.where(chosen, substitute(formula, masked), 0))
    return total(terms)


@lru_cache(maxsize=64)
def _jointly(prior: SharedPrior, names: tuple[str, ...]) -> Expression:
    return prior.log_density([variable(name) for name in names])


def combination(weights: Floats, first: int) -> dict[int, float]:
    return {first + int(j): float(weights[j]) for j in np.flatnonzero(weights)}


def coefficient_row(
    model: Model, layout: Layout, component: Component, j: int, choice: Choice, log_tau: int | None
) -> PriorRow:
    """The prior of a component's coefficient j. `log_tau` is where its τ sits, if it has one."""
    row = _own_row(model, layout, component, j, choice, log_tau)
    if choice.shared is None:
        return row
    return replace(row, shared=(choice.shared, (component.role, j, choice)))


def _own_row(
    model: Model, layout: Layout, component: Component, j: int, choice: Choice, log_tau: int | None
) -> PriorRow:
    name = component.name
    predictor, scaling, link = (
        model.design.predictors[name],
        layout.scalings[name],
        model.links[name],
    )
    first = layout.places[name].start
    if not choice.standard:
        given = {} if log_tau is None else {log_tau: 1.0}
        return PriorRow(_plain(choice.prior), combination(scaling.to_user[j], first), given)
    weights = scaling.to_standard[j] if choice.step is None else choice.step * scaling.to_user[j]
    value, intercepts = combination(weights, first), list(predictor.intercepts)
    offset = 0.0
    if predictor.offset is not None:
        offset = float(np.average(predictor.offset, weights=model.observed.weights))
    if j in intercepts:
        return PriorRow(_on_intercept(choice.prior, component, link, offset), value, {})
    if component.kind == "precision" and link.name != "log" and intercepts:
        level = combination(scaling.to_standard[intercepts].mean(axis=0), first)
        return PriorRow(_on_relative_slope(choice.prior, component, link, offset), value, level)
    return PriorRow(_plain(choice.prior), value, {})


@lru_cache(maxsize=256)
def on_logarithm(prior: Prior, scale: float = 1.0) -> Expression:
    """The prior of scale × exp(VALUE)."""
    return prior.log_density(scale * f.exp(VALUE)) + VALUE


def narrowed(prior: Prior) -> Expression | None:
    """For a Uniform on part of (0, 1): the linear predictor, from an unconstrained VALUE."""
    if not isinstance(prior, Uniform) or prior == Uniform():
        return None
    width, share = prior.upper - prior.lower, logistic(VALUE)
    return f.log(prior.lower + width * share.value) - f.log(1 - prior.upper + width * share.rest)


@lru_cache(maxsize=256)
def _plain(prior: Prior) -> Expression:
    if not isinstance(prior, HierarchicalT):
        return prior.log_density(VALUE)
    log_tau = GIVEN if isinstance(prior.tau, Prior) else lift(math.log(prior.tau))
    return prior.log_density_given(VALUE, log_tau)


def _on_default_link(component: Component, link: Link, eta: Expression) -> Expression:
    """The linear predictor that gives the same value under the component's default link."""
    if link.name == next(iter(component.links)):
        return eta
    value = link.inverse(eta)
    return value.log - value.log_rest if isinstance(value, Share) else -f.log(value)


@lru_cache(maxsize=256)
def _on_intercept(prior: Prior, component: Component, link: Link, offset: float) -> Expression:
    """Another link changes the intercept's scale, not what the prior says about the outcome."""
    eta = _on_default_link(component, link, VALUE + offset)
    (stretch,) = gradient(eta, ["value"])
    if isinstance(prior, Beta | Uniform):
        a, b = (prior.a, prior.b) if isinstance(prior, Beta) else (1, 1)
        density = a * f.log_sigmoid(eta) - b * f.softplus(eta)
    else:
        density = prior.log_density(eta)
    return density + f.log(stretch) if stretch.inputs else density


@lru_cache(maxsize=256)
def _on_relative_slope(prior: Prior, component: Component, link: Link, offset: float) -> Expression:
    """A slope of φ or √φ has the prior of the slope of log φ that it implies at the intercept."""
    (stretch,) = gradient(_on_default_link(component, link, GIVEN + offset), ["given"])
    return prior.log_density(VALUE * stretch) + f.log(stretch)
