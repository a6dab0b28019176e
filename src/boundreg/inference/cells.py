"""A grid over the two coordinates in which a posterior is far from normal.

A mixture that the data do not need is like that: its two shares wander along a bent ridge, and all
else is nearly normal given them. So their plane is cut into cells. Each cell has the mode of the
other coordinates at its centre, with Laplace's estimate of its mass, and the slopes of both. Cells
are cut in three for as long as those slopes fail to foresee the neighbours.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.inference.kinks import SOFTEST
from boundreg.inference.proposal import FLATTEST
from boundreg.numerics.compile import kernel
from boundreg.target.objective import Density

# How far the cells reach from their middle, in logits.
REACH = 13.5
# The plane's density is raised to this power, so that a proposal errs on the wide side.
FLATTENING = 0.8
# The share of a proposal that looks beyond the cells.
OUTSIDE_SHARE = 0.02

_MOST_CELLS = 500
# The squared error in the log density, averaged over the posterior, at which cutting stops.
_GOOD_ERROR = 0.02
# What that error is taken to be in a cell that overlooks mass.
_OVERLOOKED = 10
# Twice the gain that is left where Newton's last step is taken on trust.
_CLOSE = 0.3
# A cell so far below the top holds next to nothing.
_NEGLIGIBLE = 8.0
_MOST_STEPS, _LONGEST_STEP = 10, 2.0
# The posterior blurs a kink by the mean's SD, which is about this over the root of the rows.
_BLUR, _MOST_BLUR = 2.5, 0.2


@dataclass(frozen=True)
class Cells:
    """Each array has an element for each cell."""

    centres: Floats
    halves: Floats
    # The log of the marginal density at the centre, and its slopes.
    heights: Floats
    tilts: Floats
    # The other coordinates: their mode, its slopes, and the Cholesky factor of their precision.
    modes: Floats
    tangents: Floats
    roots: Floats
    # The error of a forecast from the centre, over the squared distance: as the neighbours show it,
    # and as the centre's own curvature does.
    bends: Floats
    curvatures: Floats

    def take(self, chosen: np.ndarray) -> "Cells":
        return Cells(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @staticmethod
    def joined(*parts: "Cells") -> "Cells":
        return Cells(*(np.concatenate([vars(p)[f.name] for p in parts]) for f in fields(Cells)))

    @cached_property
    def rises(self) -> Floats:
        """From the centre to an edge, along each axis; never exactly 0."""
        rises = np.clip(FLATTENING * self.tilts * self.halves, -30, 30)
        return np.where(np.abs(rises) < 1e-6, 1e-6, rises)

    @cached_property
    def log_volumes(self) -> Floats:
        """Of the integral of exp(tilts · offset) over the cell."""
        return np.log(2 * self.halves * np.sinh(self.rises) / self.rises).sum(axis=1)

    @cached_property
    def shares(self) -> Floats:
        log_masses = FLATTENING * self.heights + self.log_volumes
        masses = np.exp(log_masses - log_masses.max())
        return masses / masses.sum()

    @property
    def errors(self) -> Floats:
        """In the log density, at a typical point of the cell."""
        return np.maximum(self.bends, self.curvatures) * np.square(self.halves).sum(axis=1) / 3

    def containing(self, places: Floats) -> Ints:
        """The cell of each place in the plane, or −1."""
        chosen = np.full(len(places), -1)
        _locate(*map(np.ascontiguousarray, (places, self.centres, self.halves)), chosen)
        return chosen

    def overlooked(self) -> Floats:
        """The mass that each cell's finer neighbours foresee just inside it, and it does not."""
        steps = 1.01 * self.halves[:, None] * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
        own, steps = np.repeat(np.arange(len(steps)), 4), steps.reshape(-1, 2)
        other = self.containing(places := self.centres[own] + steps)
        theirs = self.heights[other] + (self.tilts[other] * (places - self.centres[other])).sum(1)
        change = np.minimum((self.tilts[own] * steps).sum(axis=1), 0)
        areas = self.halves.prod(axis=1)
        slighted = (other >= 0) & (areas[other] > areas[own])
        slighted &= theirs < self.heights[own] + change - 1
        masses = self.shares[own] * np.exp(change)
        return np.bincount(other[slighted], masses[slighted], len(areas)).astype(float)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Cells by their mass, and a place in each by its tilts."""
        chosen = np.searchsorted(self.shares.cumsum()[:-1], rng.random(count))
        rises = self.rises[chosen]
        offsets = np.log1p(rng.random((count, 2)) * np.expm1(2 * rises)) / rises - 1
        return chosen, self.centres[chosen] + offsets * self.halves[chosen]

    def log_densities(self, chosen: Ints, places: Floats) -> Floats:
        """Those of `draw`."""
        offsets = (places - self.centres[chosen]) / self.halves[chosen]
        levels = np.log(self.shares + 1e-300) - self.log_volumes
        inside = levels[chosen] + (self.rises[chosen] * offsets).sum(axis=1)
        return np.where(chosen < 0, -np.inf, inside)

    def modes_at(self, chosen: Ints, places: Floats) -> Floats:
        return self.modes[chosen] + times(self.tangents, chosen, places - self.centres[chosen])


@kernel
def _locate(points: Floats, centres: Floats, halves: Floats, chosen: Ints) -> None:
    for i in range(chosen.size):
        for c in range(centres.shape[0]):
            across, up = abs(points[i, 0] - centres[c, 0]), abs(points[i, 1] - centres[c, 1])
            if across <= halves[c, 0] and up <= halves[c, 1]:
                chosen[i] = c
                break


def times(matrices: Floats, chosen: Ints, vectors: Floats) -> Floats:
    return np.einsum("sij,sj->si", matrices[chosen], vectors)


def log_determinants(roots: Floats) -> Floats:
    return np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)


def grid(density: Density, basis: Floats, start: Floats) -> Cells:
    """`basis` takes the two coordinates, and then the others, to the parameters. `start` is in
    those coordinates."""
    density = _blurred(density)
    cells = _around(density, basis, start[None])
    while len(cells.heights) < _MOST_CELLS:
        errors = cells.errors
        # A cell may hold more than it seems to, by as much as its error.
        worth = cells.shares * np.minimum(errors, 1) ** 2 * np.exp(np.minimum(errors, 3))
        worth += _OVERLOOKED * cells.overlooked()
        # The first cuts are too coarse for their errors to be believed.
        worth = np.where(cells.halves.max(axis=1) > REACH / 6, 1, worth)
        if worth.sum() < _GOOD_ERROR:
            break
        cut = worth >= min(worth.max(), max(np.quantile(worth, 0.8), worth.mean()))
        cells = Cells.joined(
            cells.take(~cut), _cut(density, basis, cells.take(cut), cells.heights.max())
        )
    return cells


def heights_at(density: Density, basis: Floats, starts: Floats) -> Floats:
    """The log of the marginal density, at each start's place in the plane."""
    return _around(_blurred(density), basis, starts).heights


