"""Bayesian fitting: find the modes, sample, and judge the draws."""

from collections.abc import Iterator

import numpy as np

from boundreg import limits, memory
from boundreg.arrays import Floats
from boundreg.errors import ConvergenceError, InputError, plural
from boundreg.estimates import Estimation, Posterior
from boundreg.fitting.collapse import Collapse, collapse_message, find_collapse
from boundreg.fitting.search import search
from boundreg.fitting.variances import prior_only_warnings
from boundreg.inference.convergence import GOOD_RHAT, USABLE_ESS, WANTED_ESS
from boundreg.inference.plan import Plan, Plane, Sample
from boundreg.inference.sampling import (
    FIRST_DRAWS,
    LONGEST_WINDOW,
    MOST_DRAWS,
    sample,
)
from boundreg.model.layout import Layout, lay_out
from boundreg.model.leverage import Leverage
from boundreg.model.model import Model
from boundreg.model.posterior import bayesian_model
from boundreg.progress import Report
from boundreg.target.posterior import LogPosterior


def sample_posterior(model: Model, report: Report) -> Estimation:
    given = model.specification
    chains, sampler = given.chains or 4, given.sampler or "auto"
    if sampler == "metropolis" and model.has_blocks:
        raise InputError("Random effects and smooths need sampler='nuts'. Leave sampler out.")
    layout = lay_out(model.design, model.observed.weights)
    warnings = prior_only_warnings(model, layout)
    bayesian = bayesian_model(model, layout)
    log_posterior = bayesian.log_posterior
    most_draws = _most_draws(log_posterior, chains, given.draws)
    leverage = Leverage(model, layout)
    modes = search(model, layout, log_posterior.without_effects, rough=True, leverage=leverage)
    if not modes:
        raise ConvergenceError(
            "The posterior density is zero wherever the search started. Check the priors and any "
            "offset, or use the default links."
        )

    def watch(parameters: Floats, factors: Floats) -> Floats:
        return np.array(list(bayesian.points(parameters, factors).labelled(model).values()))

    rng = np.random.default_rng(given.seed)
    plan = Plan(sampler, chains, given.draws, most_draws, rng, watch, report)
    directions = leverage.lookout_directions(log_posterior.shared)
    found = sample(
        log_posterior, modes, directions, plan, _plane(model, layout, log_posterior.shared)
    )
    points = bayesian.with_degrees_of_freedom(bayesian.points(found.parameters, found.factors), rng)
    if layout.collinearity:
        warnings.append(f"{layout.collinearity} Only the priors tell them apart: drop a term.")
    notes = []
    if sampler == "metropolis" and found.sampler != sampler:
        notes.append("The Metropolis sampler did not pass its own checks here, so NUTS took over.")
    posterior = Posterior(points, chains, found.sampler, found.statistics, found.convergence)
    faults = tuple(_faults(found, fixed_length=given.draws is not None))
    if (collapse := find_collapse(model, points)) is Collapse.VANISHED:
        faults = (collapse_message(model), *faults)
    elif collapse:
        notes.append(collapse.value)
    return Estimation(posterior, tuple(warnings), tuple(notes), faults)


def _plane(model: Model, layout: Layout, size: int) -> Plane | None:
    predictors, places = model.design.predictors, layout.places
    ridges = {
        c.name: c.ridge
        for c in model.family.components
        if c.ridge is not None and predictors[c.name].is_constant
    }
    if len(ridges) != 2:
        return None
    axes = np.zeros((2, size))
    for axis, (share, ridge) in zip(axes, ridges.items(), strict=True):
        for name, multiple in {share: 1.0, **ridge}.items():
            if predictors[name].intercepts == (0,):
                axis[places[name].start] = multiple
    followers = places["dispersion"].start + np.array(predictors["dispersion"].intercepts, int)
    return Plane(axes, np.array([places[share].start for share in ridges]), followers)


def _most_draws(log_posterior: LogPosterior, chains: int, draws: int | None) -> int:
    """How many draws sampling may go on to. It is refused if those asked for cannot be held."""
    size, shared = log_posterior.size, log_posterior.shared
    asked, allowed = chains * draws if draws else FIRST_DRAWS, limits.DRAWS_TIMES_PARAMETERS
    remedy = (
        f"With {asked:,} draws that allows {allowed // asked:,} parameters and group effects, and "
        f"this model has {size:,}. Use method='ml', or ask for fewer draws or chains."
    )
    limits.enforce("draws × parameters", asked * size, allowed, remedy)
    # Peak floats for each draw, as measured: diagnostics and tables copy the shared parameters.
    each, what = 2 * size + 3 * shared + 16, f"draws of {size:,} parameters"
    memory.require_room(what, asked, each, "Use method='ml', or ask for fewer draws or chains.")
    remedy = "Use method='ml', or fewer chains."
    memory.require_room(f"warm-up {what}", chains * LONGEST_WINDOW, 3 * size, remedy)
    return memory.room_for(min(MOST_DRAWS, allowed // max(size, 1)), each)


def _faults(found: Sample, *, fixed_length: bool) -> Iterator[str]:
    convergence, wanted = found.convergence, USABLE_ESS if fixed_length else WANTED_ESS
    simpler = "try a simpler family or formula, or tighter priors"
    if not convergence.reaches(wanted):
        remedy = "Ask for more draws, or leave draws out" if fixed_length else "Set draws= higher"
        yield (
            f"Sampling has not converged: R-hat reaches {convergence.rhat.max():.3f} (it should be "
            f"below {GOOD_RHAT}) and the effective sample size falls to "
            f"{convergence.least_ess:,.0f} (it should be {wanted:,} or more). Do not report these "
            f"numbers. {remedy}; or {simpler}."
        )
    if divergences := int(found.statistics.get("divergences", 0)):
        yield (
            f"Sampling had {plural(divergences, 'divergent transition')} in "
            f"{len(found.parameters):,} draws, even with small steps, so the intervals may be "
            f"too narrow. The data say little about part of this model: {simpler}."
        )
