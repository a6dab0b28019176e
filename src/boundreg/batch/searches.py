"""The search for each feature's maximum, where one ascent from one start finds it."""

import numpy as np

from boundreg.arrays import Flags, Floats
from boundreg.batch.maximising import Chunk, maximise_all
from boundreg.inference.newton import Modes
from boundreg.model.layout import Layout, row_objective
from boundreg.model.model import Model
from boundreg.target.objective import Density, Objective

TOLERANCE = 1e-10
# Under a hypothesis only the height matters, and the gain that the next step promises is added.
# That promise is good to about 1e-4 even from the looser tolerance, where the mode is a parabola.
TOLERANCE_OF_HEIGHT, TOLERANCE_ON_A_PARABOLA = 1e-6, 3e-3


class Search:
    """On one design. Chunks share it, and threads may use it at the same time."""

    def __init__(self, model: Model, layout: Layout) -> None:
        self.model, self.layout, self.size = model, layout, layout.coefficients
        objective = row_objective(model, layout.linear)
        self.density = Density(self.size, objective, Objective.nothing(), by_branch=False)
        self.density.terms(2)  # built once, before the threads all ask for it

    def top(self, chunk: Chunk) -> Modes:
        """A mode that has not converged leaves its feature to a fit of its own."""
        starts = chunk.responses.plain_start(self.layout)
        return maximise_all(self.density, chunk, np.arange(len(chunk)), starts, TOLERANCE)

    def heights(self, chunk: Chunk, near: Floats, close: Flags) -> Floats:
        """The maxima, or NaN. Where they are `close`, they are about at `near`."""
        near[~close] = chunk.responses.take(~close).plain_start(self.layout)
        tolerances = np.where(close, TOLERANCE_ON_A_PARABOLA, TOLERANCE_OF_HEIGHT)
        modes = maximise_all(self.density, chunk, np.arange(len(chunk)), near, tolerances)
        return modes.heights(tolerances)

    def predictors(self, x: Floats) -> dict[str, Floats]:
        """Features × rows, with their offsets and without group effects."""
        found = self.layout.linear.predictors(x, self.model.rows)
        for name, predictor in self.model.design.predictors.items():
            if predictor.offset is not None:
                found[name] = found[name] + predictor.offset
        return found