def _blurred(density: Density) -> Density:
    blur = _BLUR / np.sqrt(density.likelihood.weights.sum())
    return density.rounded(np.clip(blur, SOFTEST, _MOST_BLUR))


def _around(density: Density, basis: Floats, starts: Floats) -> Cells:
    halves = np.full((len(starts), 2), REACH)
    return _settled(density, basis, starts[:, :2], halves, starts[:, 2:], -np.inf)


def _cut(density: Density, basis: Floats, cells: Cells, top: float) -> Cells:
    """In three, along the longer side. The middle part keeps its centre."""
    longer = np.eye(2)[cells.halves.argmax(axis=1)]
    halves = cells.halves * (1 - 2 / 3 * longer)
    offsets = np.vstack([-2 * halves * longer, 2 * halves * longer])
    twice = Cells.joined(cells, cells)
    foreseen = twice.modes_at(np.arange(len(offsets)), twice.centres + offsets)
    moves = foreseen - twice.modes
    reach = np.maximum(np.abs(moves).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
    sides = _settled(
        density,
        basis,
        twice.centres + offsets,
        np.vstack([halves] * 2),
        twice.modes + moves / reach,
        top,
    )
    misses = np.einsum("cij,ci->cj", sides.roots, sides.modes - foreseen)
    errors = np.abs(sides.heights - twice.heights - (twice.tilts * offsets).sum(axis=1))
    bends = (errors + np.linalg.norm(misses, axis=1)) / np.square(offsets).sum(axis=1)
    bends = np.minimum(bends, 1e6)
    middle = replace(cells, halves=halves, bends=bends.reshape(2, -1).mean(axis=0))
    return Cells.joined(middle, replace(sides, bends=bends))


@np.errstate(invalid="ignore", over="ignore")
def _settled(
    density: Density, basis: Floats, centres: Floats, halves: Floats, starts: Floats, top: float
) -> Cells:
    """Cells with these centres, by Newton's method in the other coordinates of all at once. `top`
    is the greatest height that is known."""
    count, size = starts.shape
    cells = Cells(
        centres,
        halves,
        np.full(count, -1e300),
        np.zeros((count, 2)),
        starts.copy(),
        np.zeros((count, size, 2)),
        np.tile(np.eye(size), (count, 1, 1)),
        np.zeros(count),
        np.full(count, np.inf),
    )
    active, trials = np.arange(count), starts.copy()
    best, reached = np.full(count, -np.inf), starts.copy()
    for _ in range(_MOST_STEPS):
        points = np.hstack([centres[active], trials[active]]) @ basis.T
        values, gradients, hessians = density.second_orders(points)
        better = (values > best[active]) & np.isfinite(hessians).all(axis=(1, 2))
        worse, own = active[~better], active[better]
        trials[worse] = (trials[worse] + 2 * reached[worse]) / 3
        gradients, hessians = gradients[better] @ basis, basis.T @ hessians[better] @ basis
        curvatures, axes = np.linalg.eigh(-hessians[:, 2:, 2:])
        precisions = (axes * np.maximum(np.abs(curvatures), FLATTEST)[:, None]) @ axes.mT
        solved = np.linalg.solve(precisions, np.dstack([hessians[:, 2:, :2], gradients[:, 2:]]))
        steps = solved[..., 2]
        steps /= np.maximum(np.abs(steps).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
        gains = (steps * gradients[:, 2:]).sum(axis=1)
        best[own], reached[own] = values[better], trials[own]
        cells.modes[own] = trials[own] = trials[own] + steps
        cells.tangents[own], cells.roots[own] = solved[..., :2], np.linalg.cholesky(precisions)
        cells.heights[own] = (
            best[own] + np.minimum(gains, 2 * _CLOSE) / 2 - log_determinants(cells.roots[own])
        )
        cells.tilts[own] = gradients[:, :2] + (hessians[:, :2, 2:] @ steps[..., None])[..., 0]
        marginal = hessians[:, :2, :2] + hessians[:, :2, 2:] @ solved[..., :2]
        cells.curvatures[own] = np.abs(marginal).max(axis=(1, 2), initial=0) / 2
        # Most steps would go to the few cells that are far out, where no accuracy is needed.
        close = np.maximum(_CLOSE, (top - cells.heights[own] - _NEGLIGIBLE) / 2)
        if not (active := np.append(worse, own[gains > close])).size:
            break
    return cells
