"""Formulas as graphs. Equal formulas are the same object, so shared parts are computed once."""

import operator
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, Union
from weakref import WeakValueDictionary

Operand: TypeAlias = Union["Expression", float]


@dataclass(frozen=True, eq=False)
class Operation:
    """An instruction of the machine or, with `expand`, a formula that has its own derivatives."""

    name: str
    # (result, *arguments) -> the derivative with respect to each argument; None where it has none.
    partials: Callable[..., Sequence["Operand | None"]] | None = None
    expand: Callable[..., "Expression"] | None = None
    # For a kink: (softness, *arguments) -> a smooth formula that tends to it as softness goes to 0.
    rounded: Callable[..., "Expression"] | None = None

    def __call__(self, *arguments: Operand) -> "Expression":
        return _node(self, tuple(map(lift, arguments)), None)


class Expression:
    """A node: a named input, a constant, or an operation on other nodes."""

    __slots__ = ("__weakref__", "arguments", "inputs", "operation", "value")
    __array_ufunc__ = None

    def __init__(self, operation: Operation, arguments: tuple["Expression", ...], value: Any):
        self.operation = operation
        self.arguments = arguments
        self.value = value
        inputs = frozenset[str]([value] if operation is INPUT else ())
        # Nodes share one set where they can: a composition's have hundreds of inputs each.
        for own in (argument.inputs for argument in arguments):
            if own is not inputs and not own <= inputs:
                inputs = own if inputs <= own else inputs | own
        self.inputs: frozenset[str] = inputs

    def __add__(self, other: Operand) -> "Expression":
        other = lift(other)
        if self is ZERO or other is ZERO:
            return other if self is ZERO else self
        return _folded(ADD, operator.add, self, other)

    def __sub__(self, other: Operand) -> "Expression":
        other = lift(other)
        return self if other is ZERO else _folded(SUBTRACT, operator.sub, self, other)

    def __mul__(self, other: Operand) -> "Expression":
        other = lift(other)
        if self is ZERO or other is ZERO:
            return ZERO
        if self is ONE or other is ONE:
            return other if self is ONE else self
        return _folded(MULTIPLY, operator.mul, self, other)

    def __truediv__(self, other: Operand) -> "Expression":
        other = lift(other)
        if other.operation is CONSTANT:
            return self * (1 / other.value)
        return ZERO if self is ZERO else DIVIDE(self, other)

    def __neg__(self) -> "Expression":
        if self.operation is SUBTRACT and self.arguments[0] is ZERO:
            return self.arguments[1]
        return ZERO - self

    def __radd__(self, other: float) -> "Expression":
        return self + other

    def __rsub__(self, other: float) -> "Expression":
        return lift(other) - self

    def __rmul__(self, other: float) -> "Expression":
        return self * other

    def __rtruediv__(self, other: float) -> "Expression":
        return lift(other) / self


INPUT = Operation("input")
CONSTANT = Operation("constant")
ADD = Operation("add", lambda _, a, b: (1, 1))
SUBTRACT = Operation("subtract", lambda _, a, b: (1, -1))
MULTIPLY = Operation("multiply", lambda _, a, b: (b, a))
DIVIDE = Operation("divide", lambda result, a, b: (1 / b, -result * (1 / b)))

_NODES: WeakValueDictionary[Any, Expression] = WeakValueDictionary()
_NODES_LOCK = threading.Lock()


def _node(operation: Operation, arguments: tuple[Expression, ...], value: Any) -> Expression:
    # Keys hold ids, not nodes, so that a graph which is no longer used is freed.
    key = (id(operation), *map(id, arguments), value)
    with _NODES_LOCK:
        node = _NODES.get(key)
        if node is None:
            node = _NODES[key] = Expression(operation, arguments, value)
    return node


def _folded(
    operation: Operation, compute: Callable[[float, float], float], a: Expression, b: Expression
) -> Expression:
    if a.operation is CONSTANT and b.operation is CONSTANT:
        return lift(compute(a.value, b.value))
    return operation(a, b)


def variable(name: str) -> Expression:
    return _node(INPUT, (), name)


def lift(value: Operand) -> Expression:
    return value if isinstance(value, Expression) else _node(CONSTANT, (), float(value))


ZERO, ONE = lift(0), lift(1)


def total(terms: Iterable[Operand]) -> Expression:
    return sum(map(lift, terms), ZERO)


def in_order(roots: Iterable[Expression]) -> list[Expression]:
    """Every node under `roots`, each after its arguments."""
    done: dict[Expression, None] = {}
    pending = list(roots)[::-1]
    while pending:
        waiting = [argument for argument in pending[-1].arguments if argument not in done]
        if waiting:
            pending += waiting[::-1]
        else:
            done[pending.pop()] = None
    return list(done)


def rewrite(
    roots: Sequence[Expression], change: Callable[[Expression], Expression]
) -> list[Expression]:
    """Rebuild graphs from the leaves up, passing each node through `change`."""
    new: dict[Expression, Expression] = {}
    for node in in_order(roots):
        arguments = [new[argument] for argument in node.arguments]
        new[node] = change(node.operation(*arguments) if arguments else node)
    return [new[root] for root in roots]


def substitute(root: Expression, replacements: Mapping[str, Expression]) -> Expression:
    """Put expressions in place of the named inputs."""
    by_node = {variable(name): new for name, new in replacements.items()}
    return rewrite([root], lambda node: by_node.get(node, node))[0] if by_node else root


def hoist(
    roots: Sequence[Expression], changing: Collection[str]
) -> tuple[list[Expression], dict[str, Expression]]:
    """Replace the largest parts that no `changing` input reaches with new inputs.

    Returns the new graphs, and the formula of each new input, which is computed once.
    """
    fixed: dict[Expression, Expression] = {}
    changing = frozenset(changing)

    def stand_in(node: Expression) -> Expression:
        if not node.inputs or not node.inputs.isdisjoint(changing):
            return node
        return fixed.setdefault(node, variable(f"fixed {len(fixed)}"))

    def detach(node: Expression) -> Expression:
        if not node.arguments or node.inputs.isdisjoint(changing):
            return node
        return node.operation(*map(stand_in, node.arguments))

    detached = [stand_in(root) for root in rewrite(roots, detach)]
    return detached, {name.value: node for node, name in fixed.items()}
