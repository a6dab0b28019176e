"""The scoring step of `variances`, where the mean has random effects or smooths.

E = [X Z] holds the columns of the coefficients and the effects, B = Eᵀ W E, and Γ is the covariance
of the errors in both, from Henderson's equations. Then P E = W E R with R = I − Γ B, and a variance
or covariance of the effects has Vₖ = E Gₖ Eᵀ.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, solve_triangular

from boundreg.arrays import Flags, Floats
from boundreg.design import RandomBlock
from boundreg.fitting.small_sample.rows import WorkingRows
from boundreg.fitting.small_sample.variances import (
    Step,
    Variances,
    cross_products,
    dispersion_step,
    inverse,
    leverages,
    traces_of_products,
)
from boundreg.model.layout import Layout
from boundreg.model.points import Points

# The largest terms are taken to have known variances until the rest have at most so many effects.
_MOST_EFFECTS = 300
# Below so many elements, a dense matrix is quicker than a sparse one.
_SMALL = 100_000
# The doubt, or one over the degrees of freedom, beyond which a scoring step means nothing.
_TOO_DOUBTFUL = 0.5


class VarianceTerm(NamedTuple):
    block: RandomBlock
    # At each point, a matrix F whose F Fᵀ is the covariance of a level's effects.
    factors: Floats
    # At each point, the parameters of the root of the levels' precision: (parameters, points).
    dependence: Floats

    @property
    def factor(self) -> Floats:
        return self.factors[0]

    @property
    def size(self) -> int:
        return len(self.block.levels) * len(self.factor)

    def precision(self) -> Any:
        """Of the standard effects, level after level."""
        if (root := self.block.structure.root) is None:
            return sparse.eye_array(self.size, format="csr")
        matrix = root.matrix(self.dependence[:, 0])
        return sparse.kron(matrix.T @ matrix, sparse.eye_array(len(self.factor)), format="csr")

    def between_levels(self) -> tuple[Floats, list[Floats]]:
        """A root L of the levels' covariance R = L Lᵀ, and R's slopes along its parameters."""
        if (root := self.block.structure.root) is None:
            return np.eye(len(self.block.levels)), []
        at = self.dependence[:, 0]
        lower = solve_triangular(root.matrix(at).toarray(), np.eye(root.size), lower=True)
        halves = [-lower @ (root.matrix(at, k) @ lower) @ lower.T for k in range(at.size)]
        return lower, [half + half.T for half in halves]

    def columns(self) -> Any:
        """Z, as (effects, rows), level after level."""
        values, width = self.block.values, len(self.factor)
        assert self.block.codes is not None
        places = self.block.codes[:, None] * width + np.arange(width)
        starts = np.arange(values.shape[1] + 1) * width
        shape = self.size, values.shape[1]
        return sparse.csc_array((values.T.ravel(), places.ravel(), starts), shape=shape)

    def entries(self) -> list[tuple[int, int]]:
        """The entries of the covariance that are estimated. A smooth's is taken as known."""
        if not self.block.has_groups:
            return []
        _, rows, columns = np.nonzero(self.block.structure.basis(len(self.factor)))
        return list(zip(rows.tolist(), columns.tolist(), strict=True))

    def is_held(self, column: int) -> bool:
        """Whether the fit has stopped at a boundary, where the likelihood still has a slope."""
        sds = np.linalg.norm(self.factor, axis=1)
        if not self.block.structure.correlated:
            return bool(sds[column] == 0)
        return not sds.all() or abs(np.linalg.det(self.factor / sds[:, None])) < 1e-3


def terms_of(layout: Layout, points: Points, rows: int) -> list[VarianceTerm]:
    """The mean's terms at the first point, in the working units."""
    return [
        VarianceTerm(
            replace(entry.block, values=entry.values[:, :rows]),
            np.linalg.solve(entry.to_user, np.moveaxis(points.factors[entry.key], -1, 0)).astype(
                float
            ),
            points.dependence.get(entry.key, np.empty((0, 1))),
        )
        for entry in layout.blocks
        if entry.key[0] == "mean"
    ]


def log_variances(layout: Layout, points: Points, steps: Floats) -> Iterator[tuple[Floats, float]]:
    """Each variance that is not held: its logarithm at the points, and that logarithm's step.

    Likewise each parameter that ties levels together, on its own scale.
    """
    remaining = iter(steps)
    for term in split_by_size(terms_of(layout, points, 0))[0]:
        for (i, j), step in zip(term.entries(), remaining, strict=False):
            if i == j and not term.is_held(i):
                values = np.square(term.factors[:, i]).sum(axis=1)
                yield np.log(values), float(np.log1p(max(step, 0) / values[0]))
        for values, step in zip(term.dependence, remaining, strict=False):
            yield values, float(np.clip(step, -1, 1))


def split_by_size(terms: list[VarianceTerm]) -> tuple[list[VarianceTerm], list[VarianceTerm]]:
    """The terms with few effects, and the others."""
    ordered = sorted(terms, key=lambda term: term.size)
    few = int((np.cumsum([term.size for term in ordered]) <= _MOST_EFFECTS).sum())
    return ordered[:few], ordered[few:]


