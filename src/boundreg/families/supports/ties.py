"""Finds tied responses, the grid that they lie on, and the interval that each stands for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from boundreg.arrays import Flags, Floats
from boundreg.records import saved_as

# A value is tied if this many rows hold it, and this share of them. Fewer cannot draw a fit in.
_LEAST_ROWS, _LEAST_SHARE = 3, 0.01
# Jitter or arithmetic can blur a tie by this much: by less in a narrow range, or near a bound.
_BLUR, _RELATIVE_BLUR = 1e-4, 0.01
# Continuous data form smaller clusters by chance.
_LEAST_BLURRED = 5
# A z-score that none of a hundred values reaches by chance.
_TOWERING = 3.5
# A grid holds this share of the distinct values, to within this share of its step.
_ON_GRID, _GRID_ERROR = 0.8, 0.1


@dataclass(frozen=True, eq=False)
class Tally:
    """Distinct responses in order, the rows that hold each, and each row's place among them."""

    values: Floats
    counts: Floats
    places: np.ndarray

    @staticmethod
    def of(y: Floats, frequencies: Floats) -> "Tally":
        values, places = np.unique(y, return_inverse=True)
        return Tally(values, np.bincount(places, frequencies).astype(float), places)

    @cached_property
    def tied(self) -> Flags:
        return self.counts >= _least_tied(self.counts.sum())

    @cached_property
    def beside(self) -> Floats:
        """The rows that each value's two neighbours hold."""
        return np.append(self.counts[1:], 0) + np.append(0, self.counts[:-1])

    @cached_property
    def towers(self) -> Flags:
        """Ties with twice the rows of both neighbours, and more than chance adds to those near."""
        near, known = (
            np.convolve(x, [1, 1, 0, 1, 1])[2:-2] for x in (self.counts, np.ones(self.counts.size))
        )
        # The root of a Poisson count has an SD of ½.
        excess = 2 * (np.sqrt(self.counts) - np.sqrt(near / np.maximum(known, 1)))
        return self.tied & (self.counts >= 2 * self.beside) & (excess > _TOWERING)


@saved_as("rounding grid")
@dataclass(frozen=True)
class RoundingGrid:
    step: float
    # Any one of its values.
    origin: float

    def nearest(self, y: Floats) -> Floats:
        return self.origin + self.step * np.rint((y - self.origin) / self.step)

    def holds(self, y: Floats) -> Flags:
        return np.abs(y - self.nearest(y)) <= _GRID_ERROR * self.step


def _least_tied(rows: float) -> float:
    return max(_LEAST_ROWS, _LEAST_SHARE * rows)


