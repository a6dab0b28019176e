"""Independence Metropolis: one evaluation for each draw, where a proposal can prove itself."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.inference import proposal as proposals
from boundreg.inference.heights import Heights, Proposer
from boundreg.inference.pareto import tail_shape
from boundreg.inference.proposal import Proposal
from boundreg.numerics.compile import kernel
from boundreg.numerics.threads import in_parallel, slices
from boundreg.progress import Report

# The gate. This sampler fails quietly where its proposal misses a tail, so all of these must hold
# over TRIAL_DRAWS draws.
TRIAL_DRAWS = 8_000
LARGEST_PARETO_K = 0.5
LEAST_ACCEPTANCE = 0.6
LONGEST_STAY = 30
# A chain that passes the gate has left its start within this many steps.
BURN_IN = LONGEST_STAY

# Rows × points in one piece of work.
_PIECE = 2_000_000
_GOOD_EFFICIENCY = 0.85
_MOST_PARTS = 6
_POINTS_TO_FIT = 1_500


@dataclass(frozen=True)
class Weighted:
    """Draws from a proposal, with the target's log density and its own."""

    points: Floats
    log_target: Floats
    log_proposal: Floats

    @cached_property
    def log_weights(self) -> Floats:
        return self.log_target - self.log_proposal

    @cached_property
    def weights(self) -> Floats:
        return _effective(self.log_weights)

    @property
    def efficiency(self) -> float:
        return float(self.weights.mean())

    def followed_by(self, other: "Weighted") -> "Weighted":
        return Weighted(
            np.concatenate([self.points, other.points]),
            np.append(self.log_target, other.log_target),
            np.append(self.log_proposal, other.log_proposal),
        )

    def resample(self, count: int, rng: np.random.Generator) -> Ints:
        weights = self.weights + 1e-300 * np.isfinite(self.log_weights)
        return np.searchsorted(weights.cumsum(), rng.random(count) * weights.sum())


@dataclass(frozen=True)
class Run:
    # (chains, draws, parameters)
    draws: Floats
    # The log density of each, (chains, draws).
    heights: Floats
    acceptance: float
    pareto_k: float
    longest_stay: int

    @property
    def passes_gate(self) -> bool:
        # Over a longer run, longer stays are natural.
        allowed = LONGEST_STAY * max(1, self.draws[..., 0].size / TRIAL_DRAWS)
        stays = self.longest_stay <= allowed
        return self.pareto_k < LARGEST_PARETO_K and self.acceptance > LEAST_ACCEPTANCE and stays


def weigh(
    heights: Heights, propose: Proposer, count: int, rng: np.random.Generator, report: Report
) -> Weighted:
    points, (log_target, log_proposal) = (
        np.empty((count, heights.density.size)),
        np.empty((2, count)),
    )
    pieces = slices(count, min(-(-count // 2), 2_000, _PIECE // heights.rows))

    def weigh_piece(task: tuple[slice, np.random.Generator]) -> None:
        piece, own = task
        points[piece], log_proposal[piece] = propose(piece.stop - piece.start, own)
        log_target[piece] = heights.at(points[piece], log_proposal[piece])
        report("Sampling", piece.stop - piece.start, count)

    in_parallel(weigh_piece, zip(pieces, rng.spawn(len(pieces)), strict=True))
    return Weighted(points, log_target, log_proposal)


def improve(
    heights: Heights,
    proposal: Proposal,
    earlier: list[Weighted],
    rng: np.random.Generator,
    report: Report,
) -> tuple[Proposal, Weighted]:
    """One round of importance sampling. The proposal is refitted unless it is good already."""
    count = min(600 + 100 * heights.density.size + 600 * len(earlier), 5_000)
    sample = weigh(heights, proposal.sample, count, rng, report)
    if sample.efficiency > _GOOD_EFFICIENCY and not earlier:
        return proposal, sample
    return refitted(proposal, [*earlier[-2:], sample], rng), sample


def refitted(proposal: Proposal, samples: list[Weighted], rng: np.random.Generator) -> Proposal:
    return proposals.grown(proposal, *_pooled(samples, rng), _MOST_PARTS)


def _pooled(samples: list[Weighted], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Points and weights to fit to. They stand for a flattened target, so that a proposal errs on
    the wide side."""
    points = np.concatenate([sample.points for sample in samples])
    # The cost in acceptance grows with the dimension, so the flattening shrinks with it.
    power, parts = 1 - min(0.28, 1.6 / points.shape[1]), []
    for sample in samples:
        # Once a proposal is close, it is the tails that it slights which fail the gate.
        slighted = np.maximum(sample.weights / (sample.efficiency + 1e-300), 1)
        log_weights = power * sample.log_target - sample.log_proposal
        log_weights += sample.efficiency / 2 * np.log(slighted)
        # Truncation keeps a few lucky points from dragging a part onto themselves.
        parts.append(_effective(np.minimum(log_weights, np.partition(log_weights, -6)[-6])))
    weights = np.concatenate(parts)
    # Light points are thinned at random, and the survivors stand for them.
    floor = weights.sum() / max(_POINTS_TO_FIT, 10 * points.shape[1] ** 2)
    kept = weights > floor * rng.random(weights.size)
    weights = np.maximum(weights[kept], floor)
    return points[kept], weights * min(1.0, weights.sum() / (weights @ weights))


def _effective(log_weights: Floats) -> Floats:
    """Weights that add up to the effective sample size."""
    weights = np.exp(log_weights - max(log_weights.max(), -1e300))
    return weights * (weights.sum() / max(weights @ weights, 1e-300))


def run_chains(sample: Weighted, chains: int, rng: np.random.Generator) -> Run:
    """Chains that take the sample's points as their proposals, an equal share for each."""
    count = len(sample.points)
    visited = np.empty((chains, count // chains), dtype=np.int64)
    accepted, longest = _walk(sample.log_weights, -rng.standard_exponential(count), visited)
    draws = sample.points.take(visited[:, BURN_IN:], axis=0)
    return Run(
        draws,
        sample.log_target[visited[:, BURN_IN:]],
        accepted / count,
        tail_shape(sample.log_weights),
        longest,
    )


@kernel
def _walk(log_weights: Floats, thresholds: Floats, visited: Ints) -> tuple[int, int]:
    """Returns the number of moves, and the longest stay."""
    chains, length = visited.shape
    accepted = longest = 0
    for chain in range(chains):
        here, stay = chain * length, 0
        for step in range(length):
            offered = chain * length + step
            if log_weights[offered] - log_weights[here] > thresholds[offered]:
                here, stay, accepted = offered, 0, accepted + 1
            stay += 1
            visited[chain, step], longest = here, max(longest, stay)
    return accepted, longest
