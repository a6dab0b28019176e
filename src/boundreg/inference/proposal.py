"""A mixture of multivariate t distributions, shaped to resemble a posterior."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference.newton import Mode
from boundreg.numerics.compile import inner, kernel

# A wide, heavy-tailed part stays in every proposal, so that mass far out shows up as a large
# weight rather than not at all.
_GUARD_SHARE, _GUARD_WIDTH, _GUARD_DF = 0.04, 1.5, 3.0
# Modes with less than exp(−this) of the main one's mass are left out.
_NEGLIGIBLE = 14.0
_LEAST_SHARE = 0.01
# The least curvature taken from a mode: working parameters have priors of about this width.
FLATTEST = 1 / 25
# Added to a diagonal, in proportion, so that rounding cannot spoil a very thin covariance.
_ROUNDING = 1e-12


class Proposal(NamedTuple):
    """One element for each part. The last part is the guard."""

    shares: Floats
    centres: Floats
    # Cholesky factors of the scale matrices, and their inverses.
    factors: Floats
    whiteners: Floats
    dfs: Floats
    log_constants: Floats

    @property
    def part_shares(self) -> Floats:
        """Without the guard, as `mixture` takes them."""
        return self.shares[:-1] / self.shares[:-1].sum()

    @property
    def part_scales(self) -> Floats:
        """Likewise."""
        return self.factors[:-1] @ self.factors[:-1].mT

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Points, and the log density at each."""
        points = draw(self, count, rng)
        return points, log_densities(self, points)[0]


def mixture(shares: Floats, centres: Floats, scales: Floats, df: float) -> Proposal:
    """Parts with these scale matrices, and a guard around them all."""
    size = centres.shape[1]
    centre, scale = moments(shares, centres, scales)
    shares = np.append(shares * (1 - _GUARD_SHARE), _GUARD_SHARE)
    scales = np.concatenate([scales, _GUARD_WIDTH**2 * scale[None]])
    factors = np.linalg.cholesky(scales * (1 + _ROUNDING * np.eye(size))).astype(float)
    dfs = np.append(np.full(len(centres), df), _GUARD_DF)
    gammas = np.array([math.lgamma((v + size) / 2) - math.lgamma(v / 2) for v in dfs])
    volumes = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1) + size / 2 * np.log(dfs)
    return Proposal(
        shares,
        np.concatenate([centres, centre[None]]),
        factors,
        np.linalg.inv(factors),
        dfs,
        np.log(shares) + gammas - volumes,
    )


def blend(main: Proposal, other: Proposal, share: float) -> Proposal:
    """The parts of both, with the tails of `main`. Those of `other` have `share` between them."""
    return mixture(
        np.append((1 - share) * main.part_shares, share * other.part_shares),
        np.vstack([main.centres[:-1], other.centres[:-1]]),
        np.vstack([main.part_scales, other.part_scales]),
        float(main.dfs[0]),
    )


def moments(shares: Floats, centres: Floats, scales: Floats) -> tuple[Floats, Floats]:
    centre = shares @ centres
    gaps = centres - centre
    return centre, np.tensordot(shares, scales, 1) + (shares * gaps.T) @ gaps


def mode_covariance(mode: Mode) -> Floats:
    """The normal approximation's. At a kink the curvature can have either sign."""
    curvatures, axes = np.linalg.eigh(np.nan_to_num(-mode.hessian))
    widest = max(1.0, np.abs(mode.x).max() / 5) ** 2
    variances = 1 / np.maximum(np.abs(curvatures), FLATTEST / widest)
    return (axes * variances) @ axes.T * (1 + _ROUNDING * np.eye(mode.x.size))


def around_modes(modes: Sequence[Mode]) -> Proposal:
    scales = np.array([mode_covariance(mode) for mode in modes])
    log_masses = np.array([mode.value for mode in modes]) + np.linalg.slogdet(scales)[1] / 2
    kept = np.argsort(-log_masses)[: np.sum(log_masses > log_masses.max() - _NEGLIGIBLE)]
    shares = np.maximum(np.exp(log_masses[kept] - log_masses.max()), 5 * _LEAST_SHARE)
    centres = np.array([modes[i].x for i in kept])
    return mixture(shares / shares.sum(), centres, scales[kept], df=6.0 + 2 * centres.shape[1])


def reaching(proposal: Proposal, odds: Floats, steps: Floats) -> Proposal:
    """With a copy of the main part stretched along each step, and those odds against the rest."""
    main, scales = np.argmax(proposal.shares), proposal.part_scales
    shares = np.append(proposal.shares[:-1], np.clip(odds, _LEAST_SHARE, 1))
    return mixture(
        shares / shares.sum(),
        np.vstack([proposal.centres[:-1], *[proposal.centres[main]] * len(steps)]),
        np.concatenate([scales, scales[main] + steps[:, :, None] * steps[:, None, :]]),
        float(proposal.dfs[0]),
    )


def draw(proposal: Proposal, count: int, rng: np.random.Generator) -> Floats:
    parts = np.searchsorted(proposal.shares.cumsum()[:-1], rng.random(count))
    dfs = proposal.dfs[parts]
    points = rng.standard_normal((count, proposal.centres.shape[1]))
    _place(proposal, parts, np.sqrt(dfs / rng.chisquare(dfs)), points)
    return points


def log_densities(proposal: Proposal, points: Floats) -> tuple[Floats, Floats, Floats]:
    """At each point: the log density, each part's share of it, and the squared distance to each."""
    total = np.empty(len(points))
    shares, distances = np.empty((2, len(points), len(proposal.shares)))
    _log_densities(proposal, points, total, shares, distances)
    return total, shares, distances


