"""The estimates under other priors."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from boundreg.analysis.pieces import Estimate, require_posterior
from boundreg.analysis.refits import refit, respecified
from boundreg.errors import ConvergenceWarning, InputError, one_of, warn
from boundreg.inference.convergence import USABLE_ESS
from boundreg.model.layout import lay_out
from boundreg.model.model import Model
from boundreg.model.points import Label
from boundreg.model.prior_choice import choose_priors
from boundreg.model.specification import specify
from boundreg.priors import Beta, HierarchicalT, Prior

FITTED = "fitted"
_WIDTHS = {"narrower": 0.5, "wider": 2.0}
_GRID = tuple(field.name for field in fields(HierarchicalT))


def sensitivity(model: Model, estimate: Estimate, priors: Any = None, **grid: Any) -> pd.DataFrame:
    posterior = require_posterior(estimate, "sensitivity()", "This fit has no priors to vary.")
    own = _table(model, posterior)
    sound = posterior.convergence.reaches(USABLE_ESS) and not posterior.statistics.get(
        "divergences"
    )
    tables = {FITTED: own.assign(converged=sound)}
    for name, other in _models(model, priors, grid).items():
        estimation = refit(other)
        for fault in estimation.unconverged:
            warn(f"Under the priors {name!r}: {fault}", ConvergenceWarning)
        tables[name] = _table(other, estimation.estimate).assign(
            converged=not estimation.unconverged
        )
    for table in tables.values():
        table.insert(4, "shift", (table["estimate"] - own["estimate"]) / own["se"])
    return _stacked(tables)


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Levels are coded in the order of the rows, which pandas needs for look-ups by prior."""
    whole = pd.concat(tables, names=["prior"])
    names = whole.index.names
    codes, levels = zip(*(whole.index.get_level_values(n).factorize() for n in names), strict=True)
    whole.index = pd.MultiIndex(levels, codes, names=names)
    return whole.iloc[np.lexsort((codes[1], codes[0]))]


def _table(model: Model, estimate: Estimate) -> pd.DataFrame:
    """The priors' own parameters, such as ν, are left out: they are meant to move."""
    labelled = replace(estimate.points, hyperparameters={}).labelled(model)
    summary = estimate.summarise(estimate.points.stacked(labelled))
    index = pd.MultiIndex.from_tuples(labelled, names=["component", "term"])
    return pd.DataFrame(summary._asdict(), index=index)


def _models(model: Model, priors: Any, grid: dict[str, Any]) -> dict[str, Model]:
    """Every alternative is checked before the first is fitted."""
    if priors is None:
        priors = {} if grid else _usual_alternatives(model)
    elif not isinstance(priors, Mapping) or not priors or FITTED in priors:
        raise InputError(
            f"priors must map names other than {FITTED!r} to what fit() takes as priors, such as "
            "{'tight': {'mean': br.Normal(0, 1)}, 'flat': 'vague'}."
        )
    models = {}
    for name, given in {**priors, **dict(_hierarchical_grid(model, grid))}.items():
        checked = specify(model.specification.formula, priors=given).priors
        models[name] = respecified(model, priors=checked)
        choose_priors(models[name])
    return models


def _as_mapping(model: Model) -> dict[Any, Any]:
    given = model.specification.priors or "default"
    if isinstance(given, Prior):
        return dict.fromkeys(_main_components(model), given)
    return {"others": given} if isinstance(given, str) else dict(given)


def _main_components(model: Model) -> list[str]:
    return [c.name for c in model.family.components if c.role in ("mean", "dispersion")]


def _hierarchical_grid(model: Model, grid: dict[str, Any]) -> Iterator[tuple[str, dict[Any, Any]]]:
    """Every combination, on the fit's hierarchical t priors or else on its mean and dispersion."""
    if not grid:
        return
    axes = {one_of("setting", name, _GRID): np.ravel(v).tolist() for name, v in grid.items()}
    if not all(axes.values()):
        raise InputError("Give each setting at least one value, as in tau=[1, 100, 3000].")
    chosen = {label: c.prior for label, c in choose_priors(model).coefficients.items()}
    varied = {label: p for label, p in chosen.items() if isinstance(p, HierarchicalT)}
    varied = varied or {k: HierarchicalT() for k in chosen if k[0] in _main_components(model)}
    for values in product(*axes.values()):
        settings = dict(zip(axes, values, strict=True))
        changed = {label: replace(prior, **settings) for label, prior in varied.items()}
        shown = (
            f"{n}={v if isinstance(v, Prior) else format(v, 'g')}" for n, v in settings.items()
        )
        yield ", ".join(shown), _as_mapping(model) | changed


def _usual_alternatives(model: Model) -> dict[str, Any]:
    explicit = dict(_explicit_priors(model))
    found: dict[str, Any] = {
        name: _as_mapping(model) | {label: widened(p, width) for label, p in explicit.items()}
        for name, width in _WIDTHS.items()
    }
    other = "default" if model.specification.priors == "vague" else "vague"
    return found | {other: other}


def _explicit_priors(model: Model) -> Iterator[tuple[Label, Prior]]:
    """The fit's priors that can be written as a user would write them, in the predictors' units."""
    choices, layout = choose_priors(model), lay_out(model.design, model.observed.weights)
    for component in model.family.components:
        name, scaling = component.name, layout.scalings[component.name]
        predictor = model.design.predictors[name]
        per_sd = np.diag(scaling.to_user @ np.linalg.inv(scaling.to_standard))
        relative = component.kind == "precision" and model.links[name].name != "log"
        for j, term in enumerate(predictor.names):
            choice = choices.coefficients[name, term]
            if choice.shared and component.kind == "share":
                continue  # No user's prior is joint like it, and a uniform one has no width.
            if not choice.standard or isinstance(choice.prior, Beta):
                yield (name, term), choice.prior
            elif j not in predictor.intercepts and not relative:
                width = 1 / choice.step if choice.step else float(per_sd[j])
                yield (name, term), widened(choice.prior, width)
    for (name, _), block in model.blocks():
        unitless = not block.has_groups or block.columns == ("Intercept",)
        for sd in block.sd_names:
            if unitless or not choices.sds[name, sd].standard:
                yield (name, sd), choices.sds[name, sd].prior


def widened(prior: Prior, width: float) -> Prior:
    """The prior with `width` times the scale. A peaked Beta is raised to the power 1 / width."""
    if isinstance(prior, Beta):
        peaked = min(prior.a, prior.b) >= 1
        return Beta(1 + (prior.a - 1) / width, 1 + (prior.b - 1) / width) if peaked else prior
    if isinstance(prior, HierarchicalT):
        tau = prior.tau
        return replace(
            prior, tau=widened(tau, width**2) if isinstance(tau, Prior) else tau * width**2
        )
    scales = {name: value * width for name, value in vars(prior).items() if name in ("sd", "scale")}
    return replace(prior, **scales)
