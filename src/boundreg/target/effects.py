"""Kernels that turn the sampler's coordinates into group effects, and carry gradients back.

Each effect is standardised by a normal approximation to its conditional posterior: its prior,
given the SDs in hand, times what the data say, given the coefficients and the earlier effects.
That is the non-centred form for a group with little data and the centred form for one with much,
and it leaves no funnel in either. The map is exact whatever the quality of the approximation.

For an effect b whose prior given the earlier ones is N(mean, sd²), and the coordinate x:

    b = mean + sd u,     u = shrink (sd pull shrink + x),     shrink = (1 + information sd²)^−½,

where `pull` is the data's slope at b = mean. The log density gains log shrink − u² / 2.

A level's effects are b = F w. Where levels are independent, w = u. Where they have a precision
root, it gives w a centre and a spread from the earlier levels, and w = centre + spread u.
"""

import math
from typing import NamedTuple

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.numerics.compile import inner, kernel
from boundreg.target.roots import RootTable, evaluate_cases, pull_back_cases
from boundreg.target.term import RowSums, log_density

LKJ_SHAPE = 2.0


# Where a block's numbers sit: in the parameter vector or, for its factor, among all the factors.
PLACES = np.dtype(
    [
        (name, np.int64)
        for name in (
            "levels",
            "columns",
            "effects_at",
            "sds",
            "log_sds_at",
            "correlations_at",  # 0 if it has none
            "factor_at",
            "dependence_at",  # the parameters of its root, up to `log_sds_at`
            "sharpens",  # 1 if it has direct evidence
            "root_at",  # its first row in the table of roots; -1 if it has none
        )
    ]
)


class Evidence(NamedTuple):
    """A log-likelihood for each effect b: r b − information b² / 2, where r is `pull` minus a
    sparse combination of the earlier parameters. All are indexed by position."""

    information: Floats
    pull: Floats
    starts: Ints
    positions: Ints
    coupling: Floats

    @staticmethod
    def none(size: int) -> "Evidence":
        starts = np.zeros(size + 1, dtype=np.int64)
        return Evidence(np.zeros(size), np.zeros(size), starts, starts[:0], np.zeros(0))


class Effects(NamedTuple):
    # The `PLACES` of each block.
    blocks: np.ndarray
    roots: RootTable
    # What the data are taken to say is `steady`, plus `direct` times a sharpness that follows the
    # dispersion. That is the last entry of `roots`, if any block has such evidence.
    steady: Evidence
    direct: Evidence


class Room(NamedTuple):
    """What one thread works in."""

    # Rows: the model's parameters, w, the pulls, the gradient along w, u, and the direct pulls.
    work: Floats
    # Rows: the blocks' Cholesky factors, flattened, and their gradients.
    factors: Floats
    # For the table of roots.
    registers: Floats
    cases: Floats


class Target(NamedTuple):
    """A log density over the sampler's coordinates, with room for one thread to evaluate it."""

    terms: RowSums
    effects: Effects
    room: Room


@inner
def value_and_gradient(target: Target, x: Floats, gradient: Floats) -> float:
    value, work = _expand(target.effects, x, target.room), target.room.work
    value += log_density(target.terms, 1, work[0], gradient, work)
    _pull_back(target.effects, x, target.room, gradient)
    return value if value < np.inf else -np.inf


@inner
def value_alone(target: Target, x: Floats) -> float:
    """For a target of order 0."""
    value, work = _expand(target.effects, x, target.room), target.room.work
    value += log_density(target.terms, 0, work[0], work[0], work)
    return value if value < np.inf else -np.inf


@kernel
def first_order(target: Target, x: Floats, gradient: Floats) -> float:
    """`value_and_gradient`, for callers in Python."""
    return value_and_gradient(target, x, gradient)


@kernel
def expand_draws(effects: Effects, draws: Floats, room: Room, out: Floats, values: Floats) -> None:
    """Overwrite each draw with the model's parameters. Write its factors to `out`, and to `values`
    what its effects add to the log density."""
    for s in range(draws.shape[0]):
        values[s] = _expand(effects, draws[s], room)
        for i in range(draws.shape[1]):
            draws[s, i] = room.work[0, i]
        for i in range(out.shape[1]):
            out[s, i] = room.factors[0, i]


