"""Looks for a proposal with which independence Metropolis passes its gate."""

from dataclasses import dataclass, field

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference import metropolis
from boundreg.inference.cell_proposal import by_cells, needs_mixture
from boundreg.inference.convergence import WANTED_ESS, assess
from boundreg.inference.heights import LARGEST_ERROR, Heights, Proposer, heights_of
from boundreg.inference.metropolis import Weighted
from boundreg.inference.newton import Mode
from boundreg.inference.plan import Plan, Plane, Sample
from boundreg.inference.proposal import Proposal
from boundreg.inference.ridge import Ridge
from boundreg.target.objective import Density

_ROUNDS = {"auto": 5, "metropolis": 10, "nuts": 3}
# Each trial is another chance to pass the gate by luck, so a kind of proposal gets few.
_MOST_TRIALS = 3
# A proposal of lower efficiency seldom passes the gate.
_PROMISING = 0.6
# One of higher efficiency mostly does.
_CLOSE = 0.8
# With fewer rows NUTS costs little more than a trial, so only such a proposal gets a second.
_FEW_ROWS = 64
_DRAWS_TO_LEARN, _MOST_EXTENSION = 1_500, 6_000


@dataclass
class Independence:
    """If it fails, its `proposal`, `ridge` and `rough_draws` are still of use to NUTS."""

    density: Density
    mode: Mode
    proposal: Proposal
    plan: Plan
    # So many rough draws from the cells spare NUTS most of its warm-up.
    rough_wanted: int = 0
    # That of the cells, if they were tried and the shares wander.
    ridge: Ridge | None = None
    _samples: list[Weighted] = field(default_factory=list)

    def sample(self, plane: Plane | None) -> Sample | None:
        heights = heights_of(self.density, self.mode.x, self.proposal.sample, self.plan.rng)
        if plane is None or self.plan.sampler == "nuts":
            return self._by_mixture(heights, _MOST_TRIALS * (self.plan.sampler != "nuts"))
        needed = needs_mixture(self.density, self.mode, plane)
        found = self._by_mixture(heights, _MOST_TRIALS - 1) if needed else None
        if (found := found or self._by_cells(plane)) or self.plan.sampler == "auto":
            return found
        return self._by_mixture(heights, _MOST_TRIALS)

    def rough_draws(self) -> Floats:
        """By their weights, as many as the last sample is worth, and one for each chain."""
        last = self._samples[-1]
        count = max(int(last.weights.sum()), self.plan.chains)
        return last.points[last.resample(count, self.plan.rng)]

    def _by_mixture(self, heights: Heights, trials: int) -> Sample | None:
        plan, samples = self.plan, self._samples
        for left in reversed(range(_ROUNDS[plan.sampler])):
            before = self.proposal
            self.proposal, weighted = metropolis.improve(
                heights, before, samples, plan.rng, plan.report
            )
            samples.append(weighted)
            kept = self.proposal is before
            if trials and (kept or weighted.efficiency > (_PROMISING if left else 0.4)):
                # Draws from a proposal that was kept as it is can open its trial.
                opening = samples.pop() if kept else None
                found, trial = self.trial(heights, self.proposal.sample, opening)
                if found is not None:
                    return found
                samples.append(trial)
                if not (trials := trials - 1):
                    break
        return None

    def _by_cells(self, plane: Plane) -> Sample | None:
        proposal = by_cells(self.density, self.mode, plane, self.proposal)
        heights = heights_of(self.density, self.mode.x, proposal.sample, self.plan.rng)
        weighted = self._weigh(heights, proposal.sample, _DRAWS_TO_LEARN)
        few, best = heights.rows < _FEW_ROWS, weighted.efficiency
        for number in range(1, _MOST_TRIALS + 1 - few):
            if number > 1:
                proposal = proposal.patched(weighted.points, weighted.weights)
            proposal = proposal.refitted(weighted.points, weighted.weights)
            weighted = self._weigh(heights, proposal.sample, number * _DRAWS_TO_LEARN)
            best = max(best, weighted.efficiency)
            if weighted.efficiency > _PROMISING:
                found, weighted = self.trial(heights, proposal.sample, weighted)
                if found is not None:
                    return found
            if best < (_CLOSE if few else _PROMISING):
                break
        self.ridge = Ridge.of(plane, [proposal.cells], proposal.basis)
        if (worth := weighted.weights.sum()) < self.rough_wanted:
            lacking = len(weighted.points) * (1.3 * self.rough_wanted / max(worth, 1) - 1)
            if lacking < _MOST_EXTENSION:
                weighted = weighted.followed_by(self._weigh(heights, proposal.sample, int(lacking)))
        self._samples.append(weighted)
        self.proposal = metropolis.refitted(self.proposal, [weighted], self.plan.rng)
        return None

    def _weigh(self, heights: Heights, propose: Proposer, count: int) -> Weighted:
        return metropolis.weigh(heights, propose, count, self.plan.rng, self.plan.report)

    def trial(
        self, heights: Heights, propose: Proposer, opening: Weighted | None = None
    ) -> tuple[Sample | None, Weighted]:
        """The sample, if it passes the gate, and the weighted draws that were tried."""
        plan = self.plan
        least = -(-metropolis.TRIAL_DRAWS // plan.chains)
        length = max(least, plan.draws or 0)
        count = (length + metropolis.BURN_IN) * plan.chains
        count -= len(opening.points) if opening else 0
        trial = self._weigh(heights, propose, count)
        if opening:
            trial = opening.followed_by(trial)
        run = metropolis.run_chains(trial, plan.chains, plan.rng)
        if not run.passes_gate:
            return None, trial
        statistics = {
            "acceptance": run.acceptance,
            "pareto_k": run.pareto_k,
            "longest_stay": run.longest_stay,
        }
        draws, none = (
            run.draws.reshape(length * plan.chains, -1),
            np.empty((length * plan.chains, 0)),
        )
        if heights.condensed:
            statistics["density_error"] = heights.error(draws, run.heights.ravel(), plan.rng)
            if not statistics["density_error"] < LARGEST_ERROR:
                return self.trial(Heights(self.density), propose)
        watched = plan.watch(draws, none).reshape(-1, plan.chains, length)
        convergence = assess(watched)
        if not convergence.reaches(WANTED_ESS * length / least):
            return None, trial
        if plan.draws and plan.draws < length:
            length, convergence = plan.draws, assess(watched[..., : plan.draws])
        draws = run.draws[:, :length].reshape(length * plan.chains, -1)
        return Sample(draws, none[: len(draws)], convergence, "metropolis", statistics), trial
