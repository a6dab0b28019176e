"""The log density at proposed points: exact or, with many rows, condensed and checked."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Floats
from boundreg.numerics.threads import in_parallel, slices
from boundreg.target.condensed import Condensed, Expansion
from boundreg.target.objective import Density

# From a count and a generator to so many points, and the log density of proposing each.
Proposer = Callable[[int, np.random.Generator], tuple[Floats, Floats]]

# Up to this `Density.cost`, about 23,000 rows of the default family, exact passes take seconds.
MOST_EXACT_COST = 1_200_000
# An error in the log density with this SD moves no posterior mean by more than as many SDs.
LARGEST_ERROR = 0.03
# A point with a larger error than this is evaluated exactly, unless its weight is negligible.
_DOUBTFUL, _NEGLIGIBLE = 0.05, 6.0
_PROBES, _TESTS, _CHECKS = 8, 400, 32
_FIRST_ROWS, _ROWS_FOR_A_PARAMETER, _FIRST_POINTS, _MOST_POINTS = 400, 20, 16, 700


@dataclass(frozen=True)
class Heights:
    density: Density
    condensed: Condensed | None = None

    def __post_init__(self) -> None:
        self.density.terms(0)  # built once, before the threads all ask for it

    @property
    def rows(self) -> int:
        """The cost of a point."""
        return (self.condensed or self.density.likelihood).rows

    def at(self, points: Floats, log_proposal: Floats) -> Floats:
        if self.condensed is None:
            return self.density.values(points)
        values, errors = self.condensed.values_and_errors(points)
        with np.errstate(invalid="ignore"):
            log_weights = values - log_proposal
            negligible = log_weights + 3 * errors < np.nanmedian(log_weights) - _NEGLIGIBLE
        doubtful = ~(errors < _DOUBTFUL) & ~negligible
        values[doubtful] = self.density.values(points[doubtful])
        return values

    def error(self, points: Floats, values: Floats, rng: np.random.Generator) -> float:
        """The SD of the error in `values`, from exact passes at some of these posterior draws."""
        some = rng.choice(len(points), _CHECKS)
        return float(np.std(_exact(self.density, points[some]) - values[some], ddof=1))


def heights_of(
    density: Density, centre: Floats, propose: Proposer, rng: np.random.Generator
) -> Heights:
    """With as few rows as are accurate where `propose` and the posterior meet."""
    if density.cost(0) <= MOST_EXACT_COST:
        return Heights(density)
    probes, _ = _typical(propose, _PROBES, rng)
    expansion, (tests, log_proposal) = Expansion(density, centre, probes), propose(_TESTS, rng)
    rows, wanted = _FIRST_ROWS + _ROWS_FOR_A_PARAMETER * density.size, _FIRST_POINTS
    points, values = np.empty((0, density.size)), np.empty(0)
    while 6 * rows < density.likelihood.rows:
        more, _ = _typical(propose, wanted - len(points), rng)
        points, values = np.vstack([points, more]), np.append(values, _exact(density, more))
        known = np.isfinite(values)
        condensed = expansion.condensed(rows, points[known], values[known], rng)
        found, errors = condensed.values_and_errors(tests)
        matters = found - log_proposal > np.nanmedian(found - log_proposal) - 2
        if matters.any() and np.quantile(errors[matters], 0.95) < _DOUBTFUL / 2:
            return Heights(density, condensed)
        rows, wanted = 2 * rows, min(3 * wanted, _MOST_POINTS)
    return Heights(density)


def _typical(propose: Proposer, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Without the tenth that lie furthest out, where the posterior has no mass."""
    points, log_densities = propose(count + count // 9 + 1, rng)
    kept = np.argsort(-log_densities)[:count]
    return points[kept], log_densities[kept]


def _exact(density: Density, points: Floats) -> Floats:
    density.terms(0)  # built once, before the threads all ask for it
    parts = in_parallel(lambda some: density.values(points[some]), slices(len(points), 4))
    return np.concatenate([np.empty(0), *parts])
