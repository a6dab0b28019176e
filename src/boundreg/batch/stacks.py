"""Linear algebra on a stack of small matrices, one for each feature."""

from typing import NamedTuple

import numpy as np

from boundreg.arrays import Flags, Floats
from boundreg.fitting.covariance import FLAT
from boundreg.model.layout import Layout
from boundreg.model.model import Model


class Curvatures(NamedTuple):
    """A `Curvature` for each feature, with zeros for the columns that it would leave out."""

    root: Floats
    flat: Floats
    is_maximum: Flags

    def standard_errors(self, combinations: Floats) -> Floats:
        """Features × combinations of the parameters; NaN for what moves along a flat direction."""
        se = np.sqrt(np.square(times(combinations, self.root)).sum(axis=2))
        se[np.abs(times(combinations, self.flat)).max(axis=2) > 1e-2 * se] = np.nan
        return se


def times(matrix: Floats, stack: Floats) -> Floats:
    """`matrix @ stack`. Each product stands alone, so a chunk's size cannot affect rounding."""
    return np.matmul(matrix, np.ascontiguousarray(stack))


def predictors(model: Model, layout: Layout, x: Floats) -> dict[str, Floats]:
    """Features × rows, without offsets. A constant one has a single column."""
    linear, found = layout.linear, {}
    for name, at in layout.places.items():
        width = 1 if name in linear.constant else model.rows
        found[name] = times(linear.design[at, :width].T, x[:, at, None])[:, :, 0]
    return found


def analyse_curvatures(model: Model, layout: Layout, x: Floats, hessians: Floats) -> Curvatures:
    """The rules of `analyse_curvature`, for all features at once."""
    units = np.ones_like(x)
    for component in model.family.components:
        if component.kind == "precision" and model.links[component.name].name != "log":
            at = layout.places[component.name]
            units[:, at] = np.abs(x[:, at]).max(axis=1, initial=1, keepdims=True)
    curvatures, axes = np.linalg.eigh(-hessians * units[:, None] * units[:, :, None])
    noise = 1e-13 * np.abs(curvatures).max(axis=1, keepdims=True)
    reach = np.ones_like(curvatures)
    features, weak = np.nonzero(curvatures < FLAT * model.rows + noise)
    moves = predictors(model, layout, axes[features, :, weak]).values()
    reach[features, weak] = np.max([np.abs(m).max(axis=1, initial=1e-3) for m in moves], axis=0)
    is_flat = np.abs(curvatures) < FLAT * reach**2 + noise
    is_curved = ~is_flat & (curvatures > 0)
    axes *= units[:, :, None]
    root = axes / np.sqrt(np.where(is_curved, curvatures, np.inf))[:, None]
    return Curvatures(root, axes * (is_flat / reach)[:, None], (is_flat | is_curved).all(axis=1))
