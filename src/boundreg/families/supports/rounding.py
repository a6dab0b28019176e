"""Rounded and tied responses as intervals, whose probability is at most 1.

A mixture could otherwise put a spike of unlimited density on a tie, and call the rest outliers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Flags, Floats
from boundreg.errors import plural, some
from boundreg.families.supports import ties
from boundreg.families.supports.ties import RoundingGrid, Tally
from boundreg.records import saved_as


@saved_as("rounding")
@dataclass(frozen=True)
class Rounding:
    # The two ends of each row's response as it was written, on the unit interval.
    written: Floats
    grid: RoundingGrid | None
    note: str


def as_intervals(
    ends: Floats,
    frequencies: Floats,
    masses: Sequence[float],
    bounds: tuple[float, float],
    resolution: float | None,
    *,
    heaps: bool,
) -> tuple[Floats, Rounding | None]:
    """`ends` on the unit interval, with intervals in place of exact values that stand for them.

    `resolution` is in the units of `bounds`. Without one, the ties decide, if there are any.
    `heaps` says whether those are taken as coarser rounding, as a mixture needs.
    """
    y, exact = ends[0], ends[0] == ends[1]
    for mass in masses:
        exact &= y != mass
    own, weights = (y, frequencies) if exact.all() else (y[exact], frequencies[exact])
    grid: RoundingGrid | None
    if resolution and own.size:
        tally = Tally.of(own, weights)
        grid = _given_grid(tally, resolution / (bounds[1] - bounds[0]))
    elif found := ties.find_ties(own, weights):
        tally, grid = found, ties.find_grid(found)
    else:
        return ends, None
    spans = ties.on_grid(tally, grid) if grid else ties.off_grid(tally)
    widened = ties.widened_heaps(tally, spans) if heaps else spans
    # A heap, or the value next to a bound, can stand for more than the rule's first sentence says.
    special = (widened != spans).any(axis=0) | (widened[0] == 0) | (widened[1] == 1)
    note = _rule(tally, grid, bounds, resolution) + _examples(tally, widened, special, bounds)
    written, ends = ends, ends.copy()
    ends[:, exact] = widened[:, tally.places]
    return ends, Rounding(written, grid, note)


def _given_grid(tally: Tally, step: float) -> RoundingGrid:
    """Multiples of the step, unless the values follow those of another origin better."""
    origins = [0.0, *tally.values[np.argsort(-tally.counts, kind="stable")[:3]].tolist()]
    grids = [RoundingGrid(step, origin) for origin in origins]
    return max(grids, key=lambda grid: grid.holds(tally.values).sum())


def _rule(
    tally: Tally, grid: RoundingGrid | None, bounds: tuple[float, float], given: float | None
) -> str:
    if grid is None:
        rows = plural(int(tally.counts[tally.tied].sum()), "row")
        return f"{rows} have tied responses. Each tie stands for the values halfway to the next."
    source = "are rounded" if given else "are tied on a grid, and are taken as rounded"
    return (
        f"The responses {source} to steps of {grid.step * (bounds[1] - bounds[0]):.4g}: each "
        "stands for the interval of values that round to it."
    )


def _examples(tally: Tally, spans: Floats, special: Flags, bounds: tuple[float, float]) -> str:
    places = sorted(np.flatnonzero(special).tolist(), key=lambda place: -tally.counts[place])
    declared = np.round(bounds[0] + (bounds[1] - bounds[0]) * np.vstack([tally.values, spans]), 12)
    listed = ("{:.4g} for {:.4g} to {:.4g}".format(*declared[:, place]) for place in places)
    return f" Heaps and values at the ends stand for more: {some(listed, 4)}." if places else ""
