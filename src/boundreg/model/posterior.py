"""A model's log posterior, and the way back to the user's units."""

from dataclasses import dataclass, replace

import numpy as np

from boundreg.arrays import Floats
from boundreg.model.layout import Layout, row_objective
from boundreg.model.model import Model
from boundreg.model.ordering import in_order
from boundreg.model.points import Label, Points
from boundreg.model.prior_choice import PriorChoices, choose_priors
from boundreg.model.prior_density import (
    VALUE,
    PriorRow,
    coefficient_row,
    narrowed,
    on_logarithm,
    prior_objective,
)
from boundreg.numerics import functions as f
from boundreg.numerics.evaluate import evaluate_one
from boundreg.numerics.expression import Expression, substitute, variable
from boundreg.numerics.precision_root import PrecisionRoot
from boundreg.priors import HierarchicalT, Prior
from boundreg.target.effects import PLACES, Effects, Evidence
from boundreg.target.objective import Density
from boundreg.target.posterior import LogPosterior, dependence_of, factor_of
from boundreg.target.roots import root_table

# The density of the logit of a uniform variable.
_LOGISTIC = f.log_sigmoid(VALUE) - f.softplus(VALUE)


@dataclass(frozen=True, eq=False)
class BayesianModel:
    model: Model
    layout: Layout
    choices: PriorChoices
    log_posterior: LogPosterior
    # Where each τ with a prior of its own sits.
    taus: dict[HierarchicalT, int]
    # For components whose range is narrowed: the linear predictor, from the working parameter.
    warps: dict[str, Expression]

    def points(self, parameters: Floats, factors: Floats) -> Points:
        """From the output of `LogPosterior.expand`. Without the effects, it gives none."""
        coefficients = self.layout.to_user(parameters.T)
        for name, warp in self.warps.items():
            inputs = {n: coefficients[name if n == "value" else n] for n in warp.inputs}
            coefficients[name] = evaluate_one(warp, inputs)
        effects, user_factors, dependence = {}, {}, {}
        for entry, block in zip(self.layout.blocks, self.log_posterior.effects.blocks, strict=True):
            start, factor = block["effects_at"], factor_of(block, factors.T)
            user_factors[entry.key] = np.einsum("ij,jkp->ikp", entry.to_user, factor)
            if entry.dependence:
                dependence[entry.key] = parameters[:, dependence_of(block)].T.copy()
            if parameters.shape[1] > start:
                own = parameters[:, start : start + entry.size].T.reshape(*entry.shape, -1)
                effects[entry.key] = entry.to_user @ own
        taus = {self._tau_label(p): np.exp(parameters[:, at]) for p, at in self.taus.items()}
        return Points(coefficients, effects, user_factors, taus, dependence)

    def with_degrees_of_freedom(self, points: Points, rng: np.random.Generator) -> Points:
        """Add each ν, which was integrated out for sampling."""
        found = dict(points.hyperparameters)
        for (name, term), choice in self.choices.coefficients.items():
            if isinstance(prior := choice.prior, HierarchicalT):
                tau = found[self._tau_label(prior)] if isinstance(prior.tau, Prior) else prior.tau
                row = self.model.design.predictors[name].names.index(term)
                found[name, f"nu({term})"] = prior.draw_nu(points.coefficients[name][row], tau, rng)
        return replace(points, hyperparameters=found)

    def _tau_label(self, prior: HierarchicalT) -> Label:
        number = list(self.taus).index(prior) + 1
        return "prior", "tau" if len(self.taus) == 1 else f"tau {number}"


