"""Ordinary terms as columns of a matrix, coded so that factors do not overlap each other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations, product
from math import prod
from typing import Any

import numpy as np

from boundreg.arrays import Floats
from boundreg.design.evaluation import Labels, as_labels, evaluate
from boundreg.design.expressions import ColumnExpression
from boundreg.design.factors import Factor, learn_factor
from boundreg.design.rows import Rows
from boundreg.design.terms import Term, term_label
from boundreg.design.transforms import Basis
from boundreg.numerics.coded import Coded, stacked
from boundreg.records import saved_as

Evaluated = Mapping[ColumnExpression, Floats | Basis | Labels]
# A product of expressions, each with whether it is a factor that has a column for every level.
_Piece = dict[ColumnExpression, bool]
# A factor is held as codes from so many columns on, in a matrix of so many cells.
_CODED_COLUMNS, _CODED_CELLS = 50, 200_000


@saved_as("fixed terms")
@dataclass(frozen=True)
class FixedTerms:
    names: tuple[str, ...]
    terms: tuple[str, ...]
    intercepts: tuple[int, ...]
    factors: Mapping[ColumnExpression, Factor]
    pieces: tuple[_Piece, ...]
    indicators: frozenset[str]

    def matrix(self, values: Evaluated, rows: Rows, spare: int = 0) -> Any:
        """The columns, and room for `spare` more. Without those, it may be `Coded`."""
        large = not spare and len(self.names) * len(rows) >= _CODED_CELLS
        if large and any(map(self._coded_part, self.pieces)):
            return stacked([self._matrix_of(piece, values, rows) for piece in self.pieces])
        matrix = np.empty((len(self.names) + spare, len(rows)))
        self.fill(matrix, values, rows)
        return matrix

    def _coded_part(self, piece: _Piece) -> ColumnExpression | None:
        """A factor with many columns, of which no level is in more than one."""
        for part, full in piece.items():
            factor = self.factors.get(part)
            if factor is None or len(factor.levels) <= _CODED_COLUMNS:
                continue
            if full or np.count_nonzero(factor.contrasts, axis=0).max() == 1:
                return part
        return None

    def _matrix_of(self, piece: _Piece, values: Evaluated, rows: Rows) -> Any:
        sizes = [len(_names(part, full, values, self.factors)) for part, full in piece.items()]
        coded = self._coded_part(piece)
        others = {part: full for part, full in piece.items() if part != coded}
        count = prod(n for part, n in zip(piece, sizes, strict=True) if part != coded)
        products = np.empty((count, len(rows)))
        replace(self, pieces=(others,)).fill(products, values, rows)
        if coded is None or not isinstance(labels := values[coded], Labels):
            return products
        coding = self.factors[coded].coding(full=piece[coded])[1]
        levels = self.factors[coded].codes(labels, rows)
        # The piece's columns: one line for each product of the other parts, along the factor's.
        grid = np.arange(prod(sizes)).reshape(sizes, order="F")
        lines = np.moveaxis(grid, list(piece).index(coded), -1).reshape((count, -1), order="F")
        codes = lines[:, np.abs(coding).argmax(axis=0)].take(levels, axis=1)
        products *= coding.sum(axis=0)[levels]
        return Coded(grid.size, products[:0], np.arange(0), codes, products)

    def fill(self, matrix: Floats, values: Evaluated, rows: Rows) -> None:
        """Write the columns into the first rows of `matrix`."""
        targets = iter(matrix)
        for piece in self.pieces:
            parts = [self._columns(part, full, values[part], rows) for part, full in piece.items()]
            for first, *others in _combinations(parts or [[np.float64(1)]]):
                target = next(targets)
                target[:] = first
                if others:
                    _multiply(target, others, term_label(tuple(piece)), rows)

    def _columns(
        self, part: ColumnExpression, full: bool, value: Floats | Basis | Labels, rows: Rows
    ) -> Floats:
        if isinstance(value, Labels):
            factor = self.factors[part]
            return np.take(factor.coding(full=full)[1], factor.codes(value, rows), axis=1)
        if isinstance(value, Basis):
            return value.matrix
        # Of numbers, only a boolean is ever coded in full.
        return np.array([1 - value, value]) if full else value[np.newaxis]


def _multiply(target: Floats, others: Sequence[Floats], label: str, rows: Rows) -> None:
    with np.errstate(all="ignore"):
        for other in others:
            target *= other
    rows.require_finite(label, target, "Rescale its columns.")


def evaluate_terms(terms: Sequence[Term], rows: Rows) -> Evaluated:
    values, width = {}, 0
    for part in dict.fromkeys(chain(*terms)):
        values[part] = value = evaluate(part, rows)
        width += len(value.names) if isinstance(value, Basis) else 1
        rows.allow_columns(width)
    return values


def learn_fixed(terms: Sequence[Term], values: Evaluated, rows: Rows) -> FixedTerms:
    factors = {
        part: learn_factor(part, labels)
        for part, value in values.items()
        if (labels := as_labels(part, value, rows))
    }
    names: list[str] = []
    owners: list[str] = []
    intercepts: tuple[int, ...] = ()
    pieces: list[_Piece] = []
    indicators: set[str] = set()
    spanned: set[frozenset[ColumnExpression]] = set()
    for term in terms:
        # What a term spans is all in the matrix in the end, so this bounds the search below.
        rows.allow_columns(prod(len(_names(part, True, values, factors)) for part in term))
        for piece in _merge(_new_pieces(term, factors, spanned)):
            parts = [_names(part, full, values, factors) for part, full in piece.items()]
            start = len(names)
            names += [":".join(combination) or "Intercept" for combination in _combinations(parts)]
            owners += [term_label(term)] * (len(names) - start)
            if all(piece.values()):
                intercepts = tuple(range(start, len(names)))
            if piece.keys() <= factors.keys():
                indicators.update(names[start:])
            pieces.append(piece)
        rows.allow_columns(len(names))
    return FixedTerms(
        tuple(names), tuple(owners), intercepts, factors, tuple(pieces), frozenset(indicators)
    )


def _combinations(parts: Sequence) -> Iterator[tuple]:
    """One item from each part, the first part changing fastest, as in R."""
    return (combination[::-1] for combination in product(*parts[::-1]))


def _names(
    part: ColumnExpression,
    full: bool,
    values: Evaluated,
    factors: Mapping[ColumnExpression, Factor],
) -> list[str]:
    value = values[part]
    if isinstance(value, np.ndarray) and not (full and part in factors):
        return [part.label]
    suffixes = value.names if isinstance(value, Basis) else factors[part].coding(full=full)[0]
    return [f"{part.label}[{suffix}]" for suffix in suffixes]


def _new_pieces(
    term: Term,
    factors: Mapping[ColumnExpression, Factor],
    spanned: set[frozenset[ColumnExpression]],
) -> list[_Piece]:
    """A factor spans a constant and its contrasts, so a:b spans 1, a, b and a:b in contrasts.

    Return those that no earlier term spans, smallest first, and add them to `spanned`.
    """
    optional = [part for part in term if part in factors]
    pieces = []
    for size in range(len(optional) + 1):
        for kept in combinations(optional, size):
            piece = {part: False for part in term if part in kept or part not in factors}
            if frozenset(piece) not in spanned:
                spanned.add(frozenset(piece))
                pieces.append(piece)
    return pieces


def _merge(pieces: list[_Piece]) -> list[_Piece]:
    """Join each piece p to a piece p:contrasts(f), as p:f with a column for every level of f."""
    merged: list[_Piece] = []
    for piece in pieces:
        while match := _one_factor_smaller(piece, merged):
            smaller, extra = match
            merged.remove(smaller)
            piece = {**piece, extra: True}
        merged.append(piece)
    return sorted(merged, key=len)


def _one_factor_smaller(
    piece: _Piece, earlier: list[_Piece]
) -> tuple[_Piece, ColumnExpression] | None:
    for other in earlier:
        if len(other) == len(piece) - 1 and other.items() <= piece.items():
            (extra,) = piece.keys() - other.keys()
            if not piece[extra]:
                return other, extra
    return None