def of_grouped_rows(
    design: Floats,
    dispersion: Floats,
    terms: list[VarianceTerm],
    rows: WorkingRows,
    scores: Floats,
    repeats: Floats,
) -> Variances:
    """θ is the dispersion's coefficients, which may be none, then the `entries` of the few."""
    few, many = split_by_size(terms)
    size, weights = len(design), rows.weight * repeats
    whole = sparse.vstack([sparse.csc_array(design), *(t.columns() for t in few)], format="csr")
    products = cross_products(whole, weights) - _absorbed(whole, many, weights)
    if np.prod(whole.shape) < _SMALL:
        whole = whole.toarray()
    roots = (np.kron(term.between_levels()[0], term.factor) for term in few)
    root = block_diag(np.eye(size), *roots)
    listed = list(_patterns(few, size, len(products)))
    patterns = np.reshape([pattern for pattern, _ in listed], (-1, *products.shape))
    effects = Effects(whole, size, root, patterns, np.array([held for _, held in listed], bool))
    alone, both, covariance = effect_steps(effects, products, dispersion, rows, scores, repeats)
    if both and any(term.block.follows_rows for term in few):
        # Effects that follow the rows can stand in for a dispersion, which is then taken as known.
        doubts = inverse(both.information).diagonal()[: len(dispersion)]
        if rows.held.any() or not 0 < doubts.min() <= doubts.max() < _TOO_DOUBTFUL:
            return alone.solved(covariance)
    return (both or alone).solved(covariance)


class Effects(NamedTuple):
    """`root` and `held` may have a leading axis, one for each feature of `fit_many`."""

    # E, whose first `size` columns are X's, and the root of its prior covariance, 1 for those.
    columns: Any
    size: int
    root: Floats
    # Each Gₖ, and whether its θ is held at a boundary.
    patterns: Floats
    held: Flags


def effect_steps(
    effects: Effects,
    products: Floats,
    dispersion: Floats,
    rows: WorkingRows,
    scores: Floats,
    repeats: Floats,
) -> tuple[Step, Step | None, Floats]:
    """From B: the step of the effects' θ, that with any dispersion's before them, and the
    covariance of the coefficients."""
    whole, size, root, patterns, held = effects
    unit = np.eye(whole.shape[0])
    system = root.mT @ products @ root + unit * (np.arange(len(unit)) >= size)
    covariance = root @ inverse(system) @ root.mT
    # The same with the coefficients known, which is how ML sees it.
    given = root[..., size:] @ inverse(system[..., size:, size:]) @ root[..., size:].mT
    rest = (unit - covariance @ products)[..., None, :, :]
    plain = (products - products @ given @ products)[..., None, :, :]
    pulls = (whole @ (scores * repeats)[..., None])[..., None, :, :]
    turned = patterns @ (products[..., None, :, :] @ rest)
    traces = (patterns * plain).sum(axis=(-2, -1))
    step = Step(
        rest[..., :size, :] @ patterns @ rest[..., :size, :].mT,
        np.zeros_like(traces),
        traces_of_products(turned, turned),
        traces - turned.trace(axis1=-2, axis2=-1),
        ((pulls.mT @ patterns @ pulls)[..., 0, 0] - traces) * held,
    )
    joined = None
    if len(dispersion):
        absorbed = leverages(whole, rows.weight, given)
        first, own = dispersion_step(whole, dispersion, rows, repeats, covariance, absorbed)
        first = first._replace(derivatives=first.derivatives[..., :size, :size])
        joined = _joined(first, step, traces_of_products(rest.mT @ own @ rest, patterns))
    return step, joined, covariance[..., :size, :size]


def _root(term: VarianceTerm) -> Any:
    return sparse.kron(sparse.eye_array(len(term.block.levels)), term.factor, format="csr")


def _absorbed(whole: Any, many: list[VarianceTerm], weights: Floats) -> Floats | float:
    """What terms of known variance take from the cross-products, by Woodbury's identity."""
    if not many:
        return 0.0
    from scipy.sparse.linalg import LinearOperator, cg, splu

    standard = sparse.vstack([_root(term).T @ term.columns() for term in many], format="csr")
    weighted = standard * weights
    prior = sparse.block_diag([term.precision() for term in many], format="csr")
    data, shared = weighted @ standard.T, (weighted @ whole.T).tocsc()
    system = (data + prior).tocsr()
    # Crossed terms would fill a factorisation in, where conjugate gradients stay sparse.
    simpler = splu((sparse.diags_array(data.diagonal()) + prior).tocsc())
    scaling = LinearOperator(system.shape, simpler.solve)
    found = np.array(
        [
            shared.T @ cg(system, shared[:, [j]].toarray()[:, 0], rtol=1e-10, M=scaling)[0]
            for j in range(shared.shape[1])
        ]
    )
    return (found + found.T) / 2


def _patterns(terms: list[VarianceTerm], first: int, size: int) -> Iterator[tuple[Floats, bool]]:
    """Each Gₖ, and whether its θ is held at a boundary."""
    for term in terms:
        (lower, slopes), unit = term.between_levels(), np.eye(len(term.factor))
        parts = [(lower @ lower.T, np.outer(unit[i], unit[j])) for i, j in term.entries()]
        parts += [(slope, term.factor @ term.factor.T) for slope in slopes]
        held = [term.is_held(i) for i, _ in term.entries()] + [False] * len(slopes)
        for (between, within), is_held in zip(parts, held, strict=True):
            pattern = np.kron(between, (within + within.T) / 2)
            yield np.pad(pattern, (first, size - first - term.size)), is_held
        first += term.size


def _joined(first: Step, second: Step, cross: Floats) -> Step:
    return Step(
        np.concatenate([first.derivatives, second.derivatives], axis=-3),
        np.append(first.typical, second.typical, axis=-1),
        np.block([[first.information, cross], [cross.mT, second.information]]),
        np.append(first.bias, second.bias, axis=-1),
        np.append(first.score, second.score, axis=-1),
    )