def bayesian_model(model: Model, layout: Layout, *, for_chains: bool = True) -> BayesianModel:
    """Without `for_chains`, each row of the priors is a density that can be drawn from alone."""
    choices = choose_priors(model)
    rows: list[PriorRow] = []
    taus: dict[HierarchicalT, int] = {}
    warps: dict[str, Expression] = {}
    for component in model.family.components:
        for j, term in enumerate(model.design.predictors[component.name].names):
            choice, log_tau = choices.coefficients[component.name, term], None
            prior = choice.prior
            if isinstance(prior, HierarchicalT) and isinstance(prior.tau, Prior):
                if prior not in taus:
                    taus[prior] = layout.coefficients + len(taus)
                    rows.append(PriorRow(on_logarithm(prior.tau), {taus[prior]: 1.0}, {}))
                log_tau = taus[prior]
            if (warp := narrowed(prior)) is not None:
                warps[component.name] = warp
            rows.append(coefficient_row(model, layout, component, j, choice, log_tau))
    if for_chains:
        rows, warps = in_order(model, layout, rows, warps)
    blocks, shared, size = _place_blocks(layout, layout.coefficients + len(taus))
    for entry, block in zip(layout.blocks, blocks, strict=True):
        for j, name in enumerate(entry.block.sd_names):
            choice = choices.sds[entry.key[0], name]
            scale = (
                1.0 if choice.standard else float(entry.to_user[j, j]) / entry.block.structure.unit
            )
            log_sd = {block["log_sds_at"] + j: 1.0}
            rows.append(PriorRow(on_logarithm(choice.prior, scale), log_sd, {}))
    dependence = [at for block in blocks for at in range(shared)[dependence_of(block)]]
    rows += [PriorRow(_LOGISTIC, {at: 1.0}, {}) for at in dependence]
    formula = substitute(
        model.log_density, {n: substitute(w, {"value": variable(n)}) for n, w in warps.items()}
    )
    priors = prior_objective(rows)
    plain = density = Density(
        shared, row_objective(model, layout.linear, formula).compacted(), priors
    )
    if layout.blocks:
        likelihood = row_objective(model, layout.with_effects(shared), formula).compacted()
        density = Density(size, likelihood, priors)
    roots = tuple(entry.block.structure.root for entry in layout.blocks)
    listed, sharpness = [root for root in roots if root], _sharpness(model, layout, blocks)
    if sharpness is not None:
        listed.append(sharpness)
        dependence.append(layout.places["dispersion"].start)
    table = root_table(listed, dependence)
    effects = Effects(blocks, table, Evidence.none(size), Evidence.none(size))
    posterior = LogPosterior(density, plain, effects, roots, sharpness)
    return BayesianModel(model, layout, choices, posterior, taus, warps)


def _sharpness(model: Model, layout: Layout, blocks: np.ndarray) -> PrecisionRoot | None:
    """How a row's information on its mean varies with the dispersion's intercept, as a 1 × 1 root.

    It marks the mean's last block, among `blocks`, to follow that if it has an effect for each row.
    """
    dispersion = model.design.predictors.get("dispersion")
    own = [k for k, entry in enumerate(layout.blocks) if entry.key[0] in model.family.means]
    if not own or dispersion is None or dispersion.intercepts != (0,):
        return None
    if not (last := layout.blocks[own[-1]]).block.follows_rows or last.shape[1] > 1:
        return None
    blocks["sharpens"][own[-1]] = 1
    phi = model.distribution.values["phi"]
    sampling = float(evaluate_one(model.support.sampling, model.observed.columns).mean())
    first = np.zeros(1, np.int64)
    formula = (1 + phi) / (1 + phi * sampling)
    return PrecisionRoot(np.arange(2), first, np.ones(1), first, formula, {}, ("dispersion",))


def _place_blocks(layout: Layout, first: int) -> tuple[np.ndarray, int, int]:
    """Each block's `PLACES`, the number of shared coordinates, and the number of all."""
    shared = first + sum(
        entry.dependence + entry.sds + entry.correlations for entry in layout.blocks
    )
    table, start, factor_at, root_at = np.zeros(len(layout.blocks), PLACES), shared, 0, 0
    for entry, block in zip(layout.blocks, table, strict=True):
        block["levels"], block["columns"] = entry.shape
        block["effects_at"], block["factor_at"] = start, factor_at
        block["dependence_at"], block["root_at"] = first, -1
        if entry.block.structure.root is not None:
            block["root_at"] = root_at
            root_at += entry.shape[0]
        first += entry.dependence
        block["sds"], block["log_sds_at"] = entry.sds, first
        block["correlations_at"] = first + entry.sds if entry.correlations else 0
        first += entry.sds + entry.correlations
        start += entry.size
        factor_at += entry.shape[1] ** 2
    return table, shared, start
