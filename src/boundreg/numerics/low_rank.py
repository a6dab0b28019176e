"""The Hessian of a formula with pools, as a sparse matrix and a few outer products.

Write the formula as f(x, s), with the pools sⱼ = gⱼ(x, s₁ … sⱼ₋₁). With λⱼ the formula's slope
along pool j, held fixed, L = f + Σ λⱼ gⱼ has the formula's gradient as its slopes along x. With
Sⱼ the gradient of pool j, the formula's Hessian is

    ∂²L/∂x² + Σ (Aⱼ Sⱼᵀ + Sⱼ Aⱼᵀ),    Aⱼ = ∂²L/∂x∂sⱼ + ½ Σₘ (∂²L/∂sⱼ∂sₘ) Sₘ.

The inputs meet only through the pools, so ∂²L/∂x² has a few entries for each.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from boundreg.arrays import Floats
from boundreg.numerics.derivatives import gradient
from boundreg.numerics.expression import ZERO, Expression, in_order, rewrite, total, variable
from boundreg.numerics.functions import held
from boundreg.numerics.pooling import POOLS


class LowRank(NamedTuple):
    # The value, the gradient, each A, each S, and then the sparse entries.
    formulas: tuple[Expression, ...]
    inputs: int
    pools: int
    # The inputs of each sparse entry, ascending.
    pairs: tuple[tuple[int, int], ...]

    def split(self, values: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """From the formulas' values: the gradient, each A, each S, and the sparse entries."""
        first, last = 1 + self.inputs, len(values) - len(self.pairs)
        partners, slopes = values[first:last].reshape(2, self.pools, self.inputs, values.shape[1])
        return values[1:first], partners, slopes, values[last:]


@lru_cache(maxsize=256)
def has_pools(root: Expression) -> bool:
    return any(node.operation in POOLS for node in in_order([root]))


@lru_cache(maxsize=64)
def second_order(root: Expression, names: tuple[str, ...]) -> LowRank:
    formula, sums, meanings = _cut(root)
    pools, multipliers = list(sums), [variable(f"slope along {pool}") for pool in sums]
    lagrangian = formula + total(m * g for m, g in zip(multipliers, sums.values(), strict=True))
    slopes = gradient(lagrangian, [*names, *pools])
    by_input, by_pool = slopes[: len(names)], slopes[len(names) :]

    pool_gradients: list[list[Expression]] = []
    for own in sums.values():
        found = gradient(own, [*names, *pools])
        pool_gradients.append(_plus(found[: len(names)], found[len(names) :], pool_gradients))

    entries: dict[tuple[int, int], Expression] = {}
    crossed, numbers = [], {name: k for k, name in enumerate(names)}
    for k, slope in enumerate(by_input):
        later = sorted(numbers[name] for name in slope.inputs if numbers.get(name, -1) >= k)
        found = gradient(slope, [*pools, *(names[m] for m in later)])
        crossed.append(found[: len(pools)])
        entries |= {(k, m): e for m, e in zip(later, found[len(pools) :], strict=True)}
    partners = [
        _plus([row[j] for row in crossed], [e / 2 for e in gradient(slope, pools)], pool_gradients)
        for j, slope in enumerate(by_pool)
    ]

    def restored(formulas: Sequence[Expression]) -> list[Expression]:
        return rewrite(formulas, lambda node: meanings.get(node, node))

    for multiplier, slope in zip(multipliers[::-1], by_pool[::-1], strict=True):
        (meanings[multiplier],) = restored([slope])
    entries = {pair: entry for pair, entry in entries.items() if entry is not ZERO}
    vectors = (entry for vector in (*partners, *pool_gradients) for entry in vector)
    formulas = restored([formula, *by_input, *vectors, *entries.values()])
    return LowRank(tuple(formulas), len(names), len(pools), tuple(entries))


def _cut(
    root: Expression,
) -> tuple[Expression, dict[str, Expression], dict[Expression, Expression]]:
    """The formula with a new input for each pool and held value; each pool's sum in the same
    terms, the innermost first; and the node that each new input stands for."""
    new: dict[Expression, Expression] = {}
    sums: dict[str, Expression] = {}
    meanings: dict[Expression, Expression] = {}
    for node in in_order([root]):
        arguments = [new[argument] for argument in node.arguments]
        if node.operation is held or node.operation in POOLS:
            new[node] = variable(name := f"pool {len(meanings)}")
            meanings[new[node]] = node
            if node.operation is not held:
                sums[name] = arguments[0]
        else:
            new[node] = node.operation(*arguments) if arguments else node
    return new[root], sums, meanings


def _plus(
    vector: Sequence[Expression],
    weights: Sequence[Expression],
    others: Sequence[Sequence[Expression]],
) -> list[Expression]:
    """vector + Σ weights[m] · others[m], over as many as there are others."""
    return [
        entry + total(weight * other[k] for weight, other in zip(weights, others, strict=False))
        for k, entry in enumerate(vector)
    ]