@inner
def _expand(effects: Effects, x: Floats, room: Room) -> float:
    """Returns the log prior of the effects and correlations, with the map's Jacobian."""
    parameters, whitened, pulls, standard = room.work[0], room.work[1], room.work[2], room.work[4]
    factor, roots, cases = room.factors[0], effects.roots, room.cases[0]
    steady, direct = effects.steady, effects.direct
    for i in range(x.size):
        parameters[i] = x[i]
    evaluate_cases(roots, x, room.registers, room.cases)
    value = 0.0
    for block in effects.blocks:
        start, columns, root = block["effects_at"], block["columns"], block["root_at"]
        correlated, at = block["correlations_at"], block["factor_at"]
        value += _fill_factor(block, x, factor)
        sharpness = cases[roots.cases[-1]] if block["sharpens"] else 0.0
        for level in range(block["levels"]):
            for j in range(columns):
                e, centre, spread = start + level * columns + j, 0.0, 1.0
                if root >= 0:
                    own = roots.starts[root + level + 1] - 1
                    spread = 1 / (roots.weights[own] * cases[roots.cases[own]])
                    for k in range(roots.starts[root + level], own):
                        earlier = whitened[start + roots.columns[k] * columns + j]
                        centre -= roots.weights[k] * cases[roots.cases[k]] * earlier
                    centre *= spread
                diagonal = factor[at + j * columns + j]
                mean, sd = diagonal * centre, diagonal * spread
                for m in range(j if correlated else 0):
                    mean += factor[at + j * columns + m] * whitened[e - j + m]
                information = steady.information[e]
                pull = _pull(steady, e, mean, parameters)
                if sharpness:
                    room.work[5, e] = _pull(direct, e, mean, parameters)
                    information += sharpness * direct.information[e]
                    pull += sharpness * room.work[5, e]
                shrink = 1 / math.sqrt(1 + information * sd * sd)
                u = shrink * (sd * pull * shrink + x[e])
                pulls[e], standard[e], whitened[e] = pull, u, centre + spread * u
                parameters[e] = mean + sd * u
                value += math.log(shrink) - 0.5 * u * u
    return value


@inner
def _pull(evidence: Evidence, e: int, at: float, parameters: Floats) -> float:
    """The evidence's slope where effect `e` has the value `at`."""
    pull = evidence.pull[e] - evidence.information[e] * at
    for k in range(evidence.starts[e], evidence.starts[e + 1]):
        pull -= evidence.coupling[k] * parameters[evidence.positions[k]]
    return pull


@inner
def _pull_back_pull(evidence: Evidence, e: int, by_pull: float, gradient: Floats) -> None:
    for k in range(evidence.starts[e], evidence.starts[e + 1]):
        gradient[evidence.positions[k]] -= evidence.coupling[k] * by_pull


