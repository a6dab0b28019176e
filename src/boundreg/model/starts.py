"""Points from which to search for optima."""

from boundreg.arrays import Floats
from boundreg.model.layout import Layout
from boundreg.model.model import Model
from boundreg.model.regression_starts import regression_starts


def starting_points(model: Model, layout: Layout, *, resistant: bool) -> list[Floats]:
    """Working coefficients. The first start is the plainest."""
    return regression_starts(model, layout, resistant=resistant)