def find_ties(y: Floats, frequencies: Floats) -> Tally | None:
    """None where no value is tied. A tight cluster that stands apart counts as one value."""
    if y.size < 2:
        return None
    if (frequencies == 1).all():
        ordered, below = np.sort(y), np.arange(y.size + 1.0)
    else:
        order = np.argsort(y)
        ordered, below = y[order], np.append(0, frequencies[order].cumsum())
    # Every tie covers one of these ranks.
    ranks = np.arange(_LEAST_SHARE / 4, 1, _LEAST_SHARE / 2) * below[-1]
    centres = np.unique(ordered[np.searchsorted(below, ranks) - 1])
    room = np.minimum(np.minimum(centres, 1 - centres), ordered[-1] - ordered[0])
    blur = np.minimum(_BLUR, _RELATIVE_BLUR * room)
    first = np.searchsorted(ordered, centres - np.outer([0, 1, 5], blur))
    last = np.searchsorted(ordered, centres + np.outer([0, 1, 5], blur), "right")
    exact, near, around = below[last] - below[first]
    least = _least_tied(below[-1])
    blurred = (near >= least) & (last[1] - first[1] >= _LEAST_BLURRED) & (around < 1.1 * near)
    if not (blurred | (exact >= least)).any():
        return None
    y = y.copy()
    for start, stop in np.unique([first[1, blurred], last[1, blurred]], axis=1).T:
        y[(y >= ordered[start]) & (y <= ordered[stop - 1])] = ordered[(start + stop) // 2]
    tally = Tally.of(y, frequencies)
    return tally if tally.values.size > 1 else None


def may_have_ties(y: Floats, counted: Flags) -> Flags:
    """For many responses along a first axis: False where `find_ties` is sure to find none."""
    ordered = np.sort(np.where(counted, y, np.nan))
    least = np.ceil(np.maximum(_LEAST_ROWS, _LEAST_SHARE * counted.sum(axis=1))).astype(int)
    found = np.zeros(len(y), bool)
    for rows in np.unique(least):
        many = max(rows, _LEAST_BLURRED)
        low, high = ordered[:, : 1 - many], ordered[:, many - 1 :]
        blurred = high - low <= 2 * np.minimum(_BLUR, _RELATIVE_BLUR * np.minimum(high, 1 - low))
        exact = ordered[:, : 1 - rows] == ordered[:, rows - 1 :]
        found |= (least == rows) & (exact.any(axis=1) | blurred.any(axis=1))
    return found


def find_grid(tally: Tally) -> RoundingGrid | None:
    """The step is the usual gap between values. A few may be off it, as recoded zeros are."""
    values, counts, gaps = tally.values, tally.counts, np.diff(tally.values)
    order = np.argsort(gaps)
    weights = np.minimum(counts[1:], counts[:-1])[order].cumsum()
    usual = gaps[order[np.searchsorted(weights, weights[-1] / 2)]]
    for guess in (usual, gaps.min()):
        # The average undoes the printing of a step such as 1/24 in a few decimals.
        steps = np.abs(gaps / guess - 1) < 0.3
        for step in (float(f"{guess:.3g}"), float(gaps[steps].mean())):
            grid = RoundingGrid(step, float(values[1:][steps][counts[1:][steps].argmax()]))
            on = grid.holds(values)
            if on.mean() >= _ON_GRID and step > _BLUR / 100:
                return grid
    return None


def on_grid(tally: Tally, grid: RoundingGrid) -> Floats:
    """Each value stands for those that round to it: (2, values)."""
    values, half = tally.values, grid.step / 2
    centres = np.where(grid.holds(values), grid.nearest(values), values)
    low, high = centres - half, centres + half
    # A value off the grid and within a step of a bound is that bound, recoded.
    slack = _GRID_ERROR * grid.step
    edge = grid.nearest(np.array([grid.step - slack, 1 - grid.step + slack])) + np.array(
        [-half, half]
    )
    recoded = ~grid.holds(values)
    high = np.where(recoded & (values <= edge[0] + slack), edge[0], high)
    low = np.where(recoded & (values >= edge[1] - slack), edge[1], low)
    # Unless the bound itself has taken them, the nearest value has taken all those beyond it.
    if values[0] <= grid.step + slack:
        low[0] = 0
    if values[-1] >= 1 - grid.step - slack:
        high[-1] = 1
    return np.clip([low, high], 0, 1)


def off_grid(tally: Tally) -> Floats:
    """A tie reaches halfway to its neighbours, or to a bound. Other values stay exact.

    Halfway is on the logit scale, so that a tiny value stays as far out as it was written.
    """
    values = tally.values
    odds = np.sqrt(values) / np.sqrt(1 - values)
    between = odds[1:] * odds[:-1]
    edges = np.concatenate([[0], between / (1 + between), [1]])
    return np.where(tally.tied, [edges[:-1], edges[1:]], values)


def widened_heaps(tally: Tally, spans: Floats) -> Floats:
    """`spans`, with each heap taken as coarser rounding; the outermost, as a floor or a ceiling.

    A heap's interval holds as large a share of the other rows as it has of all rows, or four times
    the share beyond it if that is less, so that tied outliers stay out in the tail. A value whose
    neighbours hold half of that already is just the top of a coarse grid.
    """
    values, counts, widened = tally.values, tally.counts, spans.copy()
    others = np.where(tally.towers, 0, counts)
    for heap in np.flatnonzero(tally.towers):
        beyond = min(others[:heap].sum(), others[heap:].sum())
        wanted = min(counts[heap] / counts.sum() * others.sum(), 4 * beyond)
        if tally.beside[heap] < wanted / 2:
            nearest = np.argsort(np.abs(values - values[heap]), kind="stable")
            taken = nearest[: np.searchsorted(others[nearest].cumsum(), wanted) + 1]
            widened[:, heap] = spans[0, taken.min()], spans[1, taken.max()]
    # Only other values that spread out show that the rows would have gone on past it.
    for end in (0, -1) if np.count_nonzero(others) > 2 else ():
        widened[end, end] = -end if tally.towers[end] else widened[end, end]
    return widened
