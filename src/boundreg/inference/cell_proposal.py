"""An independence proposal from a grid of cells."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.inference import proposal as proposals
from boundreg.inference.cells import (
    FLATTENING,
    OUTSIDE_SHARE,
    Cells,
    grid,
    heights_at,
    log_determinants,
    times,
)
from boundreg.inference.newton import Mode
from boundreg.inference.plan import Plane
from boundreg.inference.proposal import Proposal, mode_covariance
from boundreg.target.objective import Density

# A cell wastes draws if its squared weights are so many times smaller than the usual.
_WASTEFUL = 8
_PATCH_SHARE, _POINTS_FOR_A_COORDINATE, _OUTSIDE_DF = 0.08, 8, 3.0
# A logit of the mixing share that leaves one part, and a fall in the log density there that rules
# it out. The default prior alone falls by 15.
_VANISHED, _DECISIVE = 9.0, 25.0


@dataclass(frozen=True)
class CellProposal:
    """A cell by its mass, a place in it by its tilts, and the rest about their mode there."""

    # From the two coordinates and then the others, to the parameters. It keeps volumes.
    basis: Floats
    cells: Cells
    # Of the others, once they are standardised by their cell.
    standard: Proposal
    # Whatever the cells miss shows up as a large weight under this, or is made good by it.
    outside: Proposal
    outside_share: float = OUTSIDE_SHARE

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Points, and the log density at each."""
        chosen, places = self.cells.draw(count, rng)
        standard = proposals.draw(self.standard, count, rng)
        others = self.cells.modes_at(chosen, places) + times(self._factors, chosen, standard)
        points = np.hstack([places, others])
        far = rng.random(count) < self.outside_share
        points[far] = proposals.draw(self.outside, int(far.sum()), rng)
        chosen[far], standard[far] = self._standardised(points[far])
        return points @ self.basis.T, self._log_densities(points, chosen, standard)

    def refitted(self, points: Floats, weights: Floats) -> "CellProposal":
        """From its own points, and their importance weights."""
        chosen, standard = self._standardised(points @ np.linalg.inv(self.basis).T.astype(float))
        inside = chosen >= 0
        chosen, standard, weights = chosen[inside], standard[inside], weights[inside]
        # A cell whose weights are large gets more draws. Only one that wastes them gets fewer.
        count, relative = len(self.cells.heights), np.square(weights / np.quantile(weights, 0.75))
        squares, visits = (np.bincount(chosen, own, count) + 2 for own in (relative, None))
        wanted = np.maximum(squares / visits, np.minimum(_WASTEFUL * squares / visits, 1))
        heights = self.cells.heights + np.log(wanted) / (2 * FLATTENING)
        log_standard = proposals.log_densities(self.standard, standard)[0]
        flattened = weights * np.exp(-min(0.2, 1.2 / standard.shape[1]) * log_standard)
        flattened = np.minimum(flattened, np.partition(flattened, -6)[-6])
        flattened *= flattened.sum() / (flattened @ flattened)
        return replace(
            self,
            cells=replace(self.cells, heights=heights),
            standard=proposals.grown(self.standard, standard, flattened, 4),
        )

    def patched(self, points: Floats, weights: Floats) -> "CellProposal":
        """With a broad part over the heaviest of its own points. Where rows change parts, a cell
        can have several modes, and weights that are too rare to mend cell by cell."""
        heaviest = np.argsort(-weights)[: points.shape[1] * _POINTS_FOR_A_COORDINATE]
        own, weights = points[heaviest] @ np.linalg.inv(self.basis).T, weights[heaviest]
        excess = np.minimum(weights - weights[-1], weights[3]) + 1e-300
        centre, scale = proposals.moments(excess / excess.sum(), own, np.zeros((len(own), 1, 1)))
        share = self.outside_share + _PATCH_SHARE
        scale += 0.2 * np.diag(np.diag(scale) + 1e-12)
        patch = proposals.mixture(np.ones(1), centre[None], scale[None], _OUTSIDE_DF)
        outside = proposals.blend(self.outside, patch, _PATCH_SHARE / share)
        return replace(self, outside=outside, outside_share=share)

    def _standardised(self, points: Floats) -> tuple[Ints, Floats]:
        """Each point's cell, or −1, and its other coordinates in the terms of `standard`."""
        plane, others = np.split(points, [2], axis=1)
        chosen = self.cells.containing(plane)
        gaps = others - self.cells.modes_at(chosen, plane)
        return chosen, times(self.cells.roots.mT, chosen, gaps)

    def _log_densities(self, points: Floats, chosen: Ints, standard: Floats) -> Floats:
        inside = self.cells.log_densities(chosen, points[:, :2])
        inside += log_determinants(self.cells.roots)[chosen]
        inside += proposals.log_densities(self.standard, standard)[0]
        # `Proposal` leaves a factor of √π for each coordinate out of its density.
        outside = proposals.log_densities(self.outside, points)[0] - np.log(np.pi)
        share = self.outside_share
        return np.logaddexp(inside + np.log1p(-share), outside + np.log(share))

    @cached_property
    def _factors(self) -> Floats:
        return np.linalg.inv(self.cells.roots.mT).astype(float)


