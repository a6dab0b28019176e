"""Kernels that turn the sampler's coordinates into group effects, and carry gradients back.

Each effect is standardised by a normal approximation to its conditional posterior: its prior,
given the SDs in hand, times what the data say, given the coefficients and the earlier effects.
That is the non-centred form for a group with little data and the centred form for one with much,
and it leaves no funnel in either. The map is exact whatever the quality of the approximation.

For an effect b whose prior given the earlier ones is N(mean, sd²), and the coordinate x:

    b = mean + sd u,     u = shrink (sd pull shrink + x),     shrink = (1 + information sd²)^−½,

where `pull` is the data's slope at b = mean. The log density gains log shrink − u² / 2.
"""

import math
from typing import NamedTuple

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.numerics.compile import inner, kernel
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
        )
    ]
)


class Effects(NamedTuple):
    # The `PLACES` of each block.
    blocks: np.ndarray
    # The data's log-likelihood for effect b is taken to be r b − information b² / 2, where r is
    # `pull` minus a sparse combination of the earlier parameters. All are indexed by position.
    information: Floats
    pull: Floats
    coupling_starts: Ints
    coupling_positions: Ints
    coupling: Floats


class Target(NamedTuple):
    """A log density over the sampler's coordinates, with room for one thread to evaluate it."""

    terms: RowSums
    effects: Effects
    # Rows: the model's parameters, whitened effects, their pulls, and the whitened gradient.
    work: Floats
    # Rows: the blocks' Cholesky factors, flattened, and their gradients.
    factors: Floats


@inner
def value_and_gradient(target: Target, x: Floats, gradient: Floats) -> float:
    value = _expand(target.effects, x, target.work, target.factors)
    value += log_density(target.terms, 1, target.work[0], gradient, target.work)
    _pull_back(target.effects, x, target.work, target.factors, gradient)
    return value if value < np.inf else -np.inf


@kernel
def expand_draws(
    effects: Effects, draws: Floats, work: Floats, factors: Floats, out: Floats
) -> None:
    """Overwrite each draw with the model's parameters, and write its factors to `out`."""
    for s in range(draws.shape[0]):
        _expand(effects, draws[s], work, factors)
        for i in range(draws.shape[1]):
            draws[s, i] = work[0, i]
        for i in range(out.shape[1]):
            out[s, i] = factors[0, i]


@inner
def _expand(effects: Effects, x: Floats, work: Floats, factors: Floats) -> float:
    """Returns the log prior of the effects and correlations, with the map's Jacobian."""
    parameters, whitened, pulls, factor = work[0], work[1], work[2], factors[0]
    for i in range(x.size):
        parameters[i] = x[i]
    value = 0.0
    for block in effects.blocks:
        start, levels, columns = block["effects_at"], block["levels"], block["columns"]
        correlated, at = block["correlations_at"], block["factor_at"]
        value += _fill_factor(block, x, factor)
        for e in range(start, start + levels * columns):
            j = (e - start) % columns
            mean = 0.0
            for m in range(j if correlated else 0):
                mean += factor[at + j * columns + m] * whitened[e - j + m]
            pull = effects.pull[e] - effects.information[e] * mean
            for k in range(effects.coupling_starts[e], effects.coupling_starts[e + 1]):
                pull -= effects.coupling[k] * parameters[effects.coupling_positions[k]]
            sd = factor[at + j * columns + j]
            shrink = 1 / math.sqrt(1 + effects.information[e] * sd * sd)
            pulls[e], whitened[e] = pull, shrink * (sd * pull * shrink + x[e])
            parameters[e] = mean + sd * whitened[e]
            value += math.log(shrink) - 0.5 * whitened[e] * whitened[e]
    return value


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
def _pull_back(
    effects: Effects, x: Floats, work: Floats, factors: Floats, gradient: Floats
) -> None:
    """Turn the gradient with respect to the parameters into that with respect to `x`."""
    whitened, pulls, by_whitened = work[1], work[2], work[3]
    factor, by_factor = factors[0], factors[1]
    for number in range(effects.blocks.shape[0] - 1, -1, -1):
        block = effects.blocks[number]
        start, levels, columns = block["effects_at"], block["levels"], block["columns"]
        correlated, at = block["correlations_at"], block["factor_at"]
        for i in range(at, at + columns * columns):
            by_factor[i] = 0.0
        for e in range(start, start + levels * columns):
            by_whitened[e] = -whitened[e]
        for e in range(start + levels * columns - 1, start - 1, -1):
            j = (e - start) % columns
            row, information = at + j * columns, effects.information[e]
            sd, by_effect = factor[row + j], gradient[e]
            square = 1 / (1 + information * sd * sd)
            shrink, tilt = math.sqrt(square), information * sd * square
            by_u = by_whitened[e] + sd * by_effect
            u_by_sd = pulls[e] * square * (1 - 2 * sd * tilt) - x[e] * shrink * tilt
            by_factor[row + j] += by_effect * whitened[e] + by_u * u_by_sd - tilt
            gradient[e], by_pull = shrink * by_u, sd * square * by_u
            for k in range(effects.coupling_starts[e], effects.coupling_starts[e + 1]):
                gradient[effects.coupling_positions[k]] -= effects.coupling[k] * by_pull
            by_mean = by_effect - information * by_pull
            for m in range(j if correlated else 0):
                by_factor[row + m] += by_mean * whitened[e - j + m]
                by_whitened[e - j + m] += by_mean * factor[row + m]
        _pull_back_factor(block, x, factor, by_factor, gradient)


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
