"""Chooses the sampler, and samples until the draws can be trusted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference import nuts
from boundreg.inference.adaptation import Metric
from boundreg.inference.convergence import WANTED_ESS, assess
from boundreg.inference.ensemble import Ensemble
from boundreg.inference.independence import Independence
from boundreg.inference.jumps import Jumps
from boundreg.inference.large_groups import by_independence, has_large_groups
from boundreg.inference.lookout import look_out
from boundreg.inference.newton import Mode
from boundreg.inference.plan import Plan, Plane, Sample
from boundreg.inference.proposal import around_modes, mode_covariance, reaching
from boundreg.target.posterior import LogPosterior

FIRST_DRAWS = 4_000
MOST_DRAWS = 40_000
# The most draws of a chain that warm-up holds at once.
LONGEST_WINDOW = 300
_WINDOWS = (60, 140, 80)
# Past this `Density.cost`, spare draws are not cheap, so convergence is first judged on half.
_COSTLY = 200_000
# Beyond this many coordinates no proposal is close enough, unless the user asks for a try. Cells,
# large groups and jumps between trajectories stop paying sooner.
_METROPOLIS_DIMENSIONS, _FEW_DIMENSIONS = 120, 50
# After divergences, sampling starts again with the next of these.
_ACCEPTANCES = (0.85, 0.95, 0.99)
# So it does if it looks like needing more draws than this.
_SLOW = 16_000
# If they all diverge, a last run has steps so many times shorter.
_LAST_RESORT = 4
_LONG_TRAJECTORY = 300
# Sampling goes no further than this many leapfrog steps, unless the user sets the draws.
_MOST_STEPS = 4_000_000


def sample(
    log_posterior: LogPosterior,
    modes: Sequence[Mode],
    directions: Floats,
    plan: Plan,
    plane: Plane | None = None,
) -> Sample:
    """`modes` are those of `log_posterior.without_effects`, which may have mass far out along
    `directions`, and may be far from normal in the two coordinates of `plane`."""
    far = look_out(log_posterior.without_effects, modes[0], directions)
    if log_posterior.size > log_posterior.shared:
        simple = log_posterior.shared <= _FEW_DIMENSIONS and not far.odds.size
        if plan.sampler == "auto" and simple and has_large_groups(log_posterior, plan):
            start = log_posterior.starts(modes[0].x, mode_covariance(modes[0]), 1, plan.rng)[0]
            if found := by_independence(
                log_posterior, start[0, : log_posterior.shared], plan, plane
            ):
                return found
        ensemble = _with_effects(log_posterior, modes[0], plan)
        ensemble.leaps = far.steps
        return _by_nuts(_on_any_ridge(ensemble, plane), plan)
    proposal = around_modes(modes)
    separated = len(proposal.shares) > 2
    few = plan.sampler == "metropolis" or log_posterior.size <= _FEW_DIMENSIONS
    within_reach = plane is None and log_posterior.size <= _METROPOLIS_DIMENSIONS
    tried = few or (within_reach and plan.sampler == "auto" and not far.odds.size)
    if tried and far.odds.size:
        proposal = reaching(proposal, *far)
    rough = np.tile(proposal.centres[np.argmax(proposal.shares)], (plan.chains, 1))
    ridge, wanted = None, sum(_WINDOWS[1:]) * plan.chains
    if tried:
        attempt = Independence(log_posterior.density, modes[0], proposal, plan, wanted)
        if (found := attempt.sample(plane)) is not None:
            return found
        proposal, rough, ridge = attempt.proposal, attempt.rough_draws(), attempt.ridge
    jumps = Jumps(log_posterior.density, proposal)
    if not (separated or (few and plan.sampler != "nuts")):
        jumps = replace(jumps, tries=0)
    factor = proposal.factors[np.argmax(proposal.shares)]
    ensemble = _ensemble(log_posterior, rough[: plan.chains], factor, jumps, plan)
    ensemble.leaps = far.steps
    if ridge is None:
        _on_any_ridge(ensemble, plane)
    else:
        ensemble.follow(ridge)
    if plane is None or plan.sampler == "nuts" or len(rough) < wanted:
        return _by_nuts(ensemble, plan)
    # The cells' draws are worth more than warm-up's would be.
    ensemble.learn_metric(rough[None])
    ensemble.learn_jumps(rough[None])
    return _by_nuts(ensemble, plan, _WINDOWS[:1])


def _ensemble(
    log_posterior: LogPosterior, starts: Floats, factor: Floats, jumps: Jumps, plan: Plan
) -> Ensemble:
    chains = [
        nuts.Chain(x, rng) for x, rng in zip(starts, plan.rng.spawn(plan.chains), strict=True)
    ]
    metric = Metric(np.ascontiguousarray(factor), np.ones(log_posterior.size - len(factor)))
    return Ensemble(log_posterior, chains, metric, jumps, plan.report)


def _with_effects(log_posterior: LogPosterior, mode: Mode, plan: Plan) -> Ensemble:
    starts, covariance = log_posterior.starts(mode.x, mode_covariance(mode), plan.chains, plan.rng)
    factor = np.linalg.cholesky(covariance).astype(float)
    none = Jumps(log_posterior.density, around_modes([mode]), tries=0)
    ensemble = _ensemble(log_posterior, starts, factor, none, plan)
    ensemble.centre_effects()
    return ensemble


def _on_any_ridge(ensemble: Ensemble, plane: Plane | None) -> Ensemble:
    if plane and (ridge := ensemble.look_for_ridge(plane)):
        ensemble.follow(ridge)
    return ensemble


def _by_nuts(ensemble: Ensemble, plan: Plan, windows: tuple[int, ...] = _WINDOWS) -> Sample:
    for acceptance in _ACCEPTANCES:
        ensemble.warm_up(acceptance, windows)
        if found := _until_converged(ensemble, plan, patient=acceptance == _ACCEPTANCES[-1]):
            break
        # Chains that jump along a ridge mix so well that only the step size was at fault.
        windows = _WINDOWS[-1:] if ensemble.jumps_along_ridge else (LONGEST_WINDOW, 150)
    assert found is not None
    # A narrow place with little mass hardly lowers the acceptance, so no aim for that would do.
    affordable = _LAST_RESORT * found.statistics["steps"] < _LONG_TRAJECTORY
    if found.statistics["divergences"] and affordable:
        ensemble.step_size /= _LAST_RESORT
        return _until_converged(ensemble, plan, patient=True) or found
    return found


def _until_converged(ensemble: Ensemble, plan: Plan, *, patient: bool) -> Sample | None:
    """None after a divergence or poor progress, unless `patient`."""
    size = ensemble.log_posterior.size
    most = plan.most_draws // plan.chains
    # Jumps along a ridge make each draw dearer, and more often effective. They go on learning.
    jumping = ensemble.jumps_along_ridge
    costly = jumping or ensemble.log_posterior.density.cost(1) > _COSTLY
    first = FIRST_DRAWS // 2 if costly else FIRST_DRAWS
    wanted = plan.draws or min(most, max(first // plan.chains, 250))
    pieces: list[tuple[Floats, Floats, Floats]] = []
    done = 0
    while True:
        if jumping and pieces:
            ensemble.learn_jumps(pieces[-1][0])
        # A short first piece finds divergences before much is spent.
        draws, records = ensemble.sample(wanted - done if done else min(wanted, 250))
        steps = records[..., nuts.STEPS].mean()
        # Where trajectories are already very long, smaller steps would only prolong the wait.
        patient = patient or steps > _LONG_TRAJECTORY
        most = min(most, int(_MOST_STEPS / (steps * plan.chains)))
        # One visit to a rare mode makes a piece of jumps look slow, so those are judged whole.
        left = not (patient or jumping) and ensemble.leaves_ridge(draws)
        if left or (not patient and records[..., nuts.DIVERGED].any()):
            ensemble.learn_jumps(draws)
            return None
        factors = ensemble.log_posterior.expand(draws.reshape(-1, size))
        pieces.append((draws, factors.reshape(*draws.shape[:2], factors.shape[1]), records))
        if (done := done + draws.shape[1]) < wanted:
            continue
        draws, factors, records = (
            np.concatenate(part, axis=1) for part in zip(*pieces, strict=True)
        )
        pieces = [(draws, factors, records)]
        parameters, factors = (
            draws.reshape(-1, size),
            factors.reshape(done * plan.chains, factors.shape[2]),
        )
        watched = plan.watch(parameters[:, : ensemble.log_posterior.shared], factors)
        convergence = assess(watched.reshape(-1, plan.chains, done))
        if plan.draws or done >= most or convergence.reaches(WANTED_ESS):
            statistics = {
                "divergences": int(records[..., nuts.DIVERGED].sum()),
                "acceptance": float(records[..., nuts.ACCEPTANCE].mean()),
                "steps": float(records[..., nuts.STEPS].mean()),
                "step_size": ensemble.step_size,
            }
            return Sample(parameters, factors, convergence, "nuts", statistics)
        growth = WANTED_ESS / (convergence.least_ess + 1)
        if ensemble.jumps.tries and done * plan.chains * growth > _SLOW and not patient:
            ensemble.leaves_ridge(draws)  # if its shares are what is slow
            ensemble.learn_jumps(draws)
            return None
        wanted = min(most, int(done * np.clip(1.15 * growth, 1.25, 2)))
