"""Centres and scales predictors, so that neither the engines nor the priors depend on units."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from boundreg.arrays import Floats
from boundreg.design import Predictor, RandomBlock
from boundreg.design.aliasing import dependent_columns
from boundreg.errors import InputError, some
from boundreg.numerics.compile import kernel

# A column is collinear if the earlier ones leave less than this share of its length unexplained.
_COLLINEAR = 1e-7
_WELL_CONDITIONED = 1e-4
_ROWS_IN_A_LOOK = 4_000


@dataclass(frozen=True)
class Scaling:
    """Matrices from one component's working parameters to its coefficients."""

    to_user: Floats
    # Intercepts at the predictors' means, and slopes per SD.
    to_standard: Floats
    # One phrase for each column that the earlier ones determine.
    collinear: tuple[str, ...]


def scale_predictor(predictor: Predictor, weights: Floats, out: Floats) -> Scaling:
    """Write the working design to `out`, whose rows may be longer than the data."""
    size, rows = predictor.matrix.shape
    to_user = np.eye(size)
    for j, column in enumerate(predictor.matrix):
        if j in predictor.intercepts:
            out[j] = 1.0 if size == 1 else np.pad(column, (0, out.shape[1] - rows), "edge")
            continue
        centre, scale = scale_column(
            predictor.names[j], column, weights, bool(predictor.intercepts), out[j]
        )
        to_user[j, j] = 1 / scale
        to_user[list(predictor.intercepts), j] = -centre / scale
    look = slice(0, rows, -(-rows // _ROWS_IN_A_LOOK))
    if predictor.is_constant or any(
        _is_well_conditioned(out[:, part], weights[part]) for part in (look, slice(0, rows))
    ):
        return Scaling(to_user, np.eye(size), ())
    weighted = out[:, :rows] * np.sqrt(weights / weights.sum())
    if collinear := _collinear(predictor.names, weighted):
        return Scaling(to_user, np.eye(size), collinear)
    # Nearly collinear columns, such as raw powers of a year, are made orthogonal.
    triangle = np.linalg.qr(weighted.T, mode="r")
    orthogonal = np.linalg.inv(triangle * np.sign(np.diag(triangle))[:, None])
    out[:] = orthogonal.T @ out
    return Scaling(to_user @ orthogonal, orthogonal, ())


def scale_block(block: RandomBlock, weights: Floats, out: Floats) -> Floats:
    """Write a block's working values to `out`. Returns the matrix from its effects to the user's.

    Only correlated slopes are centred: for the others, that would change the model.
    """
    to_user = np.eye(len(block.columns))
    centred = block.structure.correlated and block.columns[0] == "Intercept"
    for j, column in enumerate(block.values):
        if not block.has_groups or block.columns[j] == "Intercept":
            out[j] = np.pad(column, (0, out.shape[1] - column.size), "edge")
            continue
        centre, scale = scale_column(block.columns[j], column, weights, centred, out[j])
        to_user[0, j] = -centre / scale
        to_user[j, j] = 1 / scale
    return to_user


def scale_column(
    name: str, x: Floats, weights: Floats, centred: bool, out: Floats
) -> tuple[float, float]:
    centre, scale, reach = _standardise(
        np.require(x, np.float64, ["C", "W"]), weights, centred, out
    )
    if reach > 1e100 or 0 < reach < 1e-100:
        raise InputError(
            f"{name!r} varies by {reach:.0e}, which is beyond what floating point can square. "
            "Rescale the column, and check it for codes that stand for missing values."
        )
    return centre, scale


@kernel
def _standardise(x: Floats, weights: Floats, centred: bool, out: Floats) -> tuple[float, ...]:
    """Returns the centre, the SD (if not centred, the root mean square) and a largest gap."""
    # Sums are taken about a value from the data, so that a large shift costs no precision.
    origin = x[x.size // 2] if centred else 0.0
    count = first = second = reach = 0.0
    for i in range(x.size):
        step = x[i] - origin
        reach = max(reach, abs(step))
        count += weights[i]
        first += weights[i] * step
        second += weights[i] * step * step
    shift = first / count if centred else 0.0
    variance = (second - count * shift * shift) / (max(count - 1, 1.0) if centred else count)
    # What is constant but for rounding must not be blown up into a predictor.
    varies = variance > 1e-28 * origin * origin
    scale = np.sqrt(variance) if varies else 1.0
    factor = 1 / scale if varies else 0.0
    for i in range(x.size):
        out[i] = (x[i] - origin - shift) * factor
    for i in range(x.size, out.size):
        out[i] = out[x.size - 1]
    return origin + shift, scale, reach


def _is_well_conditioned(design: Floats, weights: Floats) -> bool:
    gram = (design * weights) @ design.T
    lengths = np.sqrt(np.diag(gram))
    if not lengths.all():
        return False
    return bool((np.linalg.eigvalsh(gram / np.outer(lengths, lengths)) > _WELL_CONDITIONED).all())


def _collinear(names: tuple[str, ...], weighted: Floats) -> tuple[str, ...]:
    compact = np.asarray(np.linalg.qr(weighted.T, mode="r"))
    found = []
    for j, shares in islice(dependent_columns(compact, _COLLINEAR), 6):
        partners = [repr(names[k]) for k in np.flatnonzero(shares)]
        cause = f"is collinear with {some(partners)}" if partners else "is constant"
        found.append(f"{names[j]!r} {cause}")
    return tuple(found)
