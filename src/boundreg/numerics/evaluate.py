"""Evaluates expressions on NumPy arrays."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from boundreg.arrays import Floats, Ints
from boundreg.numerics.assembler import assemble
from boundreg.numerics.compile import kernel
from boundreg.numerics.expression import Expression
from boundreg.numerics.lanes import WIDTH
from boundreg.numerics.machine import BLOCK, REGISTER, Program, run, workspace
from boundreg.numerics.threads import in_parallel, slices
from boundreg.numerics.vectors import fill, set_scaled

# A long line of inputs is cut into pieces of this many, which stay in cache and go to threads.
_PIECE = 200 * BLOCK


def evaluate(outputs: Sequence[Expression], inputs: Mapping[str, ArrayLike]) -> Floats:
    """The outputs, stacked along a first axis, in the broadcast shape of all the inputs.

    Parts that are constant along the last axis are computed once for it. So for rows × draws,
    put the draws last.
    """
    arrays = {name: np.asarray(value, dtype=np.float64) for name, value in inputs.items()}
    shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    if not outputs or 0 in shape:
        return np.empty((len(outputs), *shape))
    used = frozenset().union(*(output.inputs for output in outputs))
    tables = {name: _as_table(arrays[name], shape) for name in sorted(used)}
    height, width = math.prod(shape[:-1]), math.prod(shape[-1:])
    if width < min(height, 4 * WIDTH):
        turned = _evaluate_tables(outputs, {name: t.T for name, t in tables.items()}, width, height)
        return turned.transpose(0, 2, 1).reshape(-1, *shape)
    return _evaluate_tables(outputs, tables, height, width).reshape(-1, *shape)


def evaluate_one(output: Expression, inputs: Mapping[str, ArrayLike]) -> Floats:
    return evaluate([output], inputs)[0]


def _as_table(array: Floats, shape: tuple[int, ...]) -> Floats:
    """Two dimensions, each either whole or of length one."""
    width = math.prod(array.shape[-1:])
    if array.size > width:
        array = np.broadcast_to(array, (*shape[:-1], width))
    return array.reshape(-1, width)


def _evaluate_tables(
    outputs: Sequence[Expression], tables: dict[str, Floats], height: int, width: int
) -> Floats:
    uniform = frozenset(name for name, table in tables.items() if table.shape[1] == 1)
    program = assemble(tuple(outputs), tuple(tables), uniform)
    # The kernel reads and writes whole vectors, so arrays have room to spare.
    results = np.empty((len(outputs), height * width + (WIDTH if width % WIDTH else 0)))

    def sweep(piece: slice) -> None:
        parts = [table if name in uniform else table[:, piece] for name, table in tables.items()]
        pool = np.concatenate([*(part.ravel() for part in parts), np.ones(WIDTH)])
        starts = np.cumsum([0, *(part.size for part in parts)], dtype=np.int64)
        strides = np.array([part.shape[1] * (len(part) > 1) for part in parts], dtype=np.int64)
        inputs = pool, starts, strides, height, piece.stop - piece.start
        _sweep(program, workspace(program), *inputs, results, piece.start)

    in_parallel(sweep, slices(width, _PIECE if height == 1 else width))
    return results[:, : height * width].reshape(-1, height, width)


@kernel
def _sweep(
    program: Program,
    registers: Floats,
    pool: Floats,
    starts: Ints,
    strides: Ints,
    height: int,
    width: int,
    results: Floats,
    skipped: int,
) -> None:
    for line in range(height):
        for first in range(0, width, BLOCK):
            count = min(BLOCK, width - first)
            for i in range(strides.size):
                at = starts[i] + line * strides[i]
                if program.input_masks[i]:
                    set_scaled(registers, i * REGISTER, pool, at + first, 1.0, count)
                else:
                    fill(registers, i * REGISTER, pool[at], WIDTH)
            if first == 0:
                run(program.uniform_code, registers, WIDTH)
            run(program.row_code, registers, count)
            for j in range(program.outputs.size):
                at = j * results.shape[1] + skipped + line * width + first
                set_scaled(results, at, registers, program.outputs[j], 1.0, count)
