"""The plain start of `model.starts`, for many features at once."""

import numpy as np

from boundreg.arrays import Floats
from boundreg.batch.regression import regress, widened
from boundreg.batch.screening import Cells
from boundreg.model.layout import Layout
from boundreg.model.model import Model
from boundreg.target.objective import pad


class Starts:
    """A chunk's responses on the scale of the mean's link, from which any of its designs starts."""

    def __init__(self, model: Model, cells: Cells) -> None:
        self._model, link = model, model.links["mean"]
        shares, usable = cells.columns["response"], cells.inside
        self._rows = usable.sum(axis=1)
        self._sampling = np.zeros(len(shares))
        if (trials := cells.columns.get("trials")) is not None:
            shares = (shares + 0.5) / (trials + 1)
            self._sampling = (usable / trials).sum(axis=1) / self._rows
        middle = np.clip((shares * usable).sum(axis=1) / self._rows, 1e-10, 1 - 1e-10)
        shares = np.clip(shares, 0.02 * middle[:, None], 1 - 0.02 * (1 - middle[:, None]))
        self._responses = widened(link.forward(shares))
        if (offset := model.design.predictors["mean"].offset) is not None:
            self._responses -= pad(offset)
        self._weights = widened(usable)
        # How far the share moves, in binomial SDs, for a unit of the linear predictor.
        step = 1e-4 * middle * (1 - middle)
        self._speed = step / (link.forward(middle + step) - link.forward(middle))
        self._speed /= np.sqrt(middle * (1 - middle))

    def of(self, layout: Layout) -> Floats:
        """Features × working coefficients."""
        model, design = self._model, layout.linear.design
        mean = regress(design[layout.places["mean"]], self._responses, self._weights)
        correlation = mean.squares / self._rows * self._speed**2 - 0.5 * self._sampling
        precision = 1 / np.clip(correlation, 0.1 * self._sampling + 1e-12, 0.6) - 1
        parts = [mean.coefficients]
        for component in model.family.components[1:]:
            name = component.name
            level = np.full(len(precision), component.start + model.family.starts[0].get(name, 0))
            if component.kind == "precision":
                level = model.links[name].forward(precision * np.exp(-level))
            offset = model.design.predictors[name].offset
            wanted = np.array(
                [np.ones(model.rows), np.zeros(model.rows) if offset is None else offset]
            )
            own = design[layout.places[name]]
            unit, shift = regress(own, widened(wanted), widened(np.ones_like(wanted))).coefficients
            parts.append(level[:, None] * unit - shift)
        return np.hstack(parts)
