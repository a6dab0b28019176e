"""A mixture's search, from the starts that `fit` takes, for all features at once."""

import numpy as np

from boundreg.arrays import Flags, Floats, Ints
from boundreg.batch.maximising import Chunk, maximise_all
from boundreg.batch.searches import TOLERANCE, TOLERANCE_OF_HEIGHT, Search
from boundreg.fitting.collapse import may_have_vanished, may_rest_on_few
from boundreg.inference.kinks import SHARPER, SOFTEST, sharpen
from boundreg.inference.newton import Modes
from boundreg.model.layout import Layout
from boundreg.model.leverage import Leverage
from boundreg.model.model import Model

# Each start is followed to the first tolerance, and on if it is within the second of the best.
_ROUGH, _RIVAL = 1e-2, 0.4
_MOST_ROUNDS = 30


class MixtureSearch(Search):
    def __init__(self, model: Model, layout: Layout) -> None:
        super().__init__(model, layout)
        self._leverage = Leverage(model, layout)
        self._rounded = self.density.rounded(SOFTEST)
        kinked = self.density.likelihood.has_kinks
        self._sharper = {s: self.density.rounded(s) for s in SHARPER if kinked}

    def top(self, chunk: Chunk, tolerance: float = TOLERANCE) -> Modes:
        everyone = np.arange(len(chunk))
        starts = chunk.responses.starts(self.layout, resistant=True)
        # A start that repeats the one before is left out.
        new = np.diff(starts, axis=0, prepend=np.inf).any(axis=2)
        found = self._climbed(chunk, np.nonzero(new)[1], np.array(starts)[new], tolerance)
        best, challenged = _best(*found), everyone
        for _ in range(_MOST_ROUNDS):
            owners, rivals = self._leverage.rivals(
                best.x[challenged], chunk.responses.values[challenged]
            )
            if not owners.size:
                break
            owners, modes = self._climbed(chunk, challenged[owners], rivals, tolerance)
            challenged, top = np.unique(owners), _best(owners, modes)
            higher = top.values > best.values[challenged] + 1e-3
            best.put(challenged := challenged[higher], top.take(higher))
        predictors = self.predictors(best.x)
        doubtful = may_rest_on_few(chunk.model, chunk.model.observed.columns | predictors)
        best.remaining[doubtful | may_have_vanished(chunk.model, predictors["dispersion"])] = np.inf
        return best

    def heights(self, chunk: Chunk, near: Floats, close: Flags) -> Floats:
        return self.top(chunk, TOLERANCE_OF_HEIGHT).heights(TOLERANCE_OF_HEIGHT)

    def _climbed(
        self, chunk: Chunk, owners: Ints, starts: Floats, tolerance: float
    ) -> tuple[Ints, Modes]:
        """The modes that could be their features' best, and whose they are."""
        modes = maximise_all(self._rounded, chunk, owners, starts, _ROUGH)
        owners, modes = _rivals(owners, modes, _ROUGH, 0.25)
        modes = maximise_all(self._rounded, chunk, owners, modes.x, tolerance)
        if not self._sharper:
            return owners, modes
        owners, modes = _rivals(owners, modes, TOLERANCE_OF_HEIGHT, np.inf)

        def climb(softness: float, whose: Ints, x: Floats, steps: int) -> Modes:
            density = self._sharper[softness] if softness else self.density
            return maximise_all(density, chunk, whose, x, tolerance, steps)

        return sharpen(climb, owners, modes, tolerance)


def _rivals(owners: Ints, modes: Modes, in_value: float, in_place: float) -> tuple[Ints, Modes]:
    """Those near their owner's best, less any that is as close as this to the next higher one."""
    order = np.lexsort((-modes.values, owners))
    owners, modes = owners[order], modes.take(order)
    best = np.searchsorted(owners, owners)
    with np.errstate(invalid="ignore"):
        repeats = -np.diff(modes.values, prepend=np.inf) < in_value
        repeats &= np.abs(np.diff(modes.x, axis=0, prepend=0)).max(axis=1) < in_place
    kept = ~repeats & (modes.values > modes.values[best] - _RIVAL)
    kept[best] = True
    return owners[kept], modes.take(kept)


def _best(owners: Ints, modes: Modes) -> Modes:
    """Each owner's highest, in the order of the owners."""
    return _rivals(owners, modes, np.inf, np.inf)[1]
