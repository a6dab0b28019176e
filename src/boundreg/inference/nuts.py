"""The No-U-Turn sampler with multinomial sampling (Hoffman and Gelman 2014; Betancourt 2017).

Momenta live in whitened coordinates. After each trajectory a chain may also try independence
Metropolis moves, which cross between modes, shifts along a ridge, and long random steps. A cycle
of exact kernels is exact.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference.adaptation import Metric, adapt_step_size
from boundreg.inference.jumps import Jumps, Offers
from boundreg.inference.proposal import Proposal, log_density_at
from boundreg.numerics.compile import inner, kernel
from boundreg.target.effects import Target, value_alone, value_and_gradient

MOST_DEPTH = 10
_DIVERGENCE = 1_000.0
# Tries for each direction, and in all. Few of those from far out land on the mode.
_LEAPS, _MOST_LEAPS = 4, 12
# Tries along a ridge. Where jumps need many tries, so do shifts.
_SHIFTS, _JUMPS_FOR_A_SHIFT = 3, 10

# A stretch of trajectory: its candidate draw with gradient, its end momenta, and their sum.
_X, _GRADIENT, _FIRST, _LAST, _SUM = range(5)
# Its scalars: the log of its total weight, and the candidate's log density.
_WEIGHT, _VALUE = range(2)
# The columns of a chain's record.
STEPS, DIVERGED, ACCEPTANCE = range(3)


class _Room(NamedTuple):
    # Stretches waiting to be joined. The whole trajectory so far is the first.
    trees: Floats
    scalars: Floats
    # The two ends of the trajectory: position, gradient, momentum.
    ends: Floats
    generator: np.ndarray


class _Moves(NamedTuple):
    """Those between trajectories. Arrays that are drawn in advance start with an axis of draws."""

    # Of order 0. Most moves are refused, and only where they end is a gradient needed.
    target: Target
    proposal: Proposal
    offers: Offers
    # Room for the proposal's density.
    room: Floats
    # A typical step along each direction that has mass far out.
    leaps: Floats
    # With a ridge: its `bending`, the chain's own anchor, and those of the places to shift to.
    bending: Floats
    anchor: Floats
    shifts: Floats


@dataclass
class Chain:
    x: Floats
    rng: np.random.Generator


def advance(
    targets: tuple[Target, Target],
    metric: Metric,
    chain: Chain,
    step: Floats,
    jumps: Jumps,
    leaps: Floats,
    draws: Floats,
    record: Floats,
) -> None:
    """Fill `draws` and `record`. `step` is a step size alone, or an `averaging_state` to adapt."""
    count, size = draws.shape
    room = _Room(
        np.zeros((MOST_DEPTH + 2, 5, size)),
        np.zeros((MOST_DEPTH + 2, 2)),
        np.zeros((2, 3, size)),
        chain.rng.integers(2**64, size=1, dtype=np.uint64),
    )
    drawn = jumps.offers(count * jumps.tries, chain.rng)
    offers = Offers(*(own.reshape(count, jumps.tries, *own.shape[1:]) for own in drawn))
    bending, anchor, shifts = np.zeros((0, 0)), np.zeros(1), np.zeros((count, 0, 1))
    if ridge := jumps.ridge:
        metric, bending = ridge.widened(metric), ridge.bending
        anchor = ridge.anchors(chain.x[None]).ravel()
        each = _SHIFTS + jumps.tries // _JUMPS_FOR_A_SHIFT
        shifts = ridge.offers(count * each, chain.rng).reshape(count, each, anchor.size).copy()
    parts = np.zeros((2, len(jumps.proposal.shares)))
    moves = _Moves(targets[0], jumps.proposal, offers, parts, leaps, bending, anchor, shifts)
    room.trees[0, _X] = chain.x
    # The momenta are read from the array that the draws then replace.
    chain.rng.standard_normal(out=draws)
    draws[:, : len(metric.factor)] *= np.diag(metric.factor) != 0
    _advance(targets[1], metric, step, moves, room, draws, record)
    chain.x = draws[-1].copy()


@kernel
def _advance(
    target: Target,
    metric: Metric,
    step: Floats,
    moves: _Moves,
    room: _Room,
    draws: Floats,
    record: Floats,
) -> None:
    whole = room.trees[0]
    room.scalars[0, _VALUE] = value_and_gradient(target, whole[_X], whole[_GRADIENT])
    for s in range(draws.shape[0]):
        # A varying step size keeps a trajectory from resonating, or sticking in a narrow place.
        size = step[0] * (0.8 + 0.3 * _uniform(room.generator))
        _trajectory(target, metric, size, draws[s], room, record[s])
        if step.size > 1:
            adapt_step_size(step, record[s, ACCEPTANCE])
        moved = moves.offers.points.shape[1] > 0 and _jump(moves, s, room)
        for attempt in range(moves.shifts.shape[1]):
            moved |= _shift(moves, moves.shifts[s, attempt], room)
        for _ in range(min(_LEAPS * len(moves.leaps), _MOST_LEAPS)):
            moved |= _leap(moves, room)
        if moved:
            room.scalars[0, _VALUE] = value_and_gradient(target, whole[_X], whole[_GRADIENT])
        _copy(whole[_X], draws[s])


@inner
def _trajectory(
    target: Target, metric: Metric, size: float, momentum: Floats, room: _Room, record: Floats
) -> None:
    trees, scalars, whole = room.trees, room.scalars, room.trees[0]
    for side in range(2):
        _copy(whole[_X], room.ends[side, 0])
        _copy(whole[_GRADIENT], room.ends[side, 1])
        _copy(momentum, room.ends[side, 2])
    for part in range(_FIRST, _SUM + 1):
        _copy(momentum, whole[part])
    start = scalars[0, _VALUE] - _kinetic(momentum)
    scalars[0, _WEIGHT] = record[STEPS] = record[DIVERGED] = record[ACCEPTANCE] = 0.0
    for depth in range(MOST_DEPTH):
        side = int(_uniform(room.generator) < 0.5)
        end = room.ends[side]
        _copy(room.ends[1 - side, 2], whole[_FIRST])
        _copy(end[2], whole[_LAST])
        top = 0
        for leaf in range(1, (1 << depth) + 1):
            value = _leapfrog(target, metric, size if side else -size, end)
            gain = value - _kinetic(end[2]) - start
            record[STEPS] += 1
            accepted = math.exp(min(gain, 0.0)) if gain > -_DIVERGENCE else 0.0
            record[ACCEPTANCE] += (accepted - record[ACCEPTANCE]) / record[STEPS]
            if not gain > -_DIVERGENCE:
                record[DIVERGED] = 1.0
                return
            top += 1
            for part in range(5):
                _copy(end[min(part, 2)], trees[top, part])
            scalars[top, _WEIGHT], scalars[top, _VALUE] = gain, value
            # Equal stretches join as a binary counter carries; the last one joins the whole.
            carries = leaf
            while top > 0 and (carries % 2 == 0 or leaf == 1 << depth):
                top, carries = top - 1, carries // 2
                if _join(room, top):
                    return


@inner
def _join(room: _Room, at: int) -> bool:
    """Append stretch `at + 1` to stretch `at`. Returns whether the result turns back on itself."""
    old, new, scalars = room.trees[at], room.trees[at + 1], room.scalars
    log_odds = scalars[at + 1, _WEIGHT] - scalars[at, _WEIGHT]
    growth = max(log_odds, 0.0) + math.log(1 + math.exp(-abs(log_odds)))
    # The whole trajectory favours its newer half, which moves the chain further.
    if math.log(_uniform(room.generator)) < log_odds - (growth if at else 0.0):
        _copy(new[_X], old[_X])
        _copy(new[_GRADIENT], old[_GRADIENT])
        scalars[at, _VALUE] = scalars[at + 1, _VALUE]
    scalars[at, _WEIGHT] += growth
    turned = _turns(old[_SUM], new[_SUM], old[_FIRST], new[_LAST])
    turned |= _turns(old[_SUM], new[_FIRST], old[_FIRST], new[_FIRST])
    turned |= _turns(old[_LAST], new[_SUM], old[_LAST], new[_LAST])
    for i in range(old.shape[1]):
        old[_SUM, i] += new[_SUM, i]
        old[_LAST, i] = new[_LAST, i]
    return turned


@inner
def _turns(one: Floats, other: Floats, first: Floats, last: Floats) -> bool:
    at_first = at_last = 0.0
    for i in range(one.size):
        at_first += (one[i] + other[i]) * first[i]
        at_last += (one[i] + other[i]) * last[i]
    return at_first <= 0 or at_last <= 0


@inner
def _leapfrog(target: Target, metric: Metric, size: float, end: Floats) -> float:
    x, gradient, momentum = end[0], end[1], end[2]
    dense = metric.factor.shape[0]
    _kick(metric, size / 2, gradient, momentum)
    for i in range(dense):
        for j in range(i + 1):
            x[i] += size * metric.factor[i, j] * momentum[j]
    for i in range(metric.scales.size):
        x[dense + i] += size * metric.scales[i] * momentum[dense + i]
    value = value_and_gradient(target, x, gradient)
    _kick(metric, size / 2, gradient, momentum)
    return value


@inner
def _kick(metric: Metric, size: float, gradient: Floats, momentum: Floats) -> None:
    dense = metric.factor.shape[0]
    for i in range(dense):
        for j in range(i + 1):
            momentum[j] += size * gradient[i] * metric.factor[i, j]
    for i in range(metric.scales.size):
        momentum[dense + i] += size * metric.scales[i] * gradient[dense + i]


@inner
def _jump(moves: _Moves, s: int, room: _Room) -> bool:
    """Through each of a draw's offers in turn."""
    whole, straight, offers = room.trees[0], room.trees[1, _X], moves.offers
    _copy(whole[_X], straight)
    for i in range(moves.bending.shape[0]):
        for j in range(moves.bending.shape[1]):
            straight[i] -= moves.bending[i, j] * moves.anchor[j]
    log_proposal = log_density_at(moves.proposal, straight, moves.room[0], moves.room[1])
    log_weight, reached = room.scalars[0, _VALUE] - log_proposal, -1
    for attempt in range(offers.points.shape[1]):
        if math.log(_uniform(room.generator)) < offers.log_weights[s, attempt] - log_weight:
            log_weight, reached = offers.log_weights[s, attempt], attempt
    if reached >= 0:
        _copy(offers.points[s, reached], whole[_X])
        _copy(offers.anchors[s, reached], moves.anchor)
        room.scalars[0, _VALUE] = offers.values[s, reached]
    return reached >= 0


