"""related={"species": matrix}: a grouping's effects have the covariance sd² matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from boundreg import limits
from boundreg.arrays import Floats, Ints
from boundreg.design.columns import Values, factorize
from boundreg.design.labels import match_labels, near_matches
from boundreg.design.relationships import Relationships
from boundreg.design.structures.base import Structure
from boundreg.errors import InputError, plural, some
from boundreg.numerics.precision_root import PrecisionRoot
from boundreg.records import saved_as

# Relative to its row's diagonal, an entry of the root that only rounding leaves.
_ROUNDING = 1e-11


@saved_as("related")
@dataclass(frozen=True, eq=False, kw_only=True)
class Related(Structure):
    """R is the matrix over its mean variance, so that priors and starts ignore its units."""

    relationships: Relationships
    # Each level's place in the matrix: the fitted ones, and then any new ones, with -1 if absent.
    places: Ints

    @classmethod
    def among(cls, groups: Structure, relationships: Relationships) -> Self:
        """The same groups as an independent structure has, with their covariance known."""
        name, ((labels, _),) = groups.label, groups.grouping.steps
        remedy = "Fit a part of the data."
        limits.enforce(f"related levels of {name!r}", len(labels), limits.RELATED_LEVELS, remedy)
        places = match_labels(labels, relationships.labels, name)
        if lacking := list(compress(labels, places < 0)):
            raise InputError(
                f"related[{name!r}] lacks {plural(len(lacking), 'level')} of {name!r}: "
                f"{some(map(repr, lacking))}. Add a row and a column for each, or drop their rows "
                f"from the data.{near_matches(lacking, relationships.labels)}"
            )
        if twins := list(compress(labels, np.bincount(places)[places] > 1)):
            raise InputError(
                f"The levels {some(map(repr, twins))} of {name!r} share a label of "
                f"related[{name!r}]. Write them alike in the data and the matrix."
            )
        return cls(
            grouping=groups.grouping,
            correlated=groups.correlated,
            relationships=relationships,
            places=places,
        )

    def locate(self, columns: Mapping[str, Values]) -> tuple[Self, Ints | None]:
        if (codes := self.grouping.codes(columns)) is None:
            return self, None
        own, labels = factorize(columns[self.label])
        found = np.append(match_labels(labels, self.relationships.labels, self.label), -1)
        places = np.full(codes.max(initial=len(self.levels) - 1) + 1, -1)
        places[codes], places[: len(self.levels)] = found[own], self._fitted
        return replace(self, places=places), codes

    def unknown_groups(self, codes: Ints) -> Ints:
        return np.where(self.places[codes] < 0, codes, -1)

    @property
    def name(self) -> str:
        return f"related, {super().name}"

    @property
    def words(self) -> str:
        return "with a known covariance"

    @cached_property
    def unit(self) -> float:
        return float(np.sqrt(self.relationships.matrix[self._fitted, self._fitted].mean()))

    def includes(self, other: Structure) -> bool:
        return (
            isinstance(other, Related)
            and self.levels == other.levels
            and np.allclose(self._among_fitted, other._among_fitted)
        )

    @cached_property
    def root(self) -> PrecisionRoot:
        """The inverse of R's Cholesky factor. Unrelated families leave it sparse."""
        inverse = self._whitened(np.eye(len(self.levels)))
        rows, columns = np.nonzero(np.abs(inverse) > _ROUNDING * np.diag(inverse)[:, None])
        starts = np.searchsorted(rows, np.arange(len(inverse) + 1))
        return PrecisionRoot(starts, columns.copy(), inverse[rows, columns], np.zeros_like(rows))

    def level_patterns(self) -> list[Any]:
        return [self._among_fitted]

    def forecast(
        self, codes: Ints, effects: Floats, dependence: Floats | None
    ) -> tuple[Floats, Floats]:
        """With n the new levels and f the fitted: R_nf R_ff⁻¹ b, and R_nn − R_nf R_ff⁻¹ R_fn."""
        shared = self._whitened(self._between(np.arange(len(self.levels)), codes))
        weights, places = self._whitened(shared, transposed=True), self.places[codes]
        variances = self.relationships.matrix[places, places] / self.unit**2
        shares = np.where(places < 0, 1, variances) - np.square(shared).sum(axis=0)
        return np.tensordot(weights.T, effects, 1), np.maximum(shares, 0)[:, None]

    def draw(
        self, codes: Ints, noise: Floats, effects: Floats | None, dependence: Floats | None
    ) -> Floats:
        drawn, tied = noise.copy(), self.places[codes] >= 0
        codes = codes[tied]
        covariance, means = self._between(codes, codes), np.zeros(1)
        if effects is not None:
            shared = self._whitened(self._between(np.arange(len(self.levels)), codes))
            covariance -= shared.T @ shared
            means = self.forecast(codes, effects, dependence)[0]
        sizes, axes = np.linalg.eigh(covariance)
        drawn[tied] = means + np.tensordot(axes * np.sqrt(np.maximum(sizes, 0)), noise[tied], 1)
        return drawn

    @property
    def _fitted(self) -> Ints:
        return self.places[: len(self.levels)]

    @property
    def _among_fitted(self) -> Floats:
        return self._between(*[np.arange(len(self.levels))] * 2)

    def _between(self, first: Ints, second: Ints) -> Floats:
        """A part of R. A level that the matrix lacks is related to none."""
        rows, columns = self.places[first][:, None], self.places[second]
        part = self.relationships.matrix[rows, columns] / self.unit**2
        return np.where((rows >= 0) & (columns >= 0), part, 0.0)

    @cached_property
    def _cholesky(self) -> Floats:
        return np.linalg.cholesky(self._among_fitted).astype(np.float64, copy=False)

    def _whitened(self, right: Floats, *, transposed: bool = False) -> Floats:
        from scipy.linalg import solve_triangular

        return solve_triangular(self._cholesky, right, int(transposed), lower=True)
