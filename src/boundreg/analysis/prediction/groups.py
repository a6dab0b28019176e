"""Each group's random effects."""

import numpy as np
import pandas as pd

from boundreg.analysis.pieces import Estimate, NotApplicable, over_rows
from boundreg.arrays import Floats
from boundreg.model.model import Model


def group_effects(model: Model, estimate: Estimate, level: float) -> pd.DataFrame:
    """Departures from the typical group, on the scale of each component's linear predictor."""
    blocks = [(key, block) for key, block in model.blocks() if block.has_groups]
    if not blocks:
        raise NotApplicable("The model has no random effects. Add a term such as (1 | group).")
    labels = [
        (key[0], block.label, group, term)
        for key, block in blocks
        for group in block.levels
        for term in block.columns
    ]
    return pd.DataFrame(
        np.vstack([_summarise(estimate, estimate.points.effects[key], level) for key, _ in blocks]),
        pd.MultiIndex.from_tuples(labels, names=["component", "group", "level", "term"]),
        ["estimate", "se", "lower", "upper"],
    )


def _summarise(estimate: Estimate, effects: Floats, level: float) -> Floats:
    levels, columns, points = effects.shape

    def piece(part: slice) -> Floats:
        return np.column_stack(estimate.summarise(effects[part].reshape(-1, points), level))

    return np.vstack(over_rows(levels, columns * points, piece))
