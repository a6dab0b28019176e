"""A proposal for a posterior that is far from normal in only two coordinates.

A mixture that the data do not need is like that: its two shares wander along a bent ridge, and all
else is nearly normal given them. So their plane is cut into cells. Each cell has the mode of the
other coordinates at its centre, with Laplace's estimate of its mass, and the slopes of both. Cells
are cut in three for as long as those slopes fail to foresee the neighbours.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.inference import proposal as proposals
from boundreg.inference.newton import Mode
from boundreg.inference.proposal import FLATTEST, Proposal, mode_covariance
from boundreg.numerics.compile import kernel
from boundreg.target.objective import Density

# How far the cells reach from the mode, in logits.
_REACH = 13.5
_MOST_CELLS = 500
# The squared error in the log density, averaged over the posterior, at which cutting stops.
_GOOD_ERROR = 0.02
# Twice the gain that is left where Newton's last step is taken on trust.
_CLOSE = 0.3
_MOST_STEPS, _LONGEST_STEP = 10, 2.0
_OUTSIDE_SHARE = 0.02
# A bend that only kinks, or rows that change parts, can give.
_ROUGH = 5.0

# The plane's density is raised to this power, so that the proposal errs on the wide side.
_FLATTENING = 0.8


@dataclass(frozen=True)
class _Cells:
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
    # The error of a forecast from the centre, over the squared distance.
    bends: Floats

    def take(self, chosen: np.ndarray) -> "_Cells":
        return _Cells(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @staticmethod
    def joined(*parts: "_Cells") -> "_Cells":
        return _Cells(*(np.concatenate([vars(p)[f.name] for p in parts]) for f in fields(_Cells)))

    @cached_property
    def rises(self) -> Floats:
        """From the centre to an edge, along each axis; never exactly 0."""
        rises = np.clip(_FLATTENING * self.tilts * self.halves, -30, 30)
        return np.where(np.abs(rises) < 1e-6, 1e-6, rises)

    @cached_property
    def log_volumes(self) -> Floats:
        """Of the integral of exp(tilts · offset) over the cell."""
        return np.log(2 * self.halves * np.sinh(self.rises) / self.rises).sum(axis=1)

    @cached_property
    def shares(self) -> Floats:
        log_masses = _FLATTENING * self.heights + self.log_volumes
        masses = np.exp(log_masses - log_masses.max())
        return masses / masses.sum()

    @property
    def errors(self) -> Floats:
        """In the log density, at a typical point of the cell."""
        return self.bends * np.square(self.halves).sum(axis=1) / 3

    def hedged(self) -> "_Cells":
        """Where the surface is rough, a mode's curvature says too little of the spread about it."""
        doubt = np.minimum(self.bends / _ROUGH, 1)
        roots = self.roots / (1 + 0.3 * doubt)[:, None, None]
        return replace(self, roots=roots, heights=self.heights + 0.7 * doubt)

    def modes_at(self, offsets: Floats) -> Floats:
        return self.modes + (self.tangents @ offsets[..., None])[..., 0]


