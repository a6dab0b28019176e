"""Kernels that sum a program over rows, and carry its derivatives back to the parameters."""

from typing import NamedTuple

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.numerics.compile import inner, kernel
from boundreg.numerics.lanes import WIDTH
from boundreg.numerics.machine import BLOCK, REGISTER, Program, run
from boundreg.numerics.vectors import add_scaled, dot, fill, multiply, set_scaled


class RowSum(NamedTuple):
    """A weighted sum over rows, padded to whole vectors with rows of weight 0.

    The program's inputs are the linear predictors, then `columns`. Its outputs are the value and
    its derivatives with respect to the linear predictors, as `derivatives.up_to` lists them.
    """

    program: Program
    # Row j of the design times parameter `positions[j]` adds to predictor `owners[j]` (ascending).
    design: Floats
    owners: Ints
    positions: Ints
    # Likewise for group effects and coded factors, where each data row has its own parameter.
    group_values: Floats
    group_owners: Ints
    group_positions: Ints
    columns: Floats
    weights: Floats
    # The rows to sum over, from a whole vector on; by default, all.
    start: int = 0
    stop: int = 2**62


class RowSums(NamedTuple):
    """A log density: the likelihood's two branches and the prior, with one thread's registers."""

    likelihood: RowSum
    likelihood_registers: Floats
    branch: RowSum
    branch_registers: Floats
    prior: RowSum
    prior_registers: Floats


@inner
def log_density(terms: RowSums, order: int, x: Floats, gradient: Floats, hessian: Floats) -> float:
    """The value at `x`; −∞ where it is undefined. Derivatives up to `order` are written out."""
    if order > 0:
        for i in range(x.size):
            gradient[i] = 0.0
    if order > 1:
        for i in range(x.size):
            for j in range(x.size):
                hessian[i, j] = 0.0
    value = _accumulate(terms.likelihood, terms.likelihood_registers, order, x, gradient, hessian)
    value += _accumulate(terms.branch, terms.branch_registers, order, x, gradient, hessian)
    value += _accumulate(terms.prior, terms.prior_registers, order, x, gradient, hessian)
    return value if value < np.inf else -np.inf


@kernel
def fill_values(terms: RowSums, points: Floats, out: Floats) -> None:
    for s in range(points.shape[0]):
        out[s] = log_density(terms, 0, points[s], out, points)


@kernel
def fill_second_orders(
    terms: RowSums, points: Floats, values: Floats, gradients: Floats, hessians: Floats
) -> None:
    for s in range(points.shape[0]):
        values[s] = log_density(terms, 2, points[s], gradients[s], hessians[s])


@inner
def _accumulate(
    term: RowSum, registers: Floats, order: int, x: Floats, gradient: Floats, hessian: Floats
) -> float:
    value, stop = 0.0, min(term.stop, term.weights.size)
    for first in range(term.start, stop, BLOCK):
        count = min(BLOCK, stop - first)
        _load_inputs(term, registers, x, first, count)
        if first == term.start:
            run(term.program.uniform_code, registers, WIDTH)
        run(term.program.row_code, registers, count)
        value += dot(registers, term.program.outputs[0], term.weights, first, count)
        if order > 0:
            _add_gradient(term, registers, first, count, gradient)
        if order > 1:
            _add_hessian(term, registers, first, count, hessian)
            _add_coded_hessian(term, registers, first, count, hessian)
    return value


@inner
def _load_inputs(term: RowSum, registers: Floats, x: Floats, first: int, count: int) -> None:
    rows, masks = term.weights.size, term.program.input_masks
    predictors = masks.size - term.columns.shape[0]
    for k in range(predictors):
        fill(registers, k * REGISTER, 0.0, count if masks[k] else WIDTH)
    for j in range(term.owners.size):
        k, at = term.owners[j], j * rows + first
        length = count if masks[k] else WIDTH
        add_scaled(registers, k * REGISTER, term.design, at, x[term.positions[j]], length)
    for j in range(term.group_owners.size):
        at = term.group_owners[j] * REGISTER - first
        for i in range(first, first + count):
            registers[at + i] += term.group_values[j, i] * x[term.group_positions[j, i]]
    for c in range(term.columns.shape[0]):
        at = (predictors + c) * REGISTER
        set_scaled(registers, at, term.columns, c * rows + first, 1.0, count)


@inner
def _add_gradient(
    term: RowSum, registers: Floats, first: int, count: int, gradient: Floats
) -> None:
    rows, outputs, scratch = term.weights.size, term.program.outputs, registers.size - REGISTER
    for j in range(term.owners.size):
        if j == 0 or term.owners[j] != term.owners[j - 1]:
            slopes = outputs[1 + term.owners[j]]
            multiply(registers, scratch, registers, slopes, term.weights, first, count)
        gradient[term.positions[j]] += dot(registers, scratch, term.design, j * rows + first, count)
    for j in range(term.group_owners.size):
        at = outputs[1 + term.group_owners[j]] - first
        for i in range(first, first + count):
            slope = registers[at + i] * term.weights[i]
            gradient[term.group_positions[j, i]] += slope * term.group_values[j, i]


@inner
def _add_hessian(term: RowSum, registers: Floats, first: int, count: int, hessian: Floats) -> None:
    rows, scratch = term.weights.size, registers.size - REGISTER
    predictors = term.program.input_masks.size - term.columns.shape[0]
    for j in range(term.owners.size):
        k = term.owners[j]
        row_of_k = 1 + predictors + k * predictors - k * (k + 1) // 2
        for m in range(j, term.owners.size):
            if m == j or term.owners[m] != term.owners[m - 1]:
                curvatures = term.program.outputs[row_of_k + term.owners[m]]
                multiply(registers, scratch, registers, curvatures, term.weights, first, count)
                multiply(
                    registers, scratch, registers, scratch, term.design, j * rows + first, count
                )
            entry = dot(registers, scratch, term.design, m * rows + first, count)
            hessian[term.positions[j], term.positions[m]] += entry
            if m != j:
                hessian[term.positions[m], term.positions[j]] += entry


@inner
def _add_coded_hessian(
    term: RowSum, registers: Floats, first: int, count: int, hessian: Floats
) -> None:
    """The entries of parameters that vary by row: with the design's, and with each other."""
    predictors, dense = term.program.input_masks.size - term.columns.shape[0], term.owners.size
    for j in range(term.group_owners.size):
        for m in range(dense + j + 1):
            band = m - dense
            owner = term.owners[m] if band < 0 else term.group_owners[band]
            k, other = min(owner, term.group_owners[j]), max(owner, term.group_owners[j])
            at = term.program.outputs[1 + predictors + k * predictors - k * (k + 1) // 2 + other]
            for i in range(first, first + count):
                own = term.group_positions[j, i]
                entry = registers[at + i - first] * term.weights[i] * term.group_values[j, i]
                entry *= term.design[m, i] if band < 0 else term.group_values[band, i]
                position = term.positions[m] if band < 0 else term.group_positions[band, i]
                hessian[own, position] += entry
                if band != j:
                    hessian[position, own] += entry
