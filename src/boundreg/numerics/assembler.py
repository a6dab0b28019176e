"""Turns expressions into a program for the machine."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from boundreg.numerics.expression import (
    ADD,
    CONSTANT,
    MULTIPLY,
    SUBTRACT,
    Expression,
    Operation,
    in_order,
    rewrite,
    variable,
)
from boundreg.numerics.functions import where_needed
from boundreg.numerics.lanes import WIDTH
from boundreg.numerics.machine import INSTRUCTION, REGISTER, SKIP, UNIFORM, VARYING, Program
from boundreg.numerics.operations import OPERATIONS

_NUMBERS = {name: number for number, name in enumerate(OPERATIONS)}
_NUMBERS[where_needed.name] = _NUMBERS["where"]
_MULTIPLY_ADD = Operation("multiply_add")
_MULTIPLY_SUBTRACT = Operation("multiply_subtract")
_TO_EVERY_ROW = Operation("copy")


@lru_cache(maxsize=512)
def assemble(
    outputs: tuple[Expression, ...], inputs: tuple[str, ...], uniform: frozenset[str]
) -> Program:
    """A program for `outputs`. The `uniform` inputs are the same in every row."""

    def varies(node: Expression) -> bool:
        return node.operation is _TO_EVERY_ROW or not node.inputs <= uniform

    roots = _fused(_expanded(outputs))
    roots = [root if varies(root) else _TO_EVERY_ROW(root) for root in roots]
    nodes = in_order(roots)
    uses = _uses(nodes, roots)
    nodes, skipped = _with_rare_sides_together(nodes, uses, varies)

    places = {variable(name): i * REGISTER for i, name in enumerate(inputs)}
    size = len(inputs) * REGISTER
    free: list[int] = []
    code: dict[bool, list[int]] = {False: [], True: []}
    for node in nodes:
        if node in places:
            continue
        if node in skipped:
            condition, count = skipped[node]
            code[True] += [SKIP, count * INSTRUCTION, places[condition], *[0] * (INSTRUCTION - 3)]
        # A register is reused as soon as its value is dead, so that few of them fill the cache.
        for argument in node.arguments:
            uses[argument] -= 1
            if uses[argument] == 0 and varies(argument):
                free.append(places[argument])
        if varies(node) and free:
            places[node] = free.pop()
        else:
            places[node] = size
            size += REGISTER if varies(node) else WIDTH
        if node.arguments:
            fields = [_NUMBERS[node.operation.name], places[node]]
            for argument in node.arguments:
                fields += [places[argument], VARYING if varies(argument) else UNIFORM]
            code[varies(node)] += fields + [0] * (INSTRUCTION - len(fields))
        elif node.operation is not CONSTANT:
            raise KeyError(f"no value for the input {node.value!r}")

    # The last register is scratch space for the kernel that runs the program.
    memory = np.zeros(size + REGISTER)
    for node in nodes:
        if node.operation is CONSTANT:
            memory[places[node] : places[node] + WIDTH] = node.value
    return Program(
        np.array(code[False], dtype=np.int64),
        np.array(code[True], dtype=np.int64),
        np.array([UNIFORM if name in uniform else VARYING for name in inputs], dtype=np.int64),
        np.array([places[root] for root in roots], dtype=np.int64),
        memory,
    )


def _with_rare_sides_together(
    nodes: list[Expression], uses: Counter[Expression], varies: Callable[[Expression], bool]
) -> tuple[list[Expression], dict[Expression, tuple[Expression, int]]]:
    """What only the rare sides of one condition's `where_needed` read is moved into one run.

    Also returns, by the first node of each such run, its condition and its length.
    """
    skipped: dict[Expression, tuple[Expression, int]] = {}
    choices = [node for node in nodes if node.operation is where_needed]
    moved: set[Expression] = set()
    for condition in dict.fromkeys(choice.arguments[0] for choice in choices):
        later = {choice for choice in choices if choice.arguments[0] is condition}
        inside, own = Counter(choice.arguments[1] for choice in later), set()
        for node in nodes:
            if not later.isdisjoint(node.arguments):
                later.add(node)
        for node in reversed(nodes):
            if node.arguments and varies(node) and inside[node] == uses[node] and node not in later:
                own.add(node)
                inside.update(node.arguments)
        if own and varies(condition) and (own | later).isdisjoint(moved):
            run = [node for node in nodes if node in own]
            earlier = [node for node in nodes if node not in own and node not in later]
            nodes = earlier + run + [node for node in nodes if node in later]
            skipped[run[0]] = condition, len(run)
            moved |= own
    return nodes, skipped


def _uses(nodes: Sequence[Expression], roots: Sequence[Expression]) -> Counter[Expression]:
    return Counter([*roots, *(argument for node in nodes for argument in node.arguments)])


def _expanded(roots: Sequence[Expression]) -> list[Expression]:
    """The graphs with nothing but the machine's instructions."""

    def expand(node: Expression) -> Expression:
        formula = node.operation.expand
        return node if formula is None else formula(*node.arguments)

    while any(node.operation.expand for node in in_order(roots)):
        roots = rewrite(roots, expand)
    return list(roots)


def _fused(roots: Sequence[Expression]) -> list[Expression]:
    """The graphs with each product that only feeds a sum folded into it."""
    nodes = in_order(roots)
    uses = _uses(nodes, roots)
    new: dict[Expression, Expression] = {}
    for node in nodes:
        operation, arguments = node.operation, node.arguments
        if operation is ADD:
            for product, other in (node.arguments, node.arguments[::-1]):
                if product.operation is MULTIPLY and uses[product] == 1:
                    operation, arguments = _MULTIPLY_ADD, (*product.arguments, other)
        elif (
            operation is SUBTRACT and arguments[1].operation is MULTIPLY and uses[arguments[1]] == 1
        ):
            operation, arguments = _MULTIPLY_SUBTRACT, (*arguments[1].arguments, arguments[0])
        new[node] = operation(*(new[argument] for argument in arguments)) if arguments else node
    return [new[root] for root in roots]
