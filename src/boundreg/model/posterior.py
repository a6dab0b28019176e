"""The log posterior over an unconstrained vector, and the way back to the user's units."""

from dataclasses import dataclass, replace

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.model import centring
from boundreg.model.effects import Effects, Target, expand_draws
from boundreg.model.layout import Layout, row_objective
from boundreg.model.model import Model
from boundreg.model.objective import Density
from boundreg.model.points import Label, Points, sd_names
from boundreg.model.prior_choice import PriorChoices, choose_priors
from boundreg.model.prior_density import (
    PriorRow,
    coefficient_row,
    narrowed,
    on_logarithm,
    prior_objective,
)
from boundreg.numerics.evaluate import evaluate_one
from boundreg.numerics.expression import Expression, substitute, variable
from boundreg.priors import HierarchicalT, Prior


@dataclass(frozen=True, eq=False)
class LogPosterior:
    """Over the coefficients and hyperparameters (`shared`), then the standardised effects."""

    density: Density
    # The same without any effects, over the shared coordinates: where the search starts.
    without_effects: Density
    effects: Effects

    @property
    def size(self) -> int:
        return self.density.size

    @property
    def shared(self) -> int:
        return self.without_effects.size

    def target(self) -> Target:
        """What the kernels need. Each thread needs its own."""
        return Target(self.density.terms(1), self.effects, *self._room())

    def expand(self, draws: Floats) -> Floats:
        """Turn each row of draws into the model's parameters, in place. Returns the factors."""
        work, factors = self._room()
        out = np.empty((len(draws), factors.shape[1]))
        if out.size:
            expand_draws(self.effects, draws, work, factors, out)
        return out

    def recentred(self, draws: Floats) -> "LogPosterior":
        """The same posterior, with its effects standardised as suits these draws."""
        parameters = draws.copy()
        factors = np.median(np.abs(self.expand(parameters)), axis=0)
        variances = np.concatenate(
            [
                np.tile(factors[at : at + columns**2 : columns + 1] ** 2, levels)
                for _, levels, columns, _, _, _, at in self.effects.blocks
            ]
        )
        likelihood, variances = self.density.likelihood, np.clip(variances, 1e-6, 1e4)
        return replace(
            self, effects=centring.recentred(self.effects, likelihood, parameters, variances)
        )

    def _room(self) -> tuple[Floats, Floats]:
        return np.zeros((4, self.size)), np.zeros((2, (self.effects.blocks[:, 2] ** 2).sum()))


@dataclass(frozen=True, eq=False)
class BayesianModel:
    model: Model
    layout: Layout
    choices: PriorChoices
    log_posterior: LogPosterior
    # Where each τ with a prior of its own sits.
    taus: dict[HierarchicalT, int]
    # For components whose prior narrows them: the linear predictor, from the working parameter.
    warps: dict[str, Expression]

    def points(self, parameters: Floats, factors: Floats) -> Points:
        """From the output of `LogPosterior.expand`. Without the effects, it gives none."""
        coefficients = self.layout.to_user(parameters.T)
        for name, warp in self.warps.items():
            coefficients[name] = evaluate_one(warp, {"value": coefficients[name]})
        effects, user_factors = {}, {}
        for entry, block in zip(self.layout.blocks, self.log_posterior.effects.blocks, strict=True):
            start, levels, columns, at = block[0], block[1], block[2], block[6]
            factor = factors[:, at : at + columns**2].T.reshape(columns, columns, -1)
            user_factors[entry.key] = np.einsum("ij,jkp->ikp", entry.to_user, factor)
            if parameters.shape[1] > start:
                own = parameters[:, start : start + entry.size].T.reshape(levels, columns, -1)
                effects[entry.key] = entry.to_user @ own
        taus = {self._tau_label(p): np.exp(parameters[:, at]) for p, at in self.taus.items()}
        return Points(coefficients, effects, user_factors, taus)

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


def bayesian_model(model: Model, layout: Layout) -> BayesianModel:
    choices = choose_priors(model)
    rows: list[PriorRow] = []
    taus: dict[HierarchicalT, int] = {}
    warps = {}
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
    blocks, shared, size = _place_blocks(layout, layout.coefficients + len(taus))
    for entry, block in zip(layout.blocks, blocks, strict=True):
        for j, name in enumerate(sd_names(entry.block)):
            choice = choices.sds[entry.key[0], name]
            scale = 1.0 if choice.standard else float(entry.to_user[j, j])
            rows.append(PriorRow(on_logarithm(choice.prior, scale), {block[3] + j: 1.0}, {}))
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
    none = np.zeros(size + 1, dtype=np.int64)
    effects = Effects(blocks, np.zeros(size), np.zeros(size), none, none[:0], np.zeros(0))
    return BayesianModel(model, layout, choices, LogPosterior(density, plain, effects), taus, warps)


def _place_blocks(layout: Layout, first: int) -> tuple[Ints, int, int]:
    """The table that `Effects.blocks` describes, the number of shared coordinates, and of all."""
    shared = first + sum(entry.sds + entry.correlations for entry in layout.blocks)
    table, start, factor_at = [], shared, 0
    for entry in layout.blocks:
        correlations_at = first + entry.sds if entry.correlations else 0
        table.append([start, *entry.shape, first, entry.sds, correlations_at, factor_at])
        first += entry.sds + entry.correlations
        start += entry.size
        factor_at += entry.shape[1] ** 2
    return np.array(table, dtype=np.int64).reshape(-1, 7), shared, start
