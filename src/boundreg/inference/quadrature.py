"""The marginal likelihood by quadrature, for one grouping factor with one or two effects.

Under a mixture a group's effect has a sharp peak on a broad base, or several peaks, which defeats
the Laplace approximation and Gauss-Hermite rules alike. This grid is even in asinh of the distance
from the group's conditional mean: fine at the peak, and still reaching across the whole prior.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from boundreg.arrays import Floats, summed
from boundreg.inference.marginal import Block, Marginal
from boundreg.model.objective import Objective
from boundreg.numerics.threads import in_parallel, slices

MOST_DIMENSIONS = 2
# Nodes along each axis, coarsest first, by the number of dimensions.
_GRIDS = {1: (41, 81, 161, 321, 641), 2: (21, 31, 45, 65)}
_PRIOR_REACH = 6.0
_PIECE = 200_000


class Quadrature(Marginal):
    def __init__(self, objective: Objective, blocks: Sequence[Block]) -> None:
        super().__init__(objective, blocks)
        self._codes, levels, rows = blocks[0].codes, blocks[0].levels, objective.rows
        places = self._codes, np.arange(rows)
        self._by_group = sparse.csr_array((objective.weights, places), (levels, rows))
        ends = np.cumsum([len(block.values) for block in blocks])
        self._columns = [
            slice(end - len(b.values), end) for b, end in zip(blocks, ends, strict=True)
        ]
        self._centres = np.zeros((levels, ends[-1]))
        self._roots = np.tile(np.eye(ends[-1]), (levels, 1, 1))
        self._grids = list(_GRIDS[ends[-1]])

    def refine(self) -> bool:
        """Move to a finer grid, if there is one."""
        finer = self._grids[1:]
        self._grids = finer or self._grids
        return bool(finer)

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        for _ in range(12):
            nodes, log_weights = self._grid()
            pieces = slices(nodes.shape[2], _PIECE // self.objective.rows)

            def values(piece: slice, nodes: Floats = nodes) -> Floats:
                return self._by_group @ self._at_nodes(x, nodes[..., piece], [()])[()]

            log_weights += np.nan_to_num(np.hstack(in_parallel(values, pieces)), nan=-1e300)
            tops = log_weights.max(axis=1, keepdims=True)
            if not np.abs(tops).max() < 1e200:
                return -np.inf, np.zeros(x.size)
            shares = np.exp(log_weights - tops)
            totals = shares.sum(axis=1, keepdims=True)
            if self._follow(nodes, shares := shares / totals):
                break
        self.effects = np.concatenate([self._centres[:, own].ravel() for own in self._columns])

        def gradient(piece: slice) -> Floats:
            return self._expected_gradient(x, nodes[..., piece], shares[:, piece])

        return float((tops + np.log(totals)).sum()), summed(in_parallel(gradient, pieces))

    def conditional_axes(self) -> Floats:
        return np.concatenate(
            [self._roots[:, own].reshape(-1, self._roots.shape[2]) for own in self._columns]
        )

    def _grid(self) -> tuple[Floats, Floats]:
        """Nodes (groups, dimensions, nodes), and their log weights with the normal prior."""
        count, dimensions = self._grids[0], self._centres.shape[1]
        even = np.linspace(-1, 1, count)[np.indices((count,) * dimensions).reshape(dimensions, -1)]
        widths = np.diagonal(self._roots, axis1=1, axis2=2)
        reach = np.arcsinh((_PRIOR_REACH + np.abs(self._centres)) / widths)[:, :, None]
        nodes = self._centres[:, :, None] + self._roots @ np.sinh(reach * even)
        cells = widths[:, :, None] * np.cosh(reach * even) * reach * 2 / (count - 1)
        return nodes, (np.log(cells / np.sqrt(2 * np.pi)) - nodes**2 / 2).sum(axis=1)

    def _follow(self, nodes: Floats, shares: Floats) -> bool:
        """Move the grid to each group's conditional mean and spread. True if it was near enough."""
        centres = np.einsum("gdn,gn->gd", nodes, shares)
        gaps = nodes - centres[:, :, None]
        covariances = (gaps * shares[:, None]) @ gaps.transpose(0, 2, 1)
        # A peak that falls between nodes looks like a point, so the grid narrows only by steps.
        old = self._roots @ self._roots.transpose(0, 2, 1)
        roots = np.linalg.cholesky(covariances + 1e-12 * np.eye(centres.shape[1]))
        widths, old_widths = (np.diagonal(r, axis1=1, axis2=2) for r in (roots, self._roots))
        sudden = (widths < 0.2 * old_widths).any(axis=1)
        roots[sudden] = np.linalg.cholesky(covariances[sudden] + 0.04 * old[sudden])
        settled = np.abs(centres - self._centres) < 0.3 * widths
        settled &= np.abs(np.log(widths / old_widths)) < 0.3
        self._centres, self._roots = centres, roots
        return bool(settled.all())

    def _at_nodes(
        self, x: Floats, nodes: Floats, wanted: Sequence[tuple[int, ...]]
    ) -> dict[tuple[int, ...], Floats]:
        linear = self.objective.linear
        by_row = linear.predictors(x, self.objective.rows) | self.objective.fixed_inputs
        inputs = {name: values[:, None] for name, values in by_row.items()}
        for block, own in self._own(nodes):
            name = linear.names[block.owner]
            loadings = block.factor(x).T @ block.values
            for j, loading in enumerate(loadings):
                inputs[name] = inputs[name] + loading[:, None] * own[self._codes, j]
        return self._derivatives(inputs, wanted)

    def _expected_gradient(self, x: Floats, nodes: Floats, shares: Floats) -> Floats:
        """Fisher's identity: the joint density's gradient, averaged over the conditional."""
        wanted = [(k,) for k in range(len(self.objective.linear.names))]
        weights = shares[self._codes] * self.objective.weights[:, None]
        slopes = [np.nan_to_num(s) * weights for s in self._at_nodes(x, nodes, wanted).values()]
        by_factor = [
            block.values @ np.einsum("rn,rjn->rj", slopes[block.owner], own[self._codes])
            for block, own in self._own(nodes)
        ]
        return self._gradient([s.sum(axis=1) for s in slopes], by_factor)

    def _own(self, nodes: Floats) -> Iterator[tuple[Block, Floats]]:
        return ((b, nodes[:, own]) for b, own in zip(self.blocks, self._columns, strict=True))
