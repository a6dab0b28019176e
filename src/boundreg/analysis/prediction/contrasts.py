"""Contrasts as labelled weights on the cells of some variables."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import combinations, islice, product
from math import comb, prod
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse

from boundreg import limits
from boundreg.analysis.prediction.cells import MOST_CELLS, Levels, place_of
from boundreg.arrays import Floats
from boundreg.errors import InputError, some

# By level, or one for each level in order.
Weights = Mapping[Any, float] | Sequence[float]
Contrast = Literal["reference", "pairwise"] | Mapping[str, Weights] | Mapping[Any, float]


class Contrasts(NamedTuple):
    labels: list[str]
    # (contrasts, cells). Being sparse, it never reads a cell of no weight, which may be NaN.
    weights: sparse.csr_array


def differences(levels: Levels, *, pairwise: bool, sign: str = "-") -> Contrasts:
    """From the first level, or between all. Several variables give differences of differences."""
    counts = [comb(len(own), 2) if pairwise else len(own) - 1 for own in levels.values()]
    remedy = "Compare with a reference level, or name fewer levels, as in {'variable': [...]}."
    limits.enforce("contrasts", prod(counts), MOST_CELLS, remedy)
    labels, matrices = [], [sparse.csr_array(np.ones((1, 1)))]
    for (name, own), count in zip(levels.items(), counts, strict=True):
        if not count:
            raise InputError(f"A contrast needs two or more values of {name!r}. Add another.")
        pairs = np.array(list(islice(combinations(range(len(own)), 2), count)))
        labels.append([f"{own[b]} {sign} {own[a]}" for a, b in pairs])
        each = sparse.eye_array(len(own), format="csr")
        matrices.append(each[pairs[:, 1]] - each[pairs[:, 0]])
    weights = reduce(lambda left, right: sparse.kron(left, right, "csr"), matrices)
    return Contrasts([joined(parts) for parts in product(*labels)], weights)


def joined(labels: Sequence[str]) -> str:
    """The label of an interaction: "(b - a):(v - u)"."""
    return labels[0] if len(labels) == 1 else ":".join(f"({label})" for label in labels)


def weighted(levels: Levels, given: Mapping[Any, Any]) -> Contrasts:
    """The user's own: each name's weights or, for a single contrast, the weights themselves."""
    if not given:
        raise InputError("contrast= is empty. Give weights, as in {'b - a': {'a': -1, 'b': 1}}.")
    if all(isinstance(weight, Real) for weight in given.values()):
        given = {" ".join(f"{float(w):+g} {cell}" for cell, w in given.items()): given}
    limits.enforce("contrasts", len(given), MOST_CELLS, "Give fewer.")
    rows = [_cell_weights(levels, str(name), weights) for name, weights in given.items()]
    return Contrasts([str(name) for name in given], sparse.csr_array(np.array(rows)))


def _cell_weights(levels: Levels, name: str, given: Any) -> Floats:
    weights = np.zeros([len(own) for own in levels.values()])
    by_cell = hasattr(given, "items")
    values = [weight for _, weight in given.items()] if by_cell else given
    values = list(values) if isinstance(values, Iterable) else [values]
    if not all(isinstance(v, Real) and np.isfinite(float(v)) for v in values) or not any(values):
        raise InputError(
            f"The weights of the contrast {name!r} must be finite numbers that are not all 0, "
            f"and are [{some(map(repr, values))}]."
        )
    if by_cell:
        for cell, weight in given.items():
            weights[_place_of_cell(levels, cell)] += weight
        return weights.ravel()
    if len(values) != weights.size:
        cells = (cell if len(cell) > 1 else cell[0] for cell in product(*levels.values()))
        raise InputError(
            f"The contrast {name!r} needs {weights.size} weights, and has {len(values)}. Give one "
            f"for each of {some(cells, 20)}, in that order, or map levels to their weights."
        )
    return np.array(values, np.float64)


def _place_of_cell(levels: Levels, cell: Any) -> tuple[int, ...]:
    labels = cell if isinstance(cell, tuple) else (cell,)
    if len(labels) != len(levels):
        example = tuple(own[0] for own in levels.values())
        raise InputError(
            f"A weight needs one level of each of {some(map(repr, levels))}, as in {example!r}, "
            f"not {cell!r}."
        )
    named = zip(labels, levels.items(), strict=True)
    return tuple(place_of(label, own, name) for label, (name, own) in named)