@inner
def _shift(moves: _Moves, offered: Floats, room: _Room) -> bool:
    offer, anchor = room.trees[1, _X], moves.anchor
    _copy(room.trees[0, _X], offer)
    for i in range(anchor.size - 1):
        offer[i] += offered[i] - anchor[i]
    accepted = _consider(moves.target, offer, anchor[-1] - offered[-1], room)
    if accepted:
        _copy(offered, anchor)
    return accepted


@inner
def _leap(moves: _Moves, room: _Room) -> bool:
    """A Cauchy multiple of one of the steps, which is as likely as the way back."""
    step = moves.leaps[int(_uniform(room.generator) * len(moves.leaps))]
    offer, length = room.trees[1, _X], 0.5 * math.tan(math.pi * (_uniform(room.generator) - 0.5))
    _copy(room.trees[0, _X], offer)
    for i in range(step.size):
        offer[i] += length * step[i]
    return _consider(moves.target, offer, 0.0, room)


@inner
def _consider(target: Target, offer: Floats, log_hastings: float, room: _Room) -> bool:
    value = value_alone(target, offer)
    accepted = math.log(_uniform(room.generator)) < value - room.scalars[0, _VALUE] + log_hastings
    if accepted:
        _copy(offer, room.trees[0, _X])
        room.scalars[0, _VALUE] = value
    return accepted


@inner
def _kinetic(momentum: Floats) -> float:
    energy = 0.0
    for i in range(momentum.size):
        energy += momentum[i] * momentum[i]
    return energy / 2


@inner
def _copy(source: Floats, destination: Floats) -> None:
    for i in range(source.size):
        destination[i] = source[i]


@inner
def _uniform(state: np.ndarray) -> float:
    """SplitMix64, strictly between 0 and 1. A NumPy generator would need reference counting."""
    bits = state[0] = state[0] + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (((bits ^ (bits >> np.uint64(31))) >> np.uint64(12)) + 0.5) / 2.0**52
