"""Points from which to search for optima."""

from boundreg.arrays import Floats
from boundreg.families.asymptotes import asymptotes_of
from boundreg.model.composition_starts import composition_starts
from boundreg.model.curve_starts import curve_starts
from boundreg.model.layout import Layout
from boundreg.model.model import Model
from boundreg.model.regression_starts import regression_starts


def starting_points(model: Model, layout: Layout, *, resistant: bool) -> list[Floats]:
    """Working coefficients. The first start is the plainest."""
    if model.family.categories:
        return composition_starts(model, layout)
    if asymptotes_of(model.family):
        return curve_starts(model, layout)
    return regression_starts(model, layout, resistant=resistant)
