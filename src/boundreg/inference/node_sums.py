"""Sums each group's log densities and their derivatives at many values of its effects.

Parameter j adds x[j] × design[row, j] × multiplier to one linear predictor. The multiplier is 1 for
a coefficient, and one of the group's standard effects for an entry of a factor. Parameters with the
same predictor and multiplier form a channel, and share their derivatives.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations_with_replacement

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.inference.marginal import Block, ascending
from boundreg.numerics.assembler import assemble
from boundreg.numerics.compile import inner, kernel
from boundreg.numerics.derivatives import index_tuples
from boundreg.numerics.expression import ONE, Expression, substitute, variable
from boundreg.numerics.lanes import WIDTH
from boundreg.numerics.machine import BLOCK, REGISTER, Program, run, workspace
from boundreg.numerics.vectors import add_scaled, dot, fill, set_scaled
from boundreg.target.objective import Objective


class NodeSums:
    """For some rows, and blocks of one grouping.

    Nodes are (groups, effects, nodes), in whole vectors.
    """

    def __init__(self, objective: Objective, rows: Ints, blocks: Sequence[Block]) -> None:
        linear, codes = objective.linear, blocks[0].codes
        rows = rows[objective.weights[rows] > 0]
        rows = rows[np.argsort(codes[rows], kind="stable")]
        self._starts = np.searchsorted(codes[rows], np.arange(blocks[0].levels + 1))
        self.sizes = np.diff(self._starts)
        self._objective, self._weights = objective, objective.weights[rows]
        self._owners = tuple(block.owner for block in blocks for _ in block.values)
        self._size, first_effect = blocks[-1].parameters.stop, len(linear.names)
        # After the parameters come the standard effects, whose columns are their loadings.
        self._design = np.zeros((rows.size, self._size + len(self._owners)))
        self._channels = np.array([0] * self._size + [*self._owners], dtype=np.int64)
        self._channels[linear.positions] = linear.owners
        for position, column in zip(linear.positions, linear.design, strict=True):
            self._design[:, position] = column[rows]
        for block in blocks:
            _, values, effects = np.nonzero(block.basis)
            self._design[:, block.parameters] = block.values[values][:, rows].T
            self._channels[block.parameters] = first_effect + effects
            first_effect += len(block.values)
        self._members = self._channels[: self._size, None] == np.arange(first_effect)
        self._fixed_names = tuple(objective.fixed_inputs)
        fixed = [values[rows] for values in objective.fixed_inputs.values()]
        self._inputs = np.column_stack([np.empty((rows.size, first_effect)), *fixed])

    def move_to(self, x: Floats) -> None:
        channels = self._design[:, : self._size] @ (x[:, None] * self._members)
        self._inputs[:, : channels.shape[1]] = channels
        self._design[:, self._size :] = channels[:, -len(self._owners) :]

    def add_to(self, sums: Floats, groups: Ints, nodes: Floats) -> None:
        """Sums are (groups, terms, nodes): the log density and, if there are more terms, its
        slopes along the parameters and then the effects."""
        scores = sums.shape[1] > 1
        program = self._program((0, 1) if scores else (0,))
        sources = program.outputs[1 + self._channels[: None if scores else 0]]
        rows = self._inputs, self._weights, self._starts, groups
        _sum_rows(program, workspace(program), *rows, nodes, self._design, sources, sums)

    def mean_hessian(self, groups: Ints, nodes: Floats, shares: Floats) -> Floats:
        """The Hessian of the groups' log densities, averaged over the nodes by their shares."""
        program, sizes = self._program((2,)), self.sizes[groups]
        means = np.zeros((sizes.sum(), program.outputs.size))
        rows = self._inputs, self._weights, self._starts, groups
        _average_nodes(program, workspace(program), *rows, nodes, shares, means)
        taken = np.repeat(self._starts[groups] - sizes.cumsum() + sizes, sizes)
        design = self._design[taken + np.arange(taken.size), : self._size]
        hessian = np.empty((design.shape[1],) * 2)
        pairs = combinations_with_replacement(self._members.T, 2)
        for (a, b), curvatures in zip(pairs, means.T, strict=True):
            part = (design[:, a].T * curvatures) @ design[:, b]
            hessian[np.ix_(a, b)], hessian[np.ix_(b, a)] = part, part.T
        return hessian

    def _program(self, orders: tuple[int, ...]) -> Program:
        formulas, names = self._objective.row_formulas(max(orders)), self._objective.linear.names
        return _program(formulas, names, self._owners, self._fixed_names, orders)