def grown(proposal: Proposal, points: Floats, weights: Floats, most_parts: int) -> Proposal:
    """Refitted, with up to two more parts. `weights` add up to the draws that they are worth."""
    size, proposal = points.shape[1], _refitted(proposal, points, weights, 2)
    for _ in range(2):
        # A part needs enough draws to learn its shape from.
        if len(proposal.shares) <= min(most_parts, weights.sum() / (10 * size + size**2)):
            proposal = _refitted(_split(proposal, points, weights), points, weights, 3)
    return proposal


def _refitted(proposal: Proposal, points: Floats, weights: Floats, steps: int) -> Proposal:
    """Steps of weighted EM."""
    size, df = points.shape[1], float(proposal.dfs[0])
    # The parts as they are count for some draws, to steady those that the sample barely visits.
    inertia = 2.0 * size + 4
    old_centres = proposal.centres[:-1]
    old_factors, whiteners = proposal.factors[:-1], proposal.whiteners[:-1]
    origin = old_centres[0]
    shifted = points - origin
    for _ in range(steps):
        _, shares, distances = log_densities(proposal, points)
        shares = shares[:, :-1].T + 1e-300
        claims = shares * (weights / shares.sum(axis=0))
        pulls = claims * ((df + size) / (df + distances[:, :-1].T))
        counts, pulled = claims.sum(axis=1), pulls.sum(axis=1)
        means = pulls @ shifted / (pulled[:, None] + 1e-12)
        scatter = np.array([(shifted.T * pull) @ shifted for pull in pulls])
        scatter -= pulled[:, None, None] * means[:, :, None] * means[:, None, :]
        trust = (pulled / (pulled + 2))[:, None]
        centres = trust * (origin + means) + (1 - trust) * old_centres
        draws = (counts + inertia)[:, None, None]
        whitened = (whiteners @ scatter @ whiteners.mT + inertia * np.eye(size)) / draws
        scales = old_factors @ _denoised(whitened, draws) @ old_factors.mT
        mixing = np.maximum(counts / counts.sum(), _LEAST_SHARE)
        proposal = mixture(mixing / mixing.sum(), centres, scales, df)
    return proposal


def _denoised(scatter: Floats, draws: Floats) -> Floats:
    """Covariances, without the correlations that chance explains in so many draws.

    Taken as they are, their size² / 2 errors would cost more acceptance than the refit gains.
    """
    size, variances = scatter.shape[-1], np.diagonal(scatter, axis1=1, axis2=2)
    noise = variances[:, :, None] * variances[:, None, :] * (1 - np.eye(size)) / draws
    kept = np.maximum(1 - 2 * np.log(size) * noise / (np.square(scatter) + 1e-300), 0)
    lengths, axes = np.linalg.eigh(kept * scatter)
    lengths = np.maximum(lengths, np.linalg.eigvalsh(scatter)[:, :1])
    return (axes * lengths[:, None]) @ axes.mT


def _split(proposal: Proposal, points: Floats, weights: Floats) -> Proposal:
    """One more part: the largest is divided along the direction in which it is most skewed."""
    main = int(np.argmax(proposal.shares[:-1]))
    claims = log_densities(proposal, points)[1][:, main] * weights
    whitened = (points - proposal.centres[main]) @ proposal.whiteners[main].T
    skew = (claims * np.minimum(np.square(whitened).sum(axis=1), 50)) @ whitened
    direction = proposal.factors[main] @ skew / (np.linalg.norm(skew) + 1e-300)
    shares, scales = proposal.part_shares, proposal.part_scales
    shares, scales = (
        np.append(shares, 0.35 * shares[main]),
        np.concatenate([scales, scales[[main]]]),
    )
    centres = np.concatenate([proposal.centres[:-1], proposal.centres[[main]] + 0.9 * direction])
    shares[main] *= 0.65
    centres[main] -= 0.45 * direction
    scales[main] -= 0.45 * np.outer(direction, direction)
    return mixture(shares, centres, scales, float(proposal.dfs[0]))


@kernel
def _place(proposal: Proposal, parts: np.ndarray, stretches: Floats, points: Floats) -> None:
    """Turn standard normal points into draws from their parts."""
    for s in range(points.shape[0]):
        part = parts[s]
        for i in range(points.shape[1] - 1, -1, -1):
            step = 0.0
            for j in range(i + 1):
                step += proposal.factors[part, i, j] * points[s, j]
            points[s, i] = proposal.centres[part, i] + stretches[s] * step


@kernel
def _log_densities(
    proposal: Proposal, points: Floats, total: Floats, shares: Floats, distances: Floats
) -> None:
    for s in range(points.shape[0]):
        total[s] = log_density_at(proposal, points[s], shares[s], distances[s])


@inner
def log_density_at(proposal: Proposal, x: Floats, shares: Floats, distances: Floats) -> float:
    size, largest, total = proposal.centres.shape[1], -np.inf, 0.0
    for part in range(proposal.shares.size):
        distance, df = 0.0, proposal.dfs[part]
        for i in range(size):
            whitened = 0.0
            for j in range(i + 1):
                whitened += proposal.whiteners[part, i, j] * (x[j] - proposal.centres[part, j])
            distance += whitened * whitened
        distances[part] = distance
        shares[part] = proposal.log_constants[part] - (df + size) / 2 * math.log(1 + distance / df)
        largest = max(largest, shares[part])
    for part in range(proposal.shares.size):
        shares[part] = math.exp(shares[part] - largest)
        total += shares[part]
    for part in range(proposal.shares.size):
        shares[part] /= total
    return largest + math.log(total)
