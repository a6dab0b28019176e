"""Where each of many curves first crosses zero, from few values that all of them share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev
from scipy.optimize.elementwise import find_root

from boundreg.arrays import Floats, Ints

# Within a cell a curve is a polynomial of this degree; a cell that it does not fit is halved.
_DEGREE, _MISFIT, _HALVINGS = 7, 1e-7, 30

# From a place and some of the curves, to their heights there.
Heights = Callable[[float, Ints], Floats]


def first_crossings(heights: Heights, runs: Sequence[Iterable[float]], count: int) -> Floats:
    """`runs` are the edges of cells to search in turn: in the middle, upward, and downward.

    Without a crossing, infinity on the side that comes nearer, or NaN for a curve that is NaN.
    """
    pieces = _Pieces(heights, np.full((2, count), np.nan), np.zeros((_DEGREE + 1, count)))
    waiting, misses = np.arange(count), np.zeros((len(runs), count))
    for number, run in enumerate(runs):
        edges = iter(run)
        before = heights(start := next(edges), waiting)
        for end in edges:
            after = heights(end, waiting)
            crossed = before * after <= 0
            pieces.fit(start, end, waiting[crossed], _HALVINGS)
            start, waiting, before = end, waiting[~crossed], after[~crossed]
            if not waiting.size:
                return pieces.roots()
        misses[number, waiting] = np.abs(before)
    found = pieces.roots()
    found[waiting] = np.where(misses[1, waiting] <= misses[2, waiting], np.inf, -np.inf)
    found[np.isnan(misses).any(axis=0) & np.isinf(found)] = np.nan
    return found


@dataclass(frozen=True)
class _Pieces:
    """For each curve, the cell in which it crosses, and its Chebyshev series there."""

    heights: Heights
    cells: Floats
    series: Floats

    def fit(self, start: float, end: float, chosen: Ints, halvings: int) -> None:
        if not chosen.size:
            return
        middle, nodes = (start + end) / 2, chebyshev.chebpts2(_DEGREE + 1)
        places = np.clip(middle + (end - start) / 2 * nodes, min(start, end), max(start, end))
        values = np.array([self.heights(place, chosen) for place in places])
        self.cells[:, chosen] = [[start], [end]]
        self.series[:, chosen] = np.linalg.solve(chebyshev.chebvander(nodes, _DEGREE), values)
        rough = np.abs(self.series[-1, chosen]) > _MISFIT * np.ptp(values, axis=0) + 1e-14
        if halvings and rough.any():
            first = values[0, rough] * self.heights(middle, chosen[rough]) <= 0
            self.fit(start, middle, chosen[rough][first], halvings - 1)
            self.fit(middle, end, chosen[rough][~first], halvings - 1)

    def roots(self) -> Floats:
        found = find_root(
            lambda t, curve: chebyshev.chebval(t, self.series[:, curve], tensor=False),
            # A little wider than the cell, since a root on its edge may be rounded out of it.
            (-1.001, 1.001),
            args=(np.arange(self.cells.shape[1]),),
            tolerances={"xatol": 1e-14},
        )
        start, end = self.cells
        return start + (end - start) * (np.clip(np.nan_to_num(found.x), -1, 1) + 1) / 2
