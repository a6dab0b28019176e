"""Random numbers and subsets of draws that are the same on every call."""

import zlib
from dataclasses import replace

import numpy as np

from boundreg.analysis.pieces import Estimate
from boundreg.arrays import Floats
from boundreg.errors import whole_number
from boundreg.estimates import Posterior
from boundreg.model.model import Model


def generator(model: Model, seed: int | None, purpose: str, piece: int = 0) -> np.random.Generator:
    """From `seed` or else the fit's, yet independent of the fit's own random numbers."""
    seed = model.specification.seed if seed is None else whole_number("seed", seed, 0)
    key = zlib.crc32(purpose.encode()), piece
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def stratified_normals(model: Model, count: int, seed: int | None) -> dict[str, Floats]:
    """For each component, evenly spaced normal quantiles in a random order.

    All new groups share them: a row's interval does not depend on other rows' groups.
    """
    from scipy.special import ndtri

    rng, quantiles = generator(model, seed, "new groups"), ndtri((np.arange(count) + 0.5) / count)
    return {name: rng.permutation(quantiles) for name in model.family.names}


def within_budget(estimate: Estimate, rows: int, evaluations: int, fewest: int) -> Estimate:
    """For work that costs rows × draws. With many rows the posterior is narrow, so few do."""
    most = max(evaluations // rows, fewest)
    if not isinstance(estimate, Posterior) or len(estimate.points) <= most:
        return estimate
    return replace(estimate, points=estimate.points.thinned(most))
