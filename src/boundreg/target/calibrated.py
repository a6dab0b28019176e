"""A few rows that stand for many, closely enough to tell a mixture's faint modes apart.

In a plain sample those modes would be the sample's own noise. So rows are chosen by how much they
tell, and weighted to give the whole table's value and slopes at several points. Rows differ in only
a few ways, so the log-likelihood then agrees between those points too.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from boundreg.arrays import Floats
from boundreg.numerics.threads import in_parallel
from boundreg.target.objective import Density, Objective

_ROUNDS = 4
# Every row's chance is raised by this share of the average.
_EVEN = 0.5
# A trait that the others foretell but for this share of its variance adds nothing.
_REDUNDANT = 1e-8


@np.errstate(invalid="ignore", over="ignore")
def calibrated(density: Density, points: Sequence[Floats], most_rows: int) -> Density:
    whole = density.likelihood
    traits = _orthonormal(_traits(whole, points), whole.weights)
    leverages = np.einsum("tr,tr->r", traits, traits)
    rows, weights = whole.sampled(most_rows, leverages + _EVEN * leverages.mean())
    totals, traits = traits @ whole.weights, traits[:, rows]
    for _ in range(_ROUNDS):
        # Newton's steps in the logs of the weights, which keeps them positive.
        gram = (traits * weights) @ traits.T + 1e-4 * np.eye(len(traits))
        change = np.linalg.solve(gram, totals - traits @ weights) @ traits
        weights = weights * np.exp(change / max(np.abs(change).max(), 1))
    return replace(density, likelihood=whole.take(rows, weights))


def _orthonormal(traits: Floats, weights: Floats) -> Floats:
    scaled = traits * np.sqrt(weights)
    gram = scaled @ scaled.T
    usable = np.isfinite(squares := np.diag(gram)) & (squares > 0)
    norms = np.sqrt(squares[usable])
    variances, axes = np.linalg.eigh(gram[np.ix_(usable, usable)] / np.outer(norms, norms))
    kept = variances > _REDUNDANT
    whitener = (axes[:, kept] / np.sqrt(variances[kept])).T / norms
    return whitener @ (traits if usable.all() else traits[usable])


def _traits(objective: Objective, points: Sequence[Floats]) -> Floats:
    """What each row adds to the sums that are to agree, (sums, rows)."""
    objective.term(1)  # built once, before the threads all ask for it
    found = in_parallel(lambda x: objective.by_row(x, 1), points)
    linear, rows = objective.linear, objective.rows
    parts = [np.ones((1, rows)), *found]
    for k, name in enumerate(linear.names):
        if name not in linear.constant:
            parts.append(np.asarray(linear.design[linear.rows_of(k), :rows]) * found[0][1 + k])
    return np.vstack(parts)
