"""A composition's working linear model: K − 1 log ratios that share one design and one dispersion.

So a row is worth K − 1 to the dispersion, and whatever is estimated has the degrees of freedom of
a contrast within the design of a single, typical category.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from boundreg.arrays import Floats
from boundreg.fitting.small_sample.rows import LEAST_WEIGHT, WorkingRows, working_rows
from boundreg.model.layout import Layout
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.numerics import derivatives
from boundreg.numerics.evaluate import evaluate

# So many categories, from the rarest to the commonest, stand for all.
_TYPICAL = 9


def typical_rows(model: Model, inputs: Mapping[str, Floats]) -> WorkingRows:
    """The `working_rows` of an average response, counted once for each log ratio."""
    ordered = sorted(model.responses, key=lambda response: response.observed.shares.mean())
    typical = ordered[:: -(-len(ordered) // _TYPICAL)]
    found = [working_rows(own, {**inputs, **own.observed.columns}) for own in typical]
    rows, count = WorkingRows(*np.mean(found, axis=0)), max(len(ordered) - 1, 1)
    return rows._replace(worth=count * rows.worth, square=count * rows.square)


def leading(contrasts: Floats, width: int) -> Floats:
    """From contrasts of all categories' coefficients, the one of a single category's `width` that
    each rests on most. For a coefficient or a prediction, it is the only one."""
    if contrasts.shape[1] == width:
        return contrasts
    by_category = contrasts.reshape(len(contrasts), contrasts.shape[1] // width, width)
    by_category = np.concatenate([by_category, -by_category.sum(axis=1, keepdims=True)], axis=1)
    return np.linalg.eigh(by_category.mT @ by_category)[1][..., -1] * 1.0


def typical_groups(model: Model, layout: Layout, points: Points) -> tuple[Layout, Points]:
    """The blocks of one "mean", with the average of the categories' covariances."""
    means, blocks, factors, dependence = model.family.means, [], {}, {}
    if means[0] == "mean":
        return layout, points
    for entry in (entry for entry in layout.blocks if entry.key[0] == means[0]):
        own = np.array([points.factors[name, entry.key[1]] for name in means])
        values, axes = np.linalg.eigh(np.einsum("kijp,kljp->pil", own, own) / len(means))
        blocks.append(replace(entry, key=("mean", entry.key[1])))
        factors[blocks[-1].key] = np.moveaxis(axes * np.sqrt(np.abs(values))[:, None], 0, -1)
        if entry.dependence:
            places = [points.dependence[name, entry.key[1]] for name in means]
            dependence[blocks[-1].key] = np.mean(places, axis=0)
    points = replace(points, factors=factors, dependence=dependence)
    return replace(layout, blocks=tuple(blocks)), points


def slope_and_weight(model: Model, inputs: Mapping[str, Floats]) -> tuple[Floats, Floats]:
    """The likelihood's own, along the first mean, and its average curvature along each."""
    means = model.family.means
    slopes = derivatives.gradient(model.log_density, means)
    bends = [derivatives.gradient(s, [name])[0] for s, name in zip(slopes, means, strict=True)]
    found = evaluate([*slopes, *bends], inputs).reshape(2, len(means), -1)
    return found[0, 0], np.maximum(-found[1].mean(axis=0), LEAST_WEIGHT)
