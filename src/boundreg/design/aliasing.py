"""Columns of interactions that the rows cannot estimate, as where a cell of a * b is empty."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from boundreg.arrays import Floats
from boundreg.design.evaluation import Labels
from boundreg.design.fixed import Evaluated, FixedTerms
from boundreg.design.matrices import Predictor
from boundreg.design.rows import Rows
from boundreg.design.terms import Term, term_label
from boundreg.errors import plural, some
from boundreg.records import saved_as

# An empty cell leaves only rounding of a column's length. Near misses are refused as collinear.
_EXACT = 1e-10
_ROWS_AT_ONCE = 10_000


@saved_as("aliasing")
@dataclass(frozen=True)
class Aliasing:
    """In the fitted rows, `matrix[dropped]` is `shares @ matrix[kept]`."""

    dropped: list[int]
    kept: list[int]
    shares: Floats
    # The power of two above each dropped column's values, beside which a gap is judged.
    sizes: Floats

    def reduce(self, whole: Predictor) -> Predictor:
        """Without the dropped columns, and with NaN in the rows that would need them."""
        matrix = whole.matrix[self.kept]
        gaps = np.abs(whole.matrix[self.dropped] - self.shares @ matrix)
        if (needing := (gaps > 1e-6 * self.sizes[:, None]).any(axis=0)).any():
            matrix = np.where(needing, np.nan, matrix)
        # Intercepts still add up to one where those dropped are all zero.
        lost = [self.dropped.index(j) for j in whole.intercepts if j in self.dropped]
        intercepts = () if self.shares[lost].any() else whole.intercepts
        return replace(
            whole,
            names=tuple(whole.names[j] for j in self.kept),
            matrix=matrix,
            terms=tuple(whole.terms[j] for j in self.kept),
            intercepts=tuple(self.kept.index(j) for j in intercepts if j in self.kept),
            aliased={j: whole.names[j] for j in self.dropped},
        )


def find_aliasing(predictor: Predictor, interactions: Collection[str]) -> Aliasing | None:
    """The columns of these terms that earlier ones determine: R's choice of what to leave out."""
    size, rows = predictor.matrix.shape
    compact, stride = np.empty((0, size)), -(-rows // _ROWS_AT_ONCE)
    # Scattered rows come first, since a few of them usually show that nothing is aliased.
    for first in range(stride):
        stacked = np.vstack([compact, predictor.matrix[:, first::stride].T])
        compact = np.asarray(np.linalg.qr(stacked, mode="r"))
        reach = np.abs(compact).max(axis=0)
        if ((reach > 1e100) | ((reach > 0) & (reach < 1e-100))).any():
            return None  # Its squares are beyond floating point, for which it will be refused.
        lengths = np.linalg.norm(compact, axis=0)
        if len(compact) == size and (np.abs(np.diag(compact)) > _EXACT * lengths).all():
            return None
    found = {
        j: shares
        for j, shares in dependent_columns(compact, _EXACT)
        if predictor.terms[j] in interactions
    }
    if not found:
        return None
    dropped, kept = list(found), [j for j in range(size) if j not in found]
    fractions, powers = np.frexp(np.abs(predictor.matrix[dropped]).max(axis=1))
    sizes = np.ldexp(np.ceil(fractions), powers)
    return Aliasing(dropped, kept, np.array(list(found.values()))[:, kept], sizes)


def dependent_columns(compact: Floats, tolerance: float) -> Iterator[tuple[int, Floats]]:
    """Each column of which the earlier ones leave less than `tolerance`, and their shares in it."""
    height, size = compact.shape
    lengths = np.linalg.norm(compact, axis=0)
    # Orthonormal rows, and how each is made of the columns.
    basis, recipes, rank = np.empty((size, height)), np.empty((size, size)), 0
    for j, column in enumerate(compact.T):
        along = basis[:rank] @ column
        along += basis[:rank] @ (column - along @ basis[:rank])
        rest, shares = column - along @ basis[:rank], along @ recipes[:rank]
        if (length := np.linalg.norm(rest)) > tolerance * lengths[j]:
            shares[j] = -1
            basis[rank], recipes[rank], rank = rest / length, -shares / length, rank + 1
        else:
            yield j, np.where(np.abs(shares) * lengths > 10 * tolerance * lengths[j], shares, 0)


def explain(
    aliasing: Aliasing,
    whole: Predictor,
    terms: Collection[Term],
    fixed: FixedTerms,
    values: Evaluated,
    rows: Rows,
) -> str:
    owners = {whole.terms[j] for j in aliasing.dropped}
    cells = (c for t in terms if term_label(t) in owners for c in _empty(t, fixed, values, rows))
    listed = some(cells)
    cause = f"no row has {listed}" if listed else "the rows lack some combination of values"
    names = some(repr(whole.names[j]) for j in aliasing.dropped)
    text = (
        f"{cause}, so {plural(len(aliasing.dropped), 'coefficient')} cannot be estimated: {names}. "
        "Such coefficients are NaN, and so are the predictions and effects that need them."
    )
    if aliasing.shares.any():
        shared = np.array(aliasing.kept)[aliasing.shares.any(axis=0)]
        text += (
            f" They also change the meaning of {some(repr(whole.names[j]) for j in shared)}: "
            "compare cells with predict() or effects()."
        )
    return text


def _empty(term: Term, fixed: FixedTerms, values: Evaluated, rows: Rows) -> Iterator[str]:
    """The first few combinations of a term's factors that no row has."""
    factors = {part: fixed.factors[part] for part in term if part in fixed.factors}
    if len(factors) < 2:
        return
    codes = [
        factor.codes(value, rows) if isinstance(value := values[part], Labels) else value
        for part, factor in factors.items()
    ]
    shape = [len(factor.levels) for factor in factors.values()]
    filled = np.zeros(shape, bool)
    filled[tuple(np.asarray(own, np.int64) for own in codes)] = True
    for cell in np.argwhere(~filled)[:6]:
        pairs = zip(factors.values(), cell, strict=True)
        yield "(" + ", ".join(f"{factor.name} = {factor.levels[k]}" for factor, k in pairs) + ")"
