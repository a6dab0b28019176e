"""Predictions over a grid of two variables, averaged over the rows as curves are."""

import numpy as np
import pandas as pd

from boundreg.analysis.pieces import Estimate
from boundreg.analysis.prediction.averages import Cohort
from boundreg.analysis.prediction.cell_averages import cell_averages
from boundreg.analysis.prediction.curves import thinned_rows
from boundreg.analysis.prediction.quantities import Quantity
from boundreg.analysis.streams import within_budget
from boundreg.arrays import Flags, Floats

# Enough for a colour. Thinned rows give the exact average in the anchor cells.
_ROWS, _DRAWS, _ANCHORS = 32, 400, 9


def near_rows(places: Floats, grid: Floats, reach: float) -> Flags:
    """Which points of the grid, (..., 2), are within reach of one of the places, (rows, 2)."""
    from scipy.spatial import KDTree

    return np.asarray(KDTree(np.unique(places, axis=0)).query(grid)[0] <= reach)


def average_map(
    sample: Cohort, estimate: Estimate, cells: pd.DataFrame, quantity: Quantity, level: float
) -> Floats:
    """The estimates, lower ends and upper ends, in declared units: (3, cells)."""
    sample, estimate = sample.distinct(*cells), within_budget(estimate, 1, _DRAWS, _DRAWS)
    if len(sample) > _ROWS:
        anchors = cells.iloc[:: -(-len(cells) // _ANCHORS)].to_dict("records")
        sample = thinned_rows(sample, _ROWS, anchors, quantity, estimate.points.take(slice(1)))
    averages = cell_averages(sample, cells, quantity.at, estimate)
    summary = estimate.summarise(averages, level, quantity.scale)
    return quantity.to_declared(np.array([summary.estimate, summary.lower, summary.upper]))
