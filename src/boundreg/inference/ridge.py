"""Takes two wandering shares out of NUTS's hands, and moves them by jumps along their ridge.

Where the data do not need a mixture, its shares roam a wide plain that ends in a cliff.
Trajectories that suit the plain diverge at the cliff. So NUTS holds the two still, and the rest is
nearly normal. Between trajectories Metropolis offers a new place in their plane, and carries the
dispersion along by the change in its mode. That shift keeps volumes, so the move is exact.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference.adaptation import Metric
from boundreg.inference.cells import OUTSIDE_SHARE, REACH, Cells, grid
from boundreg.inference.convergence import assess
from boundreg.inference.plan import Plane
from boundreg.target.conditional import conditional
from boundreg.target.objective import Density

# With this SD in one of the plane's coordinates, the data hardly pin a mixture down.
_VAGUE = 0.6
# So far from the middle, rounding leaves no doubt that a place is in a cell.
_INSIDE = REACH - 1e-9
# Given one draw of all else, the shares seem surer than they are. So each row counts this much.
_TEMPERING = 0.7
# With fewer effective draws for each draw, NUTS's small steps over the whole plane cost no more.
_LEAST_EFFICIENCY = 0.05
# Scattered offers are Cauchy, with this scale in logits.
_SCATTER, _WARY_SHARE = 2.0, 0.3


@dataclass(frozen=True)
class Ridge:
    plane: Plane
    # One of the whole posterior, or a few that are each given a draw of all but the followers.
    grids: list[Cells]
    # That of each grid.
    middle: Floats
    # From a place in the plane and then the grids' other coordinates, to the shared ones.
    basis: Floats
    # The average place, and the share of offers that scatter about it and ignore the cells.
    mean: Floats
    scattered: float = OUTSIDE_SHARE

    @classmethod
    def of(cls, plane: Plane, grids: list[Cells], basis: Floats) -> Self | None:
        """None where the data pin the shares down."""
        centres = np.concatenate([cells.centres for cells in grids])
        shares = np.concatenate([cells.shares for cells in grids]) / len(grids)
        if (shares @ np.square(centres - (mean := shares @ centres))).max() < _VAGUE**2:
            return None
        middle = np.average(grids[0].centres, 0, grids[0].halves.prod(1))
        return cls(plane, grids, middle, basis, mean)

    def wary(self) -> Self:
        """A cell follows one mode of the rest, and may hide another. A chain that strays into such
        a place stays for as long as it takes to offer that place."""
        return replace(self, scattered=_WARY_SHARE)

    def offers(self, count: int, rng: np.random.Generator) -> Floats:
        """The `anchors` of random places."""
        drawn = np.array([cells.draw(count, rng)[1] for cells in self.grids])
        places = drawn[rng.integers(len(drawn), size=count), np.arange(count)]
        far = rng.random(count) < self.scattered
        places[far] = self.mean + _SCATTER * rng.standard_cauchy((far.sum(), 2))
        return self._anchors(places)

    def anchors(self, points: Floats) -> Floats:
        """For each point: the ridge's crest at its place, then the log density of offering that."""
        return self._anchors(points[:, : len(self.basis)] @ self.plane.axes.T)

    def is_slow(self, draws: Floats) -> bool:
        """Whether shifts moved these draws little, as where the shares are tied to the rest."""
        moved = draws[..., np.append(self.plane.shares, self.plane.followers)].transpose(2, 0, 1)
        return bool(assess(moved).bulk_ess.min() < _LEAST_EFFICIENCY * moved[0].size)

    def residuals(self, draws: Floats) -> Floats:
        """The coordinates that NUTS moves, from the crest. They run along the last axis."""
        points = draws.reshape(-1, draws.shape[-1]).copy()
        points[:, : len(self.basis)] -= self.anchors(points)[:, :-1]
        return np.delete(points.reshape(draws.shape), self.plane.shares, axis=-1)

    def straightened(self, points: Floats) -> Floats:
        """Less the crest's bend, which leaves their places as they are, and keeps volumes."""
        return points - self.anchors(points)[:, :-1] @ self.bending.T

    def narrowed(self, metric: Metric) -> Metric:
        """A metric of the `residuals`, from one of all coordinates."""
        precision = np.linalg.inv(metric.factor @ metric.factor.T)
        covariance = np.linalg.inv(self.embedding.T @ precision @ self.embedding)
        return metric._replace(factor=np.linalg.cholesky(covariance).astype(float))

    def widened(self, metric: Metric) -> Metric:
        """The reverse, with no movement in the plane. Followers come before the shares, so the
        factor stays triangular."""
        factor = np.zeros((len(self.basis),) * 2)
        factor[:, np.delete(np.arange(len(factor)), self.plane.shares)] = (
            self.embedding @ metric.factor
        )
        return metric._replace(factor=factor)

    @property
    def embedding(self) -> Floats:
        """From the `residuals` to the shared coordinates."""
        moves = np.eye(len(self.basis))
        moves[self.plane.shares] -= self.plane.axes
        return np.delete(moves, self.plane.shares, axis=1)

    @property
    def bending(self) -> Floats:
        """From a point of the crest to its bend: how far it lies from a flat plane of places."""
        return np.eye(len(self.basis)) - self.basis[:, :2] @ self.plane.axes

    def _anchors(self, places: Floats) -> Floats:
        nearest = np.clip(places, self.middle - _INSIDE, self.middle + _INSIDE)
        found = [(cells, cells.containing(nearest)) for cells in self.grids]
        modes = np.array([cells.modes_at(chosen, nearest) for cells, chosen in found])
        heights = np.array([cells.log_densities(chosen, nearest) for cells, chosen in found])
        total = np.logaddexp.reduce(heights)
        followers = np.einsum("gs,gsf->sf", np.exp(heights - total), modes)
        inside = np.where((places == nearest).all(axis=1), total - np.log(len(found)), -np.inf)
        outside = -np.log(np.pi * (_SCATTER + np.square(places - self.mean) / _SCATTER)).sum(axis=1)
        offered = np.logaddexp(inside + np.log1p(-self.scattered), outside + np.log(self.scattered))
        return np.column_stack([np.hstack([places, followers]) @ self.basis.T, offered])


def find_ridge(
    density: Density, draws: Floats, plane: Plane, tempering: float = _TEMPERING
) -> Ridge | None:
    """About a few draws of the parameters."""
    if not plane.followers.size:
        return None
    free = np.append(plane.shares, plane.followers)
    coordinates = np.vstack([plane.axes[:, free], np.eye(free.size)[2:]])
    basis, start = np.zeros((plane.axes.shape[1], free.size)), coordinates @ draws[0, free]
    basis[free] = np.linalg.inv(coordinates)
    grids = [grid(conditional(density, x, free, tempering), basis[free], start) for x in draws]
    return Ridge.of(plane, grids, basis)
