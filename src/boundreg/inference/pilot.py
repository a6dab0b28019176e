"""A sample of a long chain of levels, on which a search can cover most of the way cheaply."""

from dataclasses import replace

import numpy as np

from boundreg.inference.laplace import LaplaceApproximation
from boundreg.inference.marginal import Marginal, in_sequence

_LEVELS, _FEWEST_SAMPLES = 2_500, 4
# A long series is cut into stretches of this many levels. Each loses its link to the one before.
_STRETCH = 250


def pilot_of(marginal: Marginal) -> LaplaceApproximation | None:
    """The same parameters on a share of the last block's series. None if those are few."""
    *others, last = marginal.blocks
    if last.root is None or last.levels < _FEWEST_SAMPLES * _LEVELS or not last.root.is_chain:
        return None
    opens = (np.diff(last.root.starts) == 1) | (np.arange(last.levels) % _STRETCH == 0)
    stretches = opens.cumsum() - 1
    places = np.random.default_rng(0).permutation(stretches[-1] + 1)
    kept = places[stretches] < places.size * _LEVELS / last.levels
    rows = np.flatnonzero(kept[last.codes])
    codes = (kept.cumsum() - 1)[last.codes]
    blocks = [
        *others,
        replace(last, levels=int(kept.sum()), codes=codes, root=last.root.among(kept)),
    ]
    blocks = [replace(b, codes=b.codes[rows], values=b.values.take(rows, 1)) for b in blocks]
    objective = marginal.objective.take(rows, marginal.objective.weights[rows])
    return LaplaceApproximation(objective, in_sequence(blocks, blocks[0].dependence.start))
