"""The blocks' precision roots as one table, whose entries kernels evaluate at each step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.numerics.assembler import assemble
from boundreg.numerics.compile import inner
from boundreg.numerics.derivatives import gradient
from boundreg.numerics.expression import substitute, variable
from boundreg.numerics.lanes import WIDTH
from boundreg.numerics.machine import BLOCK, REGISTER, Program, padded, run
from boundreg.numerics.precision_root import PrecisionRoot
from boundreg.numerics.vectors import dot, fill, set_scaled


class RootTable(NamedTuple):
    # As in `PrecisionRoot`, root after root. Cases count on through the program's outputs.
    starts: Ints
    columns: Ints
    weights: Floats
    cases: Ints
    # From the parameters and the `inputs` to each root's formula, and then the formulas' slopes.
    program: Program
    inputs: Floats
    # For each parameter: its position in the parameter vector, and the number of its root.
    positions: Ints
    owners: Ints

    def room(self) -> Floats:
        """For the outputs, and for the log density's slopes along them."""
        return np.zeros((2, self.program.outputs.size * self.inputs.shape[1]))


def root_table(roots: Sequence[PrecisionRoot], positions: Sequence[int]) -> RootTable:
    """`positions` are those of all their parameters, in order."""
    width = padded(max((int(root.cases.max()) + 1 for root in roots), default=0))
    formulas, slopes, parameters, owners = [], [], [], []
    inputs: dict[str, Floats] = {}
    for number, root in enumerate(roots):
        own = {name: f"{name} {number}" for name in (*root.parameters, *root.inputs)}
        formulas.append(substitute(root.formula, {old: variable(new) for old, new in own.items()}))
        names = [own[name] for name in root.parameters]
        slopes += gradient(formulas[-1], names)
        parameters += names
        owners += [number] * len(names)
        inputs |= {own[name]: np.resize(values, width) for name, values in root.inputs.items()}
    none = np.empty(0, np.int64)
    return RootTable(
        np.concatenate([[0], *(np.diff(root.starts) for root in roots)]).cumsum(),
        np.concatenate([none, *(root.columns for root in roots)]),
        np.concatenate([np.empty(0), *(root.weights for root in roots)]),
        np.concatenate([none, *(root.cases + k * width for k, root in enumerate(roots))]),
        assemble((*formulas, *slopes), (*parameters, *inputs), frozenset(parameters)),
        np.reshape(list(inputs.values()), (len(inputs), width)),
        np.array(positions, np.int64),
        np.array(owners, np.int64),
    )


@inner
def evaluate_cases(table: RootTable, x: Floats, registers: Floats, outputs: Floats) -> None:
    """Fill `outputs[0]`, and clear `outputs[1]`."""
    program, parameters, width = table.program, table.positions.size, table.inputs.shape[1]
    for i in range(parameters):
        fill(registers, i * REGISTER, x[table.positions[i]], WIDTH)
    for first in range(0, width, BLOCK):
        count = min(BLOCK, width - first)
        for i in range(table.inputs.shape[0]):
            at = (parameters + i) * REGISTER
            set_scaled(registers, at, table.inputs, i * width + first, 1.0, count)
        if first == 0:
            run(program.uniform_code, registers, WIDTH)
        run(program.row_code, registers, count)
        for j in range(program.outputs.size):
            set_scaled(outputs, j * width + first, registers, program.outputs[j], 1.0, count)
    fill(outputs, outputs.shape[1], 0.0, outputs.shape[1])


@inner
def pull_back_cases(table: RootTable, outputs: Floats, gradient: Floats) -> None:
    """Carry the slopes in `outputs[1]` back to the parameters."""
    width, formulas = table.inputs.shape[1], table.program.outputs.size - table.positions.size
    for i in range(table.positions.size):
        by_cases = outputs.shape[1] + table.owners[i] * width
        gradient[table.positions[i]] += dot(
            outputs, by_cases, outputs, (formulas + i) * width, width
        )
