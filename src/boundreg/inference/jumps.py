"""Independence Metropolis moves between NUTS's trajectories.

They cross between modes, and between accounts of the data that a ridge joins, such as one wide part
and two narrow ones. An offer costs less than a leapfrog step, so one that is seldom accepted can
still be worth many tries.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference.proposal import Proposal, blend, grown, log_densities, mixture
from boundreg.inference.ridge import Ridge
from boundreg.target.objective import Density

_TRIES_BETWEEN_MODES, _MOST_TRIES = 5, 30
_DRAWS_TO_FIT, _MOST_PARTS, _MOST_RIDGE_PARTS = 2_000, 10, 6
_RIDGE_DF, _MODES_SHARE = 25.0, 0.05
_DRAWS_TO_JUDGE = 300
# A trajectory with its shifts: its cost in offers, and its chance of leaving a draw behind.
_TRAJECTORY_COST, _ESCAPE = 18, 0.05
# For each effective draw, sampling takes so many before it is first judged.
_FEWEST_DRAWS = 1.8


class Offers(NamedTuple):
    points: Floats
    # The log of the posterior's density, and of that over the proposal's.
    values: Floats
    log_weights: Floats
    # As `Ridge.anchors` gives them. Without a ridge, each is a single 0.
    anchors: Floats


@dataclass(frozen=True)
class Jumps:
    density: Density
    of_modes: Proposal
    # After each trajectory.
    tries: int = _TRIES_BETWEEN_MODES
    ridge: Ridge | None = None
    # Most modes on a ridge are mere bumps, and one part for them all is learnt from fewer draws.
    of_ridge: Proposal | None = None
    # It is worth learning again only from so many: a quarter more than the last time.
    enough_draws: int = 0

    def along(self, ridge: Ridge | None) -> Self:
        tries = self.tries and (1 if ridge else _TRIES_BETWEEN_MODES)
        return replace(self, tries=tries, ridge=ridge, of_ridge=None, enough_draws=0)

    @cached_property
    def proposal(self) -> Proposal:
        """On a ridge, it is of straightened points."""
        if not (self.ridge and self.tries):
            return self.of_modes
        modes = self.of_modes._replace(centres=self.ridge.straightened(self.of_modes.centres))
        return blend(self.of_ridge, modes, _MODES_SHARE) if self.of_ridge else modes

    def offers(self, count: int, rng: np.random.Generator) -> Offers:
        if not count:
            none = np.empty(0)
            return Offers(np.empty((0, self.density.size)), none, none, np.empty((0, 1)))
        (points, log_proposal), anchors = self.proposal.sample(count, rng), np.zeros((count, 1))
        if self.ridge:
            anchors = self.ridge.anchors(points)
            points += anchors[:, :-1] @ self.ridge.bending.T
        values = self.density.values(points)
        return Offers(points, values, values - log_proposal, anchors)

    def learnt(self, draws: Floats, rng: np.random.Generator) -> Self:
        """Fitted to draws, to cover where chains linger."""
        points = draws.reshape(-1, draws.shape[2])
        if not self.tries or len(points) < self.enough_draws:
            return self
        points = np.ascontiguousarray(points[:: -(-len(points) // _DRAWS_TO_FIT)])
        if self.ridge is None:
            weights = np.full(len(points), 0.7)
            return replace(self, of_modes=grown(self.of_modes, points, weights, _MOST_PARTS))
        values, points = self.density.values(points), self.ridge.straightened(points)
        old = self.of_ridge or _around(points, self.of_modes)
        # Chains stick where the proposal is thin, so such draws count for more.
        slights = values - log_densities(old, points)[0]
        weights = np.exp(np.clip((slights - np.median(slights)) / 2, 0, 2))
        weights *= 1.5 / weights.mean()
        fitted = grown(old, points, weights, _MOST_RIDGE_PARTS)
        new = replace(self, of_ridge=fitted, enough_draws=draws[..., 0].size * 5 // 4)
        own = values - log_densities(new.proposal, points)[0]
        offered = new.offers(_DRAWS_TO_JUDGE, rng).log_weights
        return replace(new, tries=_best_tries(own[:: -(-len(own) // _DRAWS_TO_JUDGE)], offered))


def _around(points: Floats, modes: Proposal) -> Proposal:
    """One part. Correlations are noisy where draws are few, so the modes' count for some."""
    trust = len(points) / (len(points) + 10 * points.shape[1])
    scale = trust * np.cov(points.T)
    scale += (1 - trust) * np.tensordot(modes.part_shares, modes.part_scales, 1)
    return mixture(np.ones(1), points.mean(axis=0)[None], scale[None], _RIDGE_DF)


def _best_tries(of_draws: Floats, of_offers: Floats) -> int:
    """The number that makes an effective draw cheapest, from log weights."""
    accepted = np.exp(np.minimum(of_offers - of_draws[:, None], 0)).mean(axis=1, keepdims=True)
    tries = np.arange(1, _MOST_TRIES + 1)
    leaving = 1 - (1 - _ESCAPE) * (1 - accepted) ** tries
    draws = np.maximum((2 / leaving - 1).mean(axis=0), _FEWEST_DRAWS)
    return int(tries[np.argmin((_TRAJECTORY_COST + tries) * draws)])
