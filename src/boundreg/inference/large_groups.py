"""Independence Metropolis for groups with so many rows that each effect is all but normal.

Standardised, such effects are independent standard normals whatever the other parameters are. So
they are proposed as that, beside a mixture for the shared coordinates, and a draw costs one pass
over the rows. The acceptance step makes it exact, and the usual gate decides whether it stands.
Shares that wander are proposed along their ridge.
"""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference import metropolis, quasi_newton
from boundreg.inference.heights import Heights
from boundreg.inference.independence import Independence
from boundreg.inference.newton import Mode
from boundreg.inference.plan import Plan, Plane, Sample
from boundreg.inference.proposal import Proposal, around_modes, grown
from boundreg.inference.ridge import Ridge, find_ridge
from boundreg.target.posterior import LogPosterior

# With fewer rows NUTS is quick; with fewer for each effect, or more effects, their skews add up.
LEAST_ROWS, _ROWS_FOR_AN_EFFECT, _MOST_EFFECTS = 10_000, 20, 3_000
_ASCENTS, _DRAWS_TO_CENTRE_ON = 4, 24
# Importance samples, each with the efficiency below which the attempt is given up.
_ROUNDS = ((200, 0.15), (1_000, 0.3))
_MOST_PARTS, _TRIALS = 4, 2


@dataclass(frozen=True)
class _StandardisedHeights(Heights):
    log_posterior: LogPosterior = field(kw_only=True)

    def at(self, points: Floats, log_proposal: Floats) -> Floats:
        return self.log_posterior.values(points)


def has_large_groups(log_posterior: LogPosterior, plan: Plan) -> bool:
    rows, effects = log_posterior.density.likelihood.rows, log_posterior.size - log_posterior.shared
    has_room = plan.most_draws >= 2 * metropolis.TRIAL_DRAWS
    return (
        has_room
        and rows >= LEAST_ROWS
        and effects <= min(rows / _ROWS_FOR_AN_EFFECT, _MOST_EFFECTS)
    )


def by_independence(
    log_posterior: LogPosterior, start: Floats, plan: Plan, plane: Plane | None
) -> Sample | None:
    """From a start for the shared coordinates. None if no proposal passes the gate."""
    log_posterior, mode = _approach(log_posterior, start, plan)
    if not (np.isfinite(mode.value) and np.isfinite(mode.hessian).all()):
        return None
    shared, ridge = log_posterior.shared, None
    if plane is not None:
        log_posterior.expand(centre := np.pad(mode.x, (0, log_posterior.size - shared))[None])
        # In groups so large, the effects leave the shares no less sure.
        ridge = find_ridge(log_posterior.density, centre, plane, tempering=1.0)
    if ridge is not None:
        hessian = ridge.embedding.T @ mode.hessian @ ridge.embedding
        mode = replace(mode, x=ridge.residuals(mode.x), hessian=hessian)
    proposal, propose = around_modes([mode]), partial(_with_normals, log_posterior.size, ridge)
    draws = propose(proposal, 2 * _DRAWS_TO_CENTRE_ON, plan.rng)[0]
    typical = np.argsort(-log_posterior.values(draws))[:_DRAWS_TO_CENTRE_ON]
    log_posterior = log_posterior.recentred(draws[typical])
    heights = _StandardisedHeights(log_posterior.density, log_posterior=log_posterior)
    for count, least in _ROUNDS:
        weighted = metropolis.weigh(
            heights, partial(propose, proposal), count, plan.rng, plan.report
        )
        if not weighted.efficiency > least:
            return None

    def watch(draws: Floats, _: Floats) -> Floats:
        factors = log_posterior.expand(parameters := draws.copy())
        return plan.watch(parameters[:, :shared], factors)

    attempt = Independence(log_posterior.density, mode, proposal, replace(plan, watch=watch))
    for _ in range(_TRIALS):
        points = np.ascontiguousarray(weighted.points[:, :shared])
        points = ridge.residuals(points) if ridge else points
        proposal = grown(proposal, points, weighted.weights, _MOST_PARTS)
        found, weighted = attempt.trial(heights, partial(propose, proposal))
        if found is not None:
            return replace(found, factors=log_posterior.expand(found.parameters))
        if not weighted.efficiency > metropolis.LEAST_ACCEPTANCE:
            break
    return None


def _approach(log_posterior: LogPosterior, x: Floats, plan: Plan) -> tuple[LogPosterior, Mode]:
    """Standardise the effects at x, and move x uphill, in turns.

    The height is the average over effects at ±1, which stands in for the average over a normal.
    """
    signs = plan.rng.choice([-1.0, 1.0], log_posterior.size - x.size)

    def height(at: Floats) -> tuple[float, Floats]:
        plan.report("Finding the mode", 1, 60)
        (a, one), (b, other) = (log_posterior.gradient(np.append(at, s)) for s in (signs, -signs))
        return (a + b) / 2, (one + other)[: at.size] / 2

    for _ in range(_ASCENTS):
        log_posterior = log_posterior.recentred(np.append(x, 0 * signs)[None])
        x, value, _ = quasi_newton.ascend(height, x, quasi_newton.rough_hessian(height, x), 0.1, 20)
    return log_posterior, Mode(x, value, quasi_newton.rough_hessian(height, x), 0.0)


def _with_normals(
    size: int, ridge: Ridge | None, proposal: Proposal, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    shared, log_density = proposal.sample(count, rng)
    if ridge is not None:
        anchors = ridge.offers(count, rng)
        shared = anchors[:, :-1] + shared @ ridge.embedding.T
        log_density += anchors[:, -1]
    normals = rng.standard_normal((count, size - shared.shape[1]))
    return np.hstack([shared, normals]), log_density - np.square(normals).sum(axis=1) / 2
