"""Finds tied responses, onto which a mixture's narrow part could otherwise collapse."""

from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Flags, Floats

# Responses this close, and this close relative to their distance from a bound, may be one value.
_BLUR, _RELATIVE_BLUR = 1e-4, 0.02
_LEAST_TIED = 3
_COMMON_SHARE = 0.1
_LEAST_HEAPED = 5


@dataclass(frozen=True)
class Ties:
    # Rows whose value three or more share, and the smallest gap between distinct values.
    tied: Flags
    gap: float
    # The rows of the commonest value, if that is over a tenth of all; otherwise 0.
    commonest: float
    # Rows of such a value where it also towers over its neighbours: a heap, not just rounding.
    heaped: Flags


def find_ties(values: Floats, frequencies: Floats, inside: Flags) -> Ties | None:
    """Look among the rows `inside`: those with an exact value between the bounds."""
    order = np.flatnonzero(inside)[np.argsort(values[inside])]
    ordered = values[order]
    gaps = np.diff(ordered)
    new = _starts_of_values(ordered, gaps)
    if new.sum() < 2:
        return None
    which = new.cumsum() - 1
    counts = np.bincount(which, frequencies[order])
    if counts.max() < _LEAST_TIED:
        return None
    common = counts > _COMMON_SHARE * counts.sum()
    neighbours = np.maximum(np.append(counts[1:], 0), np.append(0, counts[:-1]))
    tied, heaped = np.zeros((2, values.size), dtype=bool)
    tied[order] = (counts >= _LEAST_TIED)[which]
    heaped[order] = (common & (counts >= np.maximum(_LEAST_HEAPED, 3 * neighbours)))[which]
    return Ties(tied, float(gaps[new[1:]].min()), float(counts.max() * common.any()), heaped)


def _starts_of_values(ordered: Floats, gaps: Floats) -> Flags:
    """Where a new value begins. A tight cluster far from the rest is one value, blurred."""
    exact = np.append(True, gaps > 0)
    nearest_bound = np.minimum(ordered, 1 - ordered)
    apart = np.append(True, gaps > np.minimum(_BLUR, _RELATIVE_BLUR * nearest_bound[1:]))
    first = np.flatnonzero(apart)
    last = np.append(first[1:], ordered.size) - 1
    between = gaps[first[1:] - 1]
    clearance = np.minimum(np.append(np.inf, between), np.append(between, np.inf))
    width = ordered[last] - ordered[first]
    blurred = (10 * width < clearance) & (width < 2 * _BLUR)
    # Continuous data form such clusters by chance, but only of a few rows, or a small share.
    sizes = last - first + 1
    large = blurred & (width > 0) & (sizes >= _LEAST_HEAPED)
    if sizes[large].sum() <= _COMMON_SHARE * ordered.size or len(first) < 3:
        return exact
    return apart | (exact & ~blurred[apart.cumsum() - 1])
