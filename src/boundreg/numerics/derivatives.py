"""Exact derivatives of expressions, as expressions, by the chain rule in reverse."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

from boundreg.numerics.expression import ONE, ZERO, Expression, in_order, lift, variable
from boundreg.numerics.functions import where, where_needed

_MINUS_ONE = lift(-1)


def gradient(root: Expression, names: Sequence[str]) -> list[Expression]:
    """The derivatives of `root` with respect to the named inputs."""
    pulls, wanted = {root: ONE}, frozenset(names)
    for node in reversed(in_order([root])):
        if node not in pulls or not node.arguments or node.inputs.isdisjoint(wanted):
            continue
        if node.operation.partials is None:
            raise NotImplementedError(f"{node.operation.name} has no derivative")
        pull = pulls[node]
        partials = node.operation.partials(node, *node.arguments)
        for argument, partial in zip(node.arguments, partials, strict=True):
            if partial is None or argument.inputs.isdisjoint(wanted):
                continue
            so_far, factor = pulls.get(argument, ZERO), lift(partial)
            if node.operation in (where, where_needed):
                pulls[argument] = so_far + where(factor, pull, 0)
            elif factor is _MINUS_ONE:
                pulls[argument] = so_far - pull
            else:
                pulls[argument] = so_far + pull * factor
    return [pulls.get(variable(name), ZERO) for name in names]


def index_tuples(inputs: int, order: int) -> list[tuple[int, ...]]:
    """The order in which `up_to` lists derivatives: (), (0,), (1,), (0, 0), (0, 1), (1, 1), ..."""
    return [
        indices
        for size in range(order + 1)
        for indices in combinations_with_replacement(range(inputs), size)
    ]


def up_to(root: Expression, names: Sequence[str], order: int) -> list[Expression]:
    """`root` and its distinct partial derivatives up to `order`."""
    found: dict[tuple[int, ...], Expression] = {(): root}
    for indices in index_tuples(len(names), order - 1):
        first = indices[-1] if indices else 0
        for index, derivative in enumerate(gradient(found[indices], names[first:]), first):
            found[(*indices, index)] = derivative
    return [found[indices] for indices in index_tuples(len(names), order)]
