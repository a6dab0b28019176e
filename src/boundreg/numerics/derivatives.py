"""Exact derivatives of expressions, as expressions, by the chain rule in reverse."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import combinations_with_replacement

from boundreg.numerics.expression import ONE, ZERO, Expression, in_order, lift, rewrite, variable
from boundreg.numerics.functions import maximum, where, where_needed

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
    choices = [node for node in in_order([root]) if node.operation is where_needed]
    if not (choices and order):
        return _up_to(root, names, order)
    # The chain rule would mix the two sides, and leave nothing for a block of rows to skip.
    whole = _with_choices(root, where)
    usual = _with_choices(root, lambda condition, rare, usual: usual)
    needed = reduce(maximum, (_with_choices(node.arguments[0], where) for node in choices))
    sides = zip(_up_to(whole, names, order), _up_to(usual, names, order), strict=True)
    return [a if a is b else where_needed(needed, a, b) for a, b in sides]


def _with_choices(root: Expression, choose: Callable[..., Expression]) -> Expression:
    return rewrite([root], lambda n: choose(*n.arguments) if n.operation is where_needed else n)[0]


def _up_to(root: Expression, names: Sequence[str], order: int) -> list[Expression]:
    found: dict[tuple[int, ...], Expression] = {(): root}
    for indices in index_tuples(len(names), order - 1):
        first = indices[-1] if indices else 0
        for index, derivative in enumerate(gradient(found[indices], names[first:]), first):
            found[(*indices, index)] = derivative
    return [found[indices] for indices in index_tuples(len(names), order)]
