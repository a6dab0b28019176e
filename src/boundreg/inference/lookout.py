"""Looks far out from a mode, for probability that a sampler which starts there would not find."""

from typing import NamedTuple

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference.newton import Mode
from boundreg.target.objective import Density

# In SDs of the mode: from where a normal distribution has ended, each √2 times the last.
_DISTANCES = 6 * np.sqrt(2) ** np.arange(18)
_NEGLIGIBLE = 1e-3
# A direction in which the density has fallen so far, at this distance, is held by many rows.
_HOPELESS, _FIRST_LOOK = -60.0, 17.0


class FarMass(NamedTuple):
    # For each direction that has some: its mass over the mode's, and a typical step to it.
    odds: Floats
    steps: Floats


def look_out(density: Density, mode: Mode, directions: Floats) -> FarMass:
    curvatures = np.abs(np.einsum("di,ij,dj->d", directions, mode.hessian, directions))
    sds = directions / np.sqrt(np.maximum(curvatures, 1e-12))[:, None]
    near = np.vstack([mode.x, mode.x + _FIRST_LOOK * sds, mode.x - _FIRST_LOOK * sds])
    top, *falls = density.values(near)
    sds = sds[np.reshape(falls, (2, -1)).max(axis=0) - top > _HOPELESS]
    distances = np.append(-_DISTANCES, _DISTANCES)
    points = mode.x + sds[:, None, :] * distances[:, None]
    heights = density.values(points.reshape(-1, mode.x.size))
    gains = np.minimum(heights - top, 0).reshape(-1, distances.size)
    masses = np.exp(gains) * np.abs(distances) * (np.log(2) / 2 / np.sqrt(2 * np.pi))
    found = masses.sum(axis=1) > _NEGLIGIBLE
    odds = masses[found].sum(axis=1)
    return FarMass(odds, sds[found] * np.sqrt(masses[found] @ distances**2 / odds)[:, None])
