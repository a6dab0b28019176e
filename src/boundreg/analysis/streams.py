"""Random numbers and subsets of draws that are the same on every call."""

import zlib

import numpy as np

from boundreg.errors import whole_number
from boundreg.model.model import Model
from boundreg.model.points import Points


def generator(model: Model, seed: int | None, purpose: str, piece: int = 0) -> np.random.Generator:
    """From `seed` or else the fit's, yet independent of the fit's own random numbers."""
    seed = model.specification.seed if seed is None else whole_number("seed", seed, 0)
    key = zlib.crc32(purpose.encode()), piece
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def thinned(draws: Points, most: int) -> Points:
    """At most so many of the draws, evenly spread over the chains."""
    return draws.take(slice(None, None, -(-len(draws) // most))).map(np.ascontiguousarray)
