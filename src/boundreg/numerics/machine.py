"""The machine that runs programs: each instruction sweeps a block of rows that stays in cache.

It is compiled once and serves every family, link and prior, so a new model compiles nothing.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from boundreg.arrays import Floats, Ints
from boundreg.numerics.compile import inner, intrinsic
from boundreg.numerics.lanes import WIDTH, Lanes, each_vector, load
from boundreg.numerics.operations import OPERATIONS
from boundreg.numerics.vectors import data_pointer, dot

BLOCK = 128
# One spare vector keeps registers from competing for the same cache sets.
REGISTER = BLOCK + WIDTH
# An instruction: operation, destination, then (offset, mask) for up to three operands.
INSTRUCTION = 8
# An operand's row is ANDed with its mask, so a uniform value needs one vector only.
VARYING, UNIFORM = -1, 0
# An instruction that passes over so many fields if its operand is 0 in every row.
SKIP = -1


class Program(NamedTuple):
    """Input i is written to `registers[i * REGISTER:]`; output j is read at `outputs[j]`."""

    # Instructions whose result is the same in every row, and the others.
    uniform_code: Ints
    row_code: Ints
    input_masks: Ints
    outputs: Ints
    # The registers at the start, with the constants in place. Run on `workspace()`, not on these.
    memory: Floats


def workspace(program: Program) -> Floats:
    """Registers for one thread, aligned to cache lines."""
    size = program.memory.size
    room = np.empty(size + WIDTH)
    skip = -room.__array_interface__["data"][0] // 8 % WIDTH
    room[skip : skip + size] = program.memory
    return room[skip : skip + size]


def padded(rows: int) -> int:
    """`rows`, rounded up to whole vectors."""
    return -(-rows // WIDTH) * WIDTH


@intrinsic
def _execute(_: Any, code: Any, at: Any, registers: Any, count: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = builder.gep(data_pointer(context, builder, code, values[0]), [values[1]])
        memory = data_pointer(context, builder, registers, values[2])
        index = values[1].type
        fields = [builder.load(builder.gep(start, [index(i)])) for i in range(INSTRUCTION)]

        def operand(number: int, row: Any) -> Lanes:
            offset, mask = fields[2 + 2 * number : 4 + 2 * number]
            return load(builder, builder.gep(memory, [offset]), builder.and_(row, mask))

        done = builder.append_basic_block("done")
        switch = builder.switch(fields[0], done)
        for number, (name, operation) in enumerate(OPERATIONS.items()):
            case = builder.append_basic_block(name)
            switch.add_case(index(number), case)
            builder.position_at_end(case)
            with each_vector(builder, values[3]) as row:
                operands = [operand(i, row) for i in range(operation.__code__.co_argcount)]
                operation(*operands).store(builder.gep(memory, [fields[1]]), row)
            builder.branch(done)
        builder.position_at_end(done)

    return types.void(code, types.intp, registers, types.intp), build


@inner
def run(code: Ints, registers: Floats, count: int) -> None:
    at = 0
    while at < code.size:
        if code[at] != SKIP:
            _execute(code, at, registers, count)
        elif not dot(registers, code[at + 2], registers, code[at + 2], count):
            at += code[at + 1]
        at += INSTRUCTION
