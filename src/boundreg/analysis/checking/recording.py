"""Puts simulated responses in the form in which the observed ones were recorded."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from boundreg.analysis.checking.residuals import probability_span
from boundreg.arrays import Floats
from boundreg.model.model import Model

_HALVINGS = 12


@dataclass(frozen=True)
class Recording:
    """Arrays have the rows along their last axis."""

    model: Model

    @cached_property
    def _classes(self) -> tuple[Floats, Floats]:
        """The distinct intervals in order, (2, intervals), and the value that stands for each."""
        observed = self.model.observed
        ends = observed.ends()
        wide = ends[1] > ends[0]
        intervals, first = np.unique(ends[:, wide], axis=1, return_index=True)
        return intervals, observed.shares[wide][first]

    @cached_property
    def _exact(self) -> Floats:
        """The values between the bounds that were recorded as they are."""
        columns = self.model.observed.columns
        y = columns["response"]
        return y[(y == columns["upper"]) & (y > 0) & (y < 1)]

    @cached_property
    def needs_completing(self) -> bool:
        """Whether intervals overlap each other or exact values, so that they follow no one rule."""
        if not self.model.observed.censored:
            return False
        low, high = self._classes[0]
        within = np.searchsorted(low, self._exact) > np.searchsorted(high, self._exact, "right")
        return bool((low[1:] < high[:-1] - 1e-12).any() or within.any())

    @cached_property
    def observed(self) -> Floats:
        """In the declared units. An interval stands at its middle, or as the value written."""
        if self.model.observed.censored:
            middles = self.model.observed.ends().mean(axis=0)
            return self._in_units(middles) if self.needs_completing else self.record(middles)
        return self.model.design.response[0]

    def record(self, simulated: Floats) -> Floats:
        if self.model.observed.censored and not self.needs_completing:
            simulated = self.classified(simulated, parts=1)[0]
        return self._in_units(simulated)

    def completed(self, inputs: Mapping[str, Floats], rng: np.random.Generator) -> Floats:
        """The observed responses, with a draw from the model within each interval."""
        below, up_to = probability_span(self.model, inputs)
        target = below + rng.random(below.shape) * (up_to - below)
        low, width = inputs["response"], inputs["upper"] - inputs["response"]
        for _ in range(_HALVINGS):
            width = width / 2
            low = low + width * (self.model.distribution.cdf(low + width, inputs) < target)
        inside = np.clip(low + width / 2, np.finfo(float).tiny, np.nextafter(1, 0))
        return self._in_units(np.where(width > 0, inside, low))

    def classified(self, y: Floats, parts: int = 3) -> Floats:
        """For each response on the unit interval: the value recorded, then its interval's ends."""
        (intervals, values), rounding = self._classes, self.model.observed.rounding
        edges = np.unique(np.append(intervals, [0, 1]))
        classes = np.array([(edges[:-1] + edges[1:]) / 2, edges[:-1], edges[1:]])
        seen = np.isin(edges[:-1], intervals[0])
        classes[0, seen] = values
        # A gap between classes holds the rest of the grid, or exact values, or else one more class.
        grid, place = rounding and rounding.grid, np.searchsorted(edges[1:-1], y)
        inside, found = (y > 0) & (y < 1), np.repeat(y[None], parts, axis=0)
        classed = inside & seen[place] if grid or self._exact.size else inside
        found[:, classed] = classes[:parts, place[classed]]
        if grid and (rest := inside & ~classed).any():
            cells = np.add.outer([0, -grid.step / 2, grid.step / 2][:parts], grid.nearest(y[rest]))
            found[:, rest] = np.clip(cells, *classes[1:, place[rest]])
        return found

    def _in_units(self, y: Floats) -> Floats:
        support = self.model.support
        return support.as_written(support.unsqueezed(y, self.model.observed.frequencies.sum()))