def by_cells(density: Density, mode: Mode, plane: Plane, rival: Proposal) -> CellProposal:
    """`rival` has parts wherever else the posterior is known to have mass."""
    coordinates, basis = _frame(mode, plane)
    cells = grid(density, basis, coordinates @ mode.x)
    standard = _standard(mode.x.size - 2)
    return CellProposal(basis, cells, standard, _outside(cells, rival, coordinates))


def needs_mixture(density: Density, mode: Mode, plane: Plane) -> bool:
    """If so, the shares cannot wander off to where it vanishes, and cells are seldom needed."""
    coordinates, basis = _frame(mode, plane)
    starts = np.tile(coordinates @ mode.x, (2, 1))
    starts[1, 0] = np.copysign(_VANISHED, starts[1, 0])
    own, vanished = heights_at(density, basis, starts)
    return bool(own - vanished > _DECISIVE)


def _frame(mode: Mode, plane: Plane) -> tuple[Floats, Floats]:
    """From the parameters to the plane's coordinates and then the others, and back."""
    others = [j for j in np.argsort(np.diag(mode_covariance(mode))) if j not in plane.shares]
    # The dispersion goes last, where a long tail is allowed for.
    others.sort(key=lambda j: j in plane.followers)
    coordinates = np.vstack([plane.axes, np.eye(mode.x.size)[others]])
    return coordinates, np.linalg.inv(coordinates).astype(float)


def _standard(size: int) -> Proposal:
    """The last coordinate is the next widest, and may have a long tail of its own."""
    scales = np.array([np.eye(size)] * 2)
    scales[1, -1, -1] = 9.0
    return proposals.mixture(np.array([0.85, 0.15]), np.zeros((2, size)), scales, 6.0 + 2 * size)


def _outside(cells: Cells, rival: Proposal, coordinates: Floats) -> Proposal:
    centres = np.hstack([cells.centres, cells.modes])
    scales = np.zeros((*centres.shape, centres.shape[1]))
    scales[:, [0, 1], [0, 1]] = np.square(cells.halves)
    scales[:, 2:, 2:] = np.linalg.inv(cells.roots @ cells.roots.mT)
    centre, scale = proposals.moments(cells.shares, centres, scales)
    factors = coordinates @ rival.factors[:-1]
    shares = np.append(rival.part_shares, 1) / 2
    centres = np.vstack([rival.centres[:-1] @ coordinates.T, centre])
    return proposals.mixture(
        shares, centres, np.vstack([factors @ factors.mT, [2 * scale]]), _OUTSIDE_DF
    )