@lru_cache(maxsize=64)
def _program(
    formulas: tuple[Expression, ...],
    names: tuple[str, ...],
    owners: tuple[int, ...],
    fixed: tuple[str, ...],
    orders: tuple[int, ...],
) -> Program:
    """Derivatives of these orders by channel. Its inputs are effects, channels and `fixed`."""
    effects = [f"effect {d}" for d in range(len(owners))]
    loadings = [f"loading {d}" for d in range(len(owners))]
    shifted = {name: variable(name) for name in names}
    for owner, effect, loading in zip(owners, effects, loadings, strict=True):
        shifted[names[owner]] += variable(loading) * variable(effect)
    by_predictors = dict(zip(index_tuples(len(names), max(orders)), formulas, strict=True))
    predictors = [*range(len(names)), *owners]
    multipliers = [ONE] * len(names) + [variable(effect) for effect in effects]
    outputs = []
    for channels in index_tuples(len(predictors), max(orders)):
        if len(channels) in orders:
            key = ascending(*(predictors[c] for c in channels))
            output = substitute(by_predictors[key], shifted)
            for c in channels:
                output = output * multipliers[c]
            outputs.append(output)
    by_row = (*names, *loadings, *fixed)
    return assemble(tuple(outputs), (*effects, *by_row), frozenset(by_row))


@inner
def _run_row(
    program: Program, registers: Floats, row: Floats, nodes: Floats, first: int, count: int
) -> None:
    effects = nodes.shape[0]
    for d in range(effects):
        set_scaled(registers, d * REGISTER, nodes, d * nodes.shape[1] + first, 1.0, count)
    for i in range(row.size):
        fill(registers, (effects + i) * REGISTER, row[i], WIDTH)
    run(program.uniform_code, registers, WIDTH)
    run(program.row_code, registers, count)


@kernel
def _sum_rows(
    program: Program,
    registers: Floats,
    inputs: Floats,
    weights: Floats,
    starts: Ints,
    groups: Ints,
    nodes: Floats,
    design: Floats,
    sources: Ints,
    sums: Floats,
) -> None:
    width = nodes.shape[2]
    for g in range(groups.size):
        for first in range(0, width, BLOCK):
            count, at = min(BLOCK, width - first), g * sums.shape[1] * width + first
            for row in range(starts[groups[g]], starts[groups[g] + 1]):
                _run_row(program, registers, inputs[row], nodes[g], first, count)
                add_scaled(sums, at, registers, program.outputs[0], weights[row], count)
                for j in range(sources.size):
                    scale = weights[row] * design[row, j]
                    add_scaled(sums, at + (1 + j) * width, registers, sources[j], scale, count)


@kernel
def _average_nodes(
    program: Program,
    registers: Floats,
    inputs: Floats,
    weights: Floats,
    starts: Ints,
    groups: Ints,
    nodes: Floats,
    shares: Floats,
    means: Floats,
) -> None:
    width, line = nodes.shape[2], 0
    for g in range(groups.size):
        for row in range(starts[groups[g]], starts[groups[g] + 1]):
            for first in range(0, width, BLOCK):
                count = min(BLOCK, width - first)
                _run_row(program, registers, inputs[row], nodes[g], first, count)
                for j in range(program.outputs.size):
                    mean = dot(registers, program.outputs[j], shares, g * width + first, count)
                    means[line, j] += weights[row] * mean
            line += 1