@inner
def _fill_factor(block: np.void, x: Floats, factor: Floats) -> float:
    """Row j is its SD times the unit vector along (sinh t₁, ..., sinh tⱼ, 1)."""
    columns, sd_at, sds = block["columns"], block["log_sds_at"], block["sds"]
    t_at, at = block["correlations_at"], block["factor_at"]
    log_prior = 0.0
    for j in range(columns):
        row, square = at + j * columns, 1.0
        factor[row + j] = 1.0
        for m in range(j if t_at else 0):
            t = x[t_at + j * (j - 1) // 2 + m]
            factor[row + m] = math.sinh(t)
            square += factor[row + m] * factor[row + m]
            log_prior += math.log(math.cosh(t))
        log_prior -= 0.5 * (columns + 2 * LKJ_SHAPE - 1) * math.log(square)
        scale = math.exp(x[sd_at + j % sds]) / math.sqrt(square)
        for m in range(j + 1):
            factor[row + m] *= scale
    return log_prior


@inner
def _pull_back(effects: Effects, x: Floats, room: Room, gradient: Floats) -> None:
    """Turn the gradient with respect to the parameters into that with respect to `x`."""
    whitened, pulls, by_whitened, standard = room.work[1], room.work[2], room.work[3], room.work[4]
    factor, by_factor = room.factors[0], room.factors[1]
    roots, cases, by_cases = effects.roots, room.cases[0], room.cases[1]
    steady, direct = effects.steady, effects.direct
    for number in range(effects.blocks.shape[0] - 1, -1, -1):
        block = effects.blocks[number]
        start, columns, root = block["effects_at"], block["columns"], block["root_at"]
        correlated, at = block["correlations_at"], block["factor_at"]
        varies = block["dependence_at"] < block["log_sds_at"]
        sharpness = cases[roots.cases[-1]] if block["sharpens"] else 0.0
        for i in range(at, at + columns * columns):
            by_factor[i] = 0.0
        for e in range(start, start + block["levels"] * columns):
            by_whitened[e] = 0.0
        for level in range(block["levels"] - 1, -1, -1):
            own = roots.starts[root + level + 1] - 1 if root >= 0 else 0
            spread = 1 / (roots.weights[own] * cases[roots.cases[own]]) if root >= 0 else 1.0
            for j in range(columns - 1, -1, -1):
                e, row = start + level * columns + j, at + j * columns
                information, u, by_effect = steady.information[e], standard[e], gradient[e]
                if sharpness:
                    information += sharpness * direct.information[e]
                sd, centre = factor[row + j] * spread, whitened[e] - spread * u
                square = 1 / (1 + information * sd * sd)
                shrink, tilt = math.sqrt(square), information * sd * square
                by_u = spread * by_whitened[e] - u + sd * by_effect
                u_by_sd = pulls[e] * square * (1 - 2 * sd * tilt) - x[e] * shrink * tilt
                by_sd = by_effect * u + by_u * u_by_sd - tilt
                gradient[e], by_pull = shrink * by_u, sd * square * by_u
                _pull_back_pull(steady, e, by_pull, gradient)
                if sharpness:
                    _pull_back_pull(direct, e, sharpness * by_pull, gradient)
                    by_information = -sd * sd * square * (by_u * (u - shrink * x[e] / 2) + 0.5)
                    by_sharpness = by_information * direct.information[e]
                    by_cases[roots.cases[-1]] += by_sharpness + by_pull * room.work[5, e]
                by_mean = by_effect - information * by_pull
                by_factor[row + j] += by_sd * spread + by_mean * centre
                for m in range(j if correlated else 0):
                    by_factor[row + m] += by_mean * whitened[e - j + m]
                    by_whitened[e - j + m] += by_mean * factor[row + m]
                if root < 0:
                    continue
                # centre = −spread Σ T[g, h] w[h], and spread = 1 / T[g, g].
                by_sum = -spread * (by_whitened[e] + by_mean * factor[row + j])
                by_spread = by_whitened[e] * u + by_sd * factor[row + j]
                by_own = by_sum * centre - by_spread * spread * spread
                by_cases[roots.cases[own]] += by_own * roots.weights[own]
                for k in range(roots.starts[root + level], own):
                    earlier = start + roots.columns[k] * columns + j
                    by_whitened[earlier] += by_sum * roots.weights[k] * cases[roots.cases[k]]
                    if varies:
                        by_cases[roots.cases[k]] += by_sum * roots.weights[k] * whitened[earlier]
        _pull_back_factor(block, x, factor, by_factor, gradient)
    pull_back_cases(roots, room.cases, gradient)


@inner
def _pull_back_factor(
    block: np.void, x: Floats, factor: Floats, by_factor: Floats, gradient: Floats
) -> None:
    columns, sd_at, sds = block["columns"], block["log_sds_at"], block["sds"]
    t_at, at = block["correlations_at"], block["factor_at"]
    for j in range(columns):
        row, by_log_sd = at + j * columns, 0.0
        for m in range(j + 1):
            by_log_sd += by_factor[row + m] * factor[row + m]
        gradient[sd_at + j % sds] += by_log_sd
        for m in range(j if t_at else 0):
            i = t_at + j * (j - 1) // 2 + m
            share = factor[row + j] / math.exp(x[sd_at + j])
            shrinking = (by_log_sd + columns + 2 * LKJ_SHAPE - 1) * math.sinh(x[i]) * share * share
            by_sinh = by_factor[row + m] * factor[row + j] - shrinking
            gradient[i] += by_sinh * math.cosh(x[i]) + math.tanh(x[i])