@dataclass(frozen=True)
class CellProposal:
    """A cell by its mass, a place in it by its tilts, and the rest about their mode there."""

    # From the two coordinates and then the others, to the parameters. It keeps volumes.
    basis: Floats
    cells: _Cells
    # Of the others, once they are standardised by their cell.
    standard: Proposal
    # Whatever lies beyond the cells shows up as a large weight under this.
    outside: Proposal

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Points, and the log density at each."""
        chosen = np.searchsorted(self.cells.shares.cumsum()[:-1], rng.random(count))
        rises = self.cells.rises[chosen]
        places = np.log1p(rng.random((count, 2)) * np.expm1(2 * rises)) / rises - 1
        offsets, standard = (
            places * self.cells.halves[chosen],
            proposals.draw(self.standard, count, rng),
        )
        others = self._modes_at(chosen, offsets) + _times(self._factors, chosen, standard)
        points = np.hstack([self.cells.centres[chosen] + offsets, others])
        far = rng.random(count) < _OUTSIDE_SHARE
        points[far] = proposals.draw(self.outside, int(far.sum()), rng)
        chosen[far], standard[far] = self._standardised(points[far])
        return points @ self.basis.T, self._log_densities(points, chosen, standard)

    def refitted(self, points: Floats, weights: Floats) -> "CellProposal":
        """From its own points, and their importance weights."""
        chosen, standard = self._standardised(points @ np.linalg.inv(self.basis).T.astype(float))
        inside = chosen >= 0
        chosen, standard, weights = chosen[inside], standard[inside], weights[inside]
        # A cell whose weights are large gets more draws. None gets fewer.
        count, relative = len(self.cells.heights), np.square(weights / np.quantile(weights, 0.75))
        squares, visits = (np.bincount(chosen, own, count) + 2 for own in (relative, None))
        heights = self.cells.heights + np.log(np.maximum(squares / visits, 1)) / (2 * _FLATTENING)
        log_standard = proposals.log_densities(self.standard, standard)[0]
        flattened = weights * np.exp(-min(0.2, 1.2 / standard.shape[1]) * log_standard)
        flattened = np.minimum(flattened, np.partition(flattened, -6)[-6])
        flattened *= flattened.sum() / (flattened @ flattened)
        return replace(
            self,
            cells=replace(self.cells, heights=heights),
            standard=proposals.grown(self.standard, standard, flattened, 4),
        )

    def _standardised(self, points: Floats) -> tuple[Ints, Floats]:
        """Each point's cell, or −1, and its other coordinates in the terms of `standard`."""
        plane, others = np.split(points, [2], axis=1)
        chosen = np.full(len(points), -1)
        _locate(*map(np.ascontiguousarray, (plane, self.cells.centres, self.cells.halves)), chosen)
        gaps = others - self._modes_at(chosen, plane - self.cells.centres[chosen])
        return chosen, _times(self.cells.roots.mT, chosen, gaps)

    def _log_densities(self, points: Floats, chosen: Ints, standard: Floats) -> Floats:
        cells = self.cells
        places = (points[:, :2] - cells.centres[chosen]) / cells.halves[chosen]
        inside = self._log_constants[chosen] + (cells.rises[chosen] * places).sum(axis=1)
        inside += proposals.log_densities(self.standard, standard)[0]
        # `Proposal` leaves a factor of √π for each coordinate out of its density.
        outside = proposals.log_densities(self.outside, points)[0] - np.log(np.pi)
        inside = np.where(chosen < 0, -np.inf, inside + np.log1p(-_OUTSIDE_SHARE))
        return np.logaddexp(inside, outside + np.log(_OUTSIDE_SHARE))

    def _modes_at(self, chosen: Ints, offsets: Floats) -> Floats:
        return self.cells.modes[chosen] + _times(self.cells.tangents, chosen, offsets)

    @cached_property
    def _factors(self) -> Floats:
        return np.linalg.inv(self.cells.roots.mT).astype(float)

    @cached_property
    def _log_constants(self) -> Floats:
        cells = self.cells
        return np.log(cells.shares + 1e-300) - cells.log_volumes + _log_determinants(cells.roots)


@kernel
def _locate(points: Floats, centres: Floats, halves: Floats, chosen: Ints) -> None:
    for i in range(chosen.size):
        for c in range(centres.shape[0]):
            across, up = abs(points[i, 0] - centres[c, 0]), abs(points[i, 1] - centres[c, 1])
            if across <= halves[c, 0] and up <= halves[c, 1]:
                chosen[i] = c
                break


def _times(matrices: Floats, chosen: Ints, vectors: Floats) -> Floats:
    return np.einsum("sij,sj->si", matrices[chosen], vectors)


def _log_determinants(roots: Floats) -> Floats:
    return np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)


def by_cells(density: Density, mode: Mode, plane: Floats, rival: Proposal) -> CellProposal:
    """Each of the two rows of `plane` gives a coordinate as one parameter, its largest entry, plus
    multiples of others. `rival` has parts wherever else the posterior is known to have mass."""
    covariance, own = mode_covariance(mode), plane.argmax(axis=1)
    others = [j for j in np.argsort(np.diag(covariance)) if j not in own]
    # The parameter that the plane leans on goes last, where a long tail is allowed for.
    others.sort(key=lambda j: plane[:, j].any())
    coordinates = np.vstack([plane, np.eye(mode.x.size)[others]])
    basis, start = np.linalg.inv(coordinates).astype(float), (coordinates @ mode.x)[None]
    halves = np.full((1, 2), _REACH)
    cells = _settled(density, basis, start[:, :2], halves, start[:, 2:])
    while len(cells.heights) < _MOST_CELLS:
        errors = cells.errors
        # A cell may hold more than it seems to, by as much as its error.
        worth = cells.shares * np.minimum(errors, 1) ** 2 * np.exp(np.minimum(errors, 3))
        # The first cuts are too coarse for their errors to be believed.
        worth = np.where(cells.halves.max(axis=1) > _REACH / 6, 1, worth)
        if worth.sum() < _GOOD_ERROR:
            break
        cut = worth >= min(worth.max(), max(np.quantile(worth, 0.8), worth.mean()))
        cells = _Cells.joined(cells.take(~cut), _cut(density, basis, cells.take(cut)))
    cells = cells.hedged()
    return CellProposal(
        basis, cells, _standard(len(basis) - 2), _outside(cells, rival, coordinates)
    )


