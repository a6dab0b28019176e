"""A design matrix that holds a factor of many levels as one code for each data row.

It stands in for the dense array, (columns, rows). Indexing and the products that fits repeat keep
it small. Anything else gets the dense array, and is right at the usual cost.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from boundreg.arrays import Flags, Floats, Ints


class _LikeAnArray(NDArrayOperatorsMixin):
    ndim, dtype = 2, np.dtype(np.float64)

    @property
    def array(self) -> Floats:
        raise NotImplementedError

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.array, dtype, copy=copy)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Python and libraries ask for these to learn what an object is.
            raise AttributeError(name)
        return getattr(self.array, name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **options: Any) -> Any:
        if method == "__call__" and not options:
            match ufunc, given:
                case np.matmul, (np.ndarray() as vectors, Coded() as matrix):
                    return matrix.combined(vectors)
                case np.matmul, (_Transposed(matrix), np.ndarray(ndim=1 | 2) as vectors):
                    return matrix.combined(vectors.T).T
                case np.matmul, (Coded() as matrix, np.ndarray(ndim=1) as weights):
                    return matrix.sums(weights)
                case np.matmul, (Coded() as matrix, _Transposed(other)):
                    return matrix.cross_products(other)
                case np.multiply, (Coded() as matrix, np.ndarray(ndim=1) as weights):
                    dense, values = matrix.dense * weights, matrix.values * weights
                    return replace(matrix, dense=dense, values=values)
        arrays = (own.array if isinstance(own, _LikeAnArray) else own for own in given)
        return getattr(ufunc, method)(*arrays, **options)


@dataclass(frozen=True, eq=False)
class Coded(_LikeAnArray):
    columns: int
    # The ordinary columns, and their places among all.
    dense: Floats
    places: Ints
    # In each band of the other columns, data row i has values[band, i] in the column
    # codes[band, i], and 0 in the rest. No two bands share a column, and all is finite.
    codes: Ints
    values: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return self.columns, self.codes.shape[1]

    def __len__(self) -> int:
        return self.columns

    def __iter__(self) -> Iterator[Floats]:
        return map(self._column, range(self.columns))

    @property
    def T(self) -> Any:
        return _Transposed(self)

    @cached_property
    def array(self) -> Floats:
        whole = np.zeros(self.shape)
        whole[self.places] = self.dense
        whole[self.codes, np.arange(self.shape[1])] = self.values
        return whole

    def __getitem__(self, key: Any) -> Any:
        match key:
            case int() | np.integer():
                return self._column(range(self.columns)[key])
            case slice():
                return self._columns(np.arange(self.columns)[key])
            case list([first, *_]) if type(first) is int and (np.diff([-1, *key]) > 0).all():
                return self._columns(np.array(key))
            case (slice() as columns, slice() | np.ndarray(ndim=1) as rows):
                parts = {name: getattr(self, name)[:, rows] for name in _BY_ROW}
                return replace(self, **parts)[columns]
        return self.array[key]

    def take(self, rows: Ints, axis: int) -> Any:
        if axis != 1:
            return self.array.take(rows, axis)
        return replace(self, **{name: getattr(self, name).take(rows, 1) for name in _BY_ROW})

    def _column(self, j: int) -> Floats:
        for own in np.flatnonzero(self.places == j):
            return self.dense[own]
        return np.where(self.codes == j, self.values, 0).sum(axis=0)

    def _columns(self, chosen: Ints) -> Any:
        if np.array_equal(chosen, np.arange(self.columns)):
            return self
        moved = np.full(self.columns, -1)
        moved[chosen] = np.arange(len(chosen))
        kept, codes = moved[self.places] >= 0, moved[self.codes]
        dense, places, bands = self.dense[kept], moved[self.places][kept], (codes >= 0).any(axis=1)
        if not bands.any():
            whole = np.zeros((len(chosen), self.shape[1]))
            whole[places] = dense
            return whole
        codes, values = codes[bands], self.values[bands] * (codes[bands] >= 0)
        # A row whose column has gone holds a 0 in another of its band.
        codes = np.where(codes < 0, codes.max(axis=1, keepdims=True), codes)
        return Coded(len(chosen), dense, places, codes, values)

    def combined(self, vectors: Floats) -> Floats:
        """`vectors @ matrix`."""
        # With the data rows first, each looks up one contiguous run of coefficients.
        by_column = np.moveaxis(vectors, -1, 0)
        found = np.tensordot(self.dense.T, by_column[self.places], 1)
        for codes, values in zip(self.codes, self.values, strict=True):
            found += by_column[codes] * values.reshape(-1, *[1] * (vectors.ndim - 1))
        return np.moveaxis(found, 0, -1)

    def sums(self, weights: Floats) -> Floats:
        """`matrix @ weights`."""
        found = np.bincount(self.codes.ravel(), (self.values * weights).ravel(), self.columns)
        found[self.places] = self.dense @ weights
        return np.asarray(found, np.float64)

    def cross_products(self, other: "Coded") -> Floats:
        """`matrix @ other.T`."""
        found = np.zeros((self.columns, other.columns))
        for codes, values in zip(other.codes, other.values, strict=True):
            cells, products = self.codes * other.columns + codes, self.values * values
            found += np.bincount(cells.ravel(), products.ravel(), found.size).reshape(found.shape)
        for place, column in zip(other.places, other.dense, strict=True):
            found[:, place] = self.sums(column)
        for place, column in zip(self.places, self.dense, strict=True):
            found[place] = other.sums(column)
        return found


_BY_ROW = ("dense", "codes", "values")


@dataclass(frozen=True, eq=False)
class _Transposed(_LikeAnArray):
    matrix: Coded

    @property
    def array(self) -> Floats:
        return self.matrix.array.T

    def __getitem__(self, key: Any) -> Any:
        return self.array[key]

    def __len__(self) -> int:
        return self.matrix.shape[1]


def stacked(matrices: Sequence[Any]) -> Any:
    """`np.vstack`, for matrices of which some are coded."""
    starts = np.cumsum([0, *map(len, matrices)])
    parts = [own if isinstance(own, Coded) else _without_bands(own) for own in matrices]
    return Coded(
        int(starts[-1]),
        np.vstack([part.dense for part in parts]),
        np.concatenate([part.places + at for part, at in zip(parts, starts, strict=False)]),
        np.vstack([part.codes + at for part, at in zip(parts, starts, strict=False)]),
        np.vstack([part.values for part in parts]),
    )


def _without_bands(matrix: Floats) -> Coded:
    none = np.empty((0, matrix.shape[1]))
    return Coded(len(matrix), matrix, np.arange(len(matrix)), none.astype(np.int64), none)


def held_arrays(matrix: Any) -> list[np.ndarray]:
    """Arrays over the data rows that together say all that the matrix does."""
    if isinstance(matrix, Coded):
        return [*matrix.dense, *matrix.codes, *matrix.values]
    return list(matrix)


def missing_rows(matrix: Any) -> Flags:
    """Which data rows hold a NaN."""
    return np.zeros(matrix.shape[1], bool) if isinstance(matrix, Coded) else np.isnan(matrix).any(0)
