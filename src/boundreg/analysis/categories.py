"""Runs an analysis of a single response on each category of a composition."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
import pandas as pd

from boundreg.errors import once_each
from boundreg.model.model import Model

CATEGORY = "category"
Tabular = TypeVar("Tabular", pd.DataFrame, pd.Series)


def by_category(model: Model, work: Callable[[Model], Tabular]) -> Tabular:
    """`work` on the model or, for a composition, on each margin, with a last index level."""
    if not model.margins:
        return work(model)
    with once_each():
        return with_categories({name: work(margin) for name, margin in model.margins.items()})


def with_categories(tables: Mapping[str, Tabular]) -> Tabular:
    """One table, in which each row of the categories' own is followed by the same of the next."""
    joined: Tabular = pd.concat(tables, names=[CATEGORY])
    joined = joined.reorder_levels([*range(1, joined.index.nlevels), 0])
    places = np.concatenate([np.arange(len(table)) for table in tables.values()])
    return joined.iloc[np.argsort(places, kind="stable")]