def _cut(density: Density, basis: Floats, cells: _Cells) -> _Cells:
    """In three, along the longer side. The middle part keeps its centre."""
    longer = np.eye(2)[cells.halves.argmax(axis=1)]
    halves = cells.halves * (1 - 2 / 3 * longer)
    offsets = np.vstack([-2 * halves * longer, 2 * halves * longer])
    twice = _Cells.joined(cells, cells)
    foreseen = twice.modes_at(offsets)
    moves = foreseen - twice.modes
    reach = np.maximum(np.abs(moves).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
    sides = _settled(
        density,
        basis,
        twice.centres + offsets,
        np.vstack([halves] * 2),
        twice.modes + moves / reach,
    )
    misses = np.einsum("cij,ci->cj", sides.roots, sides.modes - foreseen)
    errors = np.abs(sides.heights - twice.heights - (twice.tilts * offsets).sum(axis=1))
    bends = (errors + np.linalg.norm(misses, axis=1)) / np.square(offsets).sum(axis=1)
    bends = np.minimum(bends, 1e6)
    middle = replace(cells, halves=halves, bends=bends.reshape(2, -1).mean(axis=0))
    return _Cells.joined(middle, replace(sides, bends=np.maximum(bends, sides.bends)))


@np.errstate(invalid="ignore", over="ignore")
def _settled(
    density: Density, basis: Floats, centres: Floats, halves: Floats, starts: Floats
) -> _Cells:
    """Cells with these centres, by Newton's method in the other coordinates of all at once."""
    count, size = starts.shape
    cells = _Cells(
        centres,
        halves,
        np.full(count, -1e300),
        np.zeros((count, 2)),
        starts.copy(),
        np.zeros((count, size, 2)),
        np.tile(np.eye(size), (count, 1, 1)),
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
            best[own] + np.minimum(gains, 2 * _CLOSE) / 2 - _log_determinants(cells.roots[own])
        )
        cells.tilts[own] = gradients[:, :2] + (hessians[:, :2, 2:] @ steps[..., None])[..., 0]
        marginal = hessians[:, :2, :2] + hessians[:, :2, 2:] @ solved[..., :2]
        cells.bends[own] = np.abs(marginal).max(axis=(1, 2), initial=0) / 2
        if not (active := np.append(worse, own[gains > _CLOSE])).size:
            break
    return cells


def _standard(size: int) -> Proposal:
    """The last coordinate is the next widest, and may have a long tail of its own."""
    scales = np.array([np.eye(size)] * 2)
    scales[1, -1, -1] = 9.0
    return proposals.mixture(np.array([0.85, 0.15]), np.zeros((2, size)), scales, 6.0 + 2 * size)


def _outside(cells: _Cells, rival: Proposal, coordinates: Floats) -> Proposal:
    centres = np.hstack([cells.centres, cells.modes])
    scales = np.zeros((*centres.shape, centres.shape[1]))
    scales[:, [0, 1], [0, 1]] = np.square(cells.halves)
    scales[:, 2:, 2:] = np.linalg.inv(cells.roots @ cells.roots.mT)
    centre, scale = proposals.moments(cells.shares, centres, scales)
    factors = coordinates @ rival.factors[:-1]
    shares = np.append(rival.shares[:-1] / rival.shares[:-1].sum(), 1) / 2
    centres = np.vstack([rival.centres[:-1] @ coordinates.T, centre])
    return proposals.mixture(shares, centres, np.vstack([factors @ factors.mT, [2 * scale]]), 3.0)
